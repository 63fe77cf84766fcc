"""RASR's feature and alignment caches as sources."""

from __future__ import annotations

__all__ = ["AlignmentCacheSource", "RasrAlignmentSource", "RasrFeatureSource"]

import abc
import warnings
from collections import Counter
from typing import TYPE_CHECKING, Iterable, Iterator

import numpy as np

from ...errors import DataError, DataWarning
from ...streams import DenseStream, SparseStream, Stream
from ...streams.block import Block
from ...support.arrays import Ragged
from ...support.files import AnyPath, Paths, as_list, path_of
from ...support.hashing import resolved
from ...support.tags import find_tags
from ..base import BlockSource
from ..index import Scan
from ..untyped import UntypedIndex as Index
from .alignment import Runs, is_empty_alignment
from .allophones import Labeler, StateTying
from .caches import Segment, list_caches
from .flow import Features, decode_features
from .lockstep import decode_alignments

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_MAX_EMPTY_BYTES = 128
_FEATURE_BLOCK_BYTES = 2**20
_ALIGNMENT_BLOCK_BYTES = 2**23
_ALIGNMENT_BLOCK_FRAMES = 2**21


class _CacheSource(BlockSource):
    def __init__(self, caches: Paths, encoding: str) -> None:
        self.caches = as_list(caches)
        self.encoding = encoding
        if not self.caches:
            raise DataError("the list of RASR caches is empty; pass at least one cache or bundle")

    def default_num_shards(self) -> int:
        return len(self.caches)

    def _list(self) -> Index:
        """An index that still lacks its streams."""
        paths = [path_of(cache) for cache in self.caches]
        caches, tags, locations = list_caches(paths, self.encoding)
        origin = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more caches"
        index = Index(origin, [], tags, locations, caches, files=caches.archives)
        small = locations[:, 2] <= _MAX_EMPTY_BYTES
        for segment in caches.read(tags[small], locations[small]):
            try:
                if self._is_empty(segment.content):
                    index.excluded[segment.tag] = "empty RASR entry"
            except DataError:
                pass  # It is reported if the segment is wanted.
        return index

    @abc.abstractmethod
    def _is_empty(self, content: memoryview) -> bool: ...


class RasrFeatureSource(_CacheSource):
    """Features as (T, D), scalars as (T, 1), and 16-bit samples as (samples, 1)."""

    def __init__(
        self, caches: Paths, *, name: str = "features", dtype: DTypeLike | None = None, encoding: str = "utf-8"
    ) -> None:
        """
        :param caches: a cache or bundle, a list of them, or a ``MultiPath``
        :param dtype: by default that of the caches
        :param encoding: of the segment names
        """
        super().__init__(caches, encoding)
        self.name = name
        self.dtype = dtype

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> Index:
        index = self._list()
        rows = np.arange(len(index.tags))
        if scan.wanted is not None:  # The first wanted segment sets width and datatype.
            found = find_tags(scan.wanted, index.tags)
            rows = np.concatenate([found[found >= 0], rows])
        part = index[rows]
        for segment in index.context.read(part.tags, part.locations):
            datatype, parts = _features_of(segment)
            if parts:
                index.streams = [DenseStream(self.name, parts[0].shape[1], self.dtype or parts[0].dtype)]
                index.context = (index.context, datatype, segment.tag)
                return index
        raise DataError(f"{index.origin} holds no features; check that RASR has written the cache")

    def blocks(self, index: Index) -> Iterator[Block]:
        caches, first_datatype, first_tag = index.context
        width = index.streams[0].dim
        for segments in _batches(caches.read(index.tags, index.locations), _FEATURE_BLOCK_BYTES):
            views, lengths, excluded = [], [], {}
            for position, segment in enumerate(segments):
                datatype, parts = _features_of(segment)
                if not parts:
                    excluded[position] = "empty RASR entry"
                elif (datatype, parts[0].shape[1]) != (first_datatype, width):
                    raise segment.error(
                        f"it holds {datatype!r} of width {parts[0].shape[1]}, but {first_tag!r} holds "
                        f"{first_datatype!r} of width {width}; dump the two kinds separately"
                    )
                views += parts
                lengths.append(sum(map(len, parts)))
            values = np.concatenate(views) if views else np.empty((0, width))
            yield Block({self.name: Ragged(values, np.array(lengths))}, excluded)

    def _is_empty(self, content: memoryview) -> bool:
        return not decode_features(content).parts


class AlignmentCacheSource(_CacheSource):
    """The base of sources that derive their streams from the labels of an alignment."""

    def blocks(self, index: Index) -> Iterator[Block]:
        for runs in self._runs(index, self._labeler(index.streams)):
            data = {
                stream.name: Ragged(np.repeat(labels.astype(stream.dtype), runs.repeats), runs.lengths)
                for stream, labels in zip(index.streams, self._split(runs.labels, index.streams))
            }
            excluded = dict.fromkeys(np.flatnonzero(runs.lengths == 0).tolist(), "empty RASR entry")
            note = f"stream {index.streams[0].name!r}: weighted frames reduced to their heaviest label"
            yield Block(data, excluded, Counter({note: runs.ambiguous_frames}))

    @abc.abstractmethod
    def _labeler(self, streams: list[Stream]) -> Labeler: ...

    def _split(self, labels: np.ndarray, streams: list[Stream]) -> list[np.ndarray]:
        """The labels of each stream, from the labeler's numbers."""
        return [labels]

    def _runs(self, index: Index, labeler: Labeler) -> Iterator[Runs]:
        for segments in _batches(index.context.read(index.tags, index.locations), _ALIGNMENT_BLOCK_BYTES):
            yield from decode_alignments(segments, labeler).split(_ALIGNMENT_BLOCK_FRAMES)

    def _is_empty(self, content: memoryview) -> bool:
        return is_empty_alignment(content)


class RasrAlignmentSource(AlignmentCacheSource):
    """One class per frame: (T,)."""

    def __init__(
        self,
        caches: Paths,
        state_tying: AnyPath | None = None,
        allophones: AnyPath | None = None,
        *,
        name: str = "classes",
        num_classes: int | None = None,
        dtype: DTypeLike = "int32",
        encoding: str = "utf-8",
    ) -> None:
        """
        :param caches: a cache or bundle, a list of them, or a ``MultiPath``
        :param state_tying: a dumped state tying; not needed for emission ids, which pass through
        :param allophones: not needed if the alignments embed their alphabet, which outranks it
        :param num_classes: by default the tying's largest class plus 1
        :param encoding: of the segment names
        """
        super().__init__(caches, encoding)
        self.state_tying = state_tying
        self.allophones = allophones
        self.name = name
        self.num_classes = num_classes
        self.dtype = dtype

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> Index:
        index = self._list()
        num_classes = resolved(self.num_classes)
        if self.state_tying is not None:
            tying = StateTying(self.state_tying)
            if num_classes is not None and num_classes < tying.num_classes:
                raise DataError(f"num_classes is {num_classes}, but {tying.path} has {tying.num_classes}; raise it")
            num_classes = num_classes or tying.num_classes
        elif num_classes is None:
            labeler = Labeler(_without_tying, int, self.allophones)
            num_classes = 1 + max((int(runs.labels.max(initial=0)) for runs in self._runs(index, labeler)), default=0)
            warnings.warn(
                f"{index.origin}: its largest emission id implies {num_classes} classes. Another part of the corpus "
                "may imply another number; pass num_classes or the state tying to fix it",
                DataWarning,
                stacklevel=2,
            )
        index.streams = [SparseStream(self.name, num_classes, self.dtype)]
        return index

    def _labeler(self, streams: list[Stream]) -> Labeler:
        def of_emission(label: int) -> int:
            if label >= streams[0].dim:
                raise DataError(
                    f"it has the emission id {label}, but there are {streams[0].dim} classes; raise num_classes"
                )
            return label

        of_state = _without_tying if self.state_tying is None else StateTying(self.state_tying).class_of
        return Labeler(of_state, of_emission, self.allophones)


def _without_tying(state: str) -> int:
    raise DataError(f"it holds allophone states such as {state!r}; pass a state tying to turn them into classes")


def _features_of(segment: Segment) -> Features:
    try:
        return decode_features(segment.content)
    except DataError as error:
        raise segment.error(error) from None


def _batches(segments: Iterable[Segment], limit: int) -> Iterator[list[Segment]]:
    batch, size = [], 0
    for segment in segments:
        batch.append(segment)
        size += len(segment.content) + 1024  # also bounds the count of tiny entries
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
