"""Pairs the tags of two sides, and refuses those that may not belong together."""

from __future__ import annotations

import itertools
import re
from typing import Any, Collection, Iterable

import numpy as np

from ..errors import DataError, accents_hint
from .tag_search import TagLookup
from .tags import unpack_tags

_NUMBERED = re.compile(r"((?:.*/)?(?:line|seq)-)(0|[1-9][0-9]*)")
"""What RETURNN's datasets and our sources make up where the input has no names, maybe after a corpus's name."""


def joined_positions(
    leader: str, own_tags: np.ndarray, joined: str, tags: np.ndarray, wanted: Collection[str] | None = None
) -> np.ndarray:
    """Return where each of a leader's tags is among those of a joined side. Only one that is not wanted may give -1."""
    lookup = TagLookup(tags, f"the joined {joined}")
    positions = lookup.find_all(own_tags)
    if missing := [tag for tag in unpack_tags(own_tags[positions < 0]) if wanted is None or tag in wanted]:
        example = f"tags such as {tags.item(0).decode()!r}" if len(tags) else "no sequences"
        raise DataError(
            f"the joined {joined} lacks {len(missing)} of the {len(own_tags)} tags, such as {missing[0]!r} of "
            f"{leader}{accents_hint(missing[0], lookup.__contains__)}; it has {example}. "
            "Dump both with the same segments, or put the one with fewer tags first and join the other"
        )
    if np.bincount(positions + 1)[1:].max(initial=0) > 1:  # Two corpora may use the same tags for other sequences.
        TagLookup(own_tags, leader).find_all(own_tags[positions >= 0])  # This raises, and names the repeated tag.
    return positions


def check_numbering(sides: Iterable[tuple[str, Any]], remedy: str) -> None:
    """
    Refuse to join sides whose tags are numbered by position, but up to different numbers.

    Tags such as ``line-7`` say nothing of their sequence. Sides that count differently, as when one skips empty lines,
    share most tags and would be paired one line apart. All that shows it is where they end.

    A side is its name and its array of tags. Only a few are looked at, unless they are numbered and shuffled.
    ``remedy`` says how to list the wanted tags; where the user has done so, skip this check.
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
