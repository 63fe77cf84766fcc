"""Which sequences an epoch has, and in which order. The results are RETURNN's, and those of its ``OggZipDataset``."""

from __future__ import annotations

import numbers
import re
from typing import Any, Mapping, Sequence

import numpy as np
from returnn.datasets.basic import Dataset

from ..errors import DataError

_RANDOM = re.compile(r"random(?::(?P<epochs>\d+))?")
_LAPLACE = re.compile(r"laplace(?::(?P<dot>\.?)(?P<bins>[1-9]\d*)(?::(?P<epochs>\d+))?)?")


def epoch_order(dataset: Dataset, epoch: int | None, lengths: np.ndarray) -> Any:
    """
    Return what ``dataset.get_seq_order_for_epoch`` returns.

    For each sub-epoch, that sorts the whole corpus in several 64-bit arrays. So the two orderings of large trainings
    are done here, in one 32-bit array of which only the sub-epoch's part is sorted.
    """
    ordering, count = dataset.seq_ordering, len(lengths)
    if not count:
        return []
    match = isinstance(ordering, str) and (_RANDOM.fullmatch(ordering) or _LAPLACE.fullmatch(ordering))
    is_one_stretch = dataset.seq_tags_filter is None and not dataset.unique_seq_tags and dataset.repeat_epoch == 1
    if not match or not is_one_stretch or dataset._seq_order_seq_lens_file:
        return dataset.get_seq_order_for_epoch(epoch, count, lengths.__getitem__)

    dataset.seq_ordering = "default"  # With this, RETURNN tells us the places of this sub-epoch and shard, as a range.
    try:
        places = dataset.get_seq_order_for_epoch(epoch, count, None)
    finally:
        dataset.seq_ordering = ordering
    if not places:  # as before the first epoch
        return places
    order = _shuffled(count, dataset._get_random_seed_for_epoch(epoch, int(match["epochs"] or 1)))
    if match.re is _LAPLACE:
        bins = int(match["bins"] or 2)
        if match["dot"]:  # The number is the size of a bin.
            bins = max(count // bins, 2)
        # Only the bins that reach into the sub-epoch are sorted, rising and falling in turn.
        for number in range(places.start * bins // count, bins):
            start = number * count // bins
            if start >= places.stop:
                break
            part = order[start : (number + 1) * count // bins]
            part[:] = part[np.argsort(-lengths[part] if number % 2 else lengths[part], kind="stable")]
    return order[places.start : places.stop]


def compact(order: Any, count: int) -> Sequence[int]:
    """Return a copy of an order that takes little memory, and is quick to index, as a memoryview is."""
    return order if isinstance(order, range) else np.array(order, _position_dtype(count)).data


def random_subset(count: int, size: Any, seed: int) -> np.ndarray:
    """Return the positions that ``fixed_random_subset`` keeps, in their new order."""
    number = int(count * float(size)) if isinstance(size, numbers.Real) and 0 < float(size) < 1 else size
    if not isinstance(number, numbers.Integral) or isinstance(number, bool) or int(number) < 1:
        raise DataError(
            f"fixed_random_subset is {size!r}; pass a whole number of sequences, or a fraction that keeps at least one "
            f"of the {count}"
        )
    return _shuffled(count, seed)[: int(number)].copy()


def checked_filter(given: Any) -> Any:
    """Return RETURNN's ``EpochWiseFilter``. That would find a wrong entry only when its epochs have come."""
    from returnn.datasets.meta import EpochWiseFilter

    entries = given.epochs_opts if isinstance(given, EpochWiseFilter) else given
    if not isinstance(entries, Mapping) or not all(_is_filter_entry(*entry) for entry in entries.items()):
        raise DataError(f"epoch_wise_filter is {entries!r}; write it as {{(1, 5): {{'max_mean_len': 1000}}}}")
    return EpochWiseFilter(dict(entries))


def _is_filter_entry(epochs: Any, options: Any) -> bool:
    if not isinstance(epochs, tuple) or len(epochs) != 2 or not isinstance(options, dict):
        return False
    first = 1 if epochs[0] is None else epochs[0]
    last = first if epochs[1] in (None, -1) else epochs[1]
    has_right_epochs = isinstance(first, int) and isinstance(last, int) and 1 <= first <= last
    has_right_limit = isinstance(options.get("max_mean_len") or 0, numbers.Real)
    return has_right_epochs and has_right_limit and set(options) <= {"max_mean_len"}


def _shuffled(count: int, seed: int) -> np.ndarray:
    """Return ``RandomState(seed).permutation(count)`` in half the memory."""
    positions: np.ndarray = np.arange(count, dtype=_position_dtype(count))
    np.random.RandomState(seed).shuffle(positions)
    return positions


def _position_dtype(count: int) -> type:
    return np.int32 if count < 2**31 else np.int64
