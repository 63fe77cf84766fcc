"""Gathers sequences that come one at a time into blocks."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, Callable, Container, Iterable, Iterator, Mapping, Sequence, Union

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DataError
from ..hdf.write.sequences import convert_sequence
from ..streams import DenseStream, ScalarStream, Stream, StringStream, stored_streams
from ..streams.block import Block, Excluded
from ..support.arrays import Ragged, as_array

SequenceData = Union[Mapping[str, ArrayLike], Excluded]
"""An array or list for every stream, or the reason to leave the sequence out."""

_BLOCK_BYTES = 2**21
_SMALL_ARRAY_BYTES = 2**14
_BYTES_PER_ARRAY = 100
"""Counted for each array on top of its values, so that a block of empty sequences ends too."""


def blocks_from_sequences(
    origin: str,
    streams: Sequence[Stream] | Callable[[Mapping[str, Any]], Sequence[Stream]],
    sequences: Iterable[tuple[str, SequenceData]],
    notes: Counter[str] | None = None,
) -> Iterator[Block]:
    """
    Check each sequence, and yield them in blocks of a few megabytes.

    :param origin: names the source in messages
    :param streams: the streams, or a function that makes them from the data of the first sequence
    :param sequences: pairs of tag and data. The arrays are copied at once, so the source may reuse them.
    :param notes: a counter that the source fills as it goes; its counts are moved into the blocks
    """
    pairs = iter(sequences)
    if callable(streams):
        streams, pairs = _learn_streams(origin, streams, pairs)
    while (block := _next_block(origin, streams, pairs)) is not None:
        if notes:
            block.notes.update(notes)
            notes.clear()
        yield block


def stream_for_array(name: str, value: ArrayLike) -> Stream:
    """Describe a stream by its first sequence: a string, a scalar, or an array whose first axis is time."""
    array = as_array(value)
    if array.ndim == 0 and isinstance(array.item(), str):
        return StringStream(name)
    if array.ndim == 0:
        return ScalarStream(name, array.dtype)
    return DenseStream(name, array.shape[1:], array.dtype)


def noting_roundings(
    streams: Sequence[Stream],
    sequences: Iterable[tuple[str, SequenceData]],
    notes: Counter[str],
    wanted: Container[str] | None = None,
) -> Iterator[tuple[str, SequenceData]]:
    """Do nothing, since blocks_from_sequences counts."""
    return iter(sequences)


def _learn_streams(
    origin: str,
    describe: Callable[[Mapping[str, Any]], Sequence[Stream]],
    pairs: Iterator[tuple[str, SequenceData]],
) -> tuple[Sequence[Stream], Iterator[tuple[str, SequenceData]]]:
    """Return the streams of the first sequence that is not excluded, and all pairs from the start."""
    seen = []
    for tag, data in pairs:
        seen.append((tag, data))
        if isinstance(data, Excluded):
            continue
        if not isinstance(data, Mapping) or not data:
            raise DataError(f"{origin}: sequence {tag!r} is {data!r:.80}; give a dict with an array for each stream")
        try:
            return describe(data), itertools.chain(seen, pairs)
        except ValueError as error:
            raise DataError(f"{origin}, sequence {tag!r}: {error}") from None
    example = "".join(f", such as {tag!r} ({data.reason})" for tag, data in seen[:1] if isinstance(data, Excluded))
    raise DataError(
        f"{origin} gave no sequence to learn its streams from: {len(seen)} are excluded{example}; "
        "check the input or lower num_shards"
    )


def _next_block(origin: str, streams: Sequence[Stream], pairs: Iterator[tuple[str, SequenceData]]) -> Block | None:
    """Take sequences until a block is full. Return None if there are no more."""
    stored = stored_streams(streams)
    no_rows = [np.empty((0, *stream.shape), stream.dtype) for stream in stored]
    buffers = [bytearray() for _ in stored]
    lengths: list[list[int]] = []
    excluded: dict[int, str] = {}
    notes: Counter[str] = Counter()
    size = 0
    for tag, data in pairs:
        if isinstance(data, Excluded):
            excluded[len(lengths)] = data.reason
            arrays = no_rows
        else:
            try:
                arrays = convert_sequence(streams, tag, data, notes)
            except DataError as error:
                raise DataError(f"{origin}: {error}") from None
        for buffer, rows in zip(buffers, arrays):
            # Lending its memory spares a large array one copy, but takes longer than copying a small one.
            buffer += np.ascontiguousarray(rows).data if rows.nbytes > _SMALL_ARRAY_BYTES else rows.tobytes()
            size += rows.nbytes + _BYTES_PER_ARRAY
        lengths.append([len(rows) for rows in arrays])
        if size >= _BLOCK_BYTES:
            break
    if not lengths:
        return None
    columns = {}
    for stream, buffer, counts in zip(stored, buffers, np.array(lengths, np.int64).T):
        columns[stream.name] = Ragged(np.frombuffer(buffer, stream.dtype).reshape(-1, *stream.shape), counts)
    return Block(columns, excluded, notes, streams)
