"""Text: one string per sequence in our files, and strings as other writers store them."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Sequence

import numpy as np

from ..errors import DataError
from ..support.arrays import Ragged
from .base import Stream
from .kinds import SparseStream


class StringStream(Stream):
    """
    One string per sequence, such as its transcription.

    Writers take a ``str``, and our readers give one. RETURNN's own readers give its UTF-8 bytes as (T,) uint8 labels,
    as ``OggZipDataset`` gives its ``orth``.
    """

    kind = "string"
    has_time_axis = False
    is_packed = True
    dtype_name = "string"

    def __init__(self, name: str) -> None:
        """:param name: the key of the stream in the file and in RETURNN"""
        super().__init__(name, (), "uint8")
        vars(self)["dtype"] = np.dtype(object)  # The constructor takes only numeric ones.

    @staticmethod
    def rows_of(strings: Iterable[Any]) -> Ragged:
        """Return the stored rows of many sequences, for a block."""
        encoded = list(map(_encoded, strings))
        return Ragged(np.frombuffer(b"".join(encoded), np.uint8), np.array(list(map(len, encoded)), np.int64))

    def stored(self) -> list[Stream]:
        return [_Utf8Bytes(self.name, 256, "uint8")]

    def pack(self, value: Any, notes: Counter[str] | None = None) -> list[np.ndarray]:
        encoded = _encoded(value)
        _decoded(encoded)
        return [np.frombuffer(encoded, np.uint8)]

    def unpack(self, rows: Sequence[np.ndarray]) -> str:
        return _decoded(rows[0].tobytes())

    def with_dtype(self, dtype: Any) -> StringStream:
        raise DataError(f"stream {self.name!r} holds strings, which cannot become {dtype}; give it no dtype")


class StringRows(Stream):
    """Strings in another writer's file, any number per sequence. They come as ``HDFDataset`` gives them."""

    kind = "string"
    is_writable = False

    def __init__(self, name: str, shape: Sequence[int], dtype: Any) -> None:
        super().__init__(name, shape, "uint8")
        vars(self)["dtype"] = np.dtype(dtype)

    def template(self, reader: str) -> dict[str, Any]:
        return {**super().template(reader), "dtype": "string"}

    def with_dtype(self, dtype: Any) -> StringRows:
        return StringRows(self.name, self.shape, dtype)


class _Utf8Bytes(SparseStream):
    """Its check covers the sources that put bytes into a block themselves."""

    def check(self, rows: np.ndarray) -> None:
        _decoded(np.ascontiguousarray(rows).data)


def _encoded(value: Any) -> bytes:
    if isinstance(value, np.ndarray) and value.shape == ():  # RETURNN gives a string so.
        value = value.item()
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError as error:
            raise DataError(f"the text is not valid Unicode ({error}); read it with its own encoding") from None
    if not isinstance(value, bytes):
        raise DataError(f"expected one string, got {value!r:.80}; pass a str")
    return value


def _decoded(data: bytes | memoryview) -> str:
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError as error:
        raise DataError(f"the text is not UTF-8 ({error}); decode it with its own encoding, and store that") from None
