"""One RASR archive: a file of records, or a directory of files. It maps names to byte strings."""

from __future__ import annotations

__all__ = ["RESTORE", "Entry", "list_archive", "read_entry"]

import os
import struct
import warnings
import zlib
from typing import BinaryIO, Tuple

from ...errors import DataError, DataWarning
from ...support.files import files_below

Entry = Tuple[int, int, int]
"""Offset of the record's sizes, size of the content, and its size in gzip or 0. In a directory the offset is -1."""

MAX_ENTRY_BYTES = 2**31
MAX_NAME_BYTES = 2**14

_MAGIC = b"SP_ARC1\0"
_FIRST_RECORD = len(_MAGIC) + 1
_START, _END = b"\x55\xaa\x55\xaa", b"\xaa\x55\xaa\x55"
_U32, _SIZES, _TABLE_ROW, _TRAILER = map(struct.Struct, ("<I", "<III", "<QII", "<QQ"))
RESTORE = "restore the cache or let RASR write it again"


def list_archive(path: str) -> dict[bytes, Entry]:
    """The segments of an archive, in RASR's order, without the ``.attribs`` entries."""
    if os.path.isdir(path):
        entries = _list_directory(path)
    else:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            header = file.read(_FIRST_RECORD)
            if header[:-1] != _MAGIC:
                raise DataError(f"{path} is not a RASR cache; pass a cache, its folder, or a list named *.bundle")
            try:
                entries = _read_table(file, size) if header[-1] else _scan(file, size)
            except (struct.error, ValueError) as error:
                raise DataError(f"{path} is cut short or corrupt ({error}); {RESTORE}") from error
        if not header[-1]:
            warnings.warn(
                f"{path} has no table, so its writer was killed or is still running. Segments may be missing",
                DataWarning,
                stacklevel=2,
            )
    return {name: entry for name, entry in entries.items() if not name.endswith(b".attribs")}


def read_entry(path: str, descriptor: int, name: bytes, entry: Entry) -> memoryview:
    """The content of an entry of the archive at ``path``, which is open as ``descriptor``."""
    offset, size, packed_size = entry
    if max(size, packed_size) > MAX_ENTRY_BYTES:
        raise DataError(f"the entry claims {size} bytes, and the limit is {MAX_ENTRY_BYTES}; {RESTORE}")
    if offset < 0:
        with open(os.path.join(os.fsencode(path), name), "rb") as file:
            data = memoryview(file.read())
        if bytes(data[: len(_MAGIC)]) == _MAGIC:
            raise DataError("it is a whole cache; pass the caches in this folder, not the folder")
        return _gunzip(data, None) if bytes(data[:2]) == b"\x1f\x8b" else data
    head = _START + _U32.pack(len(name)) + name
    total = len(head) + _SIZES.size + (packed_size or size) + len(_END)
    record = os.pread(descriptor, total, max(offset - len(head), 0))
    if len(record) != total or not record.startswith(head) or not record.endswith(_END):
        raise DataError(f"its record is not where the table says, or is cut short; {RESTORE}")
    data = memoryview(record)[len(head) + _SIZES.size : -len(_END)]
    return _gunzip(data, size) if packed_size else data


def _gunzip(data: memoryview, size: int | None) -> memoryview:
    inflater = zlib.decompressobj(31)
    try:
        content = inflater.decompress(data, MAX_ENTRY_BYTES if size is None else size + 1)
    except zlib.error as error:
        raise DataError(f"its compressed data is corrupt ({error}); {RESTORE}") from error
    if not inflater.eof or size not in (None, len(content)):
        raise DataError(f"its compressed data is cut short or has the wrong size; {RESTORE}")
    return memoryview(content)


def _read_table(file: BinaryIO, size: int) -> dict[bytes, Entry]:
    file.seek(max(size - _TRAILER.size, 0))
    holes_start, start = _TRAILER.unpack(file.read())
    if not _FIRST_RECORD <= start <= size - _TRAILER.size - _U32.size:
        raise ValueError("it does not end in a table")
    file.seek(start - len(_END))
    if file.read(len(_END)) != _END and start != _FIRST_RECORD:
        raise ValueError("it does not end in a table")
    entries: dict[bytes, Entry] = {}
    for _ in range(_U32.unpack(file.read(4))[0]):
        name = _read_name(file)
        entry = offset, content_size, packed_size = _TABLE_ROW.unpack(file.read(_TABLE_ROW.size))
        if not name or offset + _SIZES.size + (packed_size or content_size) + len(_END) > start:
            raise ValueError(f"the entry {name[:200]!r} lies outside the file")
        entries.setdefault(name, entry)
    if file.tell() < holes_start < size:  # i6_core's writer stores 0 here
        raise ValueError("its table has more entries than it counts")
    return entries


def _scan(file: BinaryIO, size: int) -> dict[bytes, Entry]:
    """Walk the records of an archive without a table. The last may be cut short, or be followed by an old table."""
    entries: dict[bytes, Entry] = {}
    while _skip_to_record(file):
        try:
            name = _read_name(file)
            offset = file.tell()
            content_size, packed_size, _ = _SIZES.unpack(file.read(_SIZES.size))
        except struct.error:
            break
        file.seek(min(size, file.tell() + (packed_size or content_size)))
        if file.read(len(_END)) == _END and name:
            entries.setdefault(name, (offset, content_size, packed_size))
    return entries


def _skip_to_record(file: BinaryIO) -> bool:
    """Move behind the next start tag."""
    step = len(_START)
    while len(data := file.read(step)) >= len(_START):
        if (found := data.find(_START)) >= 0:
            file.seek(found + len(_START) - len(data), os.SEEK_CUR)
            return True
        file.seek(1 - len(_START), os.SEEK_CUR)
        step = 2**16
    return False


def _read_name(file: BinaryIO) -> bytes:
    (length,) = _U32.unpack(file.read(4))
    if length > MAX_NAME_BYTES:
        raise ValueError(f"a name claims {length} bytes")
    return file.read(length)


def _list_directory(path: str) -> dict[bytes, Entry]:
    sizes = {os.fsencode(os.path.relpath(file, path)): os.path.getsize(file) for file in files_below(path)}
    return {name: (-1, sizes[name], 0) for name in sorted(sizes)}
