"""The ``MetaDataset`` that ``HDFData`` and ``meta_dataset`` write into configs."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

import numpy as np
from returnn.datasets import hdf as stock
from returnn.datasets.meta import MetaDataset

from ..support.joining import check_numbering, joined_positions
from ..support.tags import pack_encoded_tags

_ORDER_OPTIONS = ("seq_ordering", "partition_epoch", "repeat_epoch", "fixed_random_seed", "seq_list_filter_file")
"""RETURNN heeds these only on the control dataset."""
_CHUNK_OPTIONS = ("chunking", "min_chunk_size", "chunking_variance", "context_window")
"""RETURNN heeds these only on the outermost dataset."""


class ControlledMetaDataset(MetaDataset):
    """
    A ``MetaDataset`` that behaves as its control dataset would alone.

    RETURNN hands a config's ``batching`` to the outermost dataset, and its own class then ignores it. This one passes
    it on. Its control dataset may also be a ``NextGenHDFDataset``, or give no data key. And it refuses on opening a
    sub-dataset whose sequences cannot be told by their tags.
    """

    def __init__(
        self, datasets: Mapping[str, Any], data_map: Mapping[str, Any], seq_order_control_dataset: str, **kwargs: Any
    ) -> None:
        datasets = {key: _with_tags(dataset) for key, dataset in datasets.items()}
        control = datasets[seq_order_control_dataset]
        is_new = isinstance(control, dict)  # An unpickled copy gets the finished sub-datasets instead.
        if is_new:
            passed_on = {name: kwargs[name] for name in _ORDER_OPTIONS if name in kwargs}
            datasets[seq_order_control_dataset] = {**passed_on, **control}
            kwargs.update({name: control[name] for name in _CHUNK_OPTIONS if name in control})
        self._control_key = seq_order_control_dataset
        try:
            super().__init__(datasets, data_map, seq_order_control_dataset=seq_order_control_dataset, **kwargs)
        finally:
            # MiniReturnn and older releases of RETURNN fail right here on too few sequences, but name no tag.
            if is_new and hasattr(self, "datasets"):
                self._check_tags(bool(kwargs.get("seq_list_file")))

    @property
    def dataset_keys(self) -> set[str]:
        """The sub-datasets to open. The parent sets those that ``data_map`` names, which may leave out the control."""
        return self._dataset_keys

    @dataset_keys.setter
    def dataset_keys(self, keys: Iterable[str]) -> None:
        self._dataset_keys = {*keys, self._control_key}

    def _check_tags(self, has_own_lists: bool) -> None:
        """RETURNN looks each sequence up by its tag, and the stock readers take the last of one that repeats."""
        control = self.datasets[self._control_key]
        leader = _name_and_tags(control)
        is_listed = control.seq_tags_filter is not None or getattr(control, "_segment_file", None)
        for side in (_name_and_tags(dataset) for dataset in self.datasets.values() if dataset is not control):
            if not is_listed and not has_own_lists:
                check_numbering([leader, side], "list the wanted tags in seq_list_filter_file")
            joined_positions(*(side if has_own_lists else leader), *side)  # With such lists, tags may differ.


def _name_and_tags(dataset: Any) -> tuple[str, np.ndarray]:
    files = getattr(dataset, "files", None)
    return str(files[0] if files else dataset.name), pack_encoded_tags([tag.encode() for tag in dataset.get_all_tags()])


def _with_tags(dataset: Any) -> Any:
    if isinstance(dataset, dict) and dataset["class"] == "NextGenHDFDataset" and hasattr(stock, "NextGenHDFDataset"):
        return {**dataset, "class": NextGenWithTags}
    return dataset


# MiniReturnn has no such dataset, but must be able to import this module.
class NextGenWithTags(getattr(stock, "NextGenHDFDataset", object)):  # type: ignore[misc]
    """A ``NextGenHDFDataset`` that tells its tags and its order, as a control dataset must."""

    def get_all_tags(self) -> list[str]:
        return list(self.all_seq_names)

    def get_total_num_seqs(self, *, fast: bool = False) -> int:
        return len(self.all_seq_names)

    def get_current_seq_order(self) -> Sequence[int]:
        return list(self.seq_order)
