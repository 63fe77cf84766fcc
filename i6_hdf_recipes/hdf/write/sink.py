"""The rows of one stream on their way to the disk."""

from __future__ import annotations

__all__ = ["Sink"]

import array
import math

import numpy as np
import xxhash

from ...streams import Stream
from ...support.arrays import Ragged
from ...support.atomic import write_at

_BUFFER_BYTES = 2**18  # stays in the CPU's cache between the checksum, the search for NaN and the write


class Sink:
    """Writes checked rows back to back into an open file, and keeps their lengths, checksum and count of NaNs."""

    def __init__(self, stream: Stream, descriptor: int, offset: int = 0) -> None:
        self.stream = stream
        self.descriptor = descriptor
        self.offset = offset
        self.size = 0
        """Bytes written."""
        self.checksum = xxhash.xxh3_64()
        self.non_finite = 0
        self.first_non_finite = 0
        """The position of the first such value among all values."""
        self._lengths = array.array("q")
        row_bytes = stream.dtype.itemsize * math.prod(stream.shape)
        self._buffer = np.empty((_BUFFER_BYTES // row_bytes, *stream.shape), stream.dtype)
        self._filled = 0

    @property
    def lengths(self) -> np.ndarray:
        return np.frombuffer(self._lengths, np.int64)

    def append(self, rows: np.ndarray) -> None:
        """Add one sequence."""
        count, start = len(rows), self._filled
        self._lengths.append(count)
        if start + 2 * count <= len(self._buffer):  # Long sequences are not worth copying.
            self._buffer[start : start + count] = rows
            self._filled = start + count
        else:
            self._add_directly(rows)

    def extend(self, sequences: Ragged) -> None:
        self._lengths.frombytes(sequences.lengths.astype(np.int64).tobytes())
        self._add_directly(sequences.values)

    def flush(self) -> None:
        if self._filled:
            self._write(self._buffer[: self._filled].ravel())
            self._filled = 0

    def _add_directly(self, rows: np.ndarray) -> None:
        self.flush()
        values = rows.ravel()
        step = 2 * _BUFFER_BYTES // values.itemsize
        for start in range(0, len(values), step):
            self._write(values[start : start + step])

    def _write(self, values: np.ndarray) -> None:
        if values.dtype.kind in "fc":
            finite = np.isfinite(values)
            if count := len(values) - int(np.count_nonzero(finite)):
                if not self.non_finite:
                    self.first_non_finite = self.size // values.itemsize + int(finite.argmin())
                self.non_finite += count
        data = values.view(np.uint8).data
        self.checksum.update(data)
        write_at(self.descriptor, data, self.offset + self.size)
        self.size += len(data)
