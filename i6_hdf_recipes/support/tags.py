"""
Sequence tags, held in arrays of UTF-8 strings at a fifth of the memory of a list.

Such an array usually has a fixed width (dtype ``S``). Where a few long tags would make all others mostly padding, it
holds ``bytes`` objects instead. Indexing, comparing, ``item`` and ``tolist`` work alike on both forms.
"""

from __future__ import annotations

import itertools
import re
from typing import Iterable, Iterator, Sequence

import numpy as np

from ..errors import DataError, located
from .files import AnyPath, held_in_memory, path_of, read_lines

MAX_TAG_LENGTH = 4096
_FORBIDDEN = re.compile("[\0\n\r\ud800-\udfff]")
_BATCH = 2**16
_OBJECT_BYTES = 48
"""What a ``bytes`` object and its pointer cost on top of the characters."""
_SMALL_ARRAY_BYTES = 2**16


def check_tag(tag: object) -> None:
    """Refuse what an HDF file or a segment list cannot hold."""
    if not isinstance(tag, str):
        raise DataError(f"the tag {tag!r} has type {type(tag).__name__}; pass a str")
    if not 0 < len(tag) <= MAX_TAG_LENGTH or (not tag.isprintable() and _FORBIDDEN.search(tag)):
        raise DataError(
            f"the tag {tag[:200]!r} cannot be stored; use 1 to {MAX_TAG_LENGTH} characters "
            "of valid Unicode, without NUL or line breaks"
        )


def pack_tags(tags: Iterable[str], origin: str = "the source") -> np.ndarray:
    """Check any number of tags, and turn them into an array. ``origin`` names their source in messages."""
    parts = []
    iterator = iter(tags)
    while batch := list(itertools.islice(iterator, _BATCH)):
        if not _all_valid(batch):
            with located(origin):
                for tag in batch:
                    check_tag(tag)
        # Encoding them in one piece is quicker than one by one, and a valid tag has no line break.
        parts.append(pack_encoded_tags("\n".join(batch).encode().split(b"\n")))
    return join_tags(parts)


def pack_encoded_tags(tags: Sequence[bytes]) -> np.ndarray:
    """Turn tags into an array of the form that suits their lengths, without checking them."""
    width = max(map(len, tags), default=1)
    if _is_mostly_padding(len(tags), width, sum(map(len, tags))):
        return np.array(tags, object)
    return np.array(tags, f"S{max(width, 1)}")


def join_tags(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate arrays of tags. Unlike ``np.concatenate``, this does not pad many short tags for a few long ones."""
    if not arrays:
        return np.empty(0, "S1")
    if len(arrays) == 1:
        return arrays[0]
    count, width = sum(map(len, arrays)), max(array.itemsize for array in arrays)
    if _is_mostly_padding(count, width, sum(array.nbytes for array in arrays)):
        arrays = [array.astype(object) for array in arrays]
    return np.concatenate(arrays)


def read_tags(path: AnyPath) -> np.ndarray:
    """Read a file with one tag per line. Blank lines, and the spaces around a tag, are dropped."""
    with held_in_memory(path):
        return pack_tags((line for _, line in read_lines(path)), path_of(path))


def unpack_tags(tags: np.ndarray) -> Iterator[str]:
    for batch in tag_batches(tags):
        yield from map(bytes.decode, batch.tolist())


def tag_batches(tags: np.ndarray) -> Iterator[np.ndarray]:
    """Cut tags into pieces for which a Python object or an integer each takes little memory."""
    return (tags[start : start + _BATCH] for start in range(0, len(tags), _BATCH))


def _is_mostly_padding(count: int, width: int, used_bytes: int) -> bool:
    return count * width > max(2 * used_bytes + _OBJECT_BYTES * count, _SMALL_ARRAY_BYTES)


def _all_valid(tags: list[str]) -> bool:
    """Do what :func:`check_tag` does for many tags at once, without saying which one is bad."""
    try:
        joined = "".join(tags)
    except TypeError:
        return False
    if not all(tags) or max(map(len, tags)) > MAX_TAG_LENGTH:
        return False
    return joined.isprintable() or not _FORBIDDEN.search(joined)
