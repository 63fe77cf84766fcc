"""What becomes of wanted tags that a source cannot supply."""

from __future__ import annotations

from typing import Mapping

import numpy as np

from ..errors import DataError, accents_hint
from ..sources.index import Index
from ..support.tag_search import find_tags
from ..support.tags import pack_tags, unpack_tags


def exclusions_of(
    index: Index,
    unusable: Mapping[str, str],
    wanted: np.ndarray,
    found: np.ndarray | None,
    asking: str,
    on_missing: str,
) -> dict[int, str]:
    """
    Return, by position among the wanted tags, why this source cannot supply one.

    ``found`` has the position of each in the index or -1, and ``asking`` names where they come from.
    """
    reasons = {}
    if found is not None and (missing := np.flatnonzero(found < 0)).size:
        if on_missing == "error" or missing.size == len(wanted):
            raise _missing_error(index, wanted, found, asking)
        reasons = dict.fromkeys(missing.tolist(), f"missing from {_label(index)}")
    if unusable:
        positions = find_tags(pack_tags(unusable), wanted).tolist()
        for position, reason in zip(positions, unusable.values()):
            if position >= 0:
                reasons[position] = f"{reason} in {_label(index)}"
    return reasons


def _label(index: Index) -> str:
    """Name a source by its streams, which unlike its path are the same wherever the dump is made."""
    if index.streams is None:
        return index.origin
    return "stream " + ", ".join(repr(stream.name) for stream in index.streams)


def _missing_error(index: Index, wanted: np.ndarray, found: np.ndarray, asking: str) -> DataError:
    missing = wanted[found < 0]
    example = missing[0].decode()
    where = index.origin if index.streams is None else f"{index.origin} ({_label(index)})"
    fault = f"{len(missing)} of the {len(wanted)} tags of {asking}, such as {example!r}, are missing from {where}"
    fault += accents_hint(example, lambda tag: bool((index.tags == tag.encode()).any()))

    # RASR also takes the last part of a name, which may fit segments of many recordings.
    if full_name := next((tag for tag in unpack_tags(index.tags) if tag.endswith(f"/{example}")), None):
        return DataError(f"{fault}. Full names are needed, such as {full_name!r}")

    # A tag that nobody asked for shows best how the two sides differ.
    unasked = np.delete(index.tags, found[found >= 0])
    its_tag = next(unpack_tags(unasked if len(unasked) else index.tags), None)
    has = "none" if its_tag is None else f"tags such as {its_tag!r}"
    remedy = "Make the tags agree"
    if len(missing) < len(wanted):
        remedy += ", or leave these out with on_missing='exclude'"
    return DataError(f"{fault}, which has {has}. {remedy}")
