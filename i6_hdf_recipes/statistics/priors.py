"""What all kinds of priors share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import DataError

FLOOR = 1e-8
"""By default, smaller probabilities are raised to this, so that their logarithms stay finite."""
MAX_TABLE_CELLS = 2**28


class ContextPriors(NamedTuple):
    """The priors of a factored hybrid model with L contexts and C centre states, laid out as RASR reads them."""

    left: np.ndarray
    """(L,): p(left)"""
    center: np.ndarray
    """(L, C): p(centre | left)"""
    right: np.ndarray | None
    """(L * C, L): p(right | left, centre), in row left * C + centre. It is None only for a diphone network."""

    def tables(self) -> dict[str, np.ndarray]:
        """Return the two or three tables by name, as :func:`save_priors` takes them."""
        return {name: table for name, table in self._asdict().items() if table is not None}


def check_floor(floor: float) -> None:
    if not 0 < floor < 1:
        raise DataError(f"floor is {floor}; pass a probability between 0 and 1, such as {FLOOR}")
