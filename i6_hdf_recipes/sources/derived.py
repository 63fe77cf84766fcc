"""
Sources that compute their streams from another source.

They are no ``Source``, because they pass on the other's index, and its blocks are what they read.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, Iterator, Mapping, Optional, Sequence

import numpy as np

from ..errors import DataError
from ..streams import EncodedAudioStream, SegmentAlignmentStream, Stream, stored_streams
from ..streams.block import Block, Excluded
from ..support.arrays import Ragged, offsets_of
from ..support.files import as_list
from ..support.tags import unpack_tags
from .base import BlockSource, check_methods_are_not_hidden, stream_names_of
from .gather import SequenceData, blocks_from_sequences
from .index import PER_SEQUENCE, Index, Scan

SequenceFunction = Callable[[str, Dict[str, Any]], Optional[Mapping[str, Any]]]


@dataclass(frozen=True)
class _DerivedIndex(Index):
    inner: Index = field(metadata=PER_SEQUENCE)

    def sequence_files(self) -> Iterator[str]:
        return self.inner.sequence_files()


class _DerivedSource(BlockSource[_DerivedIndex]):
    source: BlockSource[Any]

    def default_num_shards(self) -> int:
        return self.source.default_num_shards()

    def default_rqmt(self) -> dict[str, float]:
        return self.source.default_rqmt()

    def write_task_rqmt(self) -> dict[str, Any]:
        return self.source.write_task_rqmt()

    def _inner_index(self, scan: Scan) -> Index:
        index: Index = self.source.index(scan)
        scan.same_length.clear()  # That held for the other source's streams.
        return index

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
        :param function: from a tag and its data to new data, or to None to leave the sequence out. For a job, define
            it at the top level of a module; its name enters the hash, its code does not.
        :param streams: all that it returns; by default those of the source
        """
        check_methods_are_not_hidden(source)
        self.source = source
        self.function = function
        self.streams = None if streams is None else as_list(streams)

    def stream_names(self) -> list[str] | None:
        if self.streams is None:
            return stream_names_of(self.source)
        return [stream.name for stream in self.streams]

    def index(self, scan: Scan) -> _DerivedIndex:
        inner = self._inner_index(scan)
        return _DerivedIndex(inner.origin, self.streams or inner.streams, inner.tags, inner)

    def blocks(self, index: _DerivedIndex) -> Iterator[Block]:
        inner_streams, inner_blocks = self._inner_blocks(index)
        name = getattr(self.function, "__name__", "the function")
        streams = self.streams or inner_streams
        inner_audio = [stream for stream in inner_streams if isinstance(stream, EncodedAudioStream)]
        outer_audio = [stream for stream in streams if isinstance(stream, EncodedAudioStream)]
        notes: Counter[str] = Counter()

        def sequences() -> Iterator[tuple[str, SequenceData]]:
            # The extra tag lets a surplus sequence through, so that the pipeline can report it.
            tags = itertools.chain(unpack_tags(index.tags), itertools.repeat("(none)"))
            for block in inner_blocks:
                notes.update(block.notes)
                files = [(stream, list(block.data[stream.name].split())) for stream in inner_audio]
                for position, (data, tag) in enumerate(zip(block.sequences(inner_streams), tags)):
                    result = data if isinstance(data, Excluded) else self._call(name, index.origin, tag, data)
                    if outer_audio and isinstance(data, dict) and isinstance(result, Mapping):
                        given = [(stream, data[stream.name], rows[position]) for stream, rows in files]
                        result = _with_unchanged_files(result, outer_audio, given, notes)
                    yield tag, result

        return blocks_from_sequences(f"{index.origin} through {name}", streams, sequences(), notes)

    def _call(self, name: str, origin: str, tag: str, data: dict[str, Any]) -> SequenceData:
        # The function gets copies, so that it may change them.
        copies = {key: value if isinstance(value, str) else value.copy() for key, value in data.items()}
        try:
            result = self.function(tag, copies)
        except Exception as error:
            raise DataError(f"{origin}, sequence {tag!r}: {name} raised {error!r}") from error
        if isinstance(result, str):
            raise DataError(f"{origin}, sequence {tag!r}: {name} gave a str; return a dict of arrays or None")
        return Excluded(f"left out by {name}") if result is None else result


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
        return [self.name]

    def index(self, scan: Scan) -> _DerivedIndex:
        inner = self._inner_index(scan)
        streams = None if inner.streams is None else self._streams(inner.origin, inner.streams)
        return _DerivedIndex(inner.origin, streams, inner.tags, inner)

    def blocks(self, index: _DerivedIndex) -> Iterator[Block]:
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
    done, plain = 0, [Stream(stream.name, stream.shape, stream.dtype) for stream in stored_streams(streams)]
    for block in blocks:
        is_surplus = done + len(block) > len(index.tags)  # The pipeline reports that.
        yield block if is_surplus else block.checked(plain, index.origin, index.tags[done:])
        done += len(block)


def _with_unchanged_files(
    result: Mapping[str, Any],
    streams: Sequence[EncodedAudioStream],
    given: Sequence[tuple[EncodedAudioStream, np.ndarray, np.ndarray]],
    notes: Counter[str],
) -> dict[str, Any]:
    """Put the encoded file in place of samples that a function has returned as it got them, so that nothing is lost."""
    result = dict(result)
    for stream in streams:
        for old, samples, file in given:
            has_same_form = (old.codec, old.sample_rate, old.dtype) == (stream.codec, stream.sample_rate, stream.dtype)
            if has_same_form and len(file) and np.array_equal(samples, result.get(stream.name, ())):
                result[stream.name] = file.tobytes()
                break
        if stream.is_lossy and not isinstance(result.get(stream.name), bytes):
            notes[f"stream {stream.name!r}: sequences encoded anew, with a loss"] += 1
    return result


def _segments(alignments: Ragged) -> Ragged:
    """Turn each alignment into rows of class and duration: 5 5 7 becomes (5, 2), (7, 1)."""
    labels, offsets = alignments.values, offsets_of(alignments.lengths)
    is_boundary = np.zeros(len(labels) + 1, bool)
    is_boundary[1:-1] = labels[1:] != labels[:-1]
    is_boundary[offsets] = True  # A segment ends with its sequence, even if the next starts with the same label.
    boundaries = np.flatnonzero(is_boundary)
    rows = np.stack([labels[boundaries[:-1]].astype(np.int64), np.diff(boundaries)], 1)
    return Ragged(rows, np.diff(boundaries.searchsorted(offsets)))
