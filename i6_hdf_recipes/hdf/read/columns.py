"""Finds the stored streams of a file in either layout, as RETURNN's readers see them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable

import h5py
import numpy as np

from ...errors import DataError, check_choice
from ...streams import SegmentAlignmentStream, Stream
from ...streams.base import INPUT_STREAM
from ...streams.describe import inferred_stream
from ...support.arrays import offsets_of
from ...support.checksums import Checksum
from ...support.tags import unpack_tags
from ..layout import nextgen_name
from .handle import Handle
from .storage import PerSequence, Storage, storage_of
from .strings import MAX_EXPANSION, check_size, read_labels, read_whole

_PARSERS = ("feature_sequence", "sparse", "segment_alignment")


@dataclass
class Column:
    """One stored stream of one file. Starts and lengths count stored rows, as in ``seqLengths``."""

    stream: Stream
    storage: Storage
    stored_dtype: np.dtype
    starts: np.ndarray
    lengths: np.ndarray
    declared: tuple[int, int]
    """The (dim, ndim) that RETURNN reports."""
    labels: tuple[str, ...] | None
    """As stored, even if they are placeholders."""
    unused_rows: int = 0
    """How many rows are stored after the last sequence."""

    def cache_bytes(self) -> int:
        """Return the size of the values, or 0 if the sequences are too long to gain from a cache."""
        size = int(self.lengths.sum()) * self.stored_dtype.itemsize * math.prod(self.stream.stored_rows()[1])
        return size if size < len(self.lengths) * self.storage.cache_below else 0

    def read_run(self, first: int, last: int) -> np.ndarray:
        """
        Return the stored rows of consecutive sequences. Without the flat layout, that can only be one.

        :param first: the number of a sequence in the file
        :param last: the same or a later one
        """
        start = self.starts.item(first)
        return self.storage.read(start, self.starts.item(last) + self.lengths.item(last) - start)

    def reader(self, stream: Stream, cached: bool) -> Callable[[int], np.ndarray]:
        """
        Return a function from the number of a sequence to its array.

        :param stream: gives the shape and dtype, which may be wider than that of this file
        :param cached: serve short sequences from memory
        """
        if cached and self.cache_bytes():
            read = self.storage.cached_reader(self.starts, self.lengths)
        else:
            read = self.storage.reader(self.starts, self.lengths)
        if stream.has_time_axis and self.stored_dtype == stream.dtype:
            return read
        shape = tuple(size or -1 for size in stream.sequence_shape)
        return lambda number: read(number).astype(stream.dtype, copy=False).reshape(shape)


def flat_columns(file: h5py.File, handle: Handle, tags: np.ndarray, checksum: Checksum | None) -> dict[str, Column]:
    """
    Return the streams of the flat layout by name, in the order of ``seqLengths``.

    :param file: open to read its structure
    :param handle: will read its values
    :param tags: of its sequences
    :param checksum: gets the lengths, and then each stream's labels
    """
    sizes = dict(file["targets/size"].attrs) if "targets" in file else {}
    paths = {INPUT_STREAM: "inputs"} if "inputs" in file else {}
    if "targets" in file:
        paths.update({name: f"targets/data/{name}" for name in sorted({*sizes, *file["targets/data"]})})
    all_lengths = _read_lengths(file, handle, (len(tags), len(paths)), checksum)
    columns = {}
    for number, (name, path) in enumerate(paths.items()):
        dataset = file[path]
        check_size(dataset, handle.size)
        if path == "inputs":
            declared, stored_labels = _declared_of_inputs(file), file.get("labels")
        else:
            declared, stored_labels = _declared_of_target(dataset, sizes[name]), file.get(f"targets/labels/{name}")
        labels = None if stored_labels is None else read_labels(stored_labels, handle.size, checksum)
        stream = inferred_stream(name, dataset.shape[1:], dataset.dtype, declared, labels)
        lengths = all_lengths[:, number].astype(np.int64)
        offsets = _checked_offsets(name, tags, lengths, len(dataset))
        storage, unused_rows = storage_of(dataset, handle), len(dataset) - int(offsets[-1])
        columns[name] = Column(stream, storage, dataset.dtype, offsets[:-1], lengths, declared, labels, unused_rows)
    return columns


def nextgen_columns(file: h5py.File, handle: Handle, tags: np.ndarray) -> dict[str, Column]:
    """
    Return the streams of the NextGen layout by name. This opens every dataset, so the flat layout is preferred.

    :param file: open to read its structure
    :param handle: will read its values
    :param tags: of its sequences
    """
    names = [nextgen_name(tag) for tag in unpack_tags(tags)]
    if not names or not len(file["streams"]):
        raise DataError("it holds no sequences; leave this file out")
    return {name: _nextgen_column(name, group, handle, names) for name, group in file["streams"].items()}


def _read_lengths(file: h5py.File, handle: Handle, shape: tuple[int, int], checksum: Checksum | None) -> np.ndarray:
    num_tags, num_streams = shape
    lengths = read_whole(file["seqLengths"], handle.size, checksum)
    if lengths.ndim == 1:  # Old files have one length for all streams.
        lengths = np.repeat(lengths[:, None], num_streams, axis=1)
    if "targets" not in file:  # RETURNN then wants a column that it does not use.
        shape = (num_tags, max(lengths.shape[1], 1))
    if lengths.shape != shape or lengths.dtype.kind not in "iu" or not num_streams:
        raise DataError(
            f"seqLengths has shape {lengths.shape}, but there are {num_tags} tags and {num_streams} "
            "streams; the file is incomplete, so dump it again"
        )
    return lengths


def _checked_offsets(name: str, tags: np.ndarray, lengths: np.ndarray, num_rows: int) -> np.ndarray:
    offsets = offsets_of(lengths)
    # Each length is checked too, since a sum of huge ones can overflow into the valid range.
    bad = np.flatnonzero((lengths < 0) | (lengths > num_rows) | (offsets[1:] > num_rows))
    if bad.size:
        raise DataError(
            f"stream {name!r}, sequence {tags[bad[0]].decode()!r}: its length {lengths[bad[0]]} does not fit "
            f"the {num_rows} stored rows; the file is incomplete, so dump it again"
        )
    return offsets


def _declared_of_inputs(file: h5py.File) -> tuple[int, int]:
    shape = file["inputs"].shape
    if len(shape) == 1:
        return int(file.attrs.get("inputPattSize", 1)), 1
    return shape[1], len(shape)


def _declared_of_target(dataset: h5py.Dataset, size: Any) -> tuple[int, int]:
    if np.ndim(size) == 0:  # Old files declare only the dim.
        return int(size), dataset.ndim
    return int(size[0]), int(size[1])


def _nextgen_column(name: str, group: h5py.Group, handle: Handle, names: list[str]) -> Column:
    parser = group.attrs["parser"]
    if isinstance(parser, bytes):
        parser = parser.decode()
    check_choice(f"the parser of stream {name!r}", parser, _PARSERS)
    storage = PerSequence(handle, group["data"], names)
    if (size := int(storage.lengths.max()) * math.prod(storage.shape)) > handle.size * MAX_EXPANSION:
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
    return Column(stream, storage, storage.dtype, np.arange(len(names)), storage.lengths, declared, labels)
