"""Reads NumPy's files piece by piece. It never unpickles, and allocates only what a file really holds."""

from __future__ import annotations

import contextlib
import functools
import io
import math
import os
import tokenize
import zipfile
from collections import Counter
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ..errors import DataError
from ..support.zip_members import ZIP_ERRORS, check_directory, read_zip_member

_DAMAGE = (*ZIP_ERRORS, TypeError, OverflowError, SyntaxError, tokenize.TokenError)
"""What NumPy's parser of headers and the zipfile module raise for a damaged file."""

_LONGEST_HEADER = 2**14
"""NumPy itself refuses a header of more than 10,000 bytes."""


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    size: int
    """The header's own size in bytes. The values follow it."""

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize


@contextlib.contextmanager
def reading(where: str) -> Iterator[None]:
    """Turn what the functions of this module raise for a damaged file into a :class:`DataError`."""
    try:
        yield
    except _DAMAGE as error:
        raise DataError(f"{where}: cannot be read ({error}); save numeric arrays, without pickles, again") from error


def read_header(path: str) -> NpyHeader:
    """Return the header of an ``.npy`` file, having checked that the file holds all values."""
    with open(path, "rb") as file:
        return _header_of(file.read(_LONGEST_HEADER), os.fstat(file.fileno()).st_size)


def read_array(content: bytes) -> np.ndarray:
    """Return the array of an ``.npy`` file, as a view of its bytes."""
    header = _header_of(content, len(content))
    values = np.frombuffer(content, header.dtype, math.prod(header.shape), header.size)
    return values.reshape(header.shape, order="F" if header.fortran_order else "C")


def read_rows(file: io.BufferedReader, header: NpyHeader, start: int, count: int) -> np.ndarray:
    """Return ``array[start : start + count]`` of an ``.npy`` file, without reading the rest."""
    if header.fortran_order:
        # A row is scattered over the whole file, so the file is mapped, for this one call. Other files are not: a
        # map counts in full against a cluster's limit on virtual memory.
        mapped = np.memmap(file, header.dtype, "r", header.size, header.shape, order="F")
        return np.array(mapped[start : start + count], order="C")
    file.seek(header.size + start * header.row_bytes)
    return np.frombuffer(file.read(count * header.row_bytes), header.dtype).reshape(count, *header.shape[1:])


def list_members(path: str, notes: Counter[str]) -> list[tuple[str, Sequence[int]]]:
    """Return the keys of an ``.npz`` file, and each with the numbers by which :func:`read_member` finds it."""
    with open(path, "rb") as file, zipfile.ZipFile(file) as archive:
        check_directory(file, archive.infolist(), ".npy")
        files = [member for member in archive.infolist() if not member.filename.endswith("/")]
    members = [member for member in files if member.filename.endswith(".npy")]
    if len(members) < len(files):
        notes["files in the archive that are no .npy files, and were skipped"] += len(files) - len(members)
    file_size = os.path.getsize(path)
    for member in members:
        if member.header_offset + member.compress_size > file_size:
            raise ValueError(f"{member.filename!r} would end after the file")
    places = [(m.header_offset, m.compress_type, m.compress_size, m.file_size, m.CRC) for m in members]
    return [(member.filename[: -len(".npy")], place) for member, place in zip(members, places)]


def read_member(file: io.BufferedReader, key: str, place: Sequence[int]) -> np.ndarray:
    """Return one array of an ``.npz`` file, having compared its checksum."""
    member = zipfile.ZipInfo(f"{key}.npy")
    member.header_offset, member.compress_type, member.compress_size, member.file_size, member.CRC = place
    return read_array(read_zip_member(file, member))


def _header_of(start: bytes, file_size: int) -> NpyHeader:
    # The header is a magic string of 6 bytes, a version of 2, the size of a text, and that text.
    text_start = 10 if start[6:7] == b"\x01" else 12
    header = _parse_header(start[: text_start + int.from_bytes(start[8:text_start], "little")])
    needed = header.size + math.prod(header.shape) * header.dtype.itemsize
    if needed > file_size:
        raise ValueError(f"it is cut short: an array of shape {header.shape} needs {needed} bytes, not {file_size}")
    return header


@functools.lru_cache(maxsize=4096)
def _parse_header(content: bytes) -> NpyHeader:
    """Parse a header. The result is cached, since parsing takes longer than reading a small array."""
    file = io.BytesIO(content)
    if np.lib.format.read_magic(file) == (1, 0):
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects")
    if any(size < 0 for size in shape):
        raise ValueError(f"its shape is {shape}")
    return NpyHeader(shape, fortran_order, dtype, len(content))
