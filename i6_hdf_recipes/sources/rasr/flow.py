"""
Flow entries: the blocks of packets that make up a segment, and the feature vectors in them.

A block is the name of a datatype, a u32 count, and that many packets. A packet of ``vector-f32`` is a u32 width, the
values, and two f64 time stamps. Three frames of width 2 are::

    0a000000 vector-f32  03000000 | 02000000 x x stamps | 02000000 x x stamps | 02000000 x x stamps

As long as the width stays, the packets are equally long, here 4 + 8 + 16 = 28 bytes. So the frames are a (3, 2) view
of the entry with a row stride of 28, and no Python code runs per frame. The format does not promise one width, and
the last chunk of audio is shorter as a rule. So the width fields are read with the same stride and compared first.
"""

from __future__ import annotations

import struct
from typing import Any, Iterator

import numpy as np

from ...errors import DataError
from .archive import RESTORE

ALIGNMENT = "flow-alignment"
SAMPLES = "vector-s16"
STAMP_BYTES = 16

_ELEMENTS = {"f32": "<f4", "f64": "<f8", "s8": "i1", "u8": "u1", "s16": "<i2", "u16": "<u2", "s32": "<i4", "u32": "<u4"}
_ELEMENTS.update({"bool": "u1", "complex-f32": "<c8", "complex-f64": "<c16"})
_VECTORS = {f"vector-{name}": np.dtype(code) for name, code in _ELEMENTS.items()}
_SCALARS = {name: np.dtype(_ELEMENTS[name]) for name in ("f32", "f64")}
_U32 = np.dtype("<u4")


class Cursor:
    """Reads the fields of an entry in turn, and never past its end."""

    def __init__(self, content: memoryview) -> None:
        self.content = content
        self.position = 0

    def skip(self, size: int) -> int:
        """Move on, and return the position before."""
        start, self.position = self.position, self.position + size
        if self.position > len(self.content):
            raise DataError(f"the entry is cut short or corrupt; {RESTORE}")
        return start

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.content, self.skip(struct.calcsize(layout)))

    def u32(self) -> int:
        return int(self.unpack("<I")[0])

    def var(self) -> int:
        """Read an unsigned LEB128 number: 7 bits per byte, the lowest first, with the top bit set if more follow."""
        value = 0
        for shift in range(0, 35, 7):
            byte = self.content[self.skip(1)]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise DataError(f"the entry is corrupt (a number has no end); {RESTORE}")

    def string(self) -> bytes:
        """Read a u32 size and that many bytes."""
        start = self.skip(self.u32())
        return bytes(self.content[start : self.position])

    def blocks(self) -> Iterator[tuple[str, int]]:
        """Yield the datatype and packet count of each block. The caller reads the packets before it asks again."""
        first = None
        while self.position < len(self.content):
            datatype = self.string()[:100].decode("latin-1")
            if first is None:
                first = datatype
            elif datatype != first:
                raise DataError(f"the datatype changes from {first!r} to {datatype!r}; cache each on its own")
            yield datatype, self.u32()


def decode_features(content: memoryview) -> tuple[str, list[np.ndarray]]:
    """
    Return the datatype, and the frames in parts, which are mostly views of the entry. An empty entry has none.

    Vectors are (T, D), scalars (T, 1), and chunks of 16-bit samples (samples, 1).
    """
    cursor = Cursor(content)
    datatype = ""
    parts: list[np.ndarray] = []
    for datatype, count in cursor.blocks():
        if datatype in _VECTORS:
            parts += _vectors(cursor, _VECTORS[datatype], count)
        elif datatype in _SCALARS:
            dtype = _SCALARS[datatype]
            stride = dtype.itemsize + STAMP_BYTES
            parts.append(np.ndarray((count, 1), dtype, content, cursor.skip(count * stride), (stride, dtype.itemsize)))
        elif datatype == ALIGNMENT:
            raise DataError("it holds an alignment, not features; pass this cache as an alignment")
        else:
            raise DataError(f"the datatype {datatype!r} is not supported; cache vectors or scalars, like 'vector-f32'")
    if datatype == SAMPLES:
        parts = [part.reshape(-1, 1) for part in parts]
    elif datatype == "vector-bool":
        parts = [part != 0 for part in parts]
    for part in parts[1:]:
        if part.shape[1] != parts[0].shape[1]:
            raise DataError(
                f"the width of its vectors changes from {parts[0].shape[1]} to {part.shape[1]}; "
                f"cache frames of one width, or samples as {SAMPLES!r}"
            )
    return datatype, [part for part in parts if part.size]


def _vectors(cursor: Cursor, dtype: np.dtype, count: int) -> Iterator[np.ndarray]:
    """Yield one strided view for each stretch of vectors of equal width."""
    content, window = cursor.content, count
    while count:
        start = cursor.position
        width = cursor.u32()
        stride = 4 + width * dtype.itemsize + STAMP_BYTES
        # Guess that this many packets have this width. The first width field that differs ends the stretch, and
        # whatever was read behind it is ignored.
        rows = max(1, min(count, window, (len(content) - start) // stride))
        differs = np.ndarray((rows,), _U32, content, start, (stride,)) != width
        rows = int(differs.argmax()) or rows  # argmax is 0 if none differs, since the first never does.
        cursor.skip(rows * stride - 4)
        yield np.ndarray((rows, width), dtype, content, start + 4, (stride, dtype.itemsize))
        count -= rows
        window = 4 * rows  # Looking only this far ahead keeps the work linear if the widths keep changing.
