"""
Reads some sequences of HDF files without loading the tags and lengths of all the others.

Opening a file with :class:`HDFReader` takes time in proportion to its sequences. If each of a hundred shards did that
for one large file, the work would grow with the square of the corpus. So the plan opens it once, and notes where each
sequence lies. A shard then asks HDF5 only where the datasets are.
"""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Callable, Iterator, Sequence

import h5py
import numpy as np

from ...streams import Stream, stored_streams
from ...streams.base import INPUT_STREAM
from ...support.arrays import Ragged, split_by_size
from ...support.tags import unpack_tags
from ..layout import nextgen_name
from .handle import Handle, damage_as_data_error, open_structure
from .reader import MAX_OPEN_FILES, HDFReader
from .storage import PerSequence, storage_of

_BLOCK_BYTES = 2**21
_MIN_SHARE_FOR_CHUNK_TABLE = 0.1
"""Listing all chunks of a dataset pays only if a fair share of its rows is read."""

_Read = Callable[[int, int], np.ndarray]
"""Takes the first stored row and the number of rows."""


@dataclass(frozen=True)
class Locations:
    """Where some sequences lie in their files. ``locations[rows]`` chooses among them."""

    streams: list[Stream]
    """The stored streams."""
    tags: np.ndarray
    """As the files have them."""
    starts: np.ndarray
    """(sequences, streams): the first stored row, or -1 where each sequence has a dataset of its own."""
    counts: np.ndarray
    """(sequences, streams): the number of stored rows."""

    @classmethod
    def of(cls, reader: HDFReader, names: Sequence[str]) -> Locations:
        """
        Return the locations of all sequences of a reader.

        :param reader: over the files
        :param names: of the streams to read later
        """
        streams = stored_streams(reader.streams[name] for name in names)
        starts, counts = np.empty((2, len(reader), len(streams)), np.int64)
        first = 0
        for file in reader.files:
            rows = slice(first, first + len(file.tags))
            for number, stream in enumerate(streams):
                starts[rows, number] = file.columns[stream.name].starts if file.has_flat_layout else -1
                counts[rows, number] = file.columns[stream.name].lengths
            first = rows.stop
        return cls(streams, reader.packed_tags, starts, counts)

    def __getitem__(self, rows: np.ndarray | slice) -> Locations:
        return Locations(self.streams, self.tags[rows], self.starts[rows], self.counts[rows])


def read_excerpt(paths: Sequence[str], file_numbers: np.ndarray, locations: Locations) -> Iterator[list[Ragged]]:
    """
    Yield the rows of each stored stream, for a few megabytes of sequences at a time.

    :param paths: the files, each of which holds some of the sequences, and is as it was when they were located
    :param file_numbers: the position in ``paths`` of each sequence's file
    :param locations: of the sequences, in the order to read them
    """
    streams, starts = locations.streams, locations.starts.copy()
    by_file = np.split(np.argsort(file_numbers, kind="stable"), np.bincount(file_numbers).cumsum()[:-1])
    with contextlib.ExitStack() as stack:
        readers = []
        for number, (path, rows) in enumerate(zip(paths, by_file)):
            handle = stack.enter_context(contextlib.closing(Handle(path, keep_open=number < MAX_OPEN_FILES)))
            readers.append(_readers_of(handle, locations[rows]))
            if starts[rows[0], 0] < 0:  # Such a reader takes the number of a sequence in place of a row.
                starts[rows] = np.arange(len(rows))[:, None]

        row_bytes = [stream.dtype.itemsize * math.prod(stream.stored_rows()[1]) for stream in streams]
        for part in split_by_size(locations.counts @ row_bytes, _BLOCK_BYTES):
            numbers, is_flat = file_numbers[part], locations.starts[part, 0] >= 0
            data = []
            for column, stream in enumerate(streams):
                counts = locations.counts[part, column]
                runs = _runs(numbers, starts[part, column], counts, is_flat)
                pieces = [readers[number][column](start, count) for number, start, count in runs]
                values = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
                values = values.astype(stream.dtype, copy=False).reshape(-1, *stream.shape)
                data.append(Ragged(values, counts // stream.stored_rows()[0]))
            yield data


def _runs(
    numbers: np.ndarray, starts: np.ndarray, counts: np.ndarray, is_flat: np.ndarray
) -> Iterator[tuple[int, ...]]:
    """Join sequences that follow each other in a file. Give the file, first row and number of rows of each run."""
    follows = (numbers[1:] == numbers[:-1]) & (starts[1:] == starts[:-1] + counts[:-1]) & is_flat[1:]
    firsts = np.append(0, np.flatnonzero(~follows) + 1)
    return zip(numbers[firsts].tolist(), starts[firsts].tolist(), np.add.reduceat(counts, firsts).tolist())


def _readers_of(handle: Handle, locations: Locations) -> list[_Read]:
    """Return a function that reads each stored stream of one file."""
    with damage_as_data_error(handle.path, "its streams"), open_structure(handle.path) as file:
        if locations.starts[0, 0] < 0:
            names = [nextgen_name(tag) for tag in unpack_tags(locations.tags)]
            return [PerSequence(handle, file["streams"][s.name]["data"], names).read for s in locations.streams]
        return [
            _flat_reader(handle, _dataset_of(file, stream.name), num_rows)
            for stream, num_rows in zip(locations.streams, locations.counts.sum(axis=0))
        ]


def _dataset_of(file: h5py.File, name: str) -> h5py.Dataset:
    # Other writers may keep a stream named "data" among the targets.
    if name == INPUT_STREAM and f"targets/data/{name}" not in file:
        return file["inputs"]
    return file[f"targets/data/{name}"]


def _flat_reader(handle: Handle, dataset: h5py.Dataset, num_rows: int) -> _Read:
    if not dataset.chunks or num_rows >= _MIN_SHARE_FOR_CHUNK_TABLE * len(dataset):
        return storage_of(dataset, handle).read
    name = dataset.name
    return lambda start, count: handle.read_hdf5(name, slice(start, start + count))
