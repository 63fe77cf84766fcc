"""
Reads rows from the disk. Where the bytes lie in the file as they are, HDF5 is bypassed.

For a short sequence a call into HDF5 costs many times as much as the reading. So HDF5 is asked once where a dataset's
bytes lie, and after that a sequence is one system call. If (T, 50) float32 features start at byte 65,536, their rows
700 to 899 are the 40,000 bytes from 65,536 + 700 * 200.

This relies on the stored bytes being those of a NumPy array: no filter, the machine's byte order, and a standard type.
It also relies on the addresses that HDF5 reports, so it is used only where they are known to be right. Every other
dataset is read through h5py.
"""

from __future__ import annotations

import abc
import array
import math
import os
from typing import Any, Callable

import h5py
import numpy as np

from ...errors import DataError
from ...support.arrays import offsets_of
from .handle import Handle


class Storage(abc.ABC):
    """The way to the rows of one stored stream of one file."""

    cache_below = 2**11
    """The average size of sequences up to which :meth:`cached_reader` is the quicker one."""

    @abc.abstractmethod
    def read(self, start: int, count: int) -> np.ndarray:
        """Return consecutive rows in a new array."""

    def reader(self, offsets: np.ndarray) -> Callable[[int], np.ndarray]:
        """Return a function from the number of a sequence to its rows. ``offsets`` are those of ``offsets_of``."""
        read, starts, ends = self.read, offsets[:-1].data, offsets[1:].data  # Memoryviews are quicker to index.
        return lambda number: read(starts[number], ends[number] - starts[number])

    def cached_reader(self, offsets: np.ndarray) -> Callable[[int], np.ndarray]:
        """Serve from memory. This loads on first use, since RETURNN also builds datasets only to ask for their dims."""
        starts, ends = offsets[:-1].data, offsets[1:].data
        rows: Any = None

        def read(number: int) -> np.ndarray:
            nonlocal rows
            if rows is None:
                rows = self._load(ends[-1])
            sequence: np.ndarray = rows[starts[number] : ends[number]].copy()
            return sequence

        return read

    def _load(self, count: int) -> np.ndarray:
        return self.read(0, count)


def plain_offset(dataset: h5py.Dataset, handle: Handle) -> int | None:
    """Return where a dataset lies in its file as one NumPy array, or None if it does not."""
    offset = dataset.id.get_offset() if _is_plain(dataset) and dataset.size else None
    return int(offset) if offset is not None and offset + dataset.nbytes <= handle.size else None


def storage_of(dataset: h5py.Dataset, handle: Handle) -> Storage:
    """Choose the quickest way to read the rows of a dataset, which is needed only during this call."""
    if (offset := plain_offset(dataset, handle)) is not None:
        return _Contiguous(handle, dataset, offset)
    if _has_known_chunks(dataset) and (addresses := _chunk_addresses(dataset)) is not None:
        if dataset.chunks[1:] == dataset.shape[1:]:
            return _Chunks(handle, dataset, addresses)
        return _Tiles(handle, dataset, addresses)
    return ThroughHDF5(handle, dataset.name)


class PerSequence(Storage):
    """The NextGen layout of other writers, with one dataset per sequence. It reads only whole sequences."""

    cache_below = 0

    def __init__(self, handle: Handle, group: h5py.Group, names: list[str]) -> None:
        self._handle = handle
        self._prefix = group.name
        self._unusual: dict[int, str] = {}  # the sequences that only HDF5 can read
        lengths = np.empty(len(names), np.int64)
        self._addresses = np.zeros(len(names), np.int64)
        first = group[names[0]]
        self.shape, self.dtype = first.shape[1:], first.dtype
        datatype = first.id.get_type()
        plain = _is_plain(first)
        parent = group.id
        for number, name in enumerate(names):
            try:
                dataset = h5py.h5d.open(parent, name.encode())
            except KeyError:
                raise DataError(f"{group.name} lacks the sequence {name!r}; dump the file again") from None
            shape = dataset.shape
            if not shape or shape[1:] != self.shape or dataset.get_type() != datatype:
                raise DataError(f"{group.name}: {name!r} differs from {names[0]!r} in shape or dtype; dump it again")
            lengths[number] = shape[0]
            offset = dataset.get_offset() if plain else None
            if offset is None:
                self._unusual[number] = name
            else:
                self._addresses[number] = offset
        self.offsets = offsets_of(lengths)
        """Number the rows as if the sequences were joined."""

    def read(self, start: int, count: int) -> np.ndarray:
        numbers = range(self.offsets.searchsorted(start, "right") - 1, self.offsets.searchsorted(start + count))
        return np.concatenate([np.empty((0, *self.shape), self.dtype), *map(self._sequence, numbers)])

    def reader(self, offsets: np.ndarray) -> Callable[[int], np.ndarray]:
        return self._sequence

    def _sequence(self, number: int) -> np.ndarray:
        if number in self._unusual:
            return self._handle.read_hdf5(f"{self._prefix}/{self._unusual[number]}", slice(None))
        rows = np.empty((self.offsets.item(number + 1) - self.offsets.item(number), *self.shape), self.dtype)
        self._handle.read_into((rows, self._addresses.item(number)))
        return rows


class ThroughHDF5(Storage):
    """Any dataset, at the speed of h5py."""

    def __init__(self, handle: Handle, name: str) -> None:
        self._handle, self._name = handle, name

    def read(self, start: int, count: int) -> np.ndarray:
        return self._handle.read_hdf5(self._name, slice(start, start + count))


class _Contiguous(Storage):
    def __init__(self, handle: Handle, dataset: h5py.Dataset, offset: int) -> None:
        self._handle, self._shape, self._dtype, self._offset = handle, dataset.shape[1:], dataset.dtype, offset
        self._row_bytes = dataset.nbytes // len(dataset)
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

    def reader(self, offsets: np.ndarray) -> Callable[[int], np.ndarray]:
        handle, shape, dtype, offset, row_bytes = self._handle, self._shape, self._dtype, self._offset, self._row_bytes
        starts, ends, empty, preadv = offsets[:-1].data, offsets[1:].data, np.empty, os.preadv

        def read(number: int) -> np.ndarray:  # Training spends its time here, so this has no call to spare.
            start, descriptor = starts[number], handle.descriptor
            count = ends[number] - start
            rows: Any = empty((count, *shape) if shape else count, dtype)
            position = offset + start * row_bytes
            if descriptor is None or preadv(descriptor, (rows,), position) != count * row_bytes:
                handle.read_into((rows, position))
            return rows

        return read


class _Chunks(Storage):
    """
    Chunks in the order of their positions, taken as one run of bytes. If they hold whole rows, that is the dataset.

    Neighbours in the file are read in one call: chunks of 100 bytes at the addresses 500, 600 and 900 make two
    stretches, which end at the bytes 200 and 300 of the run.
    """

    def __init__(self, handle: Handle, dataset: h5py.Dataset, addresses: np.ndarray) -> None:
        self._handle, self._shape, self._dtype = handle, dataset.shape[1:], dataset.dtype
        self._row_bytes = dataset.nbytes // len(dataset)
        self._chunk_bytes = math.prod(dataset.chunks) * self._dtype.itemsize
        addresses = addresses.ravel()
        breaks = np.append(np.flatnonzero(np.diff(addresses) != self._chunk_bytes) + 1, len(addresses))
        self._addresses = addresses.data
        # For each chunk, the byte of the run at which its stretch ends.
        self._run_ends = (np.repeat(breaks, np.diff(breaks, prepend=0)) * self._chunk_bytes).data

    def read(self, start: int, count: int) -> np.ndarray:
        return self._fill(np.empty((count, *self._shape), self._dtype), start * self._row_bytes)

    def _fill(self, rows: np.ndarray, first: int) -> np.ndarray:
        """Fill an array with the bytes of the run from ``first`` on, and return it."""
        if not rows.size:
            return rows
        target, position, end = rows.data.cast("B"), first, first + rows.nbytes
        pieces = []
        while position < end:
            chunk, inside = divmod(position, self._chunk_bytes)
            stop = self._run_ends[chunk]
            pieces.append((target[position - first : stop - first], self._addresses[chunk] + inside))
            position = stop
        self._handle.read_into(*pieces)
        return rows


class _Tiles(_Chunks):
    """
    Chunks of a matrix that also split its rows, as ``SimpleHDFWriter`` makes them for features.

    With 50 columns in chunks of (186, 13), four tiles side by side make a *band* of 186 rows. Rows 200 to 399 lie in
    the second and third band: those eight tiles are read whole, and their columns are put next to each other.
    """

    def __init__(self, handle: Handle, dataset: h5py.Dataset, addresses: np.ndarray) -> None:
        super().__init__(handle, dataset, addresses)
        self._height, self._across = dataset.chunks[0], addresses.shape[1]
        self._width = dataset.chunks[1] * self._dtype.itemsize
        # Each tile's part of a row is moved as one opaque item, which is much quicker than value by value.
        offsets = range(0, self._row_bytes, self._width)
        self._parts = [(at, np.dtype(f"V{min(self._width, self._row_bytes - at)}")) for at in offsets]

    def read(self, start: int, count: int) -> np.ndarray:
        if not count:
            return np.empty((0, *self._shape), self._dtype)
        height, band_bytes = self._height, self._across * self._chunk_bytes
        first, skip = divmod(start, height)
        bands = (skip + count + height - 1) // height
        tiles = self._fill(np.empty(bands * band_bytes, np.uint8), first * band_bytes)
        rows = np.empty((bands * height, *self._shape), self._dtype)
        for number, (offset, part) in enumerate(self._parts):
            target = np.ndarray((bands, height), part, rows, offset, (height * self._row_bytes, self._row_bytes))
            target[...] = np.ndarray(
                (bands, height), part, tiles, number * self._chunk_bytes, (band_bytes, self._width)
            )
        return rows[skip : skip + count]


def _is_plain(dataset: h5py.Dataset) -> bool:
    """Say whether the stored bytes are those of a NumPy array, at addresses that can be trusted."""
    dtype = dataset.dtype
    # After a user block, releases of HDF5 differ in what an address counts from.
    if dtype.kind not in "biufcS" or not dtype.isnative or dataset.file.userblock_size:
        return False
    return bool(dataset.id.get_type() == h5py.h5t.py_create(dtype, logical=True))


def _has_known_chunks(dataset: h5py.Dataset) -> bool:
    """Say whether a dataset has unfiltered chunks of a shape that we read, and whose positions HDF5 reports rightly."""
    if not dataset.chunks or not dataset.size or dataset.dtype.kind == "S" or not _is_plain(dataset):
        return False
    if dataset.id.get_create_plist().get_nfilters() or not hasattr(dataset.id, "chunk_iter"):
        return False
    if dataset.chunks[1:] != dataset.shape[1:] and dataset.ndim != 2:
        return False
    # If all axes are unlimited, the chunks are kept in a tree that stores their positions. Otherwise newer formats
    # keep them in an array, and HDF5 works out positions that are wrong if any but the first axis can grow.
    return set(dataset.maxshape) == {None} or dataset.maxshape[1:] == dataset.shape[1:]


def _chunk_addresses(dataset: h5py.Dataset) -> np.ndarray | None:
    """Return the offset of each chunk in the file, or None unless every chunk was written exactly once."""
    positions, offsets = array.array("Q"), array.array("Q")

    def visit(chunk: Any) -> None:
        positions.extend(chunk[0])
        offsets.append(chunk[2])

    dataset.id.chunk_iter(visit)
    grid = [(size + chunk - 1) // chunk for size, chunk in zip(dataset.shape, dataset.chunks)]
    places = np.array(positions, np.int64).reshape(-1, dataset.ndim) // dataset.chunks
    if len(places) != math.prod(grid) or (places >= grid).any():
        return None
    addresses = np.zeros(grid, np.int64)
    addresses[tuple(places.T)] = offsets
    return addresses if addresses.all() else None
