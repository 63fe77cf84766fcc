"""
The pipes behind ``fast_batching``. This module imports torch.

RETURNN hands its ``torch_batching`` the sequences one by one, and collates the lists that come back. What is saved
here lies between the two: the stock batching builds about ten ``NumbersDict`` objects for every sequence.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence

import numpy as np
from returnn.config import Config, get_global_config
from returnn.torch.data.extern_data import extern_data_template_from_config_opts
from returnn.torch.data.pipeline import get_batching_iterable_dataset_from_config
from returnn.util.basic import NumbersDict
from torch.utils.data import IterDataPipe

from ..errors import DataError
from ..streams import DenseStream

_Sequence = Dict[str, np.ndarray]
_Batch = List[_Sequence]
_Shape = Sequence[Optional[int]]


def batches_of(dataset: Iterable[_Sequence], train: bool) -> Iterable[_Batch]:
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
    return _Padding(batches, _shapes_in(options.get("extern_data")), _returnn_dataset_of(dataset))


class _Grouping(IterDataPipe):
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
    """Pads the variable axes after the first with zeros. RETURNN's collation pads that, and needs the others equal."""

    def __init__(self, batches: Iterable[_Batch], shapes: dict[str, _Shape], dataset: Any) -> None:
        super().__init__()
        self._batches = batches
        self._shapes = shapes
        self._returnn_dataset = dataset

    def __iter__(self) -> Iterator[_Batch]:
        sizes_keys = {}
        for key, shape in self._shapes.items():
            count = len(list(itertools.takewhile(lambda size: size is None, shape)))
            if count > 1:  # The name of its sizes is the one that a file gives them.
                sizes_keys[key] = DenseStream(key, (None,) * (count - 1)).stored()[1].name, count
        for batch in self._batches:
            for key, (sizes_key, count) in sizes_keys.items():
                if key in batch[0] and sizes_key not in batch[0]:
                    for sequence in batch:
                        sequence[sizes_key] = np.array(sequence[key].shape[:count], np.int32)
            for key, array in batch[0].items():
                if array.ndim > 1:
                    self._pad_rows(batch, key)
            yield batch

    def _pad_rows(self, batch: _Batch, key: str) -> None:
        """Give the rows of all sequences one shape: arrays of (2, 3) and (4, 1) become (2, 3) and (4, 3)."""
        row_shapes = {sequence[key].shape[1:]: sequence for sequence in batch}
        if len(row_shapes) == 1:
            return
        declared: _Shape = ()
        if key in self._shapes:
            declared = self._shapes[key][1:]
        elif self._returnn_dataset is not None:
            declared = self._returnn_dataset.get_data_shape(key)
        varying = [axis for axis, sizes in enumerate(zip(*row_shapes)) if len(set(sizes)) > 1]
        if set(map(len, row_shapes)) != {len(declared)} or any(declared[axis] is not None for axis in varying):
            examples = [f"{sequence.get('seq_tag')} has {sequence[key].shape}" for sequence in row_shapes.values()]
            raise _ShapeError(
                f"the sequences of a batch differ in the shape of {key!r}: {', '.join(examples[:3])}; "
                "correct the data, or give an axis that may vary the size None in extern_data"
            )
        largest = [max(sizes) for sizes in zip(*row_shapes)]
        for sequence in batch:
            array = sequence[key]
            sequence[key] = np.zeros((len(array), *largest), array.dtype)
            sequence[key][tuple(map(slice, array.shape))] = array


class _ShapeError(DataError, RuntimeError):
    """Is also what RETURNN's own collation raises for such a batch."""


def _shapes_in(extern_data: dict[str, Any] | None) -> dict[str, _Shape]:
    templates = extern_data_template_from_config_opts(extern_data).data if extern_data else {}
    return {key: template.shape for key, template in templates.items()}


def _returnn_dataset_of(pipe: Any) -> Any:
    """Each of RETURNN's pipes keeps what it reads from as ``_dataset``."""
    while pipe is not None and not hasattr(pipe, "get_data_shape"):
        pipe = vars(pipe).get("_dataset") if isinstance(pipe, IterDataPipe) else None
    return pipe
