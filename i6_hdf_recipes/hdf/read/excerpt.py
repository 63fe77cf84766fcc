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
from typing import Iterator, Sequence

import h5py
import numpy as np

from ...errors import DataError
from ...streams import Stream, StringStream, stored_streams
from ...support.arrays import Ragged, offsets_of
from ...support.tags import unpack_tags
from ..layout import nextgen_name
from .blocks import ReadRows, read_blocks, rows_by_file
from .handle import Handle, damage_as_data_error, open_structure
from .reader import MAX_OPEN_FILES, HDFReader
from .storage import PerSequence, ThroughHDF5, storage_of

_MIN_SHARE_FOR_CHUNK_TABLE = 0.1
"""Listing all chunks of a dataset pays only if a fair share of its rows is read."""


@dataclass(frozen=True)
class Excerpt:
    """Where some sequences lie in their files. ``excerpt[rows]`` chooses among them."""

    streams: list[Stream]
    tags: np.ndarray
    """As the files have them."""
    starts: np.ndarray
    """(sequences, streams): the first stored row, or -1 where each sequence has a dataset of its own."""
    counts: np.ndarray
    """(sequences, streams): the number of stored rows."""

    @classmethod
    def of(cls, reader: HDFReader, names: Sequence[str]) -> Excerpt:
        """Locate all sequences of some streams. Another writer's strings will come as those of a ``StringStream``."""
        streams = stored_streams(reader.streams[name] for name in names)
        file_numbers, starts, counts = reader.locate(np.arange(len(reader)), streams)
        starts[~np.array([file.has_flat_layout for file in reader.files])[file_numbers]] = -1
        for stream, own_counts in zip(streams, counts.T):
            if not stream.is_writable and len(others := np.flatnonzero(own_counts * math.prod(stream.shape) != 1)):
                raise DataError(
                    f"{reader.where(stream.name, others[0])} does not hold exactly one string, so it cannot be "
                    "stored; leave it out with streams"
                )
        return cls(streams, reader.packed_tags, starts, counts)

    def __getitem__(self, rows: np.ndarray | slice) -> Excerpt:
        return Excerpt(self.streams, self.tags[rows], self.starts[rows], self.counts[rows])

    def read(self, paths: Sequence[str], file_numbers: np.ndarray) -> Iterator[list[Ragged]]:
        """
        Yield the rows of each stored stream, for a few megabytes of sequences at a time.

        Each file holds some of the sequences, and is as it was when they were located.
        """
        starts, readers = self.starts.copy(), []
        with contextlib.ExitStack() as stack:
            for number, (path, rows) in enumerate(zip(paths, rows_by_file(file_numbers))):
                handle = stack.enter_context(contextlib.closing(Handle(path, keep_open=number < MAX_OPEN_FILES)))
                readers.append(_readers_of(handle, self[rows]))
                if starts[rows[0], 0] < 0:  # Such a reader numbers the rows of only these sequences.
                    starts[rows] = np.transpose([offsets_of(lengths)[:-1] for lengths in self.counts[rows].T])
            for _, data in read_blocks(self.streams, readers, file_numbers, starts, self.counts):
                yield [
                    rows if stream.is_writable else StringStream.rows_of(rows.values.ravel().tolist())
                    for stream, rows in zip(self.streams, data)
                ]


def _readers_of(handle: Handle, excerpt: Excerpt) -> list[ReadRows]:
    with damage_as_data_error(handle.path, "its streams"), open_structure(handle.path) as file:
        if excerpt.starts[0, 0] < 0:
            names = [nextgen_name(tag) for tag in unpack_tags(excerpt.tags)]
            return [PerSequence(handle, file["streams"][s.name]["data"], names).read for s in excerpt.streams]
        totals = excerpt.counts.sum(axis=0)
        return [_flat_reader(handle, file, stream.name, total) for stream, total in zip(excerpt.streams, totals)]


def _flat_reader(handle: Handle, file: h5py.File, name: str, num_rows: int) -> ReadRows:
    path = f"targets/data/{name}"  # Other writers may keep even a stream named "data" there.
    dataset = file[path if path in file else "inputs"]
    if dataset.chunks and num_rows < _MIN_SHARE_FOR_CHUNK_TABLE * len(dataset):
        return ThroughHDF5(handle, dataset.name).read
    return storage_of(dataset, handle).read
