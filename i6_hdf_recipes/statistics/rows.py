"""Reads the rows that a statistic is taken over, and says where a bad value lies."""

from __future__ import annotations

from typing import Callable, Iterator

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..hdf.shards import expand_folders
from ..streams import Stream
from ..support.arrays import Ragged
from ..support.files import Paths


def default_stream(files: Paths, usual: str) -> str:
    """Return the only stream of some files, or else the usual one for a statistic."""
    first = expand_folders(files)[0]
    with HDFReader(first, allow_repeated_tags=True) as reader:
        names = list(reader.streams)
    if len(names) > 1 and usual not in names:
        raise DataError(f"{first} has the streams {names}; choose one with --stream")
    return names[0] if len(names) == 1 else usual


def checked_blocks(
    reader: HDFReader, prepare: Callable[[Stream, np.ndarray], np.ndarray]
) -> Iterator[list[np.ndarray]]:
    """
    Yield what ``prepare`` makes of each stream's rows, a few megabytes at a time and never none.

    It raises a :class:`DataError` for bad values, to which this adds the file and the sequence.
    """

    def prepared(stream: Stream, positions: np.ndarray, rows: Ragged) -> np.ndarray:
        return rows.apply(lambda x: prepare(stream, x), lambda number: reader.where(stream.name, positions[number]))

    verify_files(reader)
    for positions, data in reader.blocks():
        block = [prepared(stream, positions, stream.values_in(data)) for stream in reader.streams.values()]
        if len(block[0]):
            yield block


def verify_files(reader: HDFReader) -> None:
    """Refuse files that have no frames, or that do not match their checksums."""
    first = next(iter(reader.streams))
    if not any(file.total_length(first) for file in reader.files):
        raise DataError(f"{reader.files[0].path}: stream {first!r} has no frames; choose another")
    reader.verify()


def require_dense(origin: str, stream: Stream) -> None:
    if (stream.num_classes or 1) > 1 or stream.dtype.kind not in "biuf":  # Other writers declare 1 class for audio.
        raise DataError(f"{origin}: {stream} does not hold real numbers; choose a dense stream")


def check_finite(rows: np.ndarray) -> np.ndarray:
    if not np.isfinite(rows).all():
        raise DataError("it holds NaN or infinity; leave the sequence out with i6-hdf convert --segments")
    return rows
