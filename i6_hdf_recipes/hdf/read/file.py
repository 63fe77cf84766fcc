"""The index of one HDF file, whoever wrote it."""

from __future__ import annotations

import json
from typing import Any, Callable, Iterator

import h5py
import numpy as np

from ...errors import DataError
from ...streams import Stream
from ...streams.base import INPUT_STREAM
from ...streams.describe import stream_from_description
from ...support.checksums import XXH3, Checksum, available_algorithms
from .. import layout as fmt
from .columns import StoredColumn, flat_columns, nextgen_columns
from .handle import HDF5_ERRORS, Handle, open_structure
from .links import check_stands_alone
from .tables import open_tags, read_whole, slices_of

SIZES = "sizes"
"""The target in which ``SimpleHDFWriter`` stores the sizes of an input with several variable axes."""
_TAG_BYTES = 32
"""Roughly. It only sets how many sequences make a piece."""


class HDFFile:
    """Checks everything but the values, in a fixed amount of memory if the file is ours. No HDF5 file stays open."""

    def __init__(self, path: str, keep_open: bool = False, restore_shapes: bool = False) -> None:
        self.path = path
        self.handle = Handle(path, keep_open)
        self.streams: dict[str, Stream] = {}
        """By name, with packed streams whole."""
        self.columns: dict[str, StoredColumn] = {}
        """By the name of each stored stream."""
        self.description: dict[str, Any] | None = None
        """None in the files of other writers."""
        self.checksum_algorithm = XXH3  # Format version 1 knows no other.
        self.notes: dict[str, Any] = {}
        try:
            with open_structure(path) as file:
                self._load(file)
            if restore_shapes and self.description is None:
                self._restore_shapes()
            self.handle.remember_content(self.description)
        except HDF5_ERRORS as error:
            self.handle.close()
            if isinstance(error, DataError):
                raise DataError(f"{path}: {error}") from None
            raise DataError(
                f"{path} is not a RETURNN HDF file, or is cut short or corrupt ({error}); restore it or dump it again"
            ) from error

    @property
    def can_verify(self) -> bool:
        return self.description is not None and self.checksum_algorithm in available_algorithms()

    def __len__(self) -> int:
        return len(self.tags)

    def slices(self) -> Iterator[slice]:
        """Cut the sequences into pieces whose tags and lengths take little memory."""
        return slices_of(0, len(self), _TAG_BYTES)

    def lengths(self, name: str, sequences: slice = slice(None)) -> np.ndarray:
        """Return the size of the time axis of some sequences. A string counts its bytes, and a scalar or vector 1."""
        stream = self.streams[name]
        values, *sizes = stream.stored()
        if sizes:
            start, stop, _ = sequences.indices(len(self))
            axes = sizes[0].dim
            return self.columns[sizes[0].name].storage.read(start * axes, (stop - start) * axes)[::axes].astype(int)
        lengths = self.columns[name].lengths(sequences)
        return lengths if values.has_time_axis else np.ones_like(lengths)

    def total_length(self, name: str) -> int:
        return sum(int(self.lengths(name, sequences).sum()) for sequences in self.slices())

    def stored_reader(self, stream: Stream, cached: bool) -> Callable[[int], list[np.ndarray]]:
        """Return a function from the number of a sequence to what the stream's ``unpack`` takes."""
        readers = [self.columns[stored.name].reader(stored, cached) for stored in stream.stored()]
        return lambda number: [read(number) for read in readers]

    def reader(self, stream: Stream, cached: bool) -> Callable[[int], Any]:
        """Return a function from the number of a sequence to its value. The stream may have a wider dtype than ours."""
        if not stream.is_packed:
            return self.columns[stream.name].reader(stream, cached)
        read_stored = self.stored_reader(stream, cached)

        def read(number: int) -> Any:
            rows = read_stored(number)
            try:
                return stream.unpack(rows)
            except DataError as error:
                raise DataError(f"{self.where(stream.name, number)}: {error}") from None

        return read

    def where(self, name: str, number: int) -> str:
        return f"{self.path}: stream {name!r}, sequence {self.tags.item(number).decode()!r}"

    def verify(self) -> None:
        if self.description is None or not self.can_verify:
            return
        for described in self.description["streams"]:
            for stored, key in zip(self.streams[described["name"]].stored(), ("checksum", "sizes_checksum")):
                column, checksum = self.columns[stored.name], Checksum(self.checksum_algorithm)
                for rows in slices_of(0, column.total, stored.stored_row_bytes):
                    fmt.add_to_checksum(checksum, column.storage.read(rows.start, rows.stop - rows.start))
                if checksum.hexdigest() != described[key]:
                    raise DataError(
                        f"{self.path}: stream {stored.name!r} does not match its checksum, so its values have "
                        "changed since they were written; restore the file or dump it again"
                    )

    def _load(self, file: h5py.File) -> None:
        if fmt.DESCRIPTION not in file.attrs:
            check_stands_alone(file)
        self.has_flat_layout = "seqTags" in file and "seqLengths" in file
        self.has_nextgen_layout = "seq_names" in file and "streams" in file
        self.layout = "nextgen" if self.has_nextgen_layout else "flat"
        """The nearest of our layouts."""
        if fmt.DESCRIPTION in file.attrs:
            self.description = json.loads(file.attrs[fmt.DESCRIPTION])
            if (version := self.description["format_version"]) > fmt.FORMAT_VERSION:
                raise DataError(f"format version {version} is newer than this release; update i6_hdf_recipes")
            self.checksum_algorithm = self.description.get("checksum_algorithm", XXH3)
            # In another writer's file such names are an accident, which a conversion is meant to repair.
            if self.has_nextgen_layout and file["seq_names"].dtype == object:
                self.layout = fmt.H5PY2_LAYOUT
        checksum = None
        if self.has_flat_layout:
            if self.description and self.can_verify:
                checksum = fmt.start_index_checksum(self.checksum_algorithm, self.description["streams"])
            self.tags = open_tags(file["seqTags"], self.handle, checksum)
            self.columns = flat_columns(file, self.handle, self.tags, checksum)
        elif self.has_nextgen_layout:
            self.description = None  # It describes the flat layout, which someone has removed.
            self.tags = open_tags(file["seq_names"], self.handle, None)
            self.columns = nextgen_columns(file, self.handle, self.tags[:])
        else:
            raise DataError("it has neither seqTags and seqLengths nor seq_names and streams; pass a RETURNN HDF file")
        if self.description:
            self._apply_description(self.description, checksum)
        else:
            self.streams = {name: column.stream for name, column in self.columns.items()}
        if fmt.NOTES in file:
            self.notes = json.loads(read_whole(file[fmt.NOTES], self.handle.size).tobytes())

    def _apply_description(self, description: dict[str, Any], checksum: Checksum | None) -> None:
        """Replace the streams that RETURNN's rules suggest by those that the writer has recorded."""
        if checksum is not None and checksum.hexdigest() != description["index_checksum"]:
            raise DataError("its tags, lengths or labels do not match their checksum; restore it or dump it again")
        columns = {}
        for described in description["streams"]:
            stream = stream_from_description(described, self.columns[described["name"]].labels)
            self.streams[stream.name] = stream
            for stored in stream.stored():
                column = columns[stored.name] = self.columns[stored.name]
                count, row_shape = stored.stored_rows()
                has_right_rows = stored.has_time_axis or column.has_length(count)
                if (column.stream.shape, column.stored_dtype) != (row_shape, stored.dtype) or not has_right_rows:
                    raise DataError(f"stream {stored.name!r} differs from its description; dump the file again")
                column.stream = stored
        self.columns = columns

    def _restore_shapes(self) -> None:
        """Join ``data`` and ``sizes`` if each sequence has as many sizes, whose product is its number of rows."""
        values, sizes = self.columns.get(INPUT_STREAM), self.columns.get(SIZES)
        if values is None or sizes is None or not self.has_flat_layout or not len(self):
            return
        if values.stored_dtype.kind not in "biufc" or sizes.stored_dtype.kind not in "iu" or sizes.stream.shape:
            return
        count = sizes.longest
        if count < 2 or not sizes.has_length(count):
            return
        table = sizes.storage.read(0, sizes.total).astype(np.int64).reshape(-1, count)
        if table.min() < 0 or not np.array_equal(table.prod(axis=1), values.lengths(slice(None))):
            return
        shape = [None] * (count - 1) + list(values.stream.shape)
        stream = stream_from_description({**values.stream.describe(), "shape": shape}, values.stream.labels)
        self.streams[stream.name] = stream
        del self.streams[SIZES]
        sizes.stream = stream.stored()[1]
