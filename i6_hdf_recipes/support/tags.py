"""Sequence tags. Many of them are held as one array of UTF-8 strings, at a fifth of the memory of a list."""

from __future__ import annotations

__all__ = ["check_tag", "find_tags", "first_repeat", "pack_tags", "read_tags", "unpack_tags"]

import itertools
import re
from typing import Iterable, Iterator

import numpy as np

from ..errors import DataError
from .files import AnyPath, path_of, read_lines

MAX_TAG_LENGTH = 4096
_FORBIDDEN = re.compile("[\0\n\r\ud800-\udfff]")
_BATCH = 2**16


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
    """Check tags and turn them into an array. The origin is for messages."""
    parts = [np.empty(0, "S1")]
    iterator = iter(tags)
    while batch := list(itertools.islice(iterator, _BATCH)):
        if not _all_valid(batch):
            try:
                for tag in batch:
                    check_tag(tag)
            except DataError as error:
                raise DataError(f"{origin}: {error}") from None
        parts.append(np.array("\n".join(batch).encode().split(b"\n")))
    return np.concatenate(parts)


def read_tags(path: AnyPath) -> np.ndarray:
    """A segment list: one tag per line."""
    return pack_tags((line for _, line in read_lines(path)), path_of(path))


def unpack_tags(tags: np.ndarray) -> Iterator[str]:
    """The tags of an array, one by one."""
    for start in range(0, len(tags), _BATCH):
        yield from map(bytes.decode, tags[start : start + _BATCH].tolist())


def first_repeat(tags: np.ndarray) -> tuple[int, int] | None:
    """The two positions of the first tag that occurs again, if there is one."""
    order = np.argsort(tags, kind="stable")
    ordered = tags[order]
    equal = np.flatnonzero(ordered[1:] == ordered[:-1])
    if not equal.size:
        return None
    first = equal[order[equal + 1].argmin()]
    return int(order[first]), int(order[first + 1])


def find_tags(wanted: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """The position of each wanted tag in ``tags``, or -1."""
    if np.array_equal(wanted, tags):
        return np.arange(len(tags))
    if not len(tags):
        return np.full(len(wanted), -1)
    order = np.argsort(tags, kind="stable")
    positions = order[np.minimum(np.searchsorted(tags[order], wanted), len(tags) - 1)]
    return np.where(tags[positions] == wanted, positions, -1)


def _all_valid(tags: list[str]) -> bool:
    try:
        joined = "".join(tags)
    except TypeError:
        return False
    return (
        all(tags) and max(map(len, tags)) <= MAX_TAG_LENGTH and (joined.isprintable() or not _FORBIDDEN.search(joined))
    )
