"""RETURNN's dataset interface over any corpus with random access: all ordering lives here."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
from returnn.datasets.basic import Dataset, DatasetSeq
from returnn.util.basic import NumbersDict

from ..errors import DataError
from ..streams import Stream
from ..support.files import as_list, path_of
from ..support.tag_search import TagLookup
from ..support.tags import unpack_tags


class DataKey(NamedTuple):
    """One array per sequence, as a dataset gives it. A *position* is the number of a sequence in the whole corpus."""

    stream: Stream
    lengths: np.ndarray
    """The size of the first axis at each position, as signed integers; 1 for a scalar."""
    read: Callable[[int], np.ndarray]
    """Takes a position, and returns a new array."""
    declared: tuple[int, int] | None = None
    """The (dim, ndim) to report, if it is not the stream's own."""
    labels: Sequence[str] | None = None
    """The labels to report, if they are not the stream's own."""


class RandomAccessDataset(Dataset):
    """
    Keeps nothing but the order of the epoch, so a restart at any epoch sees what an uninterrupted run sees.

    A subclass calls :meth:`_set_corpus` and :meth:`_add_key` in its constructor, and keeps each argument as
    ``self._<name>``: RETURNN pickles a dataset by calling its constructor again.

    The public methods are those of RETURNN's ``Dataset``, and are documented there. Their ``seq_idx`` counts through
    the epoch, and their ``corpus_seq_idx`` is our position. The base class may also be MiniReturnn's.
    """

    # The constructor of RETURNN's base class sets these. That of MiniReturnn has no such options.
    window = 1
    shuffle_frames_of_nseqs = 0

    def _set_corpus(self, origin: str, tags: np.ndarray, sort_lengths: np.ndarray) -> None:
        """
        Say which sequences there are.

        :param origin: names the corpus in messages
        :param tags: the packed tag at each position
        :param sort_lengths: the length at each position, for the orderings
        """
        if self.shuffle_frames_of_nseqs:
            raise DataError(f"{type(self).__name__} cannot shuffle frames; remove shuffle_frames_of_nseqs")
        if not len(tags):
            raise DataError(f"{origin} holds no sequences; pass a file that does")
        self._origin = origin
        self._tags = tags
        self._lookup = TagLookup(tags)
        self._sort_lengths = sort_lengths
        self._order: Sequence[int] = ()
        self._keys: dict[str, DataKey] = {}
        self._readers: dict[str, Callable[[int], np.ndarray]] = {}
        self.streams: dict[str, Stream] = {}
        self.num_outputs: dict[str, tuple[int, int]] = {}

    def _add_key(self, name: str, key: DataKey) -> None:
        """Offer a data key under this name."""
        self._keys[name] = key
        self._readers[name] = key.read
        self.streams[name] = key.stream
        self.num_outputs[name] = key.declared or key.stream.declared_size()
        labels = key.stream.labels if key.labels is None else key.labels
        if labels is not None:
            self.labels[name] = list(labels)
        if name == "data":
            self.num_inputs = key.stream.declared_size()[0]
            if self.window > 1:
                self._readers[name] = lambda position: self._sliding_window(key.read(position))

    # The order of an epoch

    def init_seq_order(
        self, epoch: int | None = None, seq_list: Sequence[str] | None = None, seq_order: Sequence[int] | None = None
    ) -> bool:
        """
        Set the order of an epoch.

        :param epoch: counted from 1
        :param seq_list: the tags to give, in place of the dataset's own order
        :param seq_order: likewise, as positions in the corpus
        """
        super().init_seq_order(epoch=epoch, seq_list=seq_list, seq_order=seq_order)
        if seq_order is not None:
            order = seq_order
        elif seq_list is not None:
            order = [self._position(tag) for tag in seq_list]
        else:
            order = self.get_seq_order_for_epoch(epoch, len(self._tags), self._sort_lengths.__getitem__)
            # RETURNN has cut this order to the shard already. MiniReturnn leaves it to the dataset to take the share
            # of its loader worker. An order that was given comes from a MetaDataset, and is such a share.
            if hasattr(self, "is_sharding_enabled") and self.is_sharding_enabled():
                order = self.apply_sharding(order)
        # Indexing a memoryview is much quicker than indexing the array.
        self._order = np.array(order, np.int64).data
        return True

    def get_current_seq_order(self) -> Sequence[int]:
        """Return the corpus position of each sequence of the epoch."""
        return np.asarray(self._order, np.int64)  # type: ignore[return-value]

    def supports_seq_order_sorting(self) -> bool:
        """Say that sorting works, since all lengths are known."""
        return True

    def supports_sharding(self) -> bool:
        """Say that an epoch can be divided among workers."""
        return True

    @property
    def num_seqs(self) -> int:
        """The number of sequences in the epoch."""
        return len(self._order)

    def is_less_than_num_seqs(self, n: int) -> bool:
        """
        Say whether the epoch has a sequence at this place.

        :param n: counted from 0
        """
        return n < len(self._order)

    # Sequences by their place in the epoch

    def load_seqs(self, start: int, end: int) -> None:
        """
        Do nothing, since :meth:`get_data` reads each array when it is asked for.

        :param start: the place of the first sequence
        :param end: the place after the last
        """

    def get_data(self, seq_idx: int, key: str) -> np.ndarray:
        """
        Read one stream of a sequence.

        :param seq_idx: its place in the epoch
        :param key: the name of the stream
        """
        try:
            read = self._readers[key]
        except KeyError:
            raise self._no_such_key(key) from None
        return read(self._order[seq_idx])

    def get_data_slice(self, seq_idx: int, key: str, start_frame: int, end_frame: int) -> np.ndarray:
        """
        Read a chunk of a sequence.

        :param seq_idx: its place in the epoch
        :param key: the name of the stream
        :param start_frame: the first frame
        :param end_frame: the frame after the last
        """
        if None not in self._stream(key).sequence_shape:  # A scalar or a vector belongs to every chunk as a whole.
            return self.get_data(seq_idx, key)
        return np.asarray(super().get_data_slice(seq_idx, key, start_frame, end_frame))

    def get_tag(self, sorted_seq_idx: int) -> str:
        """
        Return the tag of a sequence.

        :param sorted_seq_idx: its place in the epoch
        """
        tag: bytes = self._tags.item(self._order[sorted_seq_idx])
        return tag.decode()

    def get_seq_length(self, seq_idx: int) -> NumbersDict:
        """
        Return the length of each stream of a sequence, without reading it.

        :param seq_idx: its place in the epoch
        """
        position = self._order[seq_idx]
        lengths = {name: key.lengths.item(position) for name, key in self._keys.items()}
        return NumbersDict({"data": self._sort_lengths.item(position), **lengths})  # MetaDataset sorts by "data".

    def get_estimated_seq_length(self, seq_idx: int) -> int:
        """
        Return the length by which a sequence is sorted.

        :param seq_idx: its place in the epoch
        """
        return int(self._sort_lengths[self._order[seq_idx]])

    def have_corpus_seq_idx(self) -> bool:
        """Say that :meth:`get_corpus_seq_idx` works."""
        return True

    def get_corpus_seq_idx(self, seq_idx: int) -> int:
        """
        Return the position of a sequence in the corpus.

        :param seq_idx: its place in the epoch
        """
        return self._order[seq_idx]

    # The whole corpus

    def get_all_tags(self) -> list[str]:
        """Return the tags of the whole corpus, in its order."""
        return list(unpack_tags(self._tags))

    def get_total_num_seqs(self, *, fast: bool = False) -> int:
        """
        Return the number of sequences in the whole corpus.

        :param fast: makes no difference, since the number is known
        """
        return len(self._tags)

    def get_num_timesteps(self) -> int:
        """Return the sum of the lengths by which the corpus is sorted."""
        return int(self._sort_lengths.sum())

    def have_get_corpus_seq(self) -> bool:
        """Say that :meth:`get_corpus_seq` works."""
        return True

    def get_corpus_seq(self, corpus_seq_idx: int) -> DatasetSeq:
        """
        Read all streams of a sequence, whatever the epoch.

        :param corpus_seq_idx: its position in the corpus
        """
        data = {name: read(corpus_seq_idx) for name, read in self._readers.items()}
        return DatasetSeq(corpus_seq_idx, data, seq_tag=self._tags[corpus_seq_idx].decode())

    def get_data_by_seq_tag(self, seq_tag: str, key: str) -> np.ndarray:
        """
        Read one stream of a sequence, whatever the epoch.

        :param seq_tag: the tag of the sequence
        :param key: the name of the stream
        """
        return self._readers[key](self._position(seq_tag))

    # Data keys

    def get_data_keys(self) -> list[str]:
        """Return the names of the streams."""
        return list(self._keys)

    def get_target_list(self) -> list[str]:
        """Return the names of all streams but the input, ``data``."""
        return [name for name in self._keys if name != "data"]

    def get_data_dtype(self, key: str) -> str:
        """
        Return the name of a stream's dtype.

        :param key: the name of the stream
        """
        return self._stream(key).dtype.name

    def is_data_sparse(self, key: str) -> bool:
        """
        Say whether a stream holds class labels.

        :param key: the name of the stream
        """
        return self._stream(key).sparse

    def get_data_dim(self, key: str) -> int:
        """
        Return a stream's number of classes, or else the size of its last axis.

        :param key: the name of the stream
        """
        self._stream(key)  # Refuses an unknown key.
        dim = int(self.num_outputs[key][0])
        return dim * self.window if key == "data" else dim

    def get_data_shape(self, key: str) -> list[int | None]:
        """
        Return the shape without its first axis, for which RETURNN asks :meth:`get_seq_length`.

        :param key: the name of the stream
        """
        stream = self._stream(key)
        if key == "data" and self.window > 1:
            return [self.get_data_dim(key)]
        return stream.data_shape()

    def _position(self, tag: str) -> int:
        position = self._lookup.find(tag)
        if position < 0:
            raise _UnknownTagError(
                f"{self._origin} has no sequence {tag!r}, but tags such as {self._tags[0].decode()!r}; "
                "dump all inputs with the same segments"
            )
        return position

    def _stream(self, key: str) -> Stream:
        if key not in self.streams:
            raise self._no_such_key(key)
        return self.streams[key]

    def _no_such_key(self, key: str) -> DataError:
        return DataError(f"{self._origin} gives no data key {key!r}; choose from {list(self._keys)}")


class _UnknownTagError(DataError, KeyError):
    """Is also a ``KeyError``, which is what the stock datasets raise and their callers catch."""

    __str__ = DataError.__str__  # That of KeyError would put the message in quotes.


def local_path(path: Any) -> str:
    """
    Return the name of the file to open.

    :param path: a path, or a callable that gives one, such as a lazy ``DelayedCachedFile``
    """
    return path_of(_called(path))


def local_paths(paths: Any) -> list[str]:
    """
    Return the names of the files to open.

    :param paths: one or several of what :func:`local_path` takes, or a callable that gives them
    """
    return [local_path(path) for path in as_list(_called(paths))]


def _called(value: Any) -> Any:
    """Call a value if it is callable. A Sisyphus path is callable too, but stands for itself."""
    if callable(value) and not hasattr(value, "get_path"):
        return value()
    return value
