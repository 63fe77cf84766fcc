"""Sources that compute their streams from another source."""

from __future__ import annotations

__all__ = ["DurationSource", "SequenceFunction", "TransformedSource"]

import dataclasses
from collections import Counter
from typing import TYPE_CHECKING, Callable, Dict, Iterator, Mapping, Optional, Sequence

import numpy as np

from ..errors import DataError
from ..streams import SegmentAlignmentStream, Stream
from ..streams.block import Block, Excluded
from ..support.arrays import Ragged, offsets_of
from ..support.files import as_list
from ..support.tags import unpack_tags
from .base import BlockSource
from .gather import blocks_from_sequences
from .index import Scan
from .untyped import UntypedIndex as Index

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

SequenceFunction = Callable[[str, Dict[str, np.ndarray]], Optional[Mapping[str, "ArrayLike"]]]


class _DerivedSource(BlockSource):
    source: BlockSource

    def default_num_shards(self) -> int:
        return self.source.default_num_shards()

    @staticmethod
    def _outer(inner: Index, streams: Sequence[Stream]) -> Index:
        return dataclasses.replace(inner, streams=list(streams), context=(inner.streams, inner.context))

    @staticmethod
    def _inner(outer: Index) -> Index:
        return dataclasses.replace(outer, streams=outer.context[0], context=outer.context[1])


class TransformedSource(_DerivedSource):
    """Another source, with a function of yours applied to each sequence."""

    def __init__(
        self,
        source: BlockSource,
        function: SequenceFunction,
        streams: Stream | Sequence[Stream] | None = None,
    ) -> None:
        """
        :param function: from tag and arrays to new arrays, or to None to leave the sequence out. For a job, define
            it at the top level of a module; its name enters the hash, its code does not.
        :param streams: all that it returns; by default those of the source
        """
        self.source = source
        self.function = function
        self.streams = None if streams is None else as_list(streams)

    def stream_names(self) -> list[str] | None:
        return self.source.stream_names() if self.streams is None else [stream.name for stream in self.streams]

    def index(self, scan: Scan) -> Index:
        inner = self.source.index(scan)
        return self._outer(inner, self.streams or inner.streams)

    def blocks(self, index: Index) -> Iterator[Block]:
        inner, tags = self._inner(index), unpack_tags(index.tags)
        name = getattr(self.function, "__name__", "the function")

        def apply(tag: str, data: dict[str, np.ndarray] | str) -> Mapping[str, ArrayLike] | str:
            if isinstance(data, Excluded):
                return data
            try:  # on copies, so that the function may change them
                result = self.function(tag, {s.name: data[s.name].astype(s.dtype) for s in inner.streams})
            except Exception as error:
                raise DataError(f"{index.origin}, sequence {tag!r}: {name} raised {error!r}") from error
            if isinstance(result, str):
                raise DataError(f"{index.origin}, sequence {tag!r}: {name} gave a str; return a dict of arrays or None")
            return Excluded(f"left out by {name}") if result is None else result

        for block in self.source.blocks(inner):
            sequences = ((tag, apply(tag, data)) for data, tag in zip(block.sequences(inner.streams), tags))
            for result in blocks_from_sequences(f"{index.origin} through {name}", index.streams, sequences):
                result.notes, block.notes = block.notes, Counter()
                yield result


class DurationSource(_DerivedSource):
    """An alignment as (segments, 2) rows of class and duration. Equal neighbouring labels form one segment."""

    def __init__(self, source: BlockSource, stream: str = "classes", *, name: str = "durations") -> None:
        """:param stream: the source's stream with one label per frame"""
        self.source = source
        self.stream = stream
        self.name = name

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> Index:
        inner = self.source.index(scan)
        for stream in inner.streams:
            if stream.name == self.stream and stream.sparse and stream.has_time_axis and not stream.shape:
                return self._outer(inner, [SegmentAlignmentStream(self.name, stream.dim, labels=stream.labels)])
        raise DataError(
            f"{inner.origin} has no stream {self.stream!r} with one label per frame, but {inner.streams}; "
            "choose another, or declare integers in HDF files as labels with num_classes"
        )

    def blocks(self, index: Index) -> Iterator[Block]:
        for block in self.source.blocks(self._inner(index)):
            labels, lengths = block.data[self.stream]
            offsets = offsets_of(lengths)
            is_boundary = np.zeros(len(labels) + 1, bool)
            is_boundary[1:-1] = labels[1:] != labels[:-1]
            is_boundary[offsets] = True
            boundaries = np.flatnonzero(is_boundary)
            rows = np.stack([labels[boundaries[:-1]].astype(np.int64), np.diff(boundaries)], 1)
            data = {self.name: Ragged(rows, np.diff(boundaries.searchsorted(offsets)))}
            yield dataclasses.replace(block, data=data)
