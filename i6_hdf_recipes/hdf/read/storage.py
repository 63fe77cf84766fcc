"""Reading rows from the disk. Where the bytes lie in the file as they are, HDF5 is bypassed."""

from __future__ import annotations

__all__ = ["PerSequence", "Storage", "storage_of"]

import abc
import array
import math
import os
from typing import Any, Callable

import h5py
import numpy as np

from ...errors import DataError
from .handle import Handle


class Storage(abc.ABC):
    cache_below = 2**11
    """The average size of sequences up to which :meth:`cached_reader` is the quicker one."""

    @abc.abstractmethod
    def read(self, start: int, count: int) -> np.ndarray:
        """A new array of ``count`` rows."""

    def reader(self, starts: np.ndarray, counts: np.ndarray) -> Callable[[int], np.ndarray]:
        """A function from the number of a sequence to its rows."""
        read, start_of, count_of = self.read, starts.data, counts.data  # Memoryviews are quicker to index.
        return lambda number: read(start_of[number], count_of[number])

    def cached_reader(self, starts: np.ndarray, counts: np.ndarray) -> Callable[[int], np.ndarray]:
        """The same from memory. It loads on first use: RETURNN also builds datasets only to ask for their dims."""
        offsets = np.append(starts, starts[-1] + counts[-1]).data
        rows: Any = None

        def read(number: int) -> np.ndarray:
            nonlocal rows
            if rows is None:
                rows = self._load(offsets[-1])
            sequence: np.ndarray = rows[offsets[number] : offsets[number + 1]].copy()
            return sequence

        return read

    def _load(self, count: int) -> np.ndarray:
        return self.read(0, count)


def storage_of(dataset: h5py.Dataset, handle: Handle) -> Storage:
    """The quickest way to read the rows of a dataset."""
    if _is_plain(dataset.id, dataset.dtype) and dataset.size and not dataset.file.userblock_size:
        offset = dataset.id.get_offset()
        if offset is not None and offset + dataset.nbytes <= handle.size:
            return _Contiguous(handle, dataset, offset)
        if dataset.chunks and not dataset.id.get_create_plist().get_nfilters() and hasattr(dataset.id, "chunk_iter"):
            whole_rows = dataset.chunks[1:] == dataset.shape[1:]
            if (whole_rows or dataset.ndim == 2) and (addresses := _chunk_addresses(dataset)).min() > 0:
                return (_RowChunks if whole_rows else _Tiles)(handle, dataset, addresses)
    return _ThroughHDF5(handle, dataset.name)


class PerSequence(Storage):
    """One dataset per sequence. ``start`` is the number of the sequence."""

    cache_below = 0

    def __init__(self, handle: Handle, group: h5py.Group, names: list[str]) -> None:
        self._handle = handle
        self._prefix = group.name
        self._unusual: dict[int, str] = {}  # the sequences that only HDF5 can read
        self.lengths = np.empty(len(names), np.int64)
        self._offsets = np.zeros(len(names), np.int64)
        first = group[names[0]]
        self.shape, self.dtype = first.shape[1:], first.dtype
        datatype = first.id.get_type()
        plain = _is_plain(first.id, self.dtype) and not group.file.userblock_size
        parent = group.id
        for number, name in enumerate(names):
            try:
                dataset = h5py.h5d.open(parent, name.encode())
            except KeyError:
                raise DataError(f"{group.name} lacks the sequence {name!r}; dump the file again") from None
            shape = dataset.shape
            if not shape or shape[1:] != self.shape or dataset.get_type() != datatype:
                raise DataError(f"{group.name}: {name!r} differs from {names[0]!r} in shape or dtype; dump it again")
            self.lengths[number] = shape[0]
            offset = dataset.get_offset() if plain else None
            if offset is None:
                self._unusual[number] = name
            else:
                self._offsets[number] = offset

    def read(self, start: int, count: int) -> np.ndarray:
        if start in self._unusual:
            return self._handle.read_hdf5(f"{self._prefix}/{self._unusual[start]}", slice(None))
        rows = np.empty((count, *self.shape), self.dtype)
        self._handle.read_into((rows, self._offsets.item(start)))
        return rows


class _ThroughHDF5(Storage):
    def __init__(self, handle: Handle, name: str) -> None:
        self._handle, self._name = handle, name

    def read(self, start: int, count: int) -> np.ndarray:
        return self._handle.read_hdf5(self._name, slice(start, start + count))


class _Raw(Storage):
    def __init__(self, handle: Handle, dataset: h5py.Dataset) -> None:
        self._handle = handle
        self._shape, self._dtype = dataset.shape[1:], dataset.dtype
        self._row_bytes = self._dtype.itemsize * math.prod(self._shape)


class _Contiguous(_Raw):
    def __init__(self, handle: Handle, dataset: h5py.Dataset, offset: int) -> None:
        super().__init__(handle, dataset)
        self._offset = offset
        if handle.descriptor is not None:
            self.cache_below = 2**14  # Mapping the file costs less than loading it.

    def _load(self, count: int) -> np.ndarray:
        if self._handle.descriptor is None:
            return super()._load(count)
        self.read(count - 1, 1)  # If the file has shrunk, this gives an error where the mapping would give a crash.
        return np.ndarray((count, *self._shape), self._dtype, self._handle.mapping(), self._offset)

    def read(self, start: int, count: int) -> np.ndarray:
        rows = np.empty((count, *self._shape), self._dtype)
        self._handle.read_into((rows, self._offset + start * self._row_bytes))
        return rows

    def reader(self, starts: np.ndarray, counts: np.ndarray) -> Callable[[int], np.ndarray]:
        handle, shape, dtype, offset, row_bytes = self._handle, self._shape, self._dtype, self._offset, self._row_bytes
        start_of, count_of, empty, preadv = starts.data, counts.data, np.empty, os.preadv

        def read(number: int) -> np.ndarray:  # Training spends its time here, so this has no call to spare.
            count, descriptor = count_of[number], handle.descriptor
            rows: Any = empty((count, *shape) if shape else count, dtype)
            position = offset + start_of[number] * row_bytes
            if descriptor is None or preadv(descriptor, (rows,), position) != count * row_bytes:
                handle.read_into((rows, position))
            return rows

        return read


class _Chunks(_Raw):
    """Chunks in the order of their positions, as one run of bytes. Neighbours in the file are read in one call."""

    def __init__(self, handle: Handle, dataset: h5py.Dataset, addresses: np.ndarray) -> None:
        super().__init__(handle, dataset)
        self._chunk_bytes = math.prod(dataset.chunks) * self._dtype.itemsize
        addresses = addresses.ravel()
        breaks = np.append(np.flatnonzero(np.diff(addresses) != self._chunk_bytes) + 1, len(addresses))
        self._addresses = addresses.data
        self._run_ends = (np.repeat(breaks, np.diff(breaks, prepend=0)) * self._chunk_bytes).data

    def _fill(self, rows: np.ndarray, first: int) -> np.ndarray:
        target, position, end = rows.data.cast("B") if rows.size else b"", first, first + rows.nbytes
        pieces = []
        while position < end:
            chunk, inside = divmod(position, self._chunk_bytes)
            stop = self._run_ends[chunk]
            pieces.append((target[position - first : stop - first], self._addresses[chunk] + inside))
            position = stop
        self._handle.read_into(*pieces)
        return rows


class _RowChunks(_Chunks):
    def read(self, start: int, count: int) -> np.ndarray:
        return self._fill(np.empty((count, *self._shape), self._dtype), start * self._row_bytes)


class _Tiles(_Chunks):
    """Chunks of a matrix that also split its rows, as ``SimpleHDFWriter`` makes them for features."""

    def __init__(self, handle: Handle, dataset: h5py.Dataset, addresses: np.ndarray) -> None:
        super().__init__(handle, dataset, addresses)
        self._height, self._across = dataset.chunks[0], addresses.shape[1]
        self._width = dataset.chunks[1] * self._dtype.itemsize
        # Each tile's part of a row is moved as one opaque item, which is much quicker than value by value.
        offsets = range(0, self._row_bytes, self._width)
        self._parts = [(at, np.dtype(f"V{min(self._width, self._row_bytes - at)}")) for at in offsets]

    def read(self, start: int, count: int) -> np.ndarray:
        height, band_bytes = self._height, self._across * self._chunk_bytes
        first, skip = divmod(start, height)
        bands = -(-(skip + count) // height) if count else 0
        tiles = self._fill(np.empty(bands * band_bytes, np.uint8), first * band_bytes)
        rows = np.empty((bands * height, *self._shape), self._dtype)
        for number, (offset, part) in enumerate(self._parts if count else ()):
            target = np.ndarray((bands, height), part, rows, offset, (height * self._row_bytes, self._row_bytes))
            target[...] = np.ndarray(
                (bands, height), part, tiles, number * self._chunk_bytes, (band_bytes, self._width)
            )
        return rows[skip : skip + count]


def _is_plain(dataset: h5py.h5d.DatasetID, dtype: np.dtype) -> bool:
    """Whether the stored bytes are those of a NumPy array."""
    return dtype.kind in "biufc" and dtype.isnative and dataset.get_type() == h5py.h5t.py_create(dtype, logical=True)


def _chunk_addresses(dataset: h5py.Dataset) -> np.ndarray:
    """The offset of each chunk in the file, or 0 if it was never written."""
    positions, offsets = array.array("Q"), array.array("Q")

    def visit(chunk: Any) -> None:
        positions.extend(chunk[0])
        offsets.append(chunk[2])

    dataset.id.chunk_iter(visit)
    addresses = np.zeros([-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks)], np.int64)
    addresses[tuple((np.array(positions, np.int64).reshape(-1, dataset.ndim) // dataset.chunks).T)] = offsets
    return addresses
