"""Reads the rows that a statistic is taken over, and says where a bad value lies."""

from __future__ import annotations

import functools
from typing import Callable, Iterator

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..streams import Stream

RowCheck = Callable[[Stream, np.ndarray], object]
"""Takes a stream and some of its rows, and raises a :class:`DataError` if they are bad."""


def read_rows(reader: HDFReader, check: RowCheck) -> Iterator[list[np.ndarray]]:
    """Yield the rows of each of the reader's streams, a few megabytes at a time and never none."""
    verify_files(reader)
    for positions, data in reader.blocks():
        block = []
        for name, stream in reader.streams.items():
            rows = stream.values_in(data)
            if fault := rows.first_fault(functools.partial(check, stream)):
                number, problem = fault
                raise error_at(reader, name, positions[number], problem)
            block.append(rows.values)
        if len(block[0]):
            yield block


def verify_files(reader: HDFReader) -> None:
    """Refuse files that have no frames, or that do not match their checksums."""
    first = next(iter(reader.streams))
    if not reader.lengths(first).any():
        raise DataError(f"{reader.files[0].path}: stream {first!r} has no frames; choose another")
    reader.verify()


def error_at(reader: HDFReader, stream: str, position: int, problem: object) -> DataError:
    """Return an error that names a sequence and its file."""
    path, tag = reader.file_of(position).path, reader.tag(position)
    return DataError(f"{path}: stream {stream!r}, sequence {tag!r}: {problem}")


def require_dense(origin: str, stream: Stream) -> None:
    """Refuse a stream of labels or complex numbers."""
    if (stream.num_classes or 1) > 1 or stream.dtype.kind not in "biuf":
        raise DataError(f"{origin}: {stream} does not hold real numbers; choose a dense stream")


def check_finite(stream: Stream, rows: np.ndarray) -> None:
    """Refuse NaN and infinity. This is a :data:`RowCheck`."""
    if not np.isfinite(rows).all():
        raise DataError("it holds NaN or infinity; leave the sequence out with i6-hdf convert --segments")
