"""The function of the scale benchmark. It has its own module, whose imports add nothing to the measured memory."""

from __future__ import annotations

import numpy as np


def unchanged(tag: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return a sequence as it is, so that only the cost of ``TransformedSource`` itself is measured."""
    return arrays
