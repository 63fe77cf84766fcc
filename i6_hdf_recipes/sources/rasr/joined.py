"""What the decoders of many alignments share: one buffer for all their bytes, and a way to give up."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ...support.arrays import offsets_of

_PADDING = 512
"""Zeros after the last part, so that a field of up to 256 bytes can be read at any position."""


class UnusualError(Exception):
    """Some entry is not in the usual form. It may be faulty or just rare; the decoder of single entries will tell."""


def expect(condition: np.ndarray | bool) -> None:
    """Give up unless a condition holds everywhere."""
    if not np.all(condition):
        raise UnusualError


class JoinedBytes:
    """Byte strings in one buffer, so that an array of positions reads a field from each of them at once."""

    def __init__(self, parts: Sequence[memoryview]) -> None:
        self.data = b"".join([*parts, bytes(_PADDING)])
        offsets = offsets_of(np.fromiter(map(len, parts), np.int64))
        self.starts, self.ends = offsets[:-1], offsets[1:]
        self.u8 = np.frombuffer(self.data, np.uint8)

    def read(self, positions: np.ndarray, dtype: str) -> np.ndarray:
        """Return the value that starts at each position."""
        # With a stride of one byte, the items of this view overlap: item i is the value that starts at byte i.
        count = len(self.data) - np.dtype(dtype).itemsize
        return np.asarray(np.ndarray((count,), dtype, self.data, strides=(1,))[positions])
