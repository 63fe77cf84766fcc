"""
Tags that only count, such as ``line-7``, say nothing of their sequence.

Two sides that count differently, as when one of them skips empty lines, share most of their tags and would be paired
one line apart. All that shows it is that they end at different numbers.
"""

from __future__ import annotations

import itertools
import re
from typing import Any, Iterable

from ..errors import DataError
from .tag_search import TagLookup

_NUMBERED = re.compile(r"(line-|seq-)(0|[1-9][0-9]*)")
"""What RETURNN's datasets and our sources make up where the input has no names."""


def check_numbering(sides: Iterable[tuple[str, Any]], remedy: str) -> None:
    """
    Refuse to join sides whose tags are numbered by position, but up to different numbers.

    A side is its name and its array of tags. Only a few are looked at, unless they are numbered and
    shuffled. ``remedy`` says how to list the wanted tags; where the user has done so, skip this check.
    """
    numbered = [(name, tags, *last) for name, tags in sides if len(tags) and (last := _split(tags[len(tags) - 1]))]
    for (name, tags, prefix, _), (other_name, other_tags, other_prefix, end) in itertools.permutations(numbered, 2):
        may_end_elsewhere = len(other_tags) != len(tags) or end >= len(tags)
        if other_prefix != prefix or not may_end_elsewhere or not _counts_from_zero(tags, prefix):
            continue
        # A side with gaps has been filtered, so its end tells something only if it lies beyond the whole side's.
        if _counts_from_zero(other_tags, prefix):
            end = len(other_tags) - 1
        elif end < len(tags):
            continue
        # The files of two corpora each count from 0. Their repeats are then the cause, and this look-up names them.
        for side_name, side_tags in ((other_name, other_tags), (name, tags)):
            TagLookup(side_tags, side_name).find_all(side_tags)
        raise DataError(
            f"the tags of {name} run from {prefix}0 to {prefix}{len(tags) - 1}, but those of {other_name} to "
            f"{prefix}{end}. Such tags only count, so the pairs may be shifted, as when one side skips "
            f"empty lines. Number both alike, or, if equal tags do belong together, {remedy}"
        )


def _counts_from_zero(tags: Any, prefix: str) -> bool:
    """Say whether the tags are all numbers from 0 on, in any order."""
    count = len(tags)
    probes = {count - 1, *range(0, count, count // 8 + 1)}
    if all(_split(tags[position]) == (prefix, position) for position in probes):
        return True
    # So many distinct numbers below the count leave no gap. A filtered side in order already fails at its last tag.
    parts = (_split(tags[position]) for position in reversed(range(count)))
    return all(part is not None and part[0] == prefix and part[1] < count for part in parts)


def _split(tag: str | bytes) -> tuple[str, int] | None:
    match = _NUMBERED.fullmatch(tag.decode(errors="replace") if isinstance(tag, bytes) else tag)
    return (match[1], int(match[2])) if match else None
