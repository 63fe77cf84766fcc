"""What becomes of a tag that an input has more than once."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ..errors import DataError
from ..support.tag_search import find_tags, first_repeat, may_repeat, repeated_positions
from ..support.tags import pack_tags, unpack_tags

ON_REPEATED = ("error", "first", "number")


def resolve_repeats(
    tags: np.ndarray, on_repeated: str, origin: str, notes: Counter[str], wanted: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """
    Return the positions of the sequences to keep, and their tags, of which the wanted ones all differ.

    With "number", the sequences of a tag ``a`` that repeats become ``a-0``, ``a-1``, ..., and other tags stay.
    """
    positions = np.arange(len(tags))
    if on_repeated == "error":
        if repeat := first_wanted_repeat(tags, wanted):
            raise repeat_error(origin, tags[repeat[0]].decode())
        return positions, tags
    repeats, firsts = repeated_positions(tags)
    if not len(repeats):
        return positions, tags
    if on_repeated == "first":
        notes["sequences left out because their tag had occurred before"] += len(repeats)
        kept = np.delete(positions, repeats)
        return kept, tags[kept]
    affected = np.union1d(firsts, repeats).tolist()
    notes["sequences whose tag repeats, and was given a number"] += len(affected)
    return positions, pack_tags(_numbered(list(unpack_tags(tags)), affected), origin)


def first_wanted_repeat(tags: np.ndarray, wanted: np.ndarray | None) -> tuple[int, int] | None:
    """Return both positions of the first tag that occurs again. One that is not wanted may repeat."""
    if not may_repeat([tags], len(tags)):  # This needs a fraction of the memory of the search.
        return None
    suspects = np.arange(len(tags)) if wanted is None else np.flatnonzero(find_tags(tags, wanted) >= 0)
    repeat = first_repeat(tags[suspects])
    return repeat and (suspects[repeat[0]], suspects[repeat[1]])


def repeat_error(origin: str, tag: str) -> DataError:
    return DataError(
        f"{origin}: the tag {tag!r} occurs twice; keep its first sequence with on_repeated='first', "
        "or all of them with on_repeated='number'"
    )


def _numbered(tags: list[str], positions: list[int]) -> list[str]:
    """Number the tags at these positions. A number is skipped if it would give a tag that is in use."""
    taken = set(tags)
    next_number: Counter[str] = Counter()
    for position in positions:
        tag = tags[position]
        while (numbered := f"{tag}-{next_number[tag]}") in taken:
            next_number[tag] += 1
        taken.add(numbered)
        tags[position] = numbered
    return tags
