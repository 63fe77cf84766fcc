"""The dataset that RETURNN runs for one shard of a forward source."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from returnn.datasets.basic import Dataset

from ...errors import DataError
from .dataset_options import close_dataset, open_dataset
from .forward_dataset import EPOCH, can_be_split


class ShardDataset(Dataset):
    """
    Just the wanted sequences of any dataset, in the wanted order if that dataset allows it.

    A filter file would not do, since some datasets ignore it. This class has only the methods that the PyTorch data
    loaders of RETURNN and MiniReturnn call, and those go through the sequences once, one by one.
    """

    def __init__(self, options: dict[str, Any], tags: list[str], **_: object) -> None:
        super().__init__(name="forward")
        self._options = options  # The dataset is opened only in the process that reads it.
        self._tags = tags
        self._inner: Any = None
        self._positions: Iterator[int] = iter(())
        self._position = 0
        """Of the current sequence in the inner dataset."""
        self._count = 0
        """How many sequences were found so far. The last of them is the current one."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._options, self._tags)

    def initialize(self) -> None:
        """Do nothing, where the parent would start an epoch."""

    def init_seq_order(self, epoch: int | None = None, seq_list: object = None, seq_order: object = None) -> bool:
        self.finish_epoch()
        self.epoch = EPOCH
        self._count = 0
        return True

    def finish_epoch(self, *, free_resources: bool = False) -> None:
        if self._inner is not None:
            close_dataset(self._inner)
            self._inner = None

    @property
    def num_seqs(self) -> int:
        """How many sequences are wanted. RETURNN shows its progress by it."""
        return len(self._tags)

    def get_data_keys(self) -> list[str]:
        return list(self._opened().get_data_keys())

    def is_less_than_num_seqs(self, n: int) -> bool:
        self._opened()
        if n >= self._count and (position := next(self._positions, None)) is not None:
            self._position = position
            self._count += 1
        return n < self._count

    def load_seqs(self, start: int, end: int) -> None:
        assert (start, end) == (self._count - 1, self._count), "only the current sequence is loaded"

    def get_data(self, seq_idx: int, key: str) -> Any:
        return self._inner.get_data(self._position, key)

    def get_tag(self, seq_idx: int) -> str:
        return str(self._inner.get_tag(self._position))

    def _opened(self) -> Any:
        if self._inner is None:
            self._inner = _open_for(self._options, self._tags)
            self._positions = _load_wanted(self._inner, set(self._tags))
        return self._inner


def _open_for(options: dict[str, Any], tags: list[str]) -> Any:
    """Return a dataset whose epoch has these tags: those alone and in their order if it can be, or else all."""
    if can_be_split(options):
        dataset = open_dataset(options)
        with contextlib.suppress(Exception):  # Datasets refuse a list of tags with all kinds of errors.
            dataset.init_seq_order(epoch=EPOCH, seq_list=tags)
            return dataset
        close_dataset(dataset)
    return open_dataset(options, EPOCH)


def _load_wanted(dataset: Any, missing: set[str]) -> Iterator[int]:
    """Load one sequence after the other, and yield the position of each that is wanted."""
    position = 0
    while missing and dataset.is_less_than_num_seqs(position):
        dataset.load_seqs(position, position + 1)
        tag = str(dataset.get_tag(position))
        if tag in missing:
            missing.remove(tag)
            yield position
        position += 1
    if missing:
        raise DataError(
            f"the dataset no longer gives {len(missing)} sequences that it had for the plan, such as {min(missing)!r}; "
            "let it give the same tags each time, also when it is given a seq_list"
        )
