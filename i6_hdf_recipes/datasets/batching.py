"""
A quicker batching for RETURNN's PyTorch engine, which also pads a second variable axis. This module imports torch.

RETURNN hands its ``torch_batching`` the sequences one by one, and collates the lists that come back. What is saved
here lies between the two: the stock batching builds about ten ``NumbersDict`` objects for every sequence.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, Dict, Iterable, Iterator, List

import numpy as np
from returnn.config import Config, get_global_config
from returnn.torch.data.extern_data import extern_data_template_from_config_opts
from returnn.torch.data.pipeline import get_batching_iterable_dataset_from_config
from returnn.util.basic import NumbersDict
from torch.utils.data import IterDataPipe

from ..streams import DenseStream

_Sequence = Dict[str, np.ndarray]
_Batch = List[_Sequence]


def fast_batching(dataset: Iterable[_Sequence], *, train: bool, **_other: Any) -> Iterable[_Batch]:
    """
    Make the batches that RETURNN would make. A config turns this on with ``torch_batching = fast_batching``.

    The limits are the config's own: ``batch_size``, ``max_seqs`` and their variants. It works with any dataset.

    :param dataset: the sequences, as RETURNN passes them
    :param train: whether they are for training, which may have limits of its own
    :param _other: RETURNN passes a random keyword, to keep such functions open to new ones
    """
    config = get_global_config()
    options = {**config.typed_dict, "torch_batching": None}
    # Making the stock batching also checks the limits, with RETURNN's own messages.
    batches = get_batching_iterable_dataset_from_config(dataset=dataset, config=Config(options), train=train)

    suffix = "_train" if train else "_dev"
    batch_size, packed_batch_size, packed_batch_cost = (
        options.get(name + suffix, options.get(name))
        for name in ("batch_size", "packed_batch_size", "packed_batch_cost")
    )
    max_seqs = options.get("max_seqs")
    has_fixed_limits = not callable(batch_size) and not callable(max_seqs)
    if has_fixed_limits and packed_batch_size is None and not packed_batch_cost:
        batches = _Grouping(dataset, NumbersDict(batch_size), math.inf if max_seqs in (None, -1) else max_seqs)
    return _Padding(batches, _sizes_keys(options.get("extern_data")))


class _Grouping(IterDataPipe):
    """Cuts the sequences into batches, in their order."""

    def __init__(self, sequences: Iterable[_Sequence], batch_size: NumbersDict, max_seqs: float) -> None:
        super().__init__()
        self._sequences = sequences
        self._batch_size = batch_size
        self._max_seqs = max_seqs

    def __iter__(self) -> Iterator[_Batch]:
        # RETURNN's rule is that, for each key, the number of sequences times the longest one stays within the key's
        # limit. So each sequence allows a certain number of them: with a limit of 100, one of 30 frames allows 3.
        # A batch is full when it would have more than the smallest number that one of its sequences allows.
        limits: list[tuple[str, float]] | None = None
        batch: _Batch = []
        batch_allows = self._max_seqs
        for sequence in self._sequences:
            if limits is None:
                limits = self._limits(sequence)
            allows = self._max_seqs
            for key, limit in limits:
                length = len(sequence[key])
                if length and limit / length < allows:
                    allows = limit / length
            batch_allows = min(batch_allows, allows)
            if batch and len(batch) + 1 > batch_allows:
                yield batch
                batch, batch_allows = [], allows
            batch.append(sequence)
        if batch:
            yield batch

    def _limits(self, sequence: _Sequence) -> list[tuple[str, float]]:
        """Return the keys that have both a length and a limit, each with that limit."""
        limits = {key: self._batch_size.get(key) for key, array in sequence.items() if array.ndim}
        return [(key, limit) for key, limit in limits.items() if limit is not None]


class _Padding(IterDataPipe):
    """Pads all axes but the first with zeros. RETURNN's collation pads the first, and needs the others equal."""

    def __init__(self, batches: Iterable[_Batch], sizes_keys: dict[str, tuple[str, int]]) -> None:
        super().__init__()
        self._batches = batches
        self._sizes_keys = sizes_keys

    def __iter__(self) -> Iterator[_Batch]:
        for batch in self._batches:
            for key, (sizes_key, count) in self._sizes_keys.items():
                if key in batch[0] and sizes_key not in batch[0]:
                    for sequence in batch:
                        sequence[sizes_key] = np.array(sequence[key].shape[:count], np.int32)
            for key, array in batch[0].items():
                if array.ndim > 1:
                    _pad_rows(batch, key)
            yield batch


def _pad_rows(batch: _Batch, key: str) -> None:
    """Give the rows of all sequences one shape: arrays of (2, 3) and (4, 1) become (2, 3) and (4, 3)."""
    row_shapes = {sequence[key].shape[1:] for sequence in batch}
    if len(row_shapes) == 1:
        return
    largest = [max(sizes) for sizes in zip(*row_shapes)]
    for sequence in batch:
        array = sequence[key]
        sequence[key] = np.zeros((len(array), *largest), array.dtype)
        sequence[key][tuple(map(slice, array.shape))] = array


def _sizes_keys(extern_data: dict[str, Any] | None) -> dict[str, tuple[str, int]]:
    """Return, for each key with several variable axes, the name of the key for its sizes and how many there are."""
    if not extern_data:
        return {}
    found = {}
    for key, template in extern_data_template_from_config_opts(extern_data).data.items():
        count = len(list(itertools.takewhile(lambda size: size is None, template.batch_shape[1:])))
        if count > 1:
            _, sizes = DenseStream(key, (None,) * (count - 1)).stored()  # The name is the one that a file gives it.
            found[key] = sizes.name, count
    return found
