"""RETURNN's dataset interface over any corpus with random access."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
from returnn.datasets.basic import Dataset, DatasetSeq
from returnn.util.basic import NumbersDict

from ..errors import DataError, accents_hint
from ..streams import Stream, StringStream
from ..support.files import as_list, path_of
from ..support.tag_search import TagLookup
from ..support.tags import pack_encoded_tags, unpack_tags
from .order import compact, epoch_order


class KeyReader(NamedTuple):
    """How one data key is read. A *position* is the number of a sequence in the whole corpus."""

    stream: Stream
    lengths: np.ndarray
    """At each position, the size of the first axis or the bytes of a string, as signed integers; 1 for a scalar."""
    read: Callable[[int], Any]
    """Takes a position, and returns a new array or a string."""
    declared: tuple[int, int] | None = None
    """The (dim, ndim) to report, if it is not the stream's own."""
    labels: Sequence[str] | None = None
    """The labels to report, if they are not the stream's own."""
    read_encoded: Callable[[int], list[np.ndarray]] | None = None
    """Gives the stored rows of encoded audio."""


class RandomAccessDataset(Dataset):
    """
    Keeps nothing but the order of the epoch, so a restart at any epoch sees what an unbroken run sees.

    A subclass calls :meth:`_set_corpus` and :meth:`_add_key` in its constructor, and keeps each argument as
    ``self._<name>``: RETURNN pickles a dataset by calling its constructor again.

    The public methods are those of RETURNN's ``Dataset``, and are documented there. Their ``seq_idx`` counts through
    the epoch, and their ``corpus_seq_idx`` is our position. The base class may also be MiniReturnn's.
    """

    # The constructor of RETURNN's base class sets these. That of MiniReturnn has no such options.
    window = 1
    shuffle_frames_of_nseqs = 0

    def _set_corpus(self, origin: str, tags: Any, sort_lengths: np.ndarray) -> None:
        """
        Say which sequences there are, and by which lengths they are ordered. ``origin`` names them in messages.

        Of an array of packed tags, ``tags`` needs only ``item`` and ``[:]``, so they may stay in their files.
        """
        if self.shuffle_frames_of_nseqs:
            raise DataError(f"{type(self).__name__} cannot shuffle frames; remove shuffle_frames_of_nseqs")
        self._origin = origin
        self._tags = tags
        self._sort_lengths = sort_lengths
        self._order: Sequence[int] = ()
        self._lengths: dict[str, np.ndarray] = {}
        self._readers: dict[str, Callable[[int], np.ndarray]] = {}
        self.streams: dict[str, Stream] = {}
        self.num_outputs: dict[str, tuple[int, int]] = {}

    def _add_key(self, name: str, key: KeyReader) -> None:
        self._declare(name, key.stream)
        if key.declared:
            self.num_outputs[name] = key.declared
        if key.labels is not None:
            self.labels[name] = list(key.labels)
        self._lengths[name], self._readers[name] = key.lengths, key.read
        if isinstance(key.stream, StringStream):  # RETURNN gives a string as a 0-d array, whose length is 1.
            self._lengths[name] = np.broadcast_to(1, len(key.lengths))
            self._readers[name] = lambda position: np.array(key.read(position))
        elif name == "data" and self.window > 1:
            self._readers[name] = lambda position: self._sliding_window(key.read(position))

    def _declare(self, name: str, stream: Stream) -> None:
        self.streams[name] = stream
        self.num_outputs[name] = stream.declared_size()
        if stream.labels is not None:
            self.labels[name] = list(stream.labels)
        if name == "data":
            self.num_inputs = stream.declared_size()[0]

    # The order of an epoch

    def init_seq_order(
        self, epoch: int | None = None, seq_list: Sequence[str] | None = None, seq_order: Sequence[int] | None = None
    ) -> bool:
        super().init_seq_order(epoch=epoch, seq_list=seq_list, seq_order=seq_order)
        self._order = ()  # This frees the last one first.
        order: Any = seq_order
        if seq_order is None and seq_list is not None:
            order = self._positions(seq_list)
        elif seq_order is None:
            order = self._own_order(epoch)
            # RETURNN has cut this order to the shard already. MiniReturnn leaves it to the dataset to take the share
            # of its loader worker. An order that was given comes from a MetaDataset, and is such a share.
            if hasattr(self, "is_sharding_enabled") and self.is_sharding_enabled():
                order = self.apply_sharding(order)
        self._order = compact(order, len(self._sort_lengths))
        return True

    def _own_order(self, epoch: int | None) -> Sequence[int]:
        return epoch_order(self, epoch, self._sort_lengths)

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

    def get_complete_frac(self, sorted_seq_idx: int, *, allow_only_lr_suitable: bool = False) -> float:
        return (sorted_seq_idx + 1) / (len(self._order) or 1)  # The loader asks for each sequence.

    # Sequences by their place in the epoch

    def load_seqs(self, start: int, end: int) -> None:
        """Do nothing, since :meth:`get_data` reads each array when it is asked for."""

    def get_data(self, seq_idx: int, key: str) -> np.ndarray:
        try:
            read = self._readers[key]
        except KeyError:
            raise self._no_such_key(key) from None
        return read(self._order[seq_idx])

    def get_data_slice(self, seq_idx: int, key: str, start_frame: int, end_frame: int) -> np.ndarray:
        if None not in self._stream(key).sequence_shape:  # A scalar or a vector belongs to every chunk as a whole.
            return self.get_data(seq_idx, key)
        return np.asarray(super().get_data_slice(seq_idx, key, start_frame, end_frame))

    def get_tag(self, sorted_seq_idx: int) -> str:
        return self._tags.item(self._order[sorted_seq_idx]).decode()

    def get_seq_length(self, seq_idx: int) -> NumbersDict:
        position = self._order[seq_idx]
        lengths = {name: lengths.item(position) for name, lengths in self._lengths.items()}
        return NumbersDict({"data": self._sort_lengths.item(position), **lengths})  # MetaDataset sorts by "data".

    def get_estimated_seq_length(self, seq_idx: int) -> int:
        return int(self._sort_lengths[self._order[seq_idx]])

    def have_corpus_seq_idx(self) -> bool:
        return True

    def get_corpus_seq_idx(self, seq_idx: int) -> int:
        return self._order[seq_idx]

    # The whole corpus

    def get_all_tags(self) -> list[str]:
        return list(unpack_tags(self._tags[:]))

    def get_total_num_seqs(self, *, fast: bool = False) -> int:
        return len(self._sort_lengths)

    def get_num_timesteps(self) -> int:
        return int(self._sort_lengths.sum(dtype=np.int64))

    def have_get_corpus_seq(self) -> bool:
        return True

    def get_corpus_seq(self, corpus_seq_idx: int) -> DatasetSeq:
        data = {name: read(corpus_seq_idx) for name, read in self._readers.items()}
        return DatasetSeq(
            corpus_seq_idx, {**data, **self._derive_at(corpus_seq_idx)}, seq_tag=self._tag(corpus_seq_idx)
        )

    def get_data_by_seq_tag(self, seq_tag: str, key: str) -> np.ndarray:
        self._stream(key)  # Refuses an unknown key.
        position = self._lookup.find(seq_tag)
        if position < 0:
            raise self._no_such_tag(seq_tag)
        return self._readers[key](position) if key in self._readers else self._derive_at(position)[key]

    def _derive_at(self, position: int) -> dict[str, np.ndarray]:
        """Return the values of the keys that were declared without a reader."""
        return {}

    # Data keys

    def get_data_keys(self) -> list[str]:
        return list(self.streams)

    def get_target_list(self) -> list[str]:
        return [name for name in self.streams if name != "data"]

    def get_data_dtype(self, key: str) -> str:
        return self._stream(key).dtype_name

    def is_data_sparse(self, key: str) -> bool:
        return self._stream(key).sparse

    def get_data_dim(self, key: str) -> int:
        self._stream(key)  # Refuses an unknown key.
        dim = int(self.num_outputs[key][0])
        return dim * self.window if key == "data" else dim

    def get_data_shape(self, key: str) -> list[int | None]:
        stream = self._stream(key)
        if key == "data" and self.window > 1:
            return [self.get_data_dim(key)]
        return stream.data_shape()

    @functools.cached_property
    def _lookup(self) -> TagLookup:
        return TagLookup(self._tags[:], self._origin)

    def _tag(self, position: int) -> str:
        return self._tags.item(position).decode()

    def _positions(self, tags: Sequence[str]) -> np.ndarray:
        positions = self._lookup.find_all(pack_encoded_tags([tag.encode("utf-8", "surrogatepass") for tag in tags]))
        if len(positions) and positions.min() < 0:
            raise self._no_such_tag(tags[int(positions.argmin())])
        return positions

    def _stream(self, key: str) -> Stream:
        if key not in self.streams:
            raise self._no_such_key(key)
        return self.streams[key]

    def _no_such_key(self, key: str) -> DataError:
        return DataError(f"{self._origin} gives no data key {key!r}; choose from {list(self.streams)}")

    def _no_such_tag(self, tag: str) -> DataError:
        hint = accents_hint(tag, self._lookup.__contains__)
        example = f", but tags such as {self._tag(0)!r}" if len(self._sort_lengths) else ""
        return _UnknownTagError(
            f"{self._origin} has no sequence {tag!r}{hint}{example}; dump all inputs with the same segments"
        )


class _UnknownTagError(DataError, KeyError):
    """Is also a ``KeyError``, which is what the stock datasets raise and their callers catch."""

    __str__ = DataError.__str__  # That of KeyError would put the message in quotes.


def local_path(path: Any) -> str:
    """Return the name of the file to open. A callable may give it, as a lazy ``DelayedCachedFile`` does."""
    return path_of(_called(path))


def local_paths(paths: Any) -> list[str]:
    return [local_path(path) for path in as_list(_called(paths))]


def _called(value: Any) -> Any:
    # A Sisyphus path is callable too, but stands for itself.
    return value() if callable(value) and not hasattr(value, "get_path") else value
