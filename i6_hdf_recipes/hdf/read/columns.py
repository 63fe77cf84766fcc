"""Finds the stored streams of a file in either layout, as RETURNN's readers see them."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, Callable

import h5py
import numpy as np

from ...errors import DataError, check_choice
from ...streams import SegmentAlignmentStream, Stream
from ...streams.base import INPUT_STREAM
from ...streams.describe import inferred_stream
from ...support.checksums import Checksum
from ...support.tags import unpack_tags
from ..layout import add_to_checksum, nextgen_name
from .handle import Handle
from .storage import PerSequence, Storage, plain_offset, storage_of
from .tables import MAX_EXPANSION, Table, TagTable, check_size, read_labels, read_whole, slices_of

_PARSERS = ("feature_sequence", "sparse", "segment_alignment")
_MAX_LAZY_COLUMNS = 8
"""Each stream reads the whole table of lengths for its column, so a wider one is loaded once."""


@dataclass
class StoredColumn:
    """One stored stream of one file. All counts are of stored rows, as in ``seqLengths``."""

    stream: Stream
    storage: Storage
    stored_dtype: np.dtype
    declared: tuple[int, int]
    """The (dim, ndim) that RETURNN reports."""
    labels: tuple[str, ...] | None
    """As stored, even if they are placeholders."""
    table: Table | np.ndarray
    """The lengths, as (sequences, streams)."""
    number: int
    """Of this stream's column in the table."""
    total: int
    longest: int
    unused_rows: int = 0
    """How many rows are stored after the last sequence."""

    def lengths(self, sequences: slice) -> np.ndarray:
        return self.table[sequences][:, self.number].astype(np.int64, copy=False)

    def has_length(self, length: int) -> bool:
        return self.longest == length and self.total == length * len(self.table)

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Where each sequence starts, and the last one ends. It is all that a training holds of this stream."""
        offsets = np.zeros(len(self.table) + 1, np.uint32 if self.total < 2**32 else np.int64)
        for rows in slices_of(0, len(self.table), 8 * self.table.shape[1]):
            offsets[rows.start + 1 : rows.stop + 1] = self.lengths(rows).cumsum() + offsets.item(rows.start)
        return offsets

    def cache_bytes(self) -> int:
        """Return the size of the values, or 0 if the sequences are too long to gain from a cache."""
        size = self.total * self.stream.stored_row_bytes
        return size if size < len(self.table) * self.storage.cache_below else 0

    def reader(self, stream: Stream, cached: bool) -> Callable[[int], np.ndarray]:
        """Return a function from the number of a sequence to its array, in the shape and dtype of the stream."""
        storage = self.storage
        read = storage.cached_reader(self.offsets) if cached and self.cache_bytes() else storage.reader(self.offsets)
        if stream.has_time_axis and self.stored_dtype == stream.dtype:
            return read
        shape = tuple(size or -1 for size in stream.sequence_shape)
        return lambda number: read(number).astype(stream.dtype, copy=False).reshape(shape)


def flat_columns(
    file: h5py.File, handle: Handle, tags: TagTable | np.ndarray, checksum: Checksum | None
) -> dict[str, StoredColumn]:
    """Return the streams of the flat layout in the order of ``seqLengths``. The checksum gets lengths and labels."""
    sizes = dict(file["targets/size"].attrs) if "targets" in file else {}
    datasets = {INPUT_STREAM: file["inputs"]} if "inputs" in file else {}
    if "targets" in file:
        datasets.update({name: file[f"targets/data/{name}"] for name in sorted({*sizes, *file["targets/data"]})})
    for dataset in datasets.values():
        check_size(dataset, handle.size)
    table = _open_lengths(file, handle, len(tags), len(datasets))
    totals, longest = _check_lengths(table, tags, {name: len(data) for name, data in datasets.items()}, checksum)
    columns = {}
    for number, (name, dataset) in enumerate(datasets.items()):
        if name == INPUT_STREAM and name not in sizes:
            declared, stored_labels = _declared_of_inputs(file), file.get("labels")
        else:
            declared, stored_labels = _declared_of_target(dataset, sizes[name]), file.get(f"targets/labels/{name}")
        labels = None if stored_labels is None else read_labels(stored_labels, handle.size, checksum)
        stream = inferred_stream(name, dataset.shape[1:], dataset.dtype, declared, labels)
        counts = totals[number], longest[number], len(dataset) - totals[number]
        storage = storage_of(dataset, handle)
        columns[name] = StoredColumn(stream, storage, dataset.dtype, declared, labels, table, number, *counts)
    return columns


def nextgen_columns(file: h5py.File, handle: Handle, tags: np.ndarray) -> dict[str, StoredColumn]:
    """Return the streams of the NextGen layout. This opens every dataset, so the flat layout is preferred."""
    names = [nextgen_name(tag) for tag in unpack_tags(tags)]
    if not names or not len(file["streams"]):
        raise DataError("it holds no sequences; leave this file out")
    return {name: _nextgen_column(name, group, handle, names) for name, group in file["streams"].items()}


def _open_lengths(file: h5py.File, handle: Handle, num_tags: int, num_streams: int) -> Table | np.ndarray:
    dataset = file["seqLengths"]
    offset = plain_offset(dataset, handle) if dataset.ndim == 2 and num_streams <= _MAX_LAZY_COLUMNS else None
    table = read_whole(dataset, handle.size) if offset is None else Table(handle, dataset, offset)
    if dataset.ndim == 1:  # Old files have one length for all streams.
        table = np.repeat(table[:][:, None], num_streams, axis=1)
    # Without targets, RETURNN wants a column that it does not use.
    num_columns = num_streams if "targets" in file else max(table.shape[1], 1)
    if table.shape != (num_tags, num_columns) or table.dtype.kind not in "iu" or not num_streams:
        raise DataError(
            f"seqLengths has shape {table.shape}, but there are {num_tags} tags and {num_streams} "
            "streams; the file is incomplete, so dump it again"
        )
    return table


def _check_lengths(
    table: Table | np.ndarray, tags: TagTable | np.ndarray, num_rows: dict[str, int], checksum: Checksum | None
) -> tuple[list[int], list[int]]:
    """Refuse lengths that the stored rows do not cover. Return the sum and the largest of each stream's."""
    limits = np.array(list(num_rows.values()), np.int64)
    totals, longest = np.zeros((2, len(limits)), np.int64)
    for rows in slices_of(0, len(table), 8 * table.shape[1]):
        piece = table[rows]
        if checksum is not None:
            add_to_checksum(checksum, piece)
        lengths = np.ascontiguousarray(piece[:, : len(limits)].T, np.int64)
        before, totals = totals, totals + lengths.sum(axis=1)
        longest = np.maximum(longest, lengths.max(axis=1))
        # Each length is checked too, since a sum of huge ones can overflow into the valid range.
        if lengths.min() < 0 or (np.maximum(longest, totals) > limits).any():
            ends = np.maximum(lengths, before[:, None] + lengths.cumsum(axis=1))
            column, row = np.argwhere((lengths < 0) | (ends > limits[:, None]))[0].tolist()
            raise DataError(
                f"stream {list(num_rows)[column]!r}, sequence {tags.item(rows.start + row).decode(errors='replace')!r}"
                f": its length {lengths[column, row]} does not fit the {limits[column]} stored rows; "
                "the file is incomplete, so dump it again"
            )
    return totals.tolist(), longest.tolist()


def _declared_of_inputs(file: h5py.File) -> tuple[int, int]:
    shape = file["inputs"].shape
    if len(shape) == 1:
        return int(file.attrs.get("inputPattSize", 1)), 1
    return shape[1], len(shape)


def _declared_of_target(dataset: h5py.Dataset, size: Any) -> tuple[int, int]:
    if np.ndim(size) == 0:  # Old files declare only the dim.
        return int(size), dataset.ndim
    return int(size[0]), int(size[1])


def _nextgen_column(name: str, group: h5py.Group, handle: Handle, names: list[str]) -> StoredColumn:
    parser = group.attrs["parser"]
    if isinstance(parser, bytes):
        parser = parser.decode()
    check_choice(f"the parser of stream {name!r}", parser, _PARSERS)
    storage = PerSequence(handle, group["data"], names)
    lengths = np.diff(storage.offsets)
    total, longest = int(lengths.sum()), int(lengths.max())
    if (size := longest * math.prod(storage.shape)) > handle.size * MAX_EXPANSION:
        raise DataError(f"{name} claims {size} bytes, more than the file can hold; restore it or dump it again")
    labels = None
    if parser == "feature_sequence":
        declared = (storage.shape or (1,))[-1], 2
    else:
        feature_names = group["feature_names"]
        declared = len(feature_names), 1
        if feature_names.dtype.kind in "SO" and feature_names.id.get_storage_size():
            labels = read_labels(feature_names, handle.size)
    if parser == "segment_alignment":
        stream: Stream = SegmentAlignmentStream(name, declared[0], storage.dtype, labels=labels)
    else:
        stream = inferred_stream(name, storage.shape, storage.dtype, declared, labels)
    return StoredColumn(stream, storage, storage.dtype, declared, labels, lengths[:, None], 0, total, longest)
