"""Checks on tags and lengths that are made when a config is written, since no dataset in it would see the fault."""

from __future__ import annotations

import functools
from typing import Sequence

import numpy as np

from ..errors import DataError
from ..support.numbering import check_numbering
from ..support.tag_search import REPEAT_REMEDY
from .files import open_side
from .views import Key, View


@functools.lru_cache(maxsize=32)
def check_same_lengths(view: View, streams: Sequence[tuple[str, Key]]) -> None:
    """Refuse a sequence of the view in which these stored streams differ in length."""
    sides, lengths = view.sides(), []
    with open_side(sides[0]) as leader:
        for _, key in streams:
            with open_side(sides[key.side]) as reader:
                own = reader.lengths(key.stream)
                # A tag that is missing gets the length -1 here, and its error from the dataset.
                if key.side and not np.array_equal(leader.packed_tags, reader.packed_tags):
                    own = np.append(own, -1)[reader.positions(leader.packed_tags)]
                lengths.append(own)
        for (name, _), own in zip(streams, lengths):
            for position in np.flatnonzero((own != lengths[0]) & (own >= 0) & (lengths[0] >= 0))[:1].tolist():
                raise DataError(
                    f"{leader.file_of(position).path}: sequence {leader.tag(position)!r} has {lengths[0][position]} "
                    f"frames of {streams[0][0]!r} and {own[position]} of {name!r}, so they cannot share a time dim; "
                    "dump them together with a LengthMatch, or take them out of same_time"
                )


@functools.lru_cache(maxsize=32)
def check_join(view: View) -> None:
    """Refuse sides that a join by tag would pair wrongly."""
    sides = []
    for side in view.sides():
        with open_side(side) as reader:
            sides.append((reader.files[0].path, reader.packed_tags))
            if len(sides) > 1 and (repeat := reader.tags.describe_repeat()):
                raise DataError(f"{repeat}; {REPEAT_REMEDY}")
    check_numbering(sides, "dump both with the same segments")
