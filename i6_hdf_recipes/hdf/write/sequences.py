"""From what a user passes, one sequence or a padded batch, to checked rows."""

from __future__ import annotations

from collections import Counter
from typing import Any, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...errors import DataError, located
from ...streams import Stream
from ...support.arrays import as_array, cast_checked


def convert_sequence(
    streams: Sequence[Stream], tag: str, data: Mapping[str, ArrayLike], notes: Counter[str] | None = None
) -> list[np.ndarray]:
    if type(data) is not dict or len(data) != len(streams):
        _check_names(streams, f"sequence {tag!r}", data)
    arrays = []
    for stream in streams:
        if stream.name not in data:
            _check_names(streams, f"sequence {tag!r}", data)
        try:
            arrays += stream.pack(data[stream.name], notes)
        except DataError as error:
            raise DataError(f"stream {stream.name!r}, sequence {tag!r}: {error}") from None
    return arrays


def unpad_batch(
    streams: Sequence[Stream], tags: Sequence[str], data: Mapping[str, ArrayLike], lengths: Any
) -> list[dict[str, Any]]:
    """Cut a padded batch into sequences. Their values are not yet checked."""
    _check_names(streams, "the batch", data)
    columns = {}
    for stream in streams:
        own_lengths = lengths.get(stream.name, ()) if isinstance(lengths, Mapping) else lengths
        columns[stream.name] = _unpad(stream, data[stream.name], own_lengths, tags)
    return [dict(zip(columns, values)) for values in zip(*columns.values())]


def _check_names(streams: Sequence[Stream], where: str, data: object) -> None:
    names = [stream.name for stream in streams]
    if not isinstance(data, Mapping):
        raise DataError(f"{where} is a {type(data).__name__}; pass a dict with the keys {names}")
    faults = [f"lacks the stream {name!r}" for name in names if name not in data]
    faults += [f"has the unknown stream {name!r}" for name in data if name not in names]
    if faults:
        raise DataError(f"{where} {' and '.join(faults)}; pass exactly {names}")


def _unpad(stream: Stream, padded: Any, lengths: Any, tags: Sequence[str]) -> Any:
    where = f"stream {stream.name!r}"
    is_batch = hasattr(padded, "__len__") and getattr(padded, "ndim", 1) != 0 and not isinstance(padded, (str, bytes))
    if not is_batch or len(padded) != len(tags):
        raise DataError(f"{where}: expected a batch of {len(tags)} sequences; pass one for each tag")
    with located(where):
        if hasattr(padded, "detach"):  # A tensor leaves its device in one piece, not a sequence at a time.
            padded = as_array(padded)
        are_audio_files = all(isinstance(value, (bytes, bytearray, memoryview)) for value in padded)
        if are_audio_files or not stream.has_time_axis:
            return padded
        room = _padded_sizes(padded, stream.sequence_shape.count(None))
        sizes = _checked_lengths(as_array(lengths), room)
    is_outside = (sizes < 0) | (sizes > room)
    if is_outside.any():
        number, axis = np.argwhere(is_outside)[0]
        raise DataError(
            f"{where}, sequence {tags[number]!r}: length {sizes[number, axis]} is outside the padded batch; "
            "check lengths"
        )
    if sizes.shape[1] == 1:
        return [sequence[:length] for sequence, length in zip(padded, sizes[:, 0].tolist())]
    return [as_array(sequence)[tuple(map(slice, size))] for sequence, size in zip(padded, sizes.tolist())]


def _padded_sizes(padded: Any, axes: int) -> np.ndarray:
    """Return for each sequence of a batch the sizes of its first axes, with -1 for an axis that it lacks."""
    if isinstance(padded, np.ndarray) and padded.ndim > axes:
        return np.full((len(padded), axes), padded.shape[1 : 1 + axes])
    sizes = np.full((len(padded), axes), -1)
    for row, sequence in zip(sizes, padded):  # In a list, each may have a padding of its own.
        shape = as_array(sequence).shape[:axes]
        row[: len(shape)] = shape
    return sizes


def _checked_lengths(lengths: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Return the lengths as integers, in the shape of the padded sizes: (sequences, variable axes)."""
    count, axes = room.shape
    if axes == 1 and lengths.shape != (count,):
        raise DataError(f"expected {count} lengths, got shape {lengths.shape}; pass one for each tag")
    if axes > 1 and lengths.shape != room.shape:
        raise DataError(
            f"expected lengths of shape {room.shape}, got {lengths.shape}; "
            f"pass for each tag the sizes of its {axes} variable axes"
        )
    if lengths.dtype.kind == "b":
        raise DataError("the lengths are booleans; pass the numbers of frames as integers")
    # Some toolkits give lengths as fractions of the padded length. The longest is then 1.0, which is a whole number.
    if lengths.dtype.kind == "f" and 0 < lengths.max(initial=0) <= 1 < room.max():
        raise DataError(
            f"the lengths are floats of at most 1, but the batch has {room.max()} frames, so they seem to be "
            "fractions; pass the numbers of frames as integers"
        )
    return cast_checked(lengths, np.dtype(np.int64)).reshape(room.shape)
