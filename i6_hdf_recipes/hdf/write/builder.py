"""Assembles one file from checked rows."""

from __future__ import annotations

__all__ = ["FileBuilder"]

import contextlib
import json
import math
import os
import tempfile
import warnings
from typing import Any, Mapping, Sequence

import h5py
import numpy as np

from ...errors import DataError, DataWarning, check_choice
from ...streams import Stream
from ...streams.block import Block
from ...support.arrays import sequence_of
from ...support.atomic import PendingFile, check_output_path, copy_bytes, write_at
from .. import layout as fmt
from .lowlevel import ALIGNMENT, allocate, edit_hdf5, make_group
from .nextgen import add_nextgen_tree
from .sink import Sink

_CHUNK_BYTES = 2**15


class FileBuilder:
    """
    Collects rows in one sink per stream, and builds the HDF5 structure around them at the end.

    The stream that is likely the largest is written once, straight to where HDF5 will later allocate it: the first
    aligned offset of the empty file. The others wait in nameless files and are copied in.
    """

    def __init__(
        self, path: str, streams: Sequence[Stream], layout: str, compression: str | None, scratch: str | None = None
    ) -> None:
        """:param scratch: see :class:`PendingFile`"""
        fmt.check_streams(streams, layout)
        check_choice("compression", compression, fmt.COMPRESSIONS)
        check_output_path(path)
        self.path = path
        self.layout = layout
        self.compression = compression
        self.sinks: dict[str, Sink] = {}
        with contextlib.ExitStack() as stack:
            self._pending = PendingFile(path, scratch)
            stack.callback(self._pending.discard)
            self._descriptor = self._pending.file.fileno()
            with edit_hdf5(self._descriptor, create=True):
                pass
            largest = None if compression else max(streams, key=_likely_size)
            for stream in streams:
                if stream is largest:
                    self.sinks[stream.name] = Sink(stream, self._descriptor, ALIGNMENT)
                else:
                    spool = stack.enter_context(tempfile.TemporaryFile(dir=self._pending.folder, buffering=0))
                    self.sinks[stream.name] = Sink(stream, spool.fileno())
            self._cleanup = stack.pop_all()

    def add(self, block: Block) -> None:
        """
        Append the sequences of a block, except those that it excludes.

        :param block: has checked rows for every stream of the file
        """
        is_kept = np.ones(len(block), bool)
        is_kept[list(block.excluded)] = False
        for name, sink in self.sinks.items():
            rows = block.data[name]
            sink.extend(rows.keep(is_kept) if block.excluded else rows)

    def finish(self, tags: np.ndarray, notes: Mapping[str, Any] | None = None) -> None:
        """
        Complete the file and give it its name.

        :param tags: of the sequences in the sinks; no two are equal
        :param notes: to be stored as JSON
        """
        with self._cleanup:
            if not len(tags):
                raise DataError(f"{self.path} would hold no sequences, and RETURNN cannot open such a file; add some")
            for sink in self.sinks.values():
                sink.flush()
            tags = tags.astype(f"S{np.char.str_len(tags).max()}", copy=False)
            self._assemble(tags, notes)
            if self.layout == "nextgen":
                add_nextgen_tree(self._descriptor, tags, list(self.sinks.values()))
            self._pending.commit()
        for sink in self.sinks.values():
            if sink.non_finite:
                row = sink.first_non_finite // math.prod(sink.stream.shape)
                tag = tags[sequence_of(row, sink.lengths)].decode()
                warnings.warn(
                    f"{self.path}: stream {sink.stream.name!r} holds {sink.non_finite} NaN or infinite values, "
                    f"the first in {tag!r}. They are stored as they are; check the input",
                    DataWarning,
                    stacklevel=3,
                )

    def discard(self) -> None:
        """Drop what was written. Does nothing after :meth:`finish`."""
        self._cleanup.close()

    def __enter__(self) -> FileBuilder:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def _assemble(self, tags: np.ndarray, notes: Mapping[str, Any] | None) -> None:
        sinks = sorted(self.sinks.values(), key=lambda sink: sink.descriptor != self._descriptor)
        in_place = sinks[0] if sinks[0].descriptor == self._descriptor else None
        # HDF5 does not align a small dataset, so its bytes must get out of the way.
        moved = None
        if in_place and in_place.size < ALIGNMENT:
            moved = os.pread(self._descriptor, in_place.size, ALIGNMENT)
            os.ftruncate(self._descriptor, min(ALIGNMENT, os.fstat(self._descriptor).st_size))
        with edit_hdf5(self._descriptor) as file:
            datasets = [self._make_dataset(file, sink) for sink in sinks]
            offsets = [dataset.id.get_offset() for dataset in datasets]
            if in_place and moved is None and offsets[0] != ALIGNMENT:
                raise RuntimeError(
                    f"HDF5 {h5py.version.hdf5_version} placed the data at {offsets[0]}, not at {ALIGNMENT}; "
                    "use compression='gzip' or another release of h5py"
                )
            targets = make_group(file, "targets")
            for name in ("data", "size", "labels"):
                make_group(targets, name)
            for sink, dataset in zip(sinks, datasets):
                file[fmt.data_path(sink.stream.name)] = dataset
            self._write_index(file, tags)
            if notes:
                data = np.frombuffer(json.dumps(notes).encode(), np.uint8)
                file.create_dataset(fmt.NOTES, data=data, track_times=False)
        for sink, offset in zip(sinks, offsets):
            if sink is in_place and moved:
                write_at(self._descriptor, moved, offset)
            elif sink is not in_place and offset is not None:
                copy_bytes(sink.descriptor, self._descriptor, sink.size, offset)

    def _make_dataset(self, file: h5py.File, sink: Sink) -> h5py.Dataset:
        dtype, row_shape = sink.stream.dtype, fmt.stored_rows(sink.stream)[1]
        row_bytes = dtype.itemsize * math.prod(row_shape)
        shape = (sink.size // row_bytes, *row_shape)
        if not self.compression or not sink.size:
            return allocate(file, shape, dtype)
        rows = min(shape[0], max(1, _CHUNK_BYTES // row_bytes))
        dataset = file.create_dataset(
            None, shape, dtype, chunks=(rows, *row_shape), compression="gzip", shuffle=True, track_times=False
        )
        step = 64 * rows
        for start in range(0, shape[0], step):
            data = os.pread(sink.descriptor, step * row_bytes, start * row_bytes)
            dataset[start : start + step] = np.frombuffer(data, dtype).reshape(-1, *row_shape)
        return dataset

    def _write_index(self, file: h5py.File, tags: np.ndarray) -> None:
        columns = [self.sinks[name] for name in fmt.column_order(self.sinks)]
        lengths = np.empty((len(tags), len(columns)), np.int64)
        index = {"seqTags": tags, "seqLengths": lengths}
        for column, sink in enumerate(columns):
            stream = sink.stream
            np.multiply(sink.lengths, fmt.stored_rows(stream)[0], out=lengths[:, column])
            if stream.name == fmt.INPUT_STREAM:
                file.attrs["inputPattSize"] = fmt.declared_size(stream)[0]
            else:
                file["targets/size"].attrs[stream.name] = fmt.declared_size(stream)
            if stream.labels is not None:
                index[fmt.labels_path(stream.name)] = np.array([label.encode() for label in stream.labels])
        for path, array in index.items():
            file.create_dataset(path, data=array, track_times=False)
        streams = [
            {**sink.stream.describe(), "checksum": sink.checksum.hexdigest(), "non_finite": sink.non_finite}
            for sink in self.sinks.values()
        ]
        description = {
            "format_version": fmt.FORMAT_VERSION,
            "streams": streams,
            "index_checksum": fmt.index_checksum(streams, index.values()),
        }
        file.attrs[fmt.DESCRIPTION] = np.bytes_(json.dumps(description).encode())


def _likely_size(stream: Stream) -> tuple[bool, bool, int]:
    # Dense before sparse: audio has narrow rows, but many more of them than its alignment.
    return stream.has_time_axis, stream.num_classes is None, stream.dtype.itemsize * math.prod(stream.shape)
