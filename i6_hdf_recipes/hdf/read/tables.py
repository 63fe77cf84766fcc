"""
Reads the tags, lengths and labels of a file, in whichever form a writer has stored them.

Every worker of every rank opens the files, and a hundred million tags take gigabytes. So tags and lengths that lie
in the file as a plain array stay there: opening checks them piece by piece, and they are read again when asked for.
"""

from __future__ import annotations

import functools
import math
from typing import Iterator

import h5py
import numpy as np

from ...errors import DataError
from ...support.checksums import Checksum
from ...support.tags import join_tags, pack_encoded_tags
from ..layout import add_to_checksum
from .handle import Handle
from .storage import plain_offset

MAX_EXPANSION = 1100
"""A compressed dataset may claim this many times the file's size. gzip reaches 1032 at most."""
_WIDE_CHARACTERS = 128
"""Strings of a larger fixed width may be mostly padding, so they are never held whole in that form."""
_PIECE_BYTES = 2**19
_REMEMBERED_VOCABULARIES = 8
"""More than a file usually has streams with labels, and few enough that keeping them costs little."""


class Table:
    """A dataset that stays in the file. It can be sliced like an array, even after its reader is closed."""

    def __init__(self, handle: Handle, dataset: h5py.Dataset, offset: int) -> None:
        self.shape, self.dtype = dataset.shape, dataset.dtype
        self._handle, self._offset = handle, offset
        self._row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        array = np.empty((max(stop - start, 0), *self.shape[1:]), self.dtype)
        self._handle.read_index((array, self._offset + start * self._row_bytes))
        return array


class TagTable(Table):
    """Has of an array of tags its length, its slices and ``item``."""

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        read = super().__getitem__
        return join_tags([_as_bytes(read(piece)) for piece in slices_of(start, stop, self._row_bytes)])

    def item(self, number: int) -> bytes:
        if not 0 <= number < self.shape[0]:
            number = range(self.shape[0])[number]  # It counts from the end, or raises an IndexError.
        width = self._row_bytes
        return self._handle.index_bytes(width, self._offset + number * width).partition(b"\0")[0]


def slices_of(start: int, stop: int, row_bytes: int) -> Iterator[slice]:
    """Cut a range of rows into pieces that stay in the CPU's cache."""
    step = max(1, _PIECE_BYTES // max(row_bytes, 1))
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def check_size(dataset: h5py.Dataset, file_size: int) -> None:
    """Refuse a dataset that claims more bytes than its file can hold, before memory is taken for them."""
    if dataset.nbytes <= file_size:
        return
    may_expand = dataset.is_virtual or dataset.external or dataset.id.get_create_plist().get_nfilters()
    if not may_expand or dataset.nbytes > file_size * MAX_EXPANSION:
        raise DataError(
            f"{dataset.name} claims {dataset.nbytes} bytes, more than the file can hold; restore it or dump it again"
        )


def read_whole(dataset: h5py.Dataset, file_size: int) -> np.ndarray:
    check_size(dataset, file_size)
    return np.asarray(dataset[...])


def read_labels(dataset: h5py.Dataset, file_size: int, checksum: Checksum | None = None) -> tuple[str, ...]:
    """Read the names of a stream's classes, and add their stored bytes to the checksum."""
    stored = read_whole(dataset, file_size)
    if checksum is not None:
        add_to_checksum(checksum, stored)
    labels = _as_bytes(stored)
    _check_utf8(labels, dataset.name)
    return _split_labels(b"\0".join(labels.tolist())) if len(labels) else ()  # No label holds a NUL.


def open_tags(stored: h5py.Dataset | h5py.Group, handle: Handle, checksum: Checksum | None) -> TagTable | np.ndarray:
    """Check the tags, and add their stored bytes to the checksum. Load them only if HDF5 is needed to read them."""
    if isinstance(stored, h5py.Group):  # The NextGen layout may have them as the names of its members.
        return pack_encoded_tags([name.encode() for name in stored])
    check_size(stored, handle.size)
    (count,) = stored.shape
    offset = plain_offset(stored, handle) if stored.dtype.kind == "S" else None
    source = stored if offset is None else Table(handle, stored, offset)
    loaded = []
    for rows in slices_of(0, count, stored.dtype.itemsize):
        piece = source[rows]
        if checksum is not None:
            add_to_checksum(checksum, piece)
        if offset is None:
            loaded.append(_as_bytes(piece))
            _check_utf8(loaded[-1], stored.name)
        elif checksum is None:  # Where there is one, it vouches for what our writer has checked.
            _check_utf8(_as_bytes(piece), stored.name)
    return join_tags(loaded) if offset is None else TagTable(handle, stored, offset)


# Every shard of a dump stores the whole vocabulary. With the cache they share one copy in memory, where a hundred
# shards with two vocabularies of 30,000 words would take half a gigabyte.
@functools.lru_cache(maxsize=_REMEMBERED_VOCABULARIES)
def _split_labels(joined: bytes) -> tuple[str, ...]:
    return tuple(joined.decode().split("\0"))


def _check_utf8(strings: np.ndarray, where: str) -> None:
    if strings.dtype != object and strings.tobytes().isascii():
        return
    try:
        for string in strings.tolist():
            string.decode()
    except UnicodeDecodeError as error:
        raise DataError(
            f"{where} holds {error.object!r}, which is not UTF-8; write the file again with UTF-8, as RETURNN needs"
        ) from None


def _as_bytes(strings: np.ndarray) -> np.ndarray:
    """Return strings of any of HDF5's kinds as an array of tags, each cut at its first NUL."""
    if strings.dtype.kind == "O":
        return pack_encoded_tags(strings.tolist())
    if strings.dtype.kind != "S":
        return pack_encoded_tags([str(value).encode().partition(b"\0")[0] for value in strings.tolist()])
    strings = np.ascontiguousarray(strings).view(f"S{strings.itemsize}")  # This drops h5py's note of the encoding.
    is_used = strings.view(np.uint8) != 0
    follows_nul = is_used[1:] > is_used[:-1]  # Writers in C leave junk after the NUL.
    follows_nul[strings.itemsize - 1 :: strings.itemsize] = False  # There the next string starts.
    if strings.itemsize > _WIDE_CHARACTERS or follows_nul.any():
        return pack_encoded_tags([string.partition(b"\0")[0] for string in strings.tolist()])
    return strings
