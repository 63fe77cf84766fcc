"""Array helpers: many sequences in one array, and casts that lose nothing unnoticed."""

from __future__ import annotations

__all__ = ["Ragged", "cast_checked", "offsets_of", "sequence_of", "split_by_size"]

from typing import Callable, Iterator, NamedTuple

import numpy as np

from ..errors import DataError


class Ragged(NamedTuple):
    """Sequences joined along their first axis."""

    values: np.ndarray
    """(sum of lengths, ...)"""
    lengths: np.ndarray
    """(sequences,)"""

    def split(self) -> list[np.ndarray]:
        """A view of each sequence."""
        offsets = offsets_of(self.lengths).tolist()
        return [self.values[start:stop] for start, stop in zip(offsets, offsets[1:])]

    def keep(self, mask: np.ndarray) -> Ragged:
        """The sequences whose entry in the mask is true."""
        return Ragged(self.values[np.repeat(mask, self.lengths)], self.lengths[mask])

    def first_fault(self, check: Callable[[np.ndarray], object]) -> tuple[int, DataError] | None:
        """Check all rows at once. If that raises a :class:`DataError`, find the first sequence that does."""
        try:
            check(self.values)
        except DataError as overall:
            for number, sequence in enumerate(self.split()):
                try:
                    check(sequence)
                except DataError as error:
                    return number, error
            return 0, overall
        return None


def sequence_of(row: int, lengths: np.ndarray) -> int:
    """The number of the sequence that holds a row."""
    return int(np.searchsorted(np.cumsum(lengths), row, side="right"))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each sequence starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def split_by_size(sizes: np.ndarray, limit: int, max_count: int = 2**16) -> Iterator[slice]:
    """Cut a list into slices whose sizes add up to at most the limit, or that hold a single item."""
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = int(offsets.searchsorted(offsets[start] + limit, side="right")) - 1
        stop = min(max(stop, start + 1), start + max_count)
        yield slice(start, stop)
        start = stop


def cast_checked(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Cast an array. Floats may be rounded; anything else that would change a value is refused."""
    kind = values.dtype.kind
    if values.size == 0:
        return np.empty(values.shape, dtype)
    if kind not in "biufc" or (kind == "c" and dtype.kind != "c"):
        raise DataError(f"values of type {values.dtype} cannot be stored as {dtype}; pass numbers that fit it")
    rounds_integers = kind in "iu" and dtype.kind == "f"
    if np.can_cast(values.dtype, dtype) and not rounds_integers:
        return values.astype(dtype, copy=False)
    if dtype.kind in "fc":
        with np.errstate(over="ignore", invalid="ignore"):
            result = values.astype(dtype)
            changed = ~np.isfinite(result)
            if rounds_integers:
                changed |= result.astype(values.dtype) != values
        outside = values[changed & np.isfinite(values)].tolist() if changed.any() else []
    else:
        if kind == "f" and (broken := values[~np.isfinite(values) | (values != np.floor(values))]).size:
            raise DataError(f"{broken[0]!s} is not a whole number, as {dtype} needs; round the values yourself")
        low, high = (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
        flat = values.ravel()
        outside = [n for n in (int(flat[flat.argmin()]), int(flat[flat.argmax()])) if not low <= n <= high]
        result = values if outside else values.astype(dtype)
    if outside:
        raise DataError(f"{outside[0]} does not fit into {dtype}; use a wider dtype")
    return result
