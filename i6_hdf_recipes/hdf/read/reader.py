"""Reads the HDF files of any RETURNN writer."""

from __future__ import annotations

__all__ = ["HDFReader"]

import bisect
import functools
import math
import weakref
from typing import Callable, Dict, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError
from ...streams import Stream
from ...streams.describe import stream_from_description
from ...support.arrays import Ragged, offsets_of, split_by_size
from ...support.files import Paths, as_list
from ...support.tags import first_repeat, unpack_tags
from ..shards import expand_folders
from .file import Column, HDFFile

MAX_OPEN_FILES = 64
"""A reader keeps its first files open, if the process has descriptors to spare. It opens the others for each read."""
_BLOCK_BYTES = 2**21


class HDFReader(Mapping[str, Dict[str, np.ndarray]]):
    """
    A read-only mapping from tag to arrays, over one file or several.

    Sequences also have *positions*, counted from 0 through all files. Every array is new and may be changed.
    """

    def __init__(
        self, files: Paths, streams: Sequence[str] | None = None, *, allow_repeated_tags: bool = False
    ) -> None:
        """
        :param files: a dump's folder stands for its shards
        :param streams: the names of the streams to read; by default all
        :param allow_repeated_tags: if so, such a tag stands for its last sequence
        """
        self.files: list[HDFFile] = []
        self._close = weakref.finalize(self, _close_all, self.files)
        try:
            for path in expand_folders(files):
                self.files.append(HDFFile(path, keep_open=len(self.files) < MAX_OPEN_FILES))
            if not self.files:
                raise DataError("no HDF files were given; pass at least one")
            self.streams = _common_streams(self.files, streams)
            self.packed_tags = np.concatenate([file.tags for file in self.files])
            self._file_starts = offsets_of(np.array([len(file.tags) for file in self.files])).tolist()
            for file, start in zip(self.files, self._file_starts):
                file.tags = self.packed_tags[start : start + len(file.tags)]  # frees the copy
            if not allow_repeated_tags:
                self.check_unique_tags()
            if any(file.description for file in self.files):  # As in RETURNN, others' files may differ in this.
                self.check_same_labels()
        except BaseException:
            self.close()
            raise
        self._readers = {name: self.reader_of(name) for name in self.streams}

    def lengths(self, stream: str) -> np.ndarray:
        """The number of rows of each sequence; 1 if the stream has no time axis."""
        if not self._stream(stream).has_time_axis:
            return np.ones(len(self), np.int64)
        return np.concatenate([file.columns[stream].lengths for file in self.files])

    def tag(self, position: int) -> str:
        return str(self.packed_tags[position].decode())

    def position(self, tag: str) -> int:
        """The position of a tag. Raises a ``KeyError`` if there is none."""
        return self._positions[tag]

    def file_of(self, position: int) -> HDFFile:
        return self.files[bisect.bisect_right(self._file_starts, position) - 1]

    def reader_of(self, stream: str, *, cached: bool = False) -> Callable[[int], np.ndarray]:
        """
        A function from position to one stream's array: the quickest way to single sequences.

        :param cached: serve short sequences from memory, where a system call would cost more than the copying
        """
        wanted, file_starts = self._stream(stream), self._file_starts
        readers = [_column_reader(file.columns[stream], wanted, cached) for file in self.files]
        if len(readers) == 1:
            return readers[0]

        def read(position: int) -> np.ndarray:
            number = bisect.bisect_right(file_starts, position) - 1
            return readers[number](position - file_starts[number])

        return read

    def blocks(self, positions: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, dict[str, Ragged]]]:
        """Read many sequences (by default all), a few megabytes at a time. Yields their positions and rows."""
        positions = np.arange(len(self)) if positions is None else positions
        lengths = {name: self.lengths(name)[positions] for name in self.streams}
        sizes = sum(lengths[name] * s.dtype.itemsize * math.prod(s.shape) for name, s in self.streams.items())
        for part in split_by_size(np.asarray(sizes), _BLOCK_BYTES):
            runs = self._runs(positions[part])
            yield positions[part], {name: Ragged(self._rows(name, runs), lengths[name][part]) for name in self.streams}

    def cache_bytes(self, stream: str) -> int:
        """The memory that :meth:`reader_of` takes if it is told to cache."""
        self._stream(stream)
        return sum(file.columns[stream].cache_bytes() for file in self.files)

    def verify(self) -> None:
        """Read all values and compare them with their checksums, where a file has them."""
        for file in self.files:
            file.verify()

    def check_unique_tags(self) -> None:
        if repeat := first_repeat(self.packed_tags):
            first, second = (self.file_of(position).path for position in repeat)
            where = f"twice in {first}" if first == second else f"in both {first} and {second}"
            raise DataError(f"the tag {self.tag(repeat[0])!r} occurs {where}; rename it, or leave out one of the two")

    def check_same_labels(self) -> None:
        for name in self.streams:
            named = [(file.path, labels) for file in self.files if (labels := file.columns[name].stream.labels)]
            for path, labels in named[1:]:
                if labels != named[0][1]:
                    raise DataError(
                        f"{named[0][0]} and {path} name the classes of {name!r} differently; "
                        "dump both with the same vocabulary"
                    )

    def close(self) -> None:
        self._close()

    def __getitem__(self, tag: str) -> dict[str, np.ndarray]:
        position = self._positions[tag]
        return {name: read(position) for name, read in self._readers.items()}

    def __contains__(self, tag: object) -> bool:
        return tag in self._positions

    def __iter__(self) -> Iterator[str]:
        return unpack_tags(self.packed_tags)

    def __len__(self) -> int:
        return len(self.packed_tags)

    def __enter__(self) -> HDFReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<HDFReader of {len(self)} sequences in {len(self.files)} files, streams {list(self.streams)}>"

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self, range(len(self))))

    def _stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise DataError(f"{self.files[0].path} has no stream {name!r}; choose from {list(self.streams)}")
        return self.streams[name]

    def _runs(self, positions: np.ndarray) -> list[tuple[HDFFile, int, int]]:
        """The first and last sequence of each stretch that one call can read."""
        numbers = np.searchsorted(self._file_starts, positions, side="right") - 1
        joinable = np.array([file.has_flat_layout for file in self.files])[numbers[1:]]
        breaks = np.flatnonzero((np.diff(positions) != 1) | (np.diff(numbers) != 0) | ~joinable) + 1
        inside = positions - np.array(self._file_starts)[numbers]
        firsts, lasts = np.append(0, breaks), np.append(breaks, len(positions)) - 1
        return list(zip([self.files[n] for n in numbers[firsts]], inside[firsts].tolist(), inside[lasts].tolist()))

    def _rows(self, name: str, runs: list[tuple[HDFFile, int, int]]) -> np.ndarray:
        stream, parts = self.streams[name], []
        for file, first, last in runs:
            column = file.columns[name]
            start = column.starts.item(first)
            parts.append(column.storage.read(start, column.starts.item(last) + column.lengths.item(last) - start))
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return rows.astype(stream.dtype, copy=False).reshape(-1, *stream.shape)


def _column_reader(column: Column, stream: Stream, cached: bool) -> Callable[[int], np.ndarray]:
    storage = column.storage
    read = (storage.cached_reader if cached and column.cache_bytes() else storage.reader)(column.starts, column.lengths)
    if stream.has_time_axis and column.stored_dtype == stream.dtype:
        return read
    shape = (-1, *stream.shape) if stream.has_time_axis else stream.shape
    return lambda number: read(number).astype(stream.dtype, copy=False).reshape(shape)


def _common_streams(files: list[HDFFile], chosen: Sequence[str] | None) -> dict[str, Stream]:
    first = files[0]
    names = list(first.columns) if chosen is None else as_list(chosen)
    if not names:
        raise DataError(f"no streams were chosen; choose from {list(first.columns)}")
    for file in files:
        if not set(names) <= set(file.columns) or (chosen is None and len(file.columns) != len(names)):
            raise DataError(
                f"{file.path} has the streams {list(file.columns)}, not {names}; choose from those that every file has"
            )
    streams = {}
    for name in names:
        stream = first.columns[name].stream
        for file in files[1:]:
            other = file.columns[name].stream
            if {**other.describe(), "dtype": None} != {**stream.describe(), "dtype": None}:
                raise DataError(f"{first.path} has {stream}, but {file.path} has {other}; read them separately")
            if other.dtype != stream.dtype:
                wider = np.promote_types(stream.dtype, other.dtype).name
                stream = stream_from_description({**stream.describe(), "dtype": wider}, stream.labels)
        streams[name] = stream
    return streams


def _close_all(files: list[HDFFile]) -> None:
    for file in files:
        file.handle.close()
