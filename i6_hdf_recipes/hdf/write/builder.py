"""
Assembles one file from checked rows.

HDF5 can only make a contiguous dataset whose size it knows, and that is known only at the end. So the rows are first
written as plain bytes, and HDF5 builds its structure around them afterwards. To spare the bulk of the data a second
copy, the stream that is likely the largest goes straight to where HDF5 will later put it. For features and labels:

    the output while rows arrive:   | empty HDF5 file | ... | features ...........
    a nameless spool file:          | labels ...
    the output at the end:          | HDF5 structure  | ... | features ........... | labels | tags, lengths |
                                    0                       64 KiB

This relies on HDF5 putting the first large dataset at the first multiple of the alignment that we ask for, and, for
the NextGen layout, on what virtual.py says. Both are checked. If either fails, the rows are still whole, and the file
is written anew from them through h5py's ordinary calls.
"""

from __future__ import annotations

import contextlib
import math
import os
import tempfile
import warnings
from typing import Any, Mapping, Sequence

import h5py
import numpy as np

from ...errors import DataError, DataWarning, check_choice, logger
from ...streams import Stream, stored_streams
from ...streams.block import Block
from ...support.arrays import sequence_of
from ...support.atomic import PendingFile, check_output_path
from ...support.checksums import available_algorithms
from .. import layout as fmt
from .flat import Content, tags_to_store, write_flat_layout
from .lowlevel import ALIGNMENT, UnexpectedHDF5Error, edit_hdf5
from .nextgen import add_nextgen_tree
from .sink import Sink, Spool

_BUFFER_BYTES = 2**18
"""For each stream, as long as all together stay within ``_ALL_BUFFERS_BYTES``."""
_ALL_BUFFERS_BYTES = 2**25


class FileBuilder:
    """Collects the rows of all streams. The file appears on :meth:`finish`, and never half-written."""

    def __init__(
        self, path: str, streams: Sequence[Stream], layout: str, compression: str | None, scratch: str | None = None
    ) -> None:
        fmt.check_streams(streams, layout)
        check_choice("compression", compression, fmt.COMPRESSIONS)
        check_output_path(path)
        self.path = path
        self.layout = layout
        self.compression = compression
        self._streams = list(streams)
        self._scratch = scratch
        self._algorithm = available_algorithms()[0]
        with contextlib.ExitStack() as stack:
            self._pending = self._new_file(stack)
            spool = stack.enter_context(tempfile.TemporaryFile(dir=self._pending.folder, buffering=0))
            self._spool = Spool(spool.fileno())
            self._sinks = self._new_sinks()
            self._cleanup = stack.pop_all()

    @property
    def non_finite(self) -> dict[str, int]:
        """How many values of each stream are NaN or infinite. It is complete after :meth:`finish`."""
        counts = {sink.stream.name: sink.non_finite for sink in self._sinks}
        return {stream.name: counts[stream.name] for stream in self._streams}

    def add(self, block: Block) -> None:
        """Append the sequences of a block, except those that it excludes."""
        is_kept = np.ones(len(block), bool)
        is_kept[list(block.excluded)] = False
        for sink in self._sinks:
            rows = block.data[sink.stream.name]
            sink.extend(rows.keep(is_kept) if block.excluded else rows)

    def add_sequence(self, arrays: Sequence[np.ndarray]) -> None:
        for sink, rows in zip(self._sinks, arrays):
            sink.append(rows)

    def finish(self, tags: np.ndarray, notes: Mapping[str, Any] | None = None) -> None:
        """Complete the file and give it its name. No two tags may be equal: readers rely on that."""
        with self._cleanup:
            if not len(tags):
                raise DataError(f"{self.path} would hold no sequences, and RETURNN cannot open such a file; add some")
            for sink in self._sinks:
                sink.flush()
            content = Content(self._streams, self._sinks, tags_to_store(tags), notes, self._algorithm, self.compression)
            try:
                self._assemble(content, self._first_sink(), slowly=False)
            except UnexpectedHDF5Error as error:
                logger.warning("HDF5 %s %s, so %s is written slowly", h5py.version.hdf5_version, error, self.path)
                self._pending = self._new_file(self._cleanup)
                self._assemble(content, None, slowly=True)
            self._pending.commit()
        self._warn_of_nan(tags)

    def discard(self) -> None:
        """Drop what was written. This does nothing after :meth:`finish`."""
        self._cleanup.close()

    def __enter__(self) -> FileBuilder:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def _new_file(self, cleanup: contextlib.ExitStack) -> PendingFile:
        pending = PendingFile(self.path, self._scratch)
        cleanup.callback(pending.discard)
        with edit_hdf5(pending.file.fileno(), create=True):
            return pending

    def _new_sinks(self) -> list[Sink]:
        streams = stored_streams(self._streams)
        buffer_bytes = min(_BUFFER_BYTES, _ALL_BUFFERS_BYTES // len(streams))
        sinks = [Sink(stream, self._spool, self._algorithm, buffer_bytes) for stream in streams]
        if not self.compression:
            largest = max(sinks, key=_likely_size)
            largest.spool = Spool(self._pending.file.fileno(), ALIGNMENT)
        return sinks

    def _first_sink(self) -> Sink | None:
        first = next((sink for sink in self._sinks if sink.spool is not self._spool), None)
        if first and first.size < ALIGNMENT:  # HDF5 does not align so small a dataset, so it must get out of the way.
            first.move_to(self._spool)
            descriptor = self._pending.file.fileno()
            os.ftruncate(descriptor, min(ALIGNMENT, os.fstat(descriptor).st_size))
        return first

    def _assemble(self, content: Content, first: Sink | None, slowly: bool) -> None:
        write_flat_layout(self._pending.file.fileno(), content, first, slowly)
        if fmt.has_nextgen_tree(self.layout):
            add_nextgen_tree(self._pending.file.fileno(), content, self.layout, slowly)

    def _warn_of_nan(self, tags: np.ndarray) -> None:
        for sink in self._sinks:
            if sink.first_suspect is not None:
                tag = tags[sequence_of(sink.first_suspect, sink.lengths)].decode()
                warnings.warn(
                    f"{self.path}: stream {sink.stream.name!r} holds {sink.non_finite} NaN or infinite values, "
                    f"the first NaN or +inf in {tag!r}. They are stored as they are; check the input",
                    DataWarning,
                    stacklevel=4,
                )


def _likely_size(sink: Sink) -> tuple[bool, bool, int]:
    # Dense ranks above sparse: audio has narrow rows, but many more of them than its alignment.
    stream = sink.stream
    return stream.has_time_axis, stream.num_classes is None, stream.dtype.itemsize * math.prod(stream.shape)
