"""Writes what ``HDFDataset`` reads, and our description of it."""

from __future__ import annotations

import json
import math
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import h5py
import numpy as np

from ...streams import Stream, StringStream
from ...streams.base import INPUT_STREAM
from ...support.atomic import write_at
from ...support.checksums import XXH3
from .. import layout as fmt
from .lowlevel import ALIGNMENT, UnexpectedHDF5Error, allocate, edit_hdf5, make_group
from .sink import Sink

_CHUNK_BYTES = 2**15
_CHUNKS_PER_WRITE = 64
_STRING_BYTES = 48
"""About what HDF5 stores for a string of variable length on top of its characters."""
_HARMLESS_PADDING = 2**18


class Content(NamedTuple):
    """All that goes into a file."""

    streams: Sequence[Stream]
    """With packed streams whole."""
    sinks: Sequence[Sink]
    """One for each stored stream, flushed."""
    tags: np.ndarray
    """As :func:`tags_to_store` gives them."""
    notes: Mapping[str, Any] | None
    algorithm: str
    """Of the checksums."""
    compression: str | None


def tags_to_store(tags: np.ndarray) -> np.ndarray:
    """
    Return the tags at the width of the longest, or as objects if that would make them mostly padding.

    The choice depends only on the tags, so equal files have equal bytes.

    :param tags: an array of tags, in either form
    """
    sizes = np.fromiter(map(len, tags), np.int64) if tags.dtype == object else np.char.str_len(tags)
    width = int(sizes.max())
    if len(tags) * width > max(3 * int(sizes.sum()) + _STRING_BYTES * len(tags), _HARMLESS_PADDING):
        return tags.astype(object, copy=False)
    return tags.astype(f"S{width}", copy=False)


def write_flat_layout(descriptor: int, content: Content, first: Sink | None) -> None:
    """
    Let HDF5 reserve room for the streams, and put their bytes there ourselves.

    :param descriptor: of an empty HDF5 file
    :param content: what goes into it
    :param first: the sink to get the first dataset. Its bytes may lie in this very file, at ``ALIGNMENT``.
    """
    sinks = sorted(content.sinks, key=lambda sink: sink is not first)
    size_in_place = first.size if first and first.spool.descriptor == descriptor else 0
    offsets: dict[Sink, int] = {}
    with edit_hdf5(descriptor, protected=range(ALIGNMENT, ALIGNMENT + size_in_place)) as file:
        _make_groups(file)
        for sink in sinks:
            if content.compression and sink.size:
                _write_dataset(file, sink, content.compression)
            else:
                dataset = allocate(file, fmt.data_path(sink.stream.name), _shape_of(sink), sink.stream.dtype)
                if sink.size:
                    offsets[sink] = dataset.id.get_offset()
        if None in offsets.values():
            raise UnexpectedHDF5Error("does not say where it puts a dataset")
        if size_in_place and (offset := offsets.pop(sinks[0])) != ALIGNMENT:
            raise UnexpectedHDF5Error(f"puts the first dataset at byte {offset}, not {ALIGNMENT}")
        _complete(file, content)
    for sink, offset in offsets.items():
        for piece in sink.pieces():
            write_at(descriptor, piece, offset)
            offset += len(piece)


def write_flat_layout_slowly(file: h5py.File, content: Content) -> None:
    """
    Write the same, with all values passing through h5py.

    :param file: an empty one
    :param content: what goes into it
    """
    _make_groups(file)
    for sink in content.sinks:
        _write_dataset(file, sink, content.compression)
    _complete(file, content)


def _make_groups(file: h5py.File) -> None:
    """Create the groups that ``HDFDataset`` demands, even where they stay empty."""
    targets = make_group(file, "targets")
    for name in ("data", "size", "labels"):
        make_group(targets, name)


def _shape_of(sink: Sink) -> tuple[int, ...]:
    row_shape = sink.stream.stored_rows()[1]
    return (sink.size // (sink.stream.dtype.itemsize * math.prod(row_shape)), *row_shape)


def _write_dataset(file: h5py.File, sink: Sink, compression: str | None) -> None:
    """Create the stream's dataset, and copy the sink's rows into it."""
    dtype = sink.stream.dtype
    count, *row_shape = shape = _shape_of(sink)
    row_bytes = dtype.itemsize * math.prod(row_shape)
    chunk_rows = max(1, min(count, _CHUNK_BYTES // row_bytes))
    options = {}
    if compression and count:
        options = {"chunks": (chunk_rows, *row_shape), "compression": compression, "shuffle": True}
    dataset = file.create_dataset(fmt.data_path(sink.stream.name), shape, dtype, track_times=False, **options)
    step = _CHUNKS_PER_WRITE * chunk_rows  # Whole chunks, so that none is compressed twice.
    for start, piece in zip(range(0, count, step), _resized(sink.pieces(), step * row_bytes)):
        dataset[start : start + step] = np.frombuffer(piece, dtype).reshape(-1, *row_shape)


def _resized(pieces: Iterable[bytes], size: int) -> Iterator[bytearray]:
    """Yield the same bytes in pieces of one size, and then the rest."""
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) >= size:
            yield waiting[:size]
            del waiting[:size]
    yield waiting


def _complete(file: h5py.File, content: Content) -> None:
    """Add all that a file holds beside the values of its streams."""
    sinks = {sink.stream.name: sink for sink in content.sinks}
    index = _write_index(file, content.tags, [sinks[name] for name in fmt.column_order(sinks)])
    file.attrs[fmt.DESCRIPTION] = np.bytes_(json.dumps(_description(content, sinks, index)).encode())
    if content.notes:
        data = np.frombuffer(json.dumps(content.notes).encode(), np.uint8)
        file.create_dataset(fmt.NOTES, data=data, track_times=False)


def _write_index(file: h5py.File, tags: np.ndarray, columns: Sequence[Sink]) -> list[np.ndarray]:
    """Write tags, lengths, sizes and labels. Return the arrays that enter the checksum."""
    lengths = np.empty((len(tags), len(columns)), np.int64)
    index = {"seqTags": tags, "seqLengths": lengths}
    for column, sink in enumerate(columns):
        stream = sink.stream
        np.multiply(sink.lengths, stream.stored_rows()[0], out=lengths[:, column])
        if stream.name == INPUT_STREAM:
            file.attrs["inputPattSize"] = stream.declared_size()[0]
        else:
            file["targets/size"].attrs[stream.name] = stream.declared_size()
        if stream.labels is not None:
            index[fmt.labels_path(stream.name)] = np.array([label.encode() for label in stream.labels])
    for path, array in index.items():
        dtype = h5py.string_dtype() if array.dtype == object else None
        file.create_dataset(path, data=array, dtype=dtype, track_times=False)
    return list(index.values())


def _description(content: Content, sinks: Mapping[str, Sink], index: list[np.ndarray]) -> dict[str, Any]:
    streams = []
    for stream in content.streams:
        values, *sizes = (sinks[stored.name] for stored in stream.stored())
        described = {**stream.describe(), "checksum": values.checksum.hexdigest(), "non_finite": values.non_finite}
        if sizes:
            described["sizes_checksum"] = sizes[0].checksum.hexdigest()
        streams.append(described)
    checksum = fmt.start_index_checksum(content.algorithm, streams)
    for array in index:
        fmt.add_to_checksum(checksum, array)
    description = {"format_version": 1, "streams": streams, "index_checksum": checksum.hexdigest()}
    # Release 1.0 would misread these files or call them corrupt. The higher version makes it ask for an update.
    has_packed_stream = any(stream.is_packed for stream in content.streams)
    if has_packed_stream or content.tags.dtype == object or content.algorithm != XXH3:
        description.update(format_version=2, checksum_algorithm=content.algorithm)
    if any(isinstance(stream, StringStream) for stream in content.streams):  # So would release 1.1 with these.
        description["format_version"] = 3
    return description
