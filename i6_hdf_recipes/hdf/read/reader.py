"""Reads the HDF files of any RETURNN writer."""

from __future__ import annotations

import bisect
import functools
import weakref
from typing import Any, Callable, Dict, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError, accents_hint
from ...streams import Stream, stored_streams
from ...support.arrays import Ragged, narrowed
from ...support.files import AnyPath, Paths, as_list, first_of, held_in_memory, path_of
from ...support.tag_search import REPEAT_REMEDY, TagLookup
from ...support.tags import read_tags, unpack_tags
from ..shards import expand_folders
from .agreement import check_same_labels, common_streams
from .blocks import read_blocks, rows_by_file
from .file import SIZES, HDFFile
from .tables import slices_of
from .tags import AllTags

MAX_OPEN_FILES = 64
"""A reader keeps its first files open, if the process has descriptors to spare. It opens the others for each read."""


class HDFReader(Mapping[str, Dict[str, Any]]):
    """
    A read-only mapping from tag to arrays, over one file or several.

    Sequences also have *positions*, counted from 0 through all files. Every array is new and may be changed. A reader
    can be pickled, as for a worker process; the copy opens the files again. It loads all tags only for a look-up.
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
        :param allow_repeated_tags: open such files too. Looking up a repeated tag is still an error.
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
            self.origin = first_of([file.path for file in self.files])
            self.streams = common_streams(self.files, chosen)
            self.tags = AllTags(self.files)
            if not allow_repeated_tags and (repeat := self.tags.describe_repeat()):
                raise DataError(f"{repeat}; leave out one of the two, or {REPEAT_REMEDY}")
            for name in self.streams:
                check_same_labels(self.files, name, allow_placeholders=not any(file.description for file in self.files))
        except BaseException:
            self.close()
            raise

    @functools.cached_property
    def packed_tags(self) -> np.ndarray:
        """All tags in one array, which the reader then keeps. :attr:`tags` reads some of them, and keeps nothing."""
        return self.tags[:]

    def lengths(self, stream: str, *, compact: bool = False) -> np.ndarray:
        """
        Return the size of the time axis of each sequence, or else 1. Encoded audio counts samples, and a string bytes.

        They are int64, or with ``compact`` of the narrowest signed dtype that holds them.
        """
        self._stream(stream)
        pieces = [narrowed(file.lengths(stream, rows)) for file in self.files for rows in file.slices()]
        return np.concatenate([np.empty(0, np.int8 if compact else np.int64), *pieces])

    def pieces(self, stream: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the packed tags and the :meth:`lengths` of all sequences, in a fixed amount of memory."""
        self._stream(stream)
        return ((file.tags[rows], file.lengths(stream, rows)) for file in self.files for rows in file.slices())

    def tag(self, position: int) -> str:
        return self.tags.item(position).decode()

    def position(self, tag: str) -> int:
        """Return the position of a sequence, or raise a ``KeyError``."""
        if not isinstance(tag, str) or (position := self._lookup.find(tag)) < 0:
            raise KeyError(tag + accents_hint(tag, self) if isinstance(tag, str) else tag)
        return position

    def positions(self, tags: np.ndarray) -> np.ndarray:
        """Return the position of each of many packed tags, or -1."""
        return self._lookup.find_all(tags)

    def listed_in(self, segment_file: AnyPath, may_be_none: bool = False) -> np.ndarray:
        """Return the rising positions of the sequences whose tags a file lists. It may list others too."""
        with held_in_memory(segment_file):
            listed = read_tags(segment_file)
        found = np.unique(TagLookup(self.tags[:], self.origin).find_all(listed))  # This holds on to no tags.
        if len(self) and found.max(initial=-1) < 0 and not may_be_none:
            hint = accents_hint(self.tag(0), lambda tag: tag.encode() in listed)
            raise DataError(
                f"{path_of(segment_file)} lists none of the tags of {self.origin}, such as {self.tag(0)!r}{hint}; "
                "pass a segment_file of this corpus"
            )
        return found[found >= 0]

    def file_of(self, position: int) -> HDFFile:
        return self.tags.file_of(position)

    def where(self, stream: str, position: int) -> str:
        return f"{self.file_of(position).path}: stream {stream!r}, sequence {self.tag(position)!r}"

    def declares_classes(self, stream: str) -> bool:
        """Say whether a stream's number of classes is known. Other writers declare 1 if they were told none."""
        num_classes = self._stream(stream).num_classes
        return num_classes is not None and (num_classes > 1 or all(file.description for file in self.files))

    def value_range(self, stream: str) -> tuple[int, int]:
        """Read a stream of integers, and return the smallest range that holds 0 and all of them."""
        lowest = highest = 0
        for values in (data[stream].values for _, data in self.blocks(streams=[stream])):
            lowest, highest = int(values.min(initial=lowest)), int(values.max(initial=highest))
        return lowest, highest

    def undeclared_classes(self, stream: str, remedy: str) -> DataError:
        """Return the error for labels without a number of classes. Their largest need not be the last class."""
        return DataError(
            f"{self.files[0].path} does not declare how many classes stream {stream!r} has. "
            f"Its largest value is {self.value_range(stream)[1]}; {remedy}"
        )

    def reader_of(self, stream: str, *, cached: bool = False) -> Callable[[int], Any]:
        """Return the quickest function from a position to a value. ``cached`` serves short sequences from memory."""
        return self._by_position([file.reader(self._stream(stream), cached) for file in self.files])

    def stored_reader_of(self, stream: str, *, cached: bool = False) -> Callable[[int], list[np.ndarray]]:
        """Return such a function for the rows of each stored stream, which are not yet unpacked or decoded."""
        return self._by_position([file.stored_reader(self._stream(stream), cached) for file in self.files])

    def blocks(
        self, positions: np.ndarray | None = None, streams: Sequence[str] | None = None
    ) -> Iterator[tuple[np.ndarray, dict[str, Ragged]]]:
        """Yield a few megabytes at a time, by default of everything: positions, and each *stored* stream's rows."""
        stored = stored_streams(map(self._stream, streams or self.streams))
        readers = [[file.columns[stream.name].storage.read for stream in stored] for file in self.files]
        if positions is None:
            batches = self._locate_all(stored)
        else:
            pieces = (positions[rows] for rows in slices_of(0, len(positions), 8 * len(stored)))
            batches = ((some, *self.locate(some, stored)) for some in pieces)
        for some, *located in batches:
            for part, data in read_blocks(stored, readers, *located):
                yield some[part], {stream.name: rows for stream, rows in zip(stored, data)}

    def locate(self, positions: np.ndarray, stored: Sequence[Stream]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the number of each sequence's file, and as (sequences, streams) its first row and number of rows."""
        file_numbers = np.searchsorted(self.tags.file_starts, positions, side="right") - 1
        starts, ends = np.empty((2, len(positions), len(stored)), np.int64)
        for file, first, rows in zip(self.files, self.tags.file_starts, rows_by_file(file_numbers)):
            numbers = positions[rows] - first
            for column, stream in enumerate(stored if len(rows) else ()):
                offsets = file.columns[stream.name].offsets
                starts[rows, column], ends[rows, column] = offsets[numbers], offsets[numbers + 1]
        return file_numbers, starts, ends - starts

    def cache_bytes(self, stream: str) -> int:
        """Return the memory that :meth:`reader_of` takes if it is told to cache."""
        names = [stored.name for stored in self._stream(stream).stored()]
        return sum(file.columns[name].cache_bytes() for file in self.files for name in names)

    def verify(self) -> None:
        """Read all values and compare them with their checksums, where a file has some that can be computed here."""
        for file in self.files:
            file.verify()

    def check_same_labels(self) -> None:
        """Raise a :class:`DataError` if two files name the classes of a stream differently."""
        for name in self.streams:
            check_same_labels(self.files, name)

    def close(self) -> None:
        """Close the files. Tags and streams can still be looked at."""
        self._close()

    def __getitem__(self, tag: str) -> dict[str, Any]:
        position = self.position(tag)
        return {name: read(position) for name, read in self._readers.items()}

    def __contains__(self, tag: object) -> bool:
        return isinstance(tag, str) and tag in self._lookup

    def __iter__(self) -> Iterator[str]:
        return (tag for piece in self.tags.pieces() for tag in unpack_tags(piece))

    def __len__(self) -> int:
        return len(self.tags)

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
    def _lookup(self) -> TagLookup:
        return TagLookup(self.packed_tags, self.origin)

    @functools.cached_property
    def _readers(self) -> dict[str, Callable[[int], Any]]:
        return {name: self.reader_of(name) for name in self.streams}

    def _stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise DataError(f"{self.files[0].path} has no stream {name!r}; choose from {list(self.streams)}")
        return self.streams[name]

    def _locate_all(self, stored: Sequence[Stream]) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield positions with what :meth:`locate` gives for them. Going in order, this needs no offsets."""
        for number, (file, first) in enumerate(zip(self.files, self.tags.file_starts)):
            done = np.zeros((len(stored), 1), np.int64)
            for rows in file.slices():
                counts = np.array([file.columns[stream.name].lengths(rows) for stream in stored])
                ends = done + counts.cumsum(axis=1)
                positions, done = np.arange(first + rows.start, first + rows.stop), ends[:, -1:]
                yield positions, np.full(len(positions), number), (ends - counts).T, counts.T

    def _by_position(self, readers: list[Callable[[int], Any]]) -> Callable[[int], Any]:
        if len(readers) == 1:
            return readers[0]
        file_starts = self.tags.file_starts

        def read(position: int) -> Any:
            number = bisect.bisect_right(file_starts, position) - 1
            return readers[number](position - file_starts[number])

        return read


def _close_all(files: list[HDFFile]) -> None:
    for file in files:
        file.handle.close()
