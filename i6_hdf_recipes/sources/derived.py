"""Sources that compute their streams from another source."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterator, Mapping, Optional, Sequence

import numpy as np

from ..errors import DataError, DataWarning
from ..streams import SegmentAlignmentStream, Stream, stored_streams
from ..streams.block import Block, Excluded, checked_rows
from ..support.arrays import Ragged, cast_checked, offsets_of
from ..support.files import as_list
from ..support.tags import unpack_tags
from .base import BlockSource, check_methods_are_not_hidden, stream_names_of
from .gather import SequenceData, blocks_from_sequences, noting_roundings
from .index import PER_SEQUENCE, Index, Scan

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

SequenceFunction = Callable[[str, Dict[str, np.ndarray]], Optional[Mapping[str, "ArrayLike"]]]


@dataclass(frozen=True)
class _DerivedIndex(Index):
    inner: Index = field(metadata=PER_SEQUENCE)
    """That of the other source."""


class _DerivedSource(BlockSource[_DerivedIndex]):
    source: BlockSource[Any]

    def default_num_shards(self) -> int:
        return self.source.default_num_shards()

    def default_rqmt(self) -> dict[str, float]:
        return self.source.default_rqmt()

    def write_task_rqmt(self) -> dict[str, Any]:
        return self.source.write_task_rqmt()

    def _inner_blocks(self, index: _DerivedIndex) -> tuple[Sequence[Stream], Iterator[Block]]:
        """Return the other source's streams and blocks. If it learns its streams as it reads, it starts reading now."""
        blocks = iter(self.source.blocks(index.inner))
        streams = index.inner.streams
        if streams is None:
            first = next(blocks)
            streams, blocks = list(first.streams or ()), itertools.chain([first], blocks)
        return streams, _in_their_dtypes(index, streams, blocks)


class TransformedSource(_DerivedSource):
    """Another source, with a function of yours applied to each sequence."""

    def __init__(
        self,
        source: BlockSource[Any],
        function: SequenceFunction,
        streams: Stream | Sequence[Stream] | None = None,
    ) -> None:
        """
        :param source: any source
        :param function: from tag and arrays to new arrays, or to None to leave the sequence out. For a job, define
            it at the top level of a module; its name enters the hash, its code does not.
        :param streams: all that it returns; by default those of the source
        """
        check_methods_are_not_hidden(source)
        self.source = source
        self.function = function
        self.streams = None if streams is None else as_list(streams)

    def stream_names(self) -> list[str] | None:
        """Return the names of the streams, if they are known without reading a file."""
        if self.streams is None:
            return stream_names_of(self.source)
        return [stream.name for stream in self.streams]

    def index(self, scan: Scan) -> _DerivedIndex:
        """
        Index the other source.

        :param scan: takes the input files
        """
        inner = self.source.index(scan)
        return _DerivedIndex(inner.origin, self.streams or inner.streams, inner.tags, inner)

    def blocks(self, index: _DerivedIndex) -> Iterator[Block]:
        """
        Read the other source, and call the function for each sequence.

        :param index: the shard's part of the index
        """
        inner_streams, inner_blocks = self._inner_blocks(index)
        name = getattr(self.function, "__name__", "the function")
        streams = self.streams or inner_streams
        lossy_notes = [f"stream {s.name!r}: sequences encoded anew, with a loss" for s in streams if s.is_lossy]
        notes: Counter[str] = Counter()
        rounded: Counter[str] = Counter()

        def sequences() -> Iterator[tuple[str, SequenceData]]:
            # The extra tag lets a surplus sequence through, so that the pipeline can report it.
            tags = itertools.chain(unpack_tags(index.tags), itertools.repeat("(none)"))
            for block in inner_blocks:
                notes.update(block.notes)
                for data, tag in zip(block.sequences(inner_streams), tags):
                    if isinstance(data, Excluded):
                        yield tag, data
                        continue
                    # The function gets copies, so that it may change them.
                    copies = {stream.name: data[stream.name].astype(stream.dtype) for stream in inner_streams}
                    result = self._call(name, f"{index.origin}, sequence {tag!r}", tag, copies)
                    if self.streams is None and isinstance(result, Mapping):
                        for key, count in _count_rounded(inner_streams, result).items():
                            rounded[key] += count
                            notes[f"stream {key!r}: results rounded to its dtype, which streams can change"] += count
                    if not isinstance(result, Excluded):
                        notes.update(lossy_notes)
                    yield tag, result

        results = noting_roundings(self.streams or (), sequences(), notes)
        yield from blocks_from_sequences(f"{index.origin} through {name}", streams, results, notes)
        for stream in streams:
            # NumPy turns float32 into float64 at every turn, and nobody misses those digits. They are only counted.
            if rounded[stream.name] and stream.dtype.itemsize < 4:
                warnings.warn(
                    f"{name} returned more precise numbers than stream {stream.name!r} holds, so "
                    f"{rounded[stream.name]} values were rounded to {stream.dtype}; pass streams to choose the dtype",
                    DataWarning,
                    stacklevel=2,
                )

    def _call(self, name: str, where: str, tag: str, data: dict[str, np.ndarray]) -> SequenceData:
        try:
            result = self.function(tag, data)
        except Exception as error:
            raise DataError(f"{where}: {name} raised {error!r}") from error
        if isinstance(result, str):
            raise DataError(f"{where}: {name} gave a str; return a dict of arrays or None")
        if result is None:
            return Excluded(f"left out by {name}")
        return result


class DurationSource(_DerivedSource):
    """An alignment as (segments, 2) rows of class and duration. Equal neighbouring labels form one segment."""

    def __init__(self, source: BlockSource[Any], stream: str = "classes", *, name: str = "durations") -> None:
        """
        :param source: any source with an alignment
        :param stream: its stream with one label per frame
        :param name: of the new stream
        """
        check_methods_are_not_hidden(source)
        self.source = source
        self.stream = stream
        self.name = name

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> _DerivedIndex:
        """
        Index the other source, and check that it has the alignment.

        :param scan: takes the input files
        """
        inner = self.source.index(scan)
        streams = None if inner.streams is None else self._streams(inner.origin, inner.streams)
        return _DerivedIndex(inner.origin, streams, inner.tags, inner)

    def blocks(self, index: _DerivedIndex) -> Iterator[Block]:
        """
        Read the other source, and turn a block of alignments at a time into segments.

        :param index: the shard's part of the index
        """
        inner_streams, inner_blocks = self._inner_blocks(index)
        streams = self._streams(index.origin, inner_streams)
        for block in inner_blocks:
            yield dataclasses.replace(block, data={self.name: _segments(block.data[self.stream])}, streams=streams)

    def _streams(self, origin: str, inner_streams: Sequence[Stream]) -> list[Stream]:
        for stream in inner_streams:
            if stream.name == self.stream and stream.sparse and stream.has_frames and not stream.shape:
                return [SegmentAlignmentStream(self.name, stream.dim, labels=stream.labels)]
        available = ", ".join(map(str, inner_streams))
        raise DataError(
            f"{origin} has no stream {self.stream!r} with one label per frame, but {available}; "
            "choose another, or declare integers in HDF files as labels with num_classes"
        )


def _in_their_dtypes(index: Index, streams: Sequence[Stream], blocks: Iterator[Block]) -> Iterator[Block]:
    """
    Cast the values of each block, which a source may leave to the pipeline, and refuse those that do not fit.

    Labels are not yet compared with the number of classes, since a user's function may be there to mend them.
    """
    done = 0
    for block in blocks:
        if done + len(block) <= len(index.tags):  # The pipeline reports a surplus.
            for stream in stored_streams(streams):
                cast = functools.partial(cast_checked, dtype=stream.dtype)
                where = f"{index.origin}: stream {stream.name!r}"
                block.data[stream.name] = checked_rows(block.data[stream.name], cast, where, index.tags[done:])
        done += len(block)
        yield block


def _segments(alignments: Ragged) -> Ragged:
    """Turn each alignment into rows of class and duration: 5 5 7 becomes (5, 2), (7, 1)."""
    labels, offsets = alignments.values, offsets_of(alignments.lengths)
    is_boundary = np.zeros(len(labels) + 1, bool)
    is_boundary[1:-1] = labels[1:] != labels[:-1]
    is_boundary[offsets] = True  # A segment ends with its sequence, even if the next starts with the same label.
    boundaries = np.flatnonzero(is_boundary)
    rows = np.stack([labels[boundaries[:-1]].astype(np.int64), np.diff(boundaries)], 1)
    return Ragged(rows, np.diff(boundaries.searchsorted(offsets)))


def _count_rounded(streams: Sequence[Stream], data: Mapping[str, ArrayLike]) -> dict[str, int]:
    """Count for each stream of floats the values that its dtype cannot hold exactly."""
    counts = {}
    for stream in streams:
        if stream.dtype.kind not in "fc" or stream.name not in data:
            continue
        try:
            rows = stream.convert(data[stream.name])
        except DataError:  # The pipeline reports it, with the stream and the tag.
            continue
        if rows.dtype.kind == stream.dtype.kind and rows.itemsize > stream.dtype.itemsize:
            with np.errstate(over="ignore"):
                counts[stream.name] = int(np.count_nonzero((rows.astype(stream.dtype) != rows) & ~np.isnan(rows)))
    return counts
