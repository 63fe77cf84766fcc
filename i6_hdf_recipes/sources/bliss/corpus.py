"""Bliss corpora, parsed as a stream."""

from __future__ import annotations

import math
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple
from xml.etree.ElementTree import Element

from ...errors import DataError
from ...support.files import AnyPath, TextFile, find_beside, path_of, with_encoding
from ..index import Scan, current_scan
from .xml import iterparse, split_words

MAX_DEPTH = 100
"""How deeply corpus files may include each other."""

_SECTIONS = ("corpus", "subcorpus", "recording")
_SPEAKER_ELEMENTS = ("speaker", "speaker-description")


class BlissSegment(NamedTuple):
    """One ``<segment>`` of a corpus, with what it inherits from its recording and subcorpora."""

    tag: str
    """Its full name, such as "corpus/subcorpus/recording/1"."""
    file: str
    """The corpus file that describes it."""
    audio: str | None
    """The path of its recording's audio, as that file spells it."""
    start: float
    end: float
    """In seconds, as is the start. It is infinite if the segment runs to the end of the recording."""
    track: int
    speaker: str | None
    """The name of its own speaker, or else of the nearest section's."""
    orth: str | None
    """Its words, joined by single spaces. It is None if there is no ``<orth>``."""
    recording: str
    recording_full_name: str
    """The recording's name after those of the corpus and subcorpora, such as "corpus/subcorpus/recording"."""


@dataclass
class _Section:
    name: str
    full_name: str
    speaker: str | None = None
    audio: str | None = None
    segment_names: set[str] = field(default_factory=set)


class BlissCorpus:
    """Iterating gives the segments of a corpus, with those of its subcorpora and included files."""

    def __init__(self, path: AnyPath, scan: Scan | None = None) -> None:
        """The encoding of a :class:`TextFile` also holds for its includes. The scan seals the files that are read."""
        self._scan = scan or current_scan()
        self.path = os.path.abspath(path_of(self._scan.declare(path)))
        self._encoding = path.encoding if isinstance(path, TextFile) else None

    def __iter__(self) -> Iterator[BlissSegment]:
        return self._parse(self.path, None, 0)

    def _parse(self, path: str, including: _Section | None, depth: int) -> Iterator[BlissSegment]:
        """Yield the segments of one file. ``including`` is the section that holds its ``<include>``, if any."""
        self._scan.declare(path)
        sections: list[_Section] = []
        parents: list[Element] = []
        # The open sections are always the outermost open elements. Inside any other element, such as a <segment> or
        # a <description>, there are more parents than sections, and the parser just lets that element grow.
        for event, element in iterparse(with_encoding(path, self._encoding), "corpus"):
            if event == "start":
                if not parents and including is not None:
                    sections.append(including)  # The root of an included file adds nothing to the names.
                elif element.tag in _SECTIONS and len(parents) == len(sections):
                    sections.append(_new_section(element, sections, path))
                parents.append(element)
                continue
            parents.pop()
            if len(parents) > len(sections):
                continue
            if element.tag in _SECTIONS:
                sections.pop()
            elif element.tag == "segment":
                yield _segment(element, sections[-1], path, self._scan.notes)
            elif element.tag in _SPEAKER_ELEMENTS:
                sections[-1].speaker = _selected_speaker(element, sections[-1].full_name) or sections[-1].speaker
            elif element.tag == "include":
                if depth >= MAX_DEPTH:
                    raise DataError(f"{path} is included more than {MAX_DEPTH} deep; does it include itself?")
                yield from self._parse(find_beside(_required(element, "file", path), path), sections[-1], depth + 1)
            elif hidden := len(element.findall(".//segment")):
                if self._scan.wanted is None:  # Otherwise a wanted one is reported as missing.
                    raise DataError(
                        f"{path} has {hidden} segment(s) inside <{element.tag}>, which Bliss does not know and RASR "
                        "skips; correct or remove that element, or list the wanted ones with the option segments"
                    )
                self._scan.notes[f"segments inside <{element.tag}>, which Bliss does not know, were skipped"] += hidden
            if parents:
                del parents[-1][:]  # Forget what is done, so that memory does not grow with the corpus.


def _new_section(element: Element, outer: list[_Section], path: str) -> _Section:
    name = _required(element, "name", path)
    if not outer:
        return _Section(name, name)
    return _Section(name, f"{outer[-1].full_name}/{name}", outer[-1].speaker, element.get("audio"))


def _segment(element: Element, recording: _Section, path: str, notes: Counter[str]) -> BlissSegment:
    name = element.get("name")
    if name is None:  # RASR numbers it by its position, and adds plus signs until the name is free.
        name = str(len(recording.segment_names) + 1)
        while name in recording.segment_names:
            name += "+"
    recording.segment_names.add(name)
    tag = f"{recording.full_name}/{name}"
    try:
        start, end, track = _position(element)
    except ValueError as error:
        raise DataError(f"{path}, segment {tag!r}: bad start, end or track ({error}); correct the corpus") from None
    speaker, orth = recording.speaker, None
    for child in element:
        if child.tag in _SPEAKER_ELEMENTS:
            speaker = _selected_speaker(child, tag) or child.get("name")
        elif child.tag == "orth" and orth is None:
            orth = _transcription(child)
        elif child.tag == "orth":  # RASR too keeps the first, and warns of each other one.
            notes["<orth> elements after the first of their segment were skipped, as in RASR"] += 1
    return BlissSegment(
        tag, path, recording.audio, start, end, track, speaker, orth, recording.name, recording.full_name
    )


def _position(segment: Element) -> tuple[float, float, int]:
    """Return a segment's start, end and track, or raise a ValueError."""
    texts = segment.get("start", "0"), segment.get("end", "inf"), segment.get("track", "0")
    if "_" in "".join(texts):  # Python would read "1_0" as 10, and RASR as 1.
        raise ValueError("a number has an underscore")
    start, end, track = float(texts[0]), float(texts[1]), int(texts[2])
    if not 0 <= start <= end or not 0 <= track < 2**16 or math.isinf(start):
        raise ValueError(f"start {start}, end {end}, track {track}")
    if end == 0:  # RASR's audio reader takes this for "no end".
        end = math.inf
    return start, end, track


def _selected_speaker(element: Element, owner: str) -> str | None:
    """
    Return the speaker that a ``<speaker>`` or ``<speaker-description>`` selects.

    A description with a name only defines a speaker. One without also selects them, and we name them after ``owner``.
    """
    if element.tag == "speaker":
        return element.get("name")
    if element.get("name"):
        return None
    return owner


def _transcription(orth: Element) -> str:
    """Return the words of an ``<orth>``: with the first of any alternatives, and with all optional ones."""
    if len(orth):
        for alternatives in orth.findall(".//alternatives"):
            del alternatives[1:]
        # RASR ends a word at the end of these two, but not at the end of markup such as <noise>.
        for part in [*orth.findall(".//orth"), *orth.findall(".//optional")]:
            part.tail = " " + (part.tail or "")
    return " ".join(split_words("".join(orth.itertext())))


def _required(element: Element, attribute: str, path: str) -> str:
    value = element.get(attribute)
    if value is None:
        raise DataError(f"{path}: a <{element.tag}> has no attribute {attribute!r}; add it")
    return value
