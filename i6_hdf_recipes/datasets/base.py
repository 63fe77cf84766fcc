"""RETURNN's dataset interface over any corpus with random access: all ordering lives here."""

from __future__ import annotations

__all__ = ["DataKey", "RandomAccessDataset", "local_path", "local_paths"]

import functools
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
from returnn.datasets.basic import Dataset, DatasetSeq
from returnn.util.basic import NumbersDict

from ..errors import DataError
from ..hdf.layout import declared_size
from ..streams import Stream
from ..support.files import as_list, path_of
from ..support.tags import unpack_tags


class DataKey(NamedTuple):
    stream: Stream
    lengths: np.ndarray
    """Of the first axis of each sequence, as signed integers; 1 for a scalar."""
    read: Callable[[int], np.ndarray]
    """By position in the corpus."""


class RandomAccessDataset(Dataset):
    """
    Keeps nothing but the order of the epoch, so a restart at any epoch sees what an uninterrupted run sees.

    A subclass calls :meth:`_set_corpus` and :meth:`_add_key` in its constructor, and keeps each argument as
    ``self._<name>``: RETURNN pickles a dataset by calling its constructor again.
    """

    def _set_corpus(self, origin: str, tags: np.ndarray, sort_lengths: np.ndarray) -> None:
        if self.shuffle_frames_of_nseqs:
            raise DataError(f"{type(self).__name__} cannot shuffle frames; remove shuffle_frames_of_nseqs")
        if not len(tags):
            raise DataError(f"{origin} holds no sequences; pass a file that does")
        self._origin = origin
        self._tags = tags
        self._sort_lengths = sort_lengths
        self._order: Sequence[int] = ()
        self._keys: dict[str, DataKey] = {}
        self._readers: dict[str, Callable[[int], np.ndarray]] = {}
        self.streams: dict[str, Stream] = {}
        self.num_outputs: dict[str, tuple[int, int]] = {}

    def _add_key(self, name: str, key: DataKey) -> None:
        self._keys[name], self._readers[name], self.streams[name] = key, key.read, key.stream
        self.num_outputs[name] = declared_size(key.stream)
        if key.stream.labels is not None:
            self.labels[name] = list(key.stream.labels)
        if name == "data":
            self.num_inputs = self.num_outputs[name][0]
            if self.window > 1:
                self._readers[name] = lambda position: self._sliding_window(key.read(position))

    # The order of an epoch

    def init_seq_order(
        self, epoch: int | None = None, seq_list: Sequence[str] | None = None, seq_order: Sequence[int] | None = None
    ) -> bool:
        super().init_seq_order(epoch=epoch, seq_list=seq_list, seq_order=seq_order)
        if seq_order is not None:
            order = seq_order
        elif seq_list is not None:
            order = [self._position(tag) for tag in seq_list]
        else:
            order = self.get_seq_order_for_epoch(epoch, len(self._tags), self._sort_lengths.__getitem__)
        # Indexing a memoryview is much quicker than indexing the array.
        self._order = np.array(order, np.int64).data
        return True

    def get_current_seq_order(self) -> Sequence[int]:
        return np.asarray(self._order, np.int64)  # type: ignore[return-value]

    def supports_seq_order_sorting(self) -> bool:
        return True

    def supports_sharding(self) -> bool:
        return True

    @property
    def num_seqs(self) -> int:
        return len(self._order)

    def is_less_than_num_seqs(self, n: int) -> bool:
        return n < len(self._order)

    # Sequences by their place in the epoch

    def load_seqs(self, start: int, end: int) -> None:
        """Nothing is loaded ahead."""

    def get_data(self, seq_idx: int, key: str) -> np.ndarray:
        try:
            read = self._readers[key]
        except KeyError:
            raise self._no_such_key(key) from None
        return read(self._order[seq_idx])

    def get_tag(self, sorted_seq_idx: int) -> str:
        tag: bytes = self._tags.item(self._order[sorted_seq_idx])
        return tag.decode()

    def get_seq_length(self, seq_idx: int) -> NumbersDict:
        position = self._order[seq_idx]
        lengths = {name: key.lengths.item(position) for name, key in self._keys.items()}
        return NumbersDict({"data": self._sort_lengths.item(position), **lengths})  # MetaDataset sorts by "data"

    def get_estimated_seq_length(self, seq_idx: int) -> int:
        return int(self._sort_lengths[self._order[seq_idx]])

    def have_corpus_seq_idx(self) -> bool:
        return True

    def get_corpus_seq_idx(self, seq_idx: int) -> int:
        return self._order[seq_idx]

    # The whole corpus

    def get_all_tags(self) -> list[str]:
        return list(unpack_tags(self._tags))

    def get_total_num_seqs(self, *, fast: bool = False) -> int:
        return len(self._tags)

    def get_num_timesteps(self) -> int:
        return int(self._sort_lengths.sum())

    def have_get_corpus_seq(self) -> bool:
        return True

    def get_corpus_seq(self, corpus_seq_idx: int) -> DatasetSeq:
        data = {name: read(corpus_seq_idx) for name, read in self._readers.items()}
        return DatasetSeq(corpus_seq_idx, data, seq_tag=self._tags[corpus_seq_idx].decode())

    def get_data_by_seq_tag(self, seq_tag: str, key: str) -> np.ndarray:
        return self._readers[key](self._position(seq_tag))

    # Data keys

    def get_data_keys(self) -> list[str]:
        return list(self._keys)

    def get_target_list(self) -> list[str]:
        return [name for name in self._keys if name != "data"]

    def get_data_dtype(self, key: str) -> str:
        return self._stream(key).dtype.name

    def is_data_sparse(self, key: str) -> bool:
        return self._stream(key).sparse

    def get_data_dim(self, key: str) -> int:
        self._stream(key)
        return int(self.num_outputs[key][0] * (self.window if key == "data" else 1))

    def get_data_shape(self, key: str) -> list[int]:
        """Without the first axis, for which RETURNN asks :meth:`get_seq_length`."""
        stream = self._stream(key)
        if key == "data" and self.window > 1:
            return [self.get_data_dim(key)]
        return list(stream.shape if stream.has_time_axis else stream.shape[1:])

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {tag: position for position, tag in enumerate(unpack_tags(self._tags))}

    def _position(self, tag: str) -> int:
        if tag not in self._positions:
            raise _UnknownTagError(
                f"{self._origin} has no sequence {tag!r}, but tags such as {self._tags[0].decode()!r}; "
                "dump all inputs with the same segments"
            )
        return self._positions[tag]

    def _stream(self, key: str) -> Stream:
        if key not in self.streams:
            raise self._no_such_key(key)
        return self.streams[key]

    def _no_such_key(self, key: str) -> DataError:
        return DataError(f"{self._origin} gives no data key {key!r}; choose from {list(self._keys)}")


class _UnknownTagError(DataError, KeyError):
    """The stock datasets raise a KeyError."""

    __str__ = DataError.__str__


def local_path(path: Any) -> str:
    """A path, or the result of a callable such as a lazy ``DelayedCachedFile``."""
    return path_of(path() if callable(path) and not hasattr(path, "get_path") else path)


def local_paths(paths: Any) -> list[str]:
    """One or several of those, or a callable that gives them."""
    return [
        local_path(path) for path in as_list(paths() if callable(paths) and not hasattr(paths, "get_path") else paths)
    ]
