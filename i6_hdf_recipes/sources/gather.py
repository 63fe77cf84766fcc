"""Gathers sequences that come one at a time into blocks."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Iterable, Iterator, Mapping, Sequence, Tuple, Union

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DataError
from ..hdf.write.sequences import convert_sequence
from ..streams import DenseStream, ScalarStream, Stream, StringStream, stored_streams
from ..streams.block import Block, Excluded
from ..support.arrays import Ragged, as_array

SequenceData = Union[Mapping[str, ArrayLike], Excluded]
"""An array or list for every stream, or the reason to leave the sequence out."""
_Pairs = Iterator[Tuple[str, SequenceData]]

_BLOCK_BYTES = 2**21
_SMALL_ARRAY_BYTES = 2**14
_BYTES_PER_ARRAY = 100
"""Counted for each array on top of its values, so that a block of empty sequences ends too."""


def blocks_from_sequences(
    origin: str,
    streams: Sequence[Stream] | None,
    sequences: Iterable[tuple[str, SequenceData]],
    notes: Counter[str] | None = None,
) -> Iterator[Block]:
    """
    Check each sequence, and yield them in blocks of a few megabytes.

    The arrays are copied at once, so the source may reuse them. Without ``streams``, they are learned from the first
    sequence. ``notes`` is a counter that the source fills as it goes; its counts are moved into the blocks.
    """
    pairs, are_learned = iter(sequences), streams is None
    if streams is None:
        streams, pairs = _learn_streams(origin, pairs)
    while (block := _next_block(origin, streams, pairs, are_learned)) is not None:
        if notes:
            block.notes.update(notes)
            notes.clear()
        yield block


def _learn_streams(origin: str, pairs: _Pairs) -> tuple[list[Stream], _Pairs]:
    """Return the streams of the first sequence that is not excluded, and all pairs from the start."""
    seen = []
    for tag, data in pairs:
        seen.append((tag, data))
        if isinstance(data, Excluded):
            continue
        if not isinstance(data, Mapping) or not data:
            raise DataError(f"{origin}: sequence {tag!r} is {data!r:.80}; give a dict with an array for each stream")
        try:
            return [_stream_for(name, as_array(value)) for name, value in data.items()], itertools.chain(seen, pairs)
        except ValueError as error:
            raise DataError(f"{origin}, sequence {tag!r}: {error}") from None
    example = "".join(f", such as {tag!r} ({data.reason})" for tag, data in seen[:1] if isinstance(data, Excluded))
    raise DataError(
        f"{origin} gave no sequence to learn its streams from: {len(seen)} are excluded{example}; "
        "check the input or lower num_shards"
    )


def _stream_for(name: str, array: np.ndarray) -> Stream:
    if array.ndim > 0:
        return DenseStream(name, array.shape[1:], array.dtype)
    return StringStream(name) if isinstance(array.item(), str) else ScalarStream(name, array.dtype)


def _check_precision(streams: Sequence[Stream], tag: str, data: Mapping[str, ArrayLike]) -> None:
    """Refuse floats that are wider than those of the first sequence, since nobody has asked for rounding them."""
    for stream in streams:
        array = as_array(data[stream.name])
        if array.size and {array.dtype.kind, stream.dtype.kind} <= set("fc") and array.itemsize > stream.dtype.itemsize:
            raise DataError(
                f"stream {stream.name!r}, sequence {tag!r} is {array.dtype}, but the first sequence was "
                f"{stream.dtype}; give one dtype, or choose it with the method streams()"
            )


def _next_block(origin: str, streams: Sequence[Stream], pairs: _Pairs, are_learned: bool) -> Block | None:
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
                if are_learned:
                    _check_precision(streams, tag, data)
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
