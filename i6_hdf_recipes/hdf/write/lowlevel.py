"""HDF5 calls for writing, set up so that the bytes are reproducible and a full disk is an ordinary error."""

from __future__ import annotations

import contextlib
import io
import os
from typing import Any, Callable, Iterator

import h5py
import numpy as np
from h5py import h5d, h5f, h5g, h5p, h5s, h5t

from ...support.atomic import write_at

ALIGNMENT = 2**16
"""Datasets of at least this size start at a multiple of it."""


class UnexpectedHDF5Error(RuntimeError):
    """This release of HDF5 does not lay out a file as the quick way of writing assumes. The text says what it does."""


class _ForgivingFile(io.RawIOBase):
    """Keeps write errors from HDF5, which cannot close a file after one and may then crash the process."""

    def __init__(self, descriptor: int, protected: range) -> None:
        self.descriptor = descriptor
        self.protected = protected
        self.position = 0
        self.error: Exception | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (os.fstat(self.descriptor).st_size if whence == os.SEEK_END else 0)
        return self.position

    def tell(self) -> int:
        return self.position

    def readinto(self, buffer: Any) -> int:
        return os.preadv(self.descriptor, [buffer], self.position)

    def write(self, data: Any) -> int:
        self._change(self.position, self.position + len(data), write_at, data, self.position)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        size = self.position if size is None else size
        self._change(size, self.protected.stop, os.ftruncate, size)
        return size

    def _change(self, start: int, stop: int, function: Callable[..., None], *arguments: Any) -> None:
        """Call a function that changes the bytes from start to stop, unless any of them is protected."""
        if max(start, self.protected.start) < min(stop, self.protected.stop):
            self.error = self.error or UnexpectedHDF5Error("puts its own structures where the data lies")
            return
        try:
            function(self.descriptor, *arguments)
        except OSError as error:
            self.error = self.error or OSError(error.errno, error.strerror)


@contextlib.contextmanager
def edit_hdf5(descriptor: int, create: bool = False, protected: range = range(0)) -> Iterator[h5py.File]:
    """
    Open an HDF5 file by its descriptor. It needs no name and takes no lock. A write error is raised on closing.

    HDF5 does not know of the protected bytes yet. If it tries to change them, that is an :class:`UnexpectedHDF5Error`.
    """
    target = _ForgivingFile(descriptor, protected)
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_fileobj_driver(h5py.h5fd.fileobj_driver, target)
    access.set_libver_bounds(h5f.LIBVER_V18, h5f.LIBVER_V110)  # Older formats slow down in large groups.
    access.set_alignment(ALIGNMENT, ALIGNMENT)
    name = repr(target).encode()
    try:
        if create:
            handle = h5f.create(name, h5f.ACC_TRUNC, fapl=access, fcpl=creation_options(h5p.FILE_CREATE))
        else:
            handle = h5f.open(name, h5f.ACC_RDWR, fapl=access)
        with h5py.File(handle) as file:
            yield file
    finally:
        access.close()
        if target.error:
            raise target.error


def creation_options(kind: h5p.PropClassID) -> Any:
    """Return a property list without time stamps, which would make the bytes differ from run to run."""
    options = h5p.create(kind)
    options.set_obj_track_times(False)
    return options


def make_group(parent: h5py.Group, name: str) -> h5py.Group:
    return h5py.Group(h5g.create(parent.id, name.encode(), gcpl=creation_options(h5p.GROUP_CREATE)))


def allocate(file: h5py.File, path: str, shape: tuple[int, ...], dtype: np.dtype) -> h5py.Dataset:
    """Create a contiguous dataset whose space is reserved, but not written."""
    options = creation_options(h5p.DATASET_CREATE)
    options.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    options.set_fill_time(h5d.FILL_TIME_NEVER)
    datatype, space = h5t.py_create(dtype, logical=True), h5s.create_simple(shape)
    dataset = h5py.Dataset(h5d.create(file.id, None, datatype, space, options))
    # Name it at once: HDF5 deletes a dataset that was still nameless when its header dropped out of the metadata
    # cache, even if it is given a name later.
    file[path] = dataset
    return dataset
