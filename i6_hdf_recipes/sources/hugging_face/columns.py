"""What a column holds, which stream it becomes, and how its Arrow arrays turn into rows without a loop."""

from __future__ import annotations

import json
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, accents_hint
from ...streams import DenseStream, ScalarStream, SparseStream, Stream, StringStream, VectorStream
from ...support.arrays import Ragged
from .files import path_to, pyarrow

STRINGS, AUDIO = "string", "audio"
_NO_LABEL = -1
"""What ``datasets`` stores for a class label that is not known, as in test sets."""


class Column(NamedTuple):
    name: str
    content: str
    """:data:`STRINGS`, :data:`AUDIO`, or the dtype of its numbers."""
    sizes: tuple[int | None, ...] = ()
    """One for each level of lists, None where the schema leaves it open."""
    labels: tuple[str, ...] | None = None
    sample_rate: int | None = None
    """The one to which ``datasets`` resamples the audio on reading."""
    is_mono: bool = False
    """Whether it mixes the channels on reading."""

    def __str__(self) -> str:
        details = "".join(f", {name} {value}" for name, value in list(self._asdict().items())[2:] if value)
        return f"{self.name!r} ({self.content}{details:.200})"


def describe(schema: Any, names: Iterable[str], path: str, remedy: str) -> list[Column]:
    """Refuse a column that the file lacks or that no stream can hold. ``remedy`` names the option that chose it."""
    # Class names, and that a struct is audio, are known only from the features that datasets adds to the schema.
    features = json.loads((schema.metadata or {}).get(b"huggingface", b"{}")).get("info", {}).get("features")
    columns = []
    for name in names:
        kind, feature = pyarrow().struct(list(schema)), features or {}
        for step in path_to(name, schema):
            if not pyarrow().types.is_struct(kind) or kind.get_field_index(step) < 0:
                raise DataError(
                    f"{path} has no column {name!r}{accents_hint(name, schema.names)}, only {schema.names}; {remedy}"
                )
            if feature.get("_type") == "Sequence":  # Before version 4, one of dicts was stored as a struct of lists.
                feature = feature["feature"]
            kind, feature = kind.field(step).type, feature.get(step) or {}
        if (column := _column_of(name, kind, feature)) is None:
            parts = [f"{name}.{field.name}" for field in kind] if pyarrow().types.is_struct(kind) else []
            hint = f". Its fields can be named as {parts}" if parts else ""
            raise DataError(f"{path}: the column {name!r} of type {kind} cannot be stored; {remedy}{hint}")
        columns.append(column)
    return columns


def _column_of(name: str, kind: Any, feature: Any) -> Column | None:
    types = pyarrow().types
    sizes: list[int | None] = []
    while _is_list(kind := _plain_type(kind)):
        sizes.append(getattr(kind, "list_size", None))
        kind = kind.value_type
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        if feature.get("_type") == "ClassLabel":
            return Column(name, "int32", tuple(sizes), tuple(feature["names"]))
        if "shape" in feature:  # Array2D and its like are stored as lists of any size.
            sizes[-len(feature["shape"]) :] = feature["shape"]
        return Column(name, pyarrow().array([], kind).to_numpy(zero_copy_only=False).dtype.name, tuple(sizes))
    if sizes:
        return None
    if str(kind) in ("string", "large_string", "string_view"):
        return Column(name, STRINGS)
    is_file = types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}
    if is_file and feature.get("_type", "Audio") == "Audio":
        is_mono = bool(feature.get("mono")) or feature.get("num_channels") == 1  # The first is that of version 3.
        return Column(name, AUDIO, sample_rate=feature.get("sampling_rate"), is_mono=is_mono)
    return None


def _is_list(kind: Any) -> bool:
    types = pyarrow().types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _plain_type(kind: Any) -> Any:
    """An array type is an extension of Arrow if ``datasets`` was imported, and pandas stores categories by number."""
    return kind.value_type if pyarrow().types.is_dictionary(kind) else getattr(kind, "storage_type", kind)


def levels_of(array: Any) -> list[Any]:
    """Return an array, the items of all its lists, their items, and so on down to the values."""
    array = array.dictionary_decode() if pyarrow().types.is_dictionary(array.type) else getattr(array, "storage", array)
    return [array, *levels_of(array.flatten())] if _is_list(array.type) else [array]


def _lengths(lists: Any) -> np.ndarray:
    return np.asarray(pyarrow("compute").list_value_length(lists).fill_null(0), np.int64)


def _rows_where(mask: np.ndarray, outer_levels: Sequence[Any]) -> np.ndarray:
    positions = np.flatnonzero(mask)
    for lists in reversed(outer_levels):
        positions = np.cumsum(_lengths(lists)).searchsorted(positions, side="right")
    return positions


def null_rows(column: Column, array: Any) -> list[int]:
    """Return the rows that lack a value, also within a list."""
    levels = levels_of(array)
    masks = [(np.asarray(level.is_null()), depth) for depth, level in enumerate(levels) if level.null_count]
    if column.labels is not None:
        masks.append((np.asarray(levels[-1]) == _NO_LABEL, len(levels) - 1))
    if column.content == AUDIO:
        masks.append((np.logical_and(*(np.asarray(field.is_null()) for field in array.flatten())), 0))
    return sorted({row for mask, depth in masks for row in _rows_where(mask, levels[:depth]).tolist()})


def stream_of(column: Column, examples: Any | None, has_classes: bool) -> Stream:
    """Return the stream for strings or numbers. The examples show the size of a frame where the schema does not."""
    name, dtype, sizes, labels, *_ = column
    if dtype == STRINGS:
        return StringStream(name)
    if not sizes:
        return ScalarStream(name, dtype, labels=labels)
    frame = list(sizes[1:])
    for axis, lists in enumerate(levels_of(examples)[1:-1] if examples else ()):
        seen = np.unique(_lengths(lists)).tolist()
        if frame[axis] is None and len(seen) == 1:
            frame[axis] = seen[0] or None
    # A stream's variable axes come first.
    frame = [None if None in frame[axis:] else size for axis, size in enumerate(frame)]
    if labels is not None:
        return SparseStream(name, labels=labels, shape=frame)
    if sizes[0] and not frame and not has_classes:
        return VectorStream(name, sizes[0], dtype)
    return DenseStream(name, frame or 1, dtype)


def check_fits(column: Column, stream: Stream) -> None:
    """Refuse a stream that the user gave for a column of another kind, or with another number of axes."""
    axes = len(stream.sequence_shape)
    has_axes = len(column.sizes) == axes or (len(column.sizes) == axes - 1 and stream.shape == (1,))
    if column.content == AUDIO or (column.content == STRINGS) != isinstance(stream, StringStream) or not has_axes:
        raise DataError(f"the column {column} does not fit {stream}; give its name in columns, not a stream")


def bytes_of(array: Any) -> Ragged:
    """Return the bytes of strings or files, without copying them."""
    array = array.cast(pyarrow().large_binary())
    _, offsets, content = array.buffers()
    ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    return Ragged(np.frombuffer(content or b"", np.uint8)[ends[0] : ends[-1]], np.diff(ends))


def rows_of(array: Any, stream: Stream, place_of: Callable[[int], str]) -> Ragged:
    """Return strings, or numbers with at most one variable axis, as a block holds them. No value may be null."""
    levels = levels_of(array)
    if isinstance(stream, StringStream):
        return bytes_of(levels[0])
    first = int(stream.has_time_axis)  # The level whose items are the stream's rows.
    for depth, size in zip(range(first, len(levels) - 1), (*stream.shape, 1)):  # Labels drop a last axis of 1.
        lengths = _lengths(levels[depth])
        if (is_other := lengths != size).any():
            raise DataError(
                f"{place_of(_rows_where(is_other, levels[:depth])[0])}: it has a list of {lengths[is_other][0]} values "
                f"where the stream has {size}; for an axis whose size varies, give a stream such as "
                f"DenseStream({stream.name!r}, (None,)) in columns"
            )
    values = levels[-1].to_numpy(zero_copy_only=False).reshape(len(levels[first]), *stream.shape)
    return Ragged(values, _lengths(levels[0]) if first else np.ones(len(array), np.int64))
