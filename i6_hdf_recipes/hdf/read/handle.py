"""Opening HDF5 files that may be many, damaged, or on a file system without locks."""

from __future__ import annotations

__all__ = ["HDF5_ERRORS", "Handle", "damage_as_data_error", "open_structure"]

import contextlib
import io
import mmap
import os
import struct
from typing import Any, Iterator, cast

import h5py
import numpy as np

from ...errors import DataError, MissingFileError
from ..write.virtual import has_damaged_mappings

HDF5_ERRORS = (OSError, KeyError, RuntimeError, ValueError, TypeError, IndexError, AttributeError, OverflowError)
"""What h5py, or code that trusts a file's structure, raises on a damaged file."""


_HEAP_MAGIC, _HEAP_ITEM = b"GCOL\1\0\0\0", struct.Struct("<H6xQ")


class _HeapCheckingFile(io.FileIO):
    """Variable-length strings lie in heaps that have no checksum, and HDF5 loops for ever on a damaged one."""

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        if memoryview(buffer)[: len(_HEAP_MAGIC)].tobytes() == _HEAP_MAGIC:
            start, size = self.tell() - count, int.from_bytes(memoryview(buffer)[8:16], "little")
            heap = os.pread(self.fileno(), min(size, os.fstat(self.fileno()).st_size), start)
            position, last = 16, len(heap) - _HEAP_ITEM.size
            while position <= last:
                index, length = _HEAP_ITEM.unpack_from(heap, position)
                position += (length + 23) & -8 if index else length or size  # Item 0 is the free space.
            if position > size or len(heap) < size or has_damaged_mappings(heap):
                raise OSError(f"the heap at byte {start} is damaged")
        return count


@contextlib.contextmanager
def open_structure(path: str) -> Iterator[h5py.File]:
    """Open a file to read anything but the streams' values. It takes no lock."""
    with _HeapCheckingFile(path) as raw, h5py.File(raw, "r") as file:
        yield file


def _open_for_values(path: str) -> h5py.File:
    try:
        return h5py.File(path, "r", rdcc_nbytes=2**20)
    except OSError as error:
        if "lock" not in str(error).replace(path, "").replace("block", ""):
            raise
        return h5py.File(path, "r", rdcc_nbytes=2**20, locking=False)


@contextlib.contextmanager
def damage_as_data_error(path: str, what: str) -> Iterator[None]:
    try:
        yield
    except HDF5_ERRORS as error:
        if isinstance(error, DataError) and path in str(error):
            raise
        raise DataError(f"{path}: cannot read {what} ({error}); restore the file or dump it again") from error


class Handle:
    """Access to one file. Unless it is kept open, each read opens and closes it."""

    def __init__(self, path: str, keep_open: bool) -> None:
        self.path = path
        self.descriptor: int | None = None
        self._absolute = os.path.abspath(path)
        self._datasets: dict[str, h5py.Dataset] = {}
        self._file: h5py.File | None = None
        self._mapping: mmap.mmap | None = None
        self._closed = False
        if not os.path.exists(path):
            raise MissingFileError(f"{path} does not exist; check the path")
        if not os.path.isfile(path):
            raise DataError(f"{path} is not a file; pass the HDF files themselves")
        status = os.stat(path)
        self.size = status.st_size
        self._identity = (status.st_ino, status.st_size)
        if keep_open:
            self.descriptor = self._open()
            # A new descriptor is the lowest free one, so it tells how many are in use, by any reader of the process.
            if self.descriptor >= os.sysconf("SC_OPEN_MAX") // 4:
                os.close(self.descriptor)
                self.descriptor = None

    def read_into(self, *pieces: tuple[Any, int]) -> None:
        """Fill each contiguous buffer with the bytes at its offset."""
        descriptor = self._open() if self.descriptor is None else self.descriptor
        try:
            for buffer, offset in pieces:
                done = os.preadv(descriptor, (buffer,), offset)
                while done < buffer.nbytes:  # One call reads at most 2 GiB.
                    count = os.preadv(descriptor, (np.frombuffer(buffer, np.uint8)[done:].data,), offset + done)
                    if not count:
                        raise DataError(f"{self.path} ends in the middle of its data; restore it or dump it again")
                    done += count
        finally:
            if self.descriptor is None:
                os.close(descriptor)

    def mapping(self) -> mmap.mmap:
        """Of a file that is kept open. It ends with its last user."""
        if self._mapping is None:
            self._mapping = mmap.mmap(cast(int, self.descriptor), 0, access=mmap.ACCESS_READ)
        return self._mapping

    def read_hdf5(self, name: str, rows: slice) -> np.ndarray:
        """Read through HDF5, which knows every filter and kind of storage."""
        with damage_as_data_error(self.path, name):
            if name in self._datasets:
                return np.asarray(self._datasets[name][rows])
            os.close(self._open())
            if self.descriptor is None:
                with _open_for_values(self._absolute) as file:
                    return np.asarray(file[name][rows])
            self._file = self._file or _open_for_values(self._absolute)
            dataset = self._file[name]
            if not name.startswith("/streams/"):  # Those are too many to keep.
                self._datasets[name] = dataset
            return np.asarray(dataset[rows])

    def close(self) -> None:
        self._closed, self._mapping = True, None
        self._datasets.clear()
        if self._file is not None:
            self._file.close()
            self._file = None
        if self.descriptor is not None:
            descriptor, self.descriptor = self.descriptor, None
            os.close(descriptor)

    def _open(self) -> int:
        if self._closed:
            raise DataError(f"{self.path}: the reader is closed; read inside its with block")
        descriptor = os.open(self._absolute, os.O_RDONLY)
        status = os.fstat(descriptor)
        if (status.st_ino, status.st_size) != self._identity:
            os.close(descriptor)
            raise DataError(f"{self.path} was changed while it was being read; open it again")
        return descriptor
