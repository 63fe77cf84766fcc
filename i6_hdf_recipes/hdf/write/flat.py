"""Writes what ``HDFDataset`` reads, and our description of it."""

from __future__ import annotations

import json
import math
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import h5py
import numpy as np

from ...streams import Stream, StringStream
from ...streams.base import INPUT_STREAM
from ...support.atomic import write_at
from ...support.checksums import XXH3, Checksum
from ...support.tags import tag_batches
from .. import layout as fmt
from .lowlevel import ALIGNMENT, UnexpectedHDF5Error, allocate, edit_hdf5, make_group
from .sink import Sink

_CHUNK_BYTES = 2**15
_CHUNKS_PER_WRITE = 64
_STRING_BYTES = 48
"""About what HDF5 stores for a string of variable length on top of its characters."""
_HARMLESS_PADDING = 2**18
_INDEX_PIECE_BYTES = 2**19


class Content(NamedTuple):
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
    """
    width = used = 0
    for batch in tag_batches(tags):
        sizes = np.fromiter(map(len, batch), np.int64) if tags.dtype == object else np.char.str_len(batch)
        width, used = max(width, int(sizes.max())), used + int(sizes.sum())
    if len(tags) * width > max(3 * used + _STRING_BYTES * len(tags), _HARMLESS_PADDING):
        return tags.astype(object, copy=False)
    if tags.dtype == object or not tags.flags.c_contiguous:
        return tags.astype(f"S{width}")
    return np.ndarray(tags.shape, f"S{width}", tags, strides=tags.strides)  # This cuts the padding without a copy.


def write_flat_layout(descriptor: int, content: Content, first: Sink | None, slowly: bool) -> None:
    """
    Let HDF5 reserve room for the streams in an empty file, and put their bytes there ourselves, unless ``slowly``.

    ``first`` gets the first dataset. Its bytes may already lie in this very file, at ``ALIGNMENT``.
    """
    sinks = sorted(content.sinks, key=lambda sink: sink is not first)
    size_in_place = first.size if first and first.spool.descriptor == descriptor else 0
    offsets: dict[Sink, int] = {}
    with edit_hdf5(descriptor, protected=range(ALIGNMENT, ALIGNMENT + size_in_place)) as file:
        targets = make_group(file, "targets")
        for name in ("data", "size", "labels"):  # HDFDataset demands them, even where they stay empty.
            make_group(targets, name)
        for sink in sinks:
            if slowly or (content.compression and sink.size):
                _write_dataset(file, sink, content.compression)
            else:
                dataset = allocate(file, fmt.data_path(sink.stream.name), _shape_of(sink), sink.stream.dtype)
                if sink.size:
                    offsets[sink] = dataset.id.get_offset()
        if None in offsets.values():
            raise UnexpectedHDF5Error("does not say where it puts a dataset")
        # The first stream's bytes are not copied, so HDF5 must have chosen the place where they are.
        if size_in_place and (offset := offsets.pop(sinks[0])) != ALIGNMENT:
            raise UnexpectedHDF5Error(f"puts the first dataset at byte {offset}, not {ALIGNMENT}")
        _complete(file, content)
    for sink, offset in offsets.items():
        for piece in sink.pieces():
            write_at(descriptor, piece, offset)
            offset += len(piece)


def _shape_of(sink: Sink) -> tuple[int, ...]:
    return (sink.size // sink.stream.stored_row_bytes, *sink.stream.stored_rows()[1])


def _write_dataset(file: h5py.File, sink: Sink, compression: str | None) -> None:
    dtype, row_bytes = sink.stream.dtype, sink.stream.stored_row_bytes
    count, *row_shape = shape = _shape_of(sink)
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
    streams = [_described(stream, sinks) for stream in content.streams]
    checksum = fmt.start_index_checksum(content.algorithm, streams)
    _write_index(file, content.tags, [sinks[name] for name in fmt.column_order(sinks)], checksum)
    version = _lowest_version(content)
    description = {"format_version": version, "streams": streams, "index_checksum": checksum.hexdigest()}
    if version > 1:
        description["checksum_algorithm"] = content.algorithm
    file.attrs[fmt.DESCRIPTION] = np.bytes_(json.dumps(description).encode())
    if content.notes:
        data = np.frombuffer(json.dumps(content.notes).encode(), np.uint8)
        file.create_dataset(fmt.NOTES, data=data, track_times=False)


def _write_index(file: h5py.File, tags: np.ndarray, columns: Sequence[Sink], checksum: Checksum) -> None:
    """Write tags, lengths, sizes and labels. The first two may be many, so they go piece by piece."""

    def write(path: str, shape: tuple[int, ...], dtype: np.dtype, piece_at: Callable[[slice], np.ndarray]) -> None:
        dataset = file.create_dataset(path, shape, h5py.string_dtype() if dtype.hasobject else dtype, track_times=False)
        step = _INDEX_PIECE_BYTES // (dtype.itemsize * math.prod(shape[1:])) + 1
        for start in range(0, shape[0], step):
            dataset[start : start + step] = piece = piece_at(slice(start, start + step))
            fmt.add_to_checksum(checksum, piece)

    def lengths_at(rows: slice) -> np.ndarray:
        return np.stack([sink.stored_lengths(rows) for sink in columns], axis=1)

    write("seqTags", tags.shape, tags.dtype, tags.__getitem__)
    write("seqLengths", (len(tags), len(columns)), np.dtype(np.int64), lengths_at)
    for stream in (sink.stream for sink in columns):
        if stream.name == INPUT_STREAM:
            file.attrs["inputPattSize"] = stream.declared_size()[0]
        else:
            file["targets/size"].attrs[stream.name] = stream.declared_size()
        if stream.labels is not None:
            labels = np.array([label.encode() for label in stream.labels])
            write(fmt.labels_path(stream.name), labels.shape, labels.dtype, labels.__getitem__)


def _described(stream: Stream, sinks: Mapping[str, Sink]) -> dict[str, Any]:
    values, *sizes = (sinks[stored.name] for stored in stream.stored())
    described = {**stream.describe(), "checksum": values.checksum.hexdigest(), "non_finite": values.non_finite}
    if sizes:
        described["sizes_checksum"] = sizes[0].checksum.hexdigest()
    return described


def _lowest_version(content: Content) -> int:
    """An older release would misread what is new, or call it corrupt. A higher version makes it ask for an update."""
    if any(isinstance(stream, StringStream) for stream in content.streams):
        return 3
    has_packed_stream = any(stream.is_packed for stream in content.streams)
    return 2 if has_packed_stream or content.tags.dtype == object or content.algorithm != XXH3 else 1
