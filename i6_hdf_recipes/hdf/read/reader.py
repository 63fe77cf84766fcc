"""Reads the HDF files of any RETURNN writer."""

from __future__ import annotations

import bisect
import functools
import math
import weakref
from typing import Any, Callable, Dict, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError
from ...streams import Stream, stored_streams
from ...support.arrays import Ragged, offsets_of, split_by_size
from ...support.files import Paths, as_list
from ...support.tag_search import TagLookup, first_repeat
from ...support.tags import join_tags, unpack_tags
from ..shards import expand_folders
from .agreement import check_same_labels, common_streams
from .file import SIZES, HDFFile

MAX_OPEN_FILES = 64
"""A reader keeps its first files open, if the process has descriptors to spare. It opens the others for each read."""
_BLOCK_BYTES = 2**21


class HDFReader(Mapping[str, Dict[str, np.ndarray]]):
    """
    A read-only mapping from tag to arrays, over one file or several.

    Sequences also have *positions*, counted from 0 through all files. Every array is new and may be changed. A reader
    can be pickled, as for a worker process; the copy opens the files again.
    """

    def __init__(
        self,
        files: Paths,
        streams: Sequence[str] | None = None,
        *,
        allow_repeated_tags: bool = False,
        restore_shapes: bool = False,
    ) -> None:
        """
        :param files: a dump's folder stands for its shards
        :param streams: the names of the streams to read; by default all
        :param allow_repeated_tags: if so, such a tag stands for its last sequence
        :param restore_shapes: where another writer has flattened several variable axes into ``data`` and ``sizes``,
            give one stream ``data`` with those axes, unless ``streams`` asks for ``sizes``. Our own files always
            give their shapes.
        """
        chosen = None if streams is None else as_list(streams)
        self._options = {
            "streams": chosen,
            "allow_repeated_tags": allow_repeated_tags,
            "restore_shapes": restore_shapes,
        }
        restores = restore_shapes and SIZES not in (chosen or ())
        self.files: list[HDFFile] = []
        self._close = weakref.finalize(self, _close_all, self.files)
        try:
            for path in expand_folders(files):
                self.files.append(HDFFile(path, len(self.files) < MAX_OPEN_FILES, restores))
            if not self.files:
                raise DataError("no HDF files were given; pass at least one")
            self.streams = common_streams(self.files, chosen)
            self.packed_tags = join_tags([file.tags for file in self.files])
            self._file_starts = offsets_of(np.array([len(file.tags) for file in self.files])).tolist()
            for file, start in zip(self.files, self._file_starts):
                file.tags = self.packed_tags[start : start + len(file.tags)]  # This frees the file's own copy.
            if not allow_repeated_tags:
                self.check_unique_tags()
            if any(file.description for file in self.files):  # As in RETURNN, others' files may differ in this.
                self.check_same_labels()
        except BaseException:
            self.close()
            raise
        self._lookup = TagLookup(self.packed_tags)

    def lengths(self, stream: str) -> np.ndarray:
        """
        Return the size of the time axis of each sequence, or 1 if there is none. Encoded audio counts samples.

        :param stream: its name
        """
        self._stream(stream)
        return np.concatenate([file.lengths(stream) for file in self.files])

    def tag(self, position: int) -> str:
        """
        Return the tag of a sequence.

        :param position: counted through all files
        """
        return str(self.packed_tags[position].decode())

    def position(self, tag: str) -> int:
        """
        Return the position of a sequence, or raise a ``KeyError``.

        :param tag: of the sequence
        """
        if not isinstance(tag, str) or (position := self._lookup.find(tag)) < 0:
            raise KeyError(tag)
        return position

    def file_of(self, position: int) -> HDFFile:
        """
        Return the file that holds a sequence.

        :param position: counted through all files
        """
        return self.files[bisect.bisect_right(self._file_starts, position) - 1]

    def reader_of(self, stream: str, *, cached: bool = False) -> Callable[[int], np.ndarray]:
        """
        Return a function from a position to one stream's array. It is the quickest way to single sequences.

        :param stream: its name
        :param cached: serve short sequences from memory, where a system call would cost more than the copying
        """
        wanted, file_starts = self._stream(stream), self._file_starts
        readers = [file.reader(wanted, cached) for file in self.files]
        if len(readers) == 1:
            return readers[0]

        def read(position: int) -> np.ndarray:
            number = bisect.bisect_right(file_starts, position) - 1
            return readers[number](position - file_starts[number])

        return read

    def blocks(self, positions: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, dict[str, Ragged]]]:
        """
        Read many sequences, a few megabytes at a time. Yield their positions, and the rows of each *stored* stream.

        :param positions: in any order; by default all
        """
        if positions is None:
            positions = np.arange(len(self))
        stored = stored_streams(self.streams.values())
        lengths = {stream.name: self._row_counts(stream)[positions] for stream in stored}
        sizes = sum(lengths[stream.name] * stream.dtype.itemsize * math.prod(stream.shape) for stream in stored)
        for part in split_by_size(np.asarray(sizes), _BLOCK_BYTES):
            runs = self._runs(positions[part])
            data = {stream.name: Ragged(_read_runs(stream, runs), lengths[stream.name][part]) for stream in stored}
            yield positions[part], data

    def cache_bytes(self, stream: str) -> int:
        """
        Return the memory that :meth:`reader_of` takes if it is told to cache.

        :param stream: its name
        """
        names = [stored.name for stored in self._stream(stream).stored()]
        return sum(file.columns[name].cache_bytes() for file in self.files for name in names)

    def verify(self) -> None:
        """Read all values and compare them with their checksums, where a file has some that can be computed here."""
        for file in self.files:
            file.verify()

    def check_unique_tags(self) -> None:
        """Raise a :class:`DataError` if a tag occurs twice."""
        if repeat := describe_repeated_tag(self):
            raise DataError(f"{repeat}; rename it, or leave out one of the two")

    def check_same_labels(self) -> None:
        """Raise a :class:`DataError` if two files name the classes of a stream differently."""
        for name in self.streams:
            check_same_labels(self.files, name)

    def close(self) -> None:
        """Close the files. Tags and streams can still be looked at."""
        self._close()

    def __getitem__(self, tag: str) -> dict[str, np.ndarray]:
        position = self.position(tag)
        return {name: read(position) for name, read in self._readers.items()}

    def __contains__(self, tag: object) -> bool:
        return isinstance(tag, str) and self._lookup.find(tag) >= 0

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

    def __getstate__(self) -> tuple[list[str], dict[str, Any], list[str]]:
        handles = [file.handle for file in self.files]
        return [handle.absolute_path for handle in handles], self._options, [handle.content() for handle in handles]

    def __setstate__(self, state: tuple[list[str], dict[str, Any], list[str]]) -> None:
        paths, options, contents = state
        HDFReader.__init__(self, paths, **options)
        for file, content in zip(self.files, contents):
            if file.handle.content() != content:
                raise DataError(f"{file.path} was changed after its reader was opened; open it again")

    @functools.cached_property
    def _readers(self) -> dict[str, Callable[[int], np.ndarray]]:
        return {name: self.reader_of(name) for name in self.streams}

    def _stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise DataError(f"{self.files[0].path} has no stream {name!r}; choose from {list(self.streams)}")
        return self.streams[name]

    def _row_counts(self, stored: Stream) -> np.ndarray:
        return np.concatenate([file.columns[stored.name].lengths for file in self.files]) // stored.stored_rows()[0]

    def _runs(self, positions: np.ndarray) -> list[tuple[HDFFile, int, int]]:
        """Cut positions into stretches that one call can read. Return the file, first and last sequence of each."""
        numbers = np.searchsorted(self._file_starts, positions, side="right") - 1
        joinable = np.array([file.has_flat_layout for file in self.files])[numbers[1:]]
        breaks = np.flatnonzero((np.diff(positions) != 1) | (np.diff(numbers) != 0) | ~joinable) + 1
        inside = positions - np.array(self._file_starts)[numbers]
        firsts, lasts = np.append(0, breaks), np.append(breaks, len(positions)) - 1
        return list(zip([self.files[n] for n in numbers[firsts]], inside[firsts].tolist(), inside[lasts].tolist()))


def describe_repeated_tag(reader: HDFReader) -> str | None:
    """
    Return a sentence on the first tag that occurs again, or None if all differ.

    :param reader: of the files to search
    """
    repeat = first_repeat(reader.packed_tags)
    if repeat is None:
        return None
    first, second = (reader.file_of(position).path for position in repeat)
    where = f"twice in {first}" if first == second else f"in both {first} and {second}"
    return f"the tag {reader.tag(repeat[0])!r} occurs {where}"


def _read_runs(stream: Stream, runs: list[tuple[HDFFile, int, int]]) -> np.ndarray:
    parts = [file.columns[stream.name].read_run(first, last) for file, first, last in runs]
    rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return rows.astype(stream.dtype, copy=False).reshape(-1, *stream.shape)


def _close_all(files: list[HDFFile]) -> None:
    for file in files:
        file.handle.close()
