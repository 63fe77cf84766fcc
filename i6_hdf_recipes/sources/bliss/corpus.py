"""Bliss corpora, parsed as a stream."""

from __future__ import annotations

__all__ = ["BlissCorpus", "BlissSegment"]

import math
import os
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple
from xml.etree.ElementTree import Element

from ...errors import DataError
from ...support.files import AnyPath, find_beside, path_of
from .xml import iterparse

MAX_DEPTH = 100
"""Of includes."""


class BlissSegment(NamedTuple):
    tag: str
    file: str
    """The corpus file that describes it."""
    audio: str | None
    start: float
    end: float
    """In seconds; infinite for the end of the recording."""
    track: int
    speaker: str | None
    orth: str | None


@dataclass
class _Scope:
    """A corpus, subcorpus or recording."""

    name: str
    speaker: str | None = None
    audio: str | None = None
    segments: set[str] = field(default_factory=set)


class BlissCorpus:
    """Iterating gives the segments of a corpus, with its subcorpora and includes."""

    def __init__(self, path: AnyPath) -> None:
        self.path = os.path.abspath(path_of(path))
        self.files: list[str] = []
        """The corpus files read so far."""

    def __iter__(self) -> Iterator[BlissSegment]:
        return self._parse(self.path, None, 0)

    def _parse(self, path: str, including: _Scope | None, depth: int) -> Iterator[BlissSegment]:
        self.files.append(path)
        scopes: list[_Scope] = []
        parents: list[Element] = []
        for event, element in iterparse(path, "corpus"):
            is_scope = element.tag in ("corpus", "subcorpus", "recording")
            if event == "start":
                parents.append(element)
                if is_scope:  # An included file's root adds nothing to the names.
                    scopes.append(including if including and not scopes else _enter(element, scopes, path))
                continue
            parents.pop()
            if is_scope:
                scopes.pop()
            if not parents or parents[-1].tag not in ("corpus", "subcorpus", "recording"):
                continue
            if element.tag == "segment":
                yield _segment(element, scopes[-1], path)
            elif element.tag in ("speaker", "speaker-description"):
                scopes[-1].speaker = _speaker(element, scopes[-1].name) or scopes[-1].speaker
            elif element.tag == "include":
                if depth >= MAX_DEPTH:
                    raise DataError(f"{path} is included more than {MAX_DEPTH} deep; does it include itself?")
                yield from self._parse(find_beside(_required(element, "file", path), path), scopes[-1], depth + 1)
            del parents[-1][:]


def _enter(element: Element, scopes: list[_Scope], path: str) -> _Scope:
    name = _required(element, "name", path)
    if not scopes:
        return _Scope(name)
    return _Scope(f"{scopes[-1].name}/{name}", scopes[-1].speaker, element.get("audio"))


def _segment(element: Element, recording: _Scope, path: str) -> BlissSegment:
    name = element.get("name")
    if not name:
        name = str(len(recording.segments) + 1)
        while name in recording.segments:
            name += "+"
    recording.segments.add(name)
    tag = f"{recording.name}/{name}"
    try:
        start, end = float(element.get("start", 0)), float(element.get("end", math.inf))
        track = int(element.get("track", 0))
        if not 0 <= start <= end or track < 0 or math.isinf(start):
            raise ValueError(f"start {start}, end {end}, track {track}")
    except ValueError as error:
        raise DataError(f"{path}, segment {tag!r}: bad start, end or track ({error}); correct the corpus") from None
    speaker = recording.speaker
    for child in element:
        if child.tag in ("speaker", "speaker-description"):
            speaker = _speaker(child, tag) or child.get("name")
    orth = element.find("orth")
    return BlissSegment(tag, path, recording.audio, start, end, track, speaker, None if orth is None else _text(orth))


def _speaker(element: Element, scope: str) -> str | None:
    """The speaker that an element selects. A description selects only if it has no name, and is then named here."""
    if element.tag == "speaker":
        return element.get("name")
    return None if element.get("name") else scope


def _text(orth: Element) -> str:
    for alternatives in orth.findall(".//alternatives"):
        del alternatives[1:]
    return " ".join("".join(orth.itertext()).split())


def _required(element: Element, attribute: str, path: str) -> str:
    if not (value := element.get(attribute)):
        raise DataError(f"{path}: a <{element.tag}> has no attribute {attribute!r}; add it")
    return value
