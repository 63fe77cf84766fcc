"""The rows of one stream on their way to the disk."""

from __future__ import annotations

import array
import os
from typing import Iterator

import numpy as np

from ...streams import Stream
from ...support.arrays import Ragged, narrowed
from ...support.atomic import write_at
from ...support.checksums import Checksum

_PIECE_BYTES = 2**19
"""Such a piece stays in the CPU's cache between the search for NaN, the checksum and the write."""
_READ_BYTES = 2**20
_RECENT_LENGTHS = 2**14


class Spool:
    """An open file that any number of sinks append to, so that a thousand streams need no thousand files."""

    def __init__(self, descriptor: int, start: int = 0) -> None:
        self.descriptor = descriptor
        self.end = start


class Sink:
    """Writes the checked rows of a stored stream to a spool, and keeps their lengths, checksum and count of NaNs."""

    def __init__(self, stream: Stream, spool: Spool, algorithm: str, buffer_bytes: int) -> None:
        self.stream = stream
        self.spool = spool
        self.size = 0
        """The number of bytes written."""
        self.checksum = Checksum(algorithm)
        self.non_finite = 0
        self.first_suspect: int | None = None
        """The first row with NaN or +inf. Log probabilities hold -inf, so that is no reason for suspicion."""
        self._extents: list[list[int]] = []  # the start and end of each stretch of the spool that is ours
        self._lengths = array.array("q")  # of the latest sequences
        self._older_lengths: list[np.ndarray] = []  # mostly in one or two bytes each
        self._row_bytes = stream.stored_row_bytes * stream.stored_rows()[0]
        self._buffer = np.empty(buffer_bytes, np.uint8).data  # A memoryview takes bytes quicker than an array.
        self._filled = 0

    @property
    def lengths(self) -> np.ndarray:
        """The number of rows of each sequence, in a narrow dtype."""
        if self._lengths or len(self._older_lengths) != 1:
            self._narrow_lengths()
            self._older_lengths = [np.concatenate(self._older_lengths)]
        return self._older_lengths[0]

    def stored_lengths(self, sequences: slice = slice(None)) -> np.ndarray:
        return self.lengths[sequences].astype(np.int64) * self.stream.stored_rows()[0]

    def append(self, rows: np.ndarray) -> None:
        """Add one sequence, in the stream's shape and dtype."""
        size, start = rows.nbytes, self._filled
        self._lengths.append(len(rows))
        if start + 2 * size <= len(self._buffer):  # Long sequences are not worth copying.
            self._filled = start + size
            self._buffer[start : start + size] = rows.tobytes()
        else:
            self._add_directly(rows)

    def extend(self, sequences: Ragged) -> None:
        self._lengths.frombytes(sequences.lengths.astype(np.int64).tobytes())
        self._add_directly(sequences.values)

    def flush(self) -> None:
        if self._filled:
            self._write(np.frombuffer(self._buffer[: self._filled], self.stream.dtype))
            self._filled = 0

    def pieces(self) -> Iterator[bytes]:
        """Read back all that was written, in order, in pieces of any size."""
        for start, end in self._extents:
            for offset in range(start, end, _READ_BYTES):
                yield os.pread(self.spool.descriptor, min(_READ_BYTES, end - offset), offset)

    def move_to(self, spool: Spool) -> None:
        data = b"".join(self.pieces())
        self.spool, self._extents = spool, []
        self._store(memoryview(data))

    def _narrow_lengths(self) -> None:
        self._older_lengths.append(narrowed(np.frombuffer(self._lengths, np.int64)))
        self._lengths = array.array("q")

    def _add_directly(self, rows: np.ndarray) -> None:
        if len(self._lengths) >= _RECENT_LENGTHS:
            self._narrow_lengths()
        self.flush()
        values = rows.ravel()
        step = _PIECE_BYTES // values.itemsize
        for start in range(0, len(values), step):
            self._write(values[start : start + step])

    def _write(self, values: np.ndarray) -> None:
        if values.dtype.kind in "fc":
            self._count_non_finite(values)
        data = values.view(np.uint8).data
        self.checksum.update(data)
        self._store(data)
        self.size += len(data)

    def _store(self, data: memoryview) -> None:
        start = self.spool.end
        write_at(self.spool.descriptor, data, start)
        self.spool.end += len(data)
        if self._extents and self._extents[-1][1] == start:
            self._extents[-1][1] = self.spool.end
        else:
            self._extents.append([start, self.spool.end])

    def _count_non_finite(self, values: np.ndarray) -> None:
        is_finite = np.isfinite(values)
        count = len(values) - int(np.count_nonzero(is_finite))
        self.non_finite += count
        if count and self.first_suspect is None:
            is_suspect = ~is_finite & (values != -np.inf)
            if is_suspect.any():
                self.first_suspect = (self.size + int(is_suspect.argmax()) * values.itemsize) // self._row_bytes
