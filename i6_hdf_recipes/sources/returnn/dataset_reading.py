"""Loads the sequences of a RETURNN dataset: all in one pass, or those of one shard."""

from __future__ import annotations

import contextlib
import os
import warnings
import weakref
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError, DataWarning
from ...streams.block import Block
from ...support.tags import unpack_tags
from ..gather import blocks_from_sequences
from ..index import PER_SEQUENCE, Index
from .dataset_options import close_dataset, open_dataset
from .dataset_split import doubt_about_splitting, reseeded
from .dataset_streams import DataKey


class KeptDataset:
    """
    Keeps the plan's dataset open for the shards that run in the same process, and closes it when it is dropped.

    Opening reads the list of the whole corpus, which many small shards should not each do again. Any other process
    opens its own: a pickled copy is empty, and a forked one must not use files whose positions it shares.
    """

    def __init__(self, dataset: Any = None) -> None:
        self._dataset = dataset
        self._process = os.getpid()
        if dataset is not None:
            weakref.finalize(self, close_dataset, dataset)

    def get(self) -> Any:
        """Return the dataset, or None if this process has to open it."""
        return self._dataset if self._process == os.getpid() else None

    def __reduce__(self) -> tuple[type[KeptDataset], tuple[()]]:
        return KeptDataset, ()


@dataclass(frozen=True)
class SplitIndex(Index):
    options: Mapping[str, Any]
    epoch: int
    keys: list[DataKey]
    kept: KeptDataset
    places: np.ndarray = field(metadata=PER_SEQUENCE)
    """Of each sequence in the epoch."""
    positions: np.ndarray = field(metadata=PER_SEQUENCE)
    """Of each sequence in the corpus."""
    dataset_tags: np.ndarray = field(metadata=PER_SEQUENCE)
    """What the dataset calls each sequence. It differs from the tag if that was given a number."""


def read_shard(index: SplitIndex) -> Iterator[Block]:
    """Load the sequences of one shard. Call it in the process that has the wanted RETURNN."""
    with contextlib.ExitStack() as stack:
        dataset = index.kept.get()
        if dataset is None:
            dataset = _open_for_shard(index)
            stack.callback(close_dataset, dataset)
        select(dataset, index.epoch, index.positions, index.origin)
        yield from blocks_from_sequences(index.origin, index.streams or (), _shard_sequences(dataset, index))


def select(dataset: Any, epoch: int, positions: np.ndarray, origin: str) -> None:
    """Start an epoch that has just these sequences. Their positions tell apart those that share a tag."""
    try:
        dataset.init_seq_order(epoch=epoch, seq_order=positions.tolist())
    except Exception as error:  # RETURNN raises all kinds.
        raise DataError(f"{origin} takes no given order: {error!r}; pass split=False") from error


def epoch_sequences(
    dataset: Any, keys: Sequence[DataKey], origin: str, expected: Sequence[str] = ()
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the tag and the data of each sequence of the epoch. The tags that are ``expected`` only serve messages."""
    number, tag = 0, ""
    try:
        while dataset.is_less_than_num_seqs(number):
            dataset.load_seqs(number, number + 1)
            data = {}
            for key in keys:
                array = dataset.get_data(number, key.name)
                data[key.stream.name] = array[:, None] if key.gets_axis else array
            tag = str(dataset.get_tag(number))
            yield tag, data
            number += 1
    except Exception as error:
        which = f"sequence {number}, the one after {tag!r}" if number else "its first sequence"
        if number < len(expected):
            which = f"the sequence {expected[number]!r}"
        raise DataError(f"{origin} cannot load {which}: {error!r}; check its dict and its files") from error


def _open_for_shard(index: SplitIndex) -> Any:
    options = reseeded(index.options, int(index.places[0]))
    # Some datasets read their corpus only when an ordinary epoch starts. The known ones need no such start.
    is_known = not doubt_about_splitting(options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # The plan has given them.
        return open_dataset(options, None if is_known else index.epoch)


def _shard_sequences(dataset: Any, index: SplitIndex) -> Iterator[tuple[str, dict[str, Any]]]:
    expected = list(unpack_tags(index.dataset_tags))
    sequences = epoch_sequences(dataset, index.keys, index.origin, expected)
    for tag, asked in zip(unpack_tags(index.tags), expected):
        loaded, data = next(sequences, (None, {}))
        if loaded != asked:
            raise DataError(
                f"{index.origin} gave the sequence {loaded!r} when it was asked for {asked!r}; "
                "pass split=False to read it in one pass"
            )
        yield tag, data
