"""The ``MetaDataset`` that ``HDFData`` and ``meta_dataset`` write into configs."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

from returnn.datasets import hdf as stock
from returnn.datasets.meta import MetaDataset

from ..errors import DataError

_ORDER_OPTIONS = ("seq_ordering", "partition_epoch", "repeat_epoch", "fixed_random_seed", "seq_list_filter_file")
"""RETURNN heeds these only on the control dataset."""
_CHUNK_OPTIONS = ("chunking", "min_chunk_size", "chunking_variance", "context_window")
"""RETURNN heeds these only on the outermost dataset."""


class ControlledMetaDataset(MetaDataset):
    """
    A ``MetaDataset`` that behaves as its control dataset would alone.

    RETURNN hands a config's ``batching`` to the outermost dataset, and its own class then ignores it. This one passes
    it on. Its control dataset may also be a ``NextGenHDFDataset``, or give no data key. And it refuses on opening a
    sub-dataset that lacks a tag.
    """

    def __init__(
        self, datasets: Mapping[str, Any], data_map: Mapping[str, Any], seq_order_control_dataset: str, **kwargs: Any
    ) -> None:
        """
        :param datasets: the sub-datasets by key
        :param data_map: from each data key to a sub-dataset's key and a data key of that
        :param seq_order_control_dataset: the key of the sub-dataset that decides the sequences and their order
        :param kwargs: the other options of ``MetaDataset``. The control dataset's own options take precedence.
        """
        datasets = {key: _with_tags(dataset) for key, dataset in datasets.items()}
        control = datasets[seq_order_control_dataset]
        is_new = isinstance(control, dict)  # An unpickled copy gets the finished sub-datasets instead.
        if is_new:
            passed_on = {name: kwargs[name] for name in _ORDER_OPTIONS if name in kwargs}
            datasets[seq_order_control_dataset] = {**passed_on, **control}
            kwargs.update({name: control[name] for name in _CHUNK_OPTIONS if name in control})
        self._control_key = seq_order_control_dataset
        checks_tags = is_new and not kwargs.get("seq_list_file")  # With such a file, the tags may differ on purpose.
        try:
            super().__init__(datasets, data_map, seq_order_control_dataset=seq_order_control_dataset, **kwargs)
        finally:
            # MiniReturnn and older releases of RETURNN fail right here on too few sequences, but name no tag.
            if checks_tags and hasattr(self, "datasets"):
                self._check_tags()

    @property
    def dataset_keys(self) -> set[str]:
        """The sub-datasets to open. The parent sets those that ``data_map`` names, which may leave out the control."""
        return self._dataset_keys

    @dataset_keys.setter
    def dataset_keys(self, keys: Iterable[str]) -> None:
        self._dataset_keys = {*keys, self._control_key}

    def _check_tags(self) -> None:
        control = self.datasets[self._control_key]
        wanted = control.get_all_tags()
        for dataset in self.datasets.values():
            if dataset is control:
                continue
            tags = dataset.get_all_tags()
            present = set(tags)
            missing = [tag for tag in wanted if tag not in present]
            if missing:
                raise DataError(
                    f"{_name_of(dataset)} lacks {len(missing)} of the {len(wanted)} sequences of {_name_of(control)}, "
                    f"such as {missing[0]!r}; its own tags begin with {list(tags[:1])}. "
                    "Dump all sides with the same segments, or put the side with the fewest first"
                )


def _name_of(dataset: Any) -> str:
    files = getattr(dataset, "files", None)
    return str(files[0] if files else dataset.name)


def _with_tags(dataset: Any) -> Any:
    if isinstance(dataset, dict) and dataset["class"] == "NextGenHDFDataset" and hasattr(stock, "NextGenHDFDataset"):
        return {**dataset, "class": NextGenWithTags}
    return dataset


# MiniReturnn has no such dataset, but must be able to import this module.
class NextGenWithTags(getattr(stock, "NextGenHDFDataset", object)):  # type: ignore[misc]
    """A ``NextGenHDFDataset`` that tells its tags and its order, as a control dataset must."""

    def get_all_tags(self) -> list[str]:
        """Return the tags of all files."""
        return list(self.all_seq_names)

    def get_total_num_seqs(self, *, fast: bool = False) -> int:
        """
        Return the number of sequences in all files.

        :param fast: makes no difference, since the number is known
        """
        return len(self.all_seq_names)

    def get_current_seq_order(self) -> Sequence[int]:
        """Return the positions of the sequences of this epoch."""
        return list(self.seq_order)
