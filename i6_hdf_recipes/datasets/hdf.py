"""A fast dataset for the HDF files of any writer."""

from __future__ import annotations

__all__ = ["FastHDFDataset"]

import math
import re
import warnings
from typing import Any, Sequence

import numpy as np
from returnn.util.basic import cf

from ..errors import DataError, DataWarning
from ..hdf.layout import column_order, stored_rows
from ..hdf.read.reader import HDFReader
from ..streams import SegmentAlignmentStream, SparseStream
from ..support.files import as_list
from .base import DataKey, RandomAccessDataset, local_paths


class FastHDFDataset(RandomAccessDataset):
    """Replaces ``HDFDataset`` or ``NextGenHDFDataset``: change the class and keep the arguments."""

    def __init__(
        self,
        files: Any,
        streams: Sequence[str] | None = None,
        sort_by: str | None = None,
        input_stream_name: str | None = None,
        use_cache_manager: bool = False,
        cache_byte_size: int = 2**27,
        **kwargs: Any,
    ) -> None:
        """
        :param files: paths, or callables that give them
        :param streams: the streams to load; by default all
        :param sort_by: the stream whose lengths the orderings use; by default the one that the stock reader uses
        :param input_stream_name: as in ``NextGenHDFDataset``: this stream is also given as ``data``, and segment
            alignments are expanded to (class, end flag) pairs
        :param use_cache_manager: as in ``HDFDataset``
        :param cache_byte_size: streams of short sequences are held in memory as far as they fit into this; -1 for no
            limit. Long sequences are read as quickly from the file.
        :param kwargs: the options of every RETURNN dataset, such as ``seq_ordering``
        """
        super().__init__(**kwargs)
        self.files = [cf(path) if use_cache_manager else path for path in local_paths(files)]
        self._streams = None if streams is None else as_list(streams)
        self._sort_by = sort_by
        self._input_stream_name = input_stream_name
        self._use_cache_manager = False  # A copy of this dataset gets the cached paths.
        self._cache_byte_size = cache_byte_size

        special = [name for name in (sort_by, input_stream_name) if name is not None]
        needed = None if self._streams is None else list(dict.fromkeys(self._streams + special))
        self.reader = HDFReader(self.files, needed, allow_repeated_tags=True)
        self._free_cache = math.inf if cache_byte_size < 0 else cache_byte_size
        first = self.reader.files[0]
        names = column_order(self.reader.streams if self._streams is None else self._streams)
        expands = input_stream_name is not None or not first.has_flat_layout
        keys = {name: self._key(name, expands) for name in dict.fromkeys(names + special)}
        if not names or (input_stream_name not in (None, "data") and "data" in names):
            raise DataError(f"{first.path}: streams must name some, and with input_stream_name not 'data'; got {names}")

        sorting = keys[(special + names)[0]]
        if not sorting.stream.has_time_axis and re.match("sort|laplace", str(self.seq_ordering)):
            message = f"{first.path}: stream {sorting.stream.name!r} has no lengths to sort by; set sort_by to another"
            warnings.warn(message, DataWarning, stacklevel=2)
        self._set_corpus(first.path, self.reader.packed_tags, sorting.lengths)
        if input_stream_name is not None:
            self.window = 1  # NextGenHDFDataset ignores it.
            self._add_key("data", keys[input_stream_name])
        for name in names:
            self._add_key(name, keys[name])
            column = first.columns[name]
            if first.description is None and first.has_flat_layout:  # Report what the other writer has declared.
                self.num_outputs[name] = column.declared[0], self.num_outputs[name][1]
                if column.labels is not None:
                    self.labels[name] = column.labels

    def _key(self, name: str, expands_segments: bool) -> DataKey:
        size = self.reader.cache_bytes(name)
        is_cached = size <= self._free_cache
        self._free_cache -= size * is_cached
        read, stream = self.reader.reader_of(name, cached=is_cached), self.reader.streams[name]
        if not (expands_segments and isinstance(stream, SegmentAlignmentStream)):
            return DataKey(stream, self.reader.lengths(name) * stored_rows(stream)[0], read)
        lengths = np.array([2 * int(read(position)[:, 1].sum()) for position in range(len(self.reader))], np.int64)
        frames = SparseStream(name, stream.num_classes, stream.dtype, labels=stream.labels)
        return DataKey(frames, lengths, lambda position: _class_and_end_flag(read(position)))


def _class_and_end_flag(segments: np.ndarray) -> np.ndarray:
    durations = segments[:, 1].astype(np.int64)
    frames = np.zeros((durations.sum(), 2), segments.dtype)
    frames[:, 0] = np.repeat(segments[:, 0], durations)
    frames[np.cumsum(durations[durations > 0]) - 1, 1] = 1
    return frames.ravel()
