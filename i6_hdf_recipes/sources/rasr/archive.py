"""
One RASR archive: a file of records, or a directory of files. Either maps names to byte strings.

A file archive is little-endian throughout, and a name is stored as a u32 size followed by its bytes::

    "SP_ARC1\\0", and one byte that says whether the table is valid
    for each record:  start tag, name, u32 size, u32 gzipped size or 0, u32 zero, the content, end tag
    the table:        u32 count, and for each record its name, u64 offset of its sizes, and both sizes again
                      a list of the holes that removed records have left
    u64 offset of the holes, u64 offset of the table

In a directory archive, an entry's name is its path below the directory, and the file is its content, maybe gzipped.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections import Counter
from typing import BinaryIO, Iterator, Tuple

from ...errors import DataError
from ...support.files import files_below

Entry = Tuple[int, int, int]
"""The offset of a record's sizes, the size of its content, and its gzipped size or 0."""
OWN_FILE = -1
"""Stands in place of the offset for an entry of a directory archive, which is a whole file."""

ATTRIBUTES = b".attribs"
"""A segment's name with this suffix names the entry that describes it."""

MAX_ENTRY_BYTES = 2**31
MAX_NAME_BYTES = 2**14
RESTORE = "restore the cache or let RASR write it again"

_MAGIC = b"SP_ARC1\0"
_FIRST_RECORD = len(_MAGIC) + 1
_START, _END = b"\x55\xaa\x55\xaa", b"\xaa\x55\xaa\x55"
_U32 = struct.Struct("<I")
_SIZES = struct.Struct("<III")
_TABLE_ROW = struct.Struct("<QII")
_TRAILER = struct.Struct("<QQ")


def list_archive(path: str, notes: Counter[str]) -> dict[bytes, Entry]:
    """Return the segments of an archive by name, in RASR's order and without the ``.attribs`` entries."""
    records = _list_directory(path) if os.path.isdir(path) else _list_file(path, notes)
    entries: dict[bytes, Entry] = {}
    for name, entry in records:
        if name.endswith(ATTRIBUTES):
            continue
        if name in entries:
            notes[f"{path}: records skipped because an earlier one has their name"] += 1
        else:
            entries[name] = entry
    return entries


def sign_of_loss(path: str) -> str | None:
    """Say why an archive that :func:`list_archive` has read may lack segments, or return None."""
    if os.path.isdir(path):
        return None if os.listdir(path) else f"the folder {path} is empty"
    with open(path, "rb") as file:
        has_table = file.read(_FIRST_RECORD)[-1]
    return None if has_table else f"{path} has no table, so its writer was killed or is still running"


def list_attributes(path: str) -> dict[bytes, Entry]:
    return {name: entry for name, entry in _list_file(path, Counter()) if name.endswith(ATTRIBUTES)}


def read_entry(descriptor: int, name: bytes, entry: Entry) -> memoryview:
    """Return the content of an entry, unpacked. The caller adds the file and the segment to an error."""
    offset, size, packed_size = entry
    if size > MAX_ENTRY_BYTES or packed_size > MAX_ENTRY_BYTES:
        raise DataError(f"the entry claims {size} bytes, and the limit is {MAX_ENTRY_BYTES}; {RESTORE}")
    if offset == OWN_FILE:
        return _read_own_file(descriptor)
    head = _START + _U32.pack(len(name)) + name
    total = len(head) + _SIZES.size + (packed_size or size) + len(_END)
    record = os.pread(descriptor, total, max(offset - len(head), 0))
    if len(record) != total or not record.startswith(head) or not record.endswith(_END):
        raise DataError(f"its record is not where the table says, or is cut short; {RESTORE}")
    data = memoryview(record)[len(head) + _SIZES.size : -len(_END)]
    return _gunzip(data, size) if packed_size else data


def _read_own_file(descriptor: int) -> memoryview:
    with open(descriptor, "rb", closefd=False) as file:
        data = file.read()
    if data.startswith(_MAGIC):
        raise DataError("it is a whole cache; pass the caches in this folder, not the folder")
    if data.startswith(b"\x1f\x8b"):
        return _gunzip(memoryview(data), None)
    return memoryview(data)


def _gunzip(data: memoryview, size: int | None) -> memoryview:
    """Unpack at most one byte more than the expected size, so that corrupt data cannot fill the memory."""
    inflater = zlib.decompressobj(31)
    try:
        content = inflater.decompress(data, MAX_ENTRY_BYTES if size is None else size + 1)
    except zlib.error as error:
        raise DataError(f"its compressed data is corrupt ({error}); {RESTORE}") from error
    if not inflater.eof or size not in (None, len(content)):
        raise DataError(f"its compressed data is cut short or has the wrong size; {RESTORE}")
    return memoryview(content)


def _list_directory(path: str) -> list[tuple[bytes, Entry]]:
    sizes = {os.fsencode(os.path.relpath(file, path)): os.path.getsize(file) for file in files_below(path)}
    return [(name, (OWN_FILE, sizes[name], 0)) for name in sorted(sizes)]


def _list_file(path: str, notes: Counter[str]) -> list[tuple[bytes, Entry]]:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        header = file.read(_FIRST_RECORD)
        if header[:-1] != _MAGIC:
            raise DataError(f"{path} is not a RASR cache; pass a cache, its folder, or a list named *.bundle")
        has_table = header[-1]
        try:
            if has_table:
                return list(_read_table(file, size))
            records, broken = _scan_records(file, size)
        except (struct.error, ValueError) as error:
            raise DataError(f"{path} is cut short or corrupt ({error}); {RESTORE}") from error
    if broken:
        notes[f"{path}: records skipped because they are cut short"] += broken
    return records


def _read_table(file: BinaryIO, size: int) -> Iterator[tuple[bytes, Entry]]:
    file.seek(max(size - _TRAILER.size, 0))
    holes_start, start = _TRAILER.unpack(file.read())
    if not _FIRST_RECORD <= start <= size - _TRAILER.size - _U32.size:
        raise ValueError("it does not end in a table")
    # The table follows the end tag of the last record, unless the archive has no record.
    file.seek(start - len(_END))
    if file.read(len(_END)) != _END and start != _FIRST_RECORD:
        raise ValueError("it does not end in a table")
    (count,) = _U32.unpack(file.read(_U32.size))
    for _ in range(count):
        name = _read_name(file)
        entry = offset, content_size, packed_size = _TABLE_ROW.unpack(file.read(_TABLE_ROW.size))
        if not name or offset + _SIZES.size + (packed_size or content_size) + len(_END) > start:
            raise ValueError(f"the entry {name[:200]!r} lies outside the file")
        yield name, entry
    # The holes must follow at once. i6_core's writer stores 0 as their offset, which passes.
    if file.tell() < holes_start < size:
        raise ValueError("its table has more entries than it counts")


def _scan_records(file: BinaryIO, size: int) -> tuple[list[tuple[bytes, Entry]], int]:
    """
    Walk an archive without a table. Return its whole records, and the number of those that are cut short.

    A killed writer leaves its last record incomplete. If it had reopened the archive, parts of the old table follow.
    """
    records: list[tuple[bytes, Entry]] = []
    broken = 0
    while _skip_to_record(file):
        try:
            name = _read_name(file)
            offset = file.tell()
            content_size, packed_size, _ = _SIZES.unpack(file.read(_SIZES.size))
        except struct.error:
            return records, broken + 1
        file.seek(min(size, file.tell() + (packed_size or content_size)))
        if file.read(len(_END)) != _END:
            broken += 1
        elif name:  # A record without a name is the hole that a removed one has left.
            records.append((name, (offset, content_size, packed_size)))
    return records, broken


def _skip_to_record(file: BinaryIO) -> bool:
    """Move behind the next start tag, and say whether there was one."""
    step = len(_START)  # It nearly always comes at once. If not, the search goes on in large steps.
    while len(data := file.read(step)) >= len(_START):
        if (found := data.find(_START)) >= 0:
            file.seek(found + len(_START) - len(data), os.SEEK_CUR)
            return True
        file.seek(1 - len(_START), os.SEEK_CUR)  # The tag may lie across the end of this piece.
        step = 2**16
    return False


def _read_name(file: BinaryIO) -> bytes:
    (length,) = _U32.unpack(file.read(_U32.size))
    if length > MAX_NAME_BYTES:
        raise ValueError(f"a name claims {length} bytes")
    return file.read(length)
