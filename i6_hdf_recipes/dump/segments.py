"""The user's segment lists, which say which tags are wanted, in which order, and perhaps in which shard."""

from __future__ import annotations

import os
from collections import Counter
from typing import Sequence

import numpy as np

from ..errors import DataError, MissingFileError
from ..sources.index import Scan
from ..support.files import AnyPath, first_of, held_in_memory, path_of, read_text
from ..support.tag_search import find_tags, first_repeat, repeated_positions
from ..support.tags import join_tags, pack_tags, read_tags, unpack_tags

_BLANKS = " \t\ufeff"
"""What is dropped from both ends of a line."""


class SegmentLists:
    """
    Reads the lists as RASR does: lines are stripped, comments are skipped, and a tag counts once.

    Our own ``segments`` files must still name every tag, even one that starts with ``#`` or ends in a space. So a line
    that is exactly a tag of a source always means that tag, which :meth:`resolve` decides once the sources are known.
    """

    def __init__(self, paths: Sequence[AnyPath], scan: Scan) -> None:
        self._paths = list(paths)
        self.origin = first_of(paths)
        for path in map(path_of, paths):
            if not os.path.exists(path):
                raise MissingFileError(f"the segment list {path} does not exist; pass files with one tag per line")
        self._lines = [read_tags(scan.declare(path)) for path in paths]

    def candidates(self) -> np.ndarray:
        """Return each distinct line, comments too, as a hint for the sources."""
        return _without_repeats(join_tags(self._lines))

    def resolve(self, source_tags: Sequence[np.ndarray], notes: Counter[str]) -> list[np.ndarray]:
        known = {tag for tags in source_tags for tag in _irregular(tags)}
        lists = []
        for path, lines in zip(self._paths, self._lines):
            tags = _literal_reading(path, known) if known else lines[~_is_comment(lines)]
            distinct = _without_repeats(tags)
            notes["repeated tags in a segment list, taken once"] += len(tags) - len(distinct)
            lists.append(distinct)
        if len(lists) > 1:
            self._check_disjoint(lists)
        return lists

    def _check_disjoint(self, lists: list[np.ndarray]) -> None:
        joined = join_tags(lists)
        if repeat := first_repeat(joined):
            tag = joined[[repeat[0]]]
            names = [path_of(path) for path, tags in zip(self._paths, lists) if find_tags(tag, tags)[0] >= 0]
            raise DataError(
                f"the tag {tag[0].decode()!r} occurs twice, in {names[0]} and in {names[1]}; list it for one shard only"
            )


def _without_repeats(tags: np.ndarray) -> np.ndarray:
    repeats, _ = repeated_positions(tags)
    return np.delete(tags, repeats) if len(repeats) else tags


def _is_comment(tags: np.ndarray) -> np.ndarray:
    return np.asarray(tags.astype("S1") == b"#")


def _irregular(tags: np.ndarray) -> list[str]:
    """Return the tags that the usual reading of a list would drop or change."""
    if tags.dtype != object:
        # Most corpora have none of the bytes that such a tag needs, and NumPy sees that quickly.
        characters = np.ascontiguousarray(tags).view(np.uint8)
        if not any((characters == character.encode()[0]).any() for character in _BLANKS + "#"):
            return []
    return [tag for tag in unpack_tags(tags) if tag.startswith("#") or tag != tag.strip(_BLANKS)]


def _literal_reading(path: AnyPath, known: set[str]) -> np.ndarray:
    """Read a list in which these irregular tags stand for themselves."""
    with held_in_memory(path):
        lines = (line if line in known else line.strip(_BLANKS + "\r") for line in read_text(path).split("\n"))
        return pack_tags((tag for tag in lines if tag in known or tag[:1] not in ("", "#")), path_of(path))
