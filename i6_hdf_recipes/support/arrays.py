"""Array helpers: many sequences in one array, and casts that lose nothing unnoticed."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, NamedTuple, TypeVar

import numpy as np

from ..errors import DataError, located

_T = TypeVar("_T")


class Ragged(NamedTuple):
    """Sequences joined along their first axis."""

    values: np.ndarray
    """(sum of lengths, ...)"""
    lengths: np.ndarray
    """(sequences,)"""

    def split(self) -> list[np.ndarray]:
        """Return a view of each sequence."""
        offsets = offsets_of(self.lengths).tolist()
        return [self.values[start:stop] for start, stop in zip(offsets, offsets[1:])]

    def keep(self, mask: np.ndarray) -> Ragged:
        return Ragged(self.values[np.repeat(mask, self.lengths)], self.lengths[mask])

    def apply(self, function: Callable[[np.ndarray], _T], where: Callable[[int], str]) -> _T:
        """Call a function on all rows at once. If it refuses them, let ``where`` name the first faulty sequence."""
        try:
            return function(self.values)
        except DataError as overall:
            for number, sequence in enumerate(self.split()):
                with located(where(number)):
                    function(sequence)
            raise DataError(f"{where(0)}: {overall}") from None


def sequence_of(row: int, lengths: np.ndarray) -> int:
    """Return the number of the sequence that holds a row."""
    return int(np.searchsorted(np.cumsum(lengths), row, side="right"))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Return where each sequence starts, and where the last one ends: [2, 3] gives [0, 2, 5]."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def split_by_size(sizes: np.ndarray, limit: int, max_count: int = 2**16) -> Iterator[slice]:
    """Cut a list into slices whose sizes add up to at most the limit, unless a single item is larger."""
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = int(offsets.searchsorted(offsets[start] + limit, side="right")) - 1
        stop = min(max(stop, start + 1), start + max_count)
        yield slice(start, stop)
        start = stop


def merged_runs(starts: np.ndarray, counts: np.ndarray, files: np.ndarray | None = None) -> Iterator[tuple[int, ...]]:
    """Join reads that follow each other in one file. Yield the file (by default 0), start and count of each run."""
    if files is None:
        files = np.zeros(len(starts), np.int8)
    is_first = np.ones(len(starts), bool)
    is_first[1:] = (files[1:] != files[:-1]) | (starts[1:] != starts[:-1] + counts[:-1])
    firsts = np.flatnonzero(is_first)
    return zip(files[firsts].tolist(), starts[firsts].tolist(), np.add.reduceat(counts, firsts).tolist())


def narrowed(counts: np.ndarray) -> np.ndarray:
    """Return integers that are not negative in the narrowest signed dtype that holds them."""
    return counts.astype(np.min_scalar_type(-1 - int(counts.max(initial=0))))


def as_array(value: Any) -> np.ndarray:
    """Return a list, or a tensor of any framework and device, as an array. An array is not copied."""
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        pass  # PyTorch refuses many tensors. Looking for them only now keeps the common case quick.
    try:
        return np.asarray(_plain_tensors(value))
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"the value is not an array ({error}); pass an array or a rectangular list") from error


def cast_checked(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Cast an array. Floats may be rounded; anything else that would change a value is refused."""
    if values.size == 0:
        return np.empty(values.shape, dtype)
    kind = values.dtype.kind
    if kind == "V" and "float" in values.dtype.name:  # TensorFlow and JAX add dtypes such as bfloat16 to NumPy.
        return cast_checked(values.astype(np.float32), dtype)
    if kind not in "biufc" or (kind == "c" and dtype.kind != "c"):
        raise DataError(f"values of type {values.dtype} cannot be stored as {dtype}; pass numbers that fit it")
    rounds_integers = kind in "iu" and dtype.kind == "f"  # NumPy calls int64 to float64 safe, but it is not.
    if np.can_cast(values.dtype, dtype) and not rounds_integers:
        return values.astype(dtype, copy=False)
    if dtype.kind in "fc":
        return _cast_to_floats(values, dtype, rounds_integers)
    return _cast_to_integers(values, dtype)


def count_rounded(given: np.ndarray, cast: np.ndarray) -> int:
    """Return how many values :func:`cast_checked` has changed. 0.5 is the same in every dtype, and so is NaN."""
    if given.dtype.kind not in "fc" or cast.dtype.kind not in "fc" or np.can_cast(given.dtype, cast.dtype):
        return 0
    return int(np.count_nonzero(given != cast)) - int(np.count_nonzero(np.isnan(cast)))


def _plain_tensors(value: Any) -> Any:
    """Replace each PyTorch tensor, known by its methods, with one that NumPy can take."""
    if isinstance(value, (list, tuple)):
        return [_plain_tensors(item) for item in value]
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float64"):
        return tensor.float()  # NumPy lacks bfloat16 and float8, and float32 holds them exactly.
    return tensor


def _cast_to_floats(values: np.ndarray, dtype: np.dtype, must_be_exact: bool) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        result = values.astype(dtype)
        changed = ~np.isfinite(result)
        if must_be_exact:
            changed |= result.astype(values.dtype) != values
    if changed.any() and (lost := values[changed & np.isfinite(values)]).size:
        raise DataError(f"{lost.item(0)} does not fit into {dtype}; use a wider dtype")
    return result


def _cast_to_integers(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if values.dtype.kind == "f" and (broken := values[~np.isfinite(values) | (values != np.floor(values))]).size:
        raise DataError(f"{broken[0]!s} is not a whole number, as {dtype} needs; round the values yourself")
    low, high = _range_of(dtype)
    flat = values.ravel()
    for extreme in (int(flat[flat.argmin()]), int(flat[flat.argmax()])):
        if not low <= extreme <= high:
            raise DataError(f"{extreme} does not fit into {dtype}; use a wider dtype")
    return values.astype(dtype)


@functools.lru_cache(maxsize=None)
def _range_of(dtype: np.dtype) -> tuple[int, int]:
    if dtype.kind == "b":
        return 0, 1
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
