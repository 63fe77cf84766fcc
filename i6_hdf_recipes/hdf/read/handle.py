"""Opening HDF5 files that may be many, damaged, or on a file system without locks."""

from __future__ import annotations

import contextlib
import io
import json
import mmap
import os
import struct
import zlib
from typing import Any, Iterator, cast

import h5py
import numpy as np

from ...errors import DataError, MissingFileError
from ...support.files import existing
from ..layout import DESCRIPTION
from ..write.virtual import has_damaged_mappings

HDF5_ERRORS = (OSError, KeyError, RuntimeError, ValueError, TypeError, IndexError, AttributeError, OverflowError)
"""What h5py, or code that trusts a file's structure, raises on a damaged file."""

_HEAP_MAGIC = b"GCOL\1\0\0\0"
_HEAP_HEAD = struct.Struct("<8xQ")  # the magic, and the size of the whole heap
_OBJECT_HEAD = struct.Struct("<H6xQ")  # the object's number and size
_SAMPLES = 16
_SAMPLE_BYTES = 2**14


class _HeapCheckingFile(io.FileIO):
    """Variable-length strings lie in heaps that have no checksum, and HDF5 loops for ever on a damaged one."""

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        if memoryview(buffer)[: len(_HEAP_MAGIC)].tobytes() == _HEAP_MAGIC:
            start, (size,) = self.tell() - count, _HEAP_HEAD.unpack_from(bytes(memoryview(buffer)[:16]).ljust(16))
            heap = os.pread(self.fileno(), min(size, os.fstat(self.fileno()).st_size), start)
            if len(heap) < size or _end_of_objects(heap) > size or has_damaged_mappings(heap):
                raise OSError(f"the heap at byte {start} is damaged")
        return count


def _end_of_objects(heap: bytes) -> int:
    """Walk the objects of a heap as HDF5 will. In a damaged heap this ends beyond the heap's end."""
    position, last = _HEAP_HEAD.size, len(heap) - _OBJECT_HEAD.size
    while position <= last:
        number, size = _OBJECT_HEAD.unpack_from(heap, position)
        if number:
            position += _OBJECT_HEAD.size + (size + 7) // 8 * 8
        else:  # Object 0 is the free space, and its size includes its head. On a size of 0, HDF5 would loop.
            position += size or len(heap)
    return position


@contextlib.contextmanager
def open_structure(path: str) -> Iterator[h5py.File]:
    """Open a file so that damage gives an error, and neither a hang nor a crash. It takes no lock."""
    with _HeapCheckingFile(path) as raw, h5py.File(raw, "r") as file:
        yield file


def shard_checksum(path: str) -> str | None:
    """
    Return the checksum that a file states for all its content, or None if it is not ours or cannot be read.

    This reads only the header. Opening the file compares its tags and lengths with that checksum, and
    :meth:`HDFReader.verify` its values.
    """
    try:
        with open_structure(path) as file:
            return str(json.loads(file.attrs[DESCRIPTION])["index_checksum"])
    except HDF5_ERRORS:
        return None


def _open_for_values(path: str) -> h5py.File:
    # Within a process HDF5 refuses to open a file both with and without a lock, and RETURNN's readers take one.
    try:
        return h5py.File(path, "r", rdcc_nbytes=2**20)
    except OSError as error:
        # Some network file systems cannot lock. Neither the path nor the word "block" must be taken for that.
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
    """Access to one file. Unless it is kept open, which takes a descriptor to spare, each read opens and closes it."""

    def __init__(self, path: str, keep_open: bool) -> None:
        self.path = path
        self.descriptor: int | None = None
        self.absolute_path = os.path.abspath(path)
        self._datasets: dict[str, h5py.Dataset] = {}
        self._file: h5py.File | None = None
        self._mapping: mmap.mmap | None = None
        self._closed = False
        if not os.path.isfile(existing(path)):
            raise DataError(f"{path} is not a file; pass the HDF files themselves")
        status = os.stat(path)
        self.size = status.st_size
        self._identity = (status.st_ino, status.st_size)
        self._times = (status.st_mtime_ns, status.st_ctime_ns)
        self._content: str | None = None
        self._is_ours = False
        if keep_open:
            self.descriptor = self._open()
            # A new descriptor is the lowest free one, so it tells how many are in use, by any reader of the process.
            if self.descriptor >= os.sysconf("SC_OPEN_MAX") // 4:
                os.close(self.descriptor)
                self.descriptor = None

    def remember_content(self, description: dict[str, Any] | None) -> None:
        """Note what the file holds, so that another file in its place can be told from it."""
        if description is not None:
            self._is_ours, self._content = True, description["index_checksum"]
        elif self.descriptor is None:
            self.content()

    def content(self) -> str:
        """Return a text that differs between files: the checksum of our own, or one of samples of another writer's."""
        if self._content is None:
            self._content = self._sample()
        return self._content

    def read_into(self, *pieces: tuple[Any, int]) -> None:
        """Fill each contiguous buffer with the bytes from its offset on."""
        self._check_not_closed()
        self.read_index(*pieces)

    def read_index(self, *pieces: tuple[Any, int]) -> None:
        """Do the same for tags and lengths, which users may look at after the reader is closed."""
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

    def index_bytes(self, size: int, offset: int) -> bytes:
        if self.descriptor is not None and len(data := os.pread(self.descriptor, size, offset)) == size:
            return data
        self.read_index((buffer := np.empty(size, np.uint8), offset))
        return buffer.tobytes()

    def mapping(self) -> mmap.mmap:
        """Map a file that is kept open into memory. The mapping lasts as long as any array uses it."""
        if self._mapping is None:
            self._mapping = mmap.mmap(cast(int, self.descriptor), 0, access=mmap.ACCESS_READ)
        return self._mapping

    def read_hdf5(self, name: str, rows: slice) -> np.ndarray:
        """Read through HDF5, which knows every filter and kind of storage."""
        with damage_as_data_error(self.path, name):
            if name in self._datasets:
                return np.asarray(self._datasets[name][rows])
            self._check_not_closed()
            os.close(self._open())  # HDF5 opens by name, so the name must still mean the same file.
            if self.descriptor is None:
                with _open_for_values(self.absolute_path) as file:
                    return np.asarray(file[name][rows])
            self._file = self._file or _open_for_values(self.absolute_path)
            dataset = self._file[name]
            if not name.startswith("/streams/"):  # Those are too many to keep.
                self._datasets[name] = dataset
            return np.asarray(dataset[rows])

    def close(self) -> None:
        """Close the file. Any later read of values is an error."""
        self._closed, self._mapping = True, None
        self._datasets.clear()
        if self._file is not None:
            self._file.close()
            self._file = None
        if self.descriptor is not None:
            descriptor, self.descriptor = self.descriptor, None
            os.close(descriptor)

    def _check_not_closed(self) -> None:
        if self._closed:
            raise DataError(f"{self.path}: the reader is closed; read inside its with block")

    def _open(self) -> int:
        try:
            descriptor = os.open(self.absolute_path, os.O_RDONLY)
        except FileNotFoundError:
            raise MissingFileError(f"{self.path} was removed while it was being read; restore it") from None
        if not self._is_same_file(os.fstat(descriptor)):
            os.close(descriptor)
            raise DataError(f"{self.path} was changed while it was being read; open it again")
        return descriptor

    def _is_same_file(self, status: os.stat_result) -> bool:
        if (status.st_ino, status.st_size) != self._identity:
            return False
        # A new file can get the inode of a deleted one, and then only its times differ. But RETURNN's file cache
        # also touches the files that are in use, so new times only call for a look at the content.
        times = (status.st_mtime_ns, status.st_ctime_ns)
        if times != self._times and self._content is not None:
            found = shard_checksum(self.absolute_path) if self._is_ours else self._sample()
            if found != self._content:
                return False
            self._times = times
        return True

    def _sample(self) -> str:
        """Sum up pieces that are spread from the file's start to its end. They cover a small file whole."""
        checksum = 0
        with open(self.absolute_path, "rb", buffering=0) as file:
            last = max(self.size - _SAMPLE_BYTES, 0)
            for offset in sorted({last * number // (_SAMPLES - 1) for number in range(_SAMPLES)}):
                checksum = zlib.crc32(os.pread(file.fileno(), _SAMPLE_BYTES, offset), checksum)
        return f"sample {checksum:08x} of {self.size} bytes"
