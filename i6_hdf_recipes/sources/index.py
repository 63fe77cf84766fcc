"""A source's index, which says where each sequence lies, and the scan that makes it."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Iterator, TypeVar

import numpy as np

from ..streams import Stream
from ..support.files import AnyPath, path_of
from ..support.inputs import Seal, seal_of

_IndexT = TypeVar("_IndexT", bound="Index")
_PathT = TypeVar("_PathT", bound="AnyPath | None")


@dataclass
class Scan:
    """What a source is told when it makes its index, and what it tells the plan in return."""

    workdir: str
    """An empty folder that all shards can read, and that lasts until they are written."""
    wanted: np.ndarray | None = None
    """The tags that the dump asks for, if they are known yet. The index may hold others too."""
    is_listed: bool = False
    """Whether the user has listed them, and so vouches for them. Otherwise they are those of the first source."""
    inputs: dict[str, Seal] = field(default_factory=dict)
    """The declared files, by absolute path."""
    declared_names: set[str] = field(default_factory=set)
    """The declared files and folders as the user spelled them."""
    excluded: dict[str, str] = field(default_factory=dict)
    """The source adds each tag that it has but can never dump, with the reason."""
    notes: Counter[str] = field(default_factory=Counter)
    """The source counts here what it skipped or changed while scanning."""
    same_length: list[list[str]] = field(default_factory=list)
    """The source adds each group of its streams whose lengths are sure to be equal."""
    model: dict[str, Any] | None = None
    """A source that runs a model names it here, for the report."""

    def declare(self, path: _PathT) -> _PathT:
        """
        Seal an input file, and return the argument. Call it before reading, so that no change can slip in between.

        Every shard checks the seal, unless the file is one of the index's :meth:`Index.sequence_files`. None, a folder
        and a missing file have nothing to seal; the source reports the last.
        """
        if path is not None:
            name = path_of(path)
            self.declared_names.add(name)
            if seal := seal_of(name):
                self.inputs.setdefault(os.path.abspath(name), seal)
        return path

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = _current_scan.set(self)
        try:
            yield
        finally:
            _current_scan.reset(token)


_current_scan: contextvars.ContextVar[Scan] = contextvars.ContextVar("scan")


def current_scan() -> Scan:
    """Return the scan for which a source's ``tags`` is running, so that simple sources need no parameter for it."""
    return _current_scan.get(Scan(workdir=os.curdir))  # A user may also call tags() by hand.


PER_SEQUENCE = {"per_sequence": True}
"""Marks a field of an index that has one entry per tag, and that ``value[rows]`` cuts by an array or a slice."""


@dataclass(frozen=True)
class Index:
    """
    What a source holds. It is made once per dump, cut into shards, and pickled for their tasks.

    A :class:`BlockSource` adds typed fields of its own. A shard gets its own rows of those that are declared with
    ``field(metadata=PER_SEQUENCE)``, and all of the others, such as a vocabulary.
    """

    origin: str
    """Names the source in messages, usually by its main file."""
    streams: list[Stream] | None
    """None if they are learned from the first sequence. Each block then carries them."""
    tags: np.ndarray = field(metadata=PER_SEQUENCE)
    """As :func:`pack_tags` gives them."""

    def __getitem__(self: _IndexT, rows: np.ndarray | slice) -> _IndexT:
        parts = {
            item.name: getattr(self, item.name)[rows]
            for item in dataclasses.fields(self)
            if item.metadata == PER_SEQUENCE and getattr(self, item.name) is not None
        }
        return dataclasses.replace(self, **parts)

    def sequence_files(self) -> Iterator[str]:
        """
        Yield the absolute paths of the files that these sequences lie in, such as their caches or recordings.

        They count as inputs without :meth:`Scan.declare`. A shard checks only its own, so that its work does not grow
        with the corpus.
        """
        return iter(())

    def shared_values(self) -> Iterator[object]:
        """Yield the values that all shards get whole, so that a job can store them once."""
        for item in dataclasses.fields(self):
            value = getattr(self, item.name)
            if isinstance(value, Index):
                yield from value.shared_values()
            elif item.metadata != PER_SEQUENCE:
                yield value
