"""Reads tags and labels, in whichever of HDF5's many kinds of string a writer has stored them."""

from __future__ import annotations

import functools

import h5py
import numpy as np

from ...errors import DataError
from ...support.checksums import Checksum
from ...support.tags import join_tags, pack_encoded_tags
from ..layout import add_to_checksum

MAX_EXPANSION = 1100
"""A compressed dataset may claim this many times the file's size. gzip reaches 1032 at most."""
_WIDE_CHARACTERS = 128
"""Strings of a larger fixed width may be mostly padding, so they are never held whole in that form."""
_PIECE_BYTES = 2**19
_BATCH = 2**16
_REMEMBERED_VOCABULARIES = 8
"""More than a file usually has streams with labels, and few enough that keeping them costs little."""


def check_size(dataset: h5py.Dataset, file_size: int) -> None:
    """
    Refuse a dataset that claims more bytes than its file can hold, before memory is taken for them.

    :param dataset: of any kind
    :param file_size: in bytes
    """
    if dataset.nbytes <= file_size:
        return
    may_expand = dataset.is_virtual or dataset.external or dataset.id.get_create_plist().get_nfilters()
    if not may_expand or dataset.nbytes > file_size * MAX_EXPANSION:
        raise DataError(
            f"{dataset.name} claims {dataset.nbytes} bytes, more than the file can hold; restore it or dump it again"
        )


def read_whole(dataset: h5py.Dataset, file_size: int, checksum: Checksum | None = None) -> np.ndarray:
    """
    Read all of a dataset.

    :param dataset: a small one, such as the lengths
    :param file_size: in bytes
    :param checksum: gets the stored bytes
    """
    check_size(dataset, file_size)
    array = np.asarray(dataset[...])
    if checksum is not None:
        add_to_checksum(checksum, array)
    return array


def read_labels(dataset: h5py.Dataset, file_size: int, checksum: Checksum | None = None) -> tuple[str, ...]:
    """
    Read the names of a stream's classes.

    :param dataset: one-dimensional
    :param file_size: in bytes
    :param checksum: gets the stored bytes
    """
    labels = _as_bytes(read_whole(dataset, file_size, checksum)).tolist()
    if not labels:
        return ()
    return _split_labels(b"\0".join(labels))  # No label holds a NUL.


def read_tags(dataset: h5py.Dataset, file_size: int, checksum: Checksum | None = None) -> np.ndarray:
    """
    Read an array of tags. As in RETURNN, they must be UTF-8.

    :param dataset: one-dimensional
    :param file_size: in bytes
    :param checksum: gets the stored bytes
    """
    width = dataset.dtype.itemsize // 4 if dataset.dtype.kind == "U" else dataset.dtype.itemsize
    if width > _WIDE_CHARACTERS:
        tags = _read_wide_tags(dataset, file_size, checksum)
    else:
        tags = _as_bytes(read_whole(dataset, file_size, checksum))
    if tags.dtype == object:
        for tag in tags:
            tag.decode()
    elif tags.view(np.uint8).max(initial=0) > 127:
        tags.tobytes().decode()
    return tags


def read_seq_names(file: h5py.File, file_size: int) -> np.ndarray:
    """
    Read the tags of the NextGen layout.

    :param file: holds them in a dataset, or as the names in a group
    :param file_size: in bytes
    """
    names = file["seq_names"]
    if isinstance(names, h5py.Group):
        return pack_encoded_tags([name.encode() for name in names])
    return read_tags(names, file_size)


# Every shard of a dump stores the whole vocabulary. With the cache they share one copy in memory, where a hundred
# shards with two vocabularies of 30,000 words would take half a gigabyte.
@functools.lru_cache(maxsize=_REMEMBERED_VOCABULARIES)
def _split_labels(joined: bytes) -> tuple[str, ...]:
    return tuple(joined.decode("utf-8", "replace").split("\0"))


def _read_wide_tags(dataset: h5py.Dataset, file_size: int, checksum: Checksum | None) -> np.ndarray:
    check_size(dataset, file_size)
    step = max(1, _PIECE_BYTES // dataset.dtype.itemsize)
    parts = []
    for start in range(0, len(dataset), step):
        piece = dataset[start : start + step]
        if checksum is not None:
            add_to_checksum(checksum, piece)
        parts.append(pack_encoded_tags(_as_bytes(piece).tolist()))
    return join_tags(parts)


def _as_bytes(strings: np.ndarray) -> np.ndarray:
    """Return strings as an array of UTF-8, each cut at its first NUL."""
    if strings.dtype.kind == "O":
        return pack_encoded_tags(strings.tolist())
    if strings.dtype.kind != "S":
        return pack_encoded_tags([str(value).encode().partition(b"\0")[0] for value in strings.tolist()])
    strings = np.ascontiguousarray(strings).view(f"S{strings.itemsize}")  # This drops h5py's note of the encoding.
    characters = strings.view(np.uint8).reshape(len(strings), strings.itemsize)
    for start in range(0, len(strings), _BATCH):
        part = characters[start : start + _BATCH]
        if ((part[:, :-1] == 0) & (part[:, 1:] != 0)).any():  # Writers in C leave junk after the NUL.
            return pack_encoded_tags([string.partition(b"\0")[0] for string in strings.tolist()])
    return strings
