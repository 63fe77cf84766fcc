"""
Turns empty datasets into virtual ones, many at a time.

HDF5 takes about three times as long to create a virtual dataset as an empty one, because it copies the mapping
again and again. So it creates the empty ones, and this module completes them in the closed file: it appends the
mappings and points each header at its own. The three structures involved are in the HDF5 File Format
Specification 3.0: the global heap, its block for virtual datasets, and the data layout message.

For a sequence that is rows 700 to 899 of ``/targets/data/x``:

    its header as HDF5 wrote it:   shape (200, D), layout "contiguous, no address", checksum
    appended to the file:          a heap whose object 2 says "all of it is 200 rows from 700 of /targets/data/x"
    its header afterwards:         shape (200, D), layout "virtual, object 2 of that heap", new checksum

Lastly the superblock gets the new end of the file. This relies on a superblock of version 2 or 3 with 8-byte
addresses, on version 2 object headers that are all of one size, and on the old layout message having room for the new
one. The file format that lowlevel.py asks for gives all that. Each point is checked, and an
:class:`UnexpectedHDF5Error` makes the builder take the slow way.
"""

from __future__ import annotations

import os
import struct

import numpy as np

from ...support.atomic import write_at
from .lowlevel import UnexpectedHDF5Error

_PER_HEAP = 64
"""Mappings per heap collection. With these, a collection has the 4096 bytes that HDF5 demands."""
_BATCH = 256 * _PER_HEAP
_MAPPING_START = struct.pack("<BQ", 0, 1) + b".\0"  # version 0, one source, in this file
_LAYOUT_MESSAGE = 8
_EMPTY_LAYOUT = b"\3\1" + b"\xff" * 8  # version 3, contiguous, no address
_VIRTUAL_LAYOUT = np.dtype([("version", "u1"), ("kind", "u1"), ("heap", "<u8"), ("index", "<u4"), ("unused", "<u4")])
_SUPERBLOCK_BYTES = 48
_END_OF_FILE = slice(28, 36)  # in the superblock
_HEAD_BYTES = 16  # of a heap collection, and of each object in it


def make_virtual(
    descriptor: int, headers: np.ndarray, source: str, starts: np.ndarray, counts: np.ndarray, shape: tuple[int, ...]
) -> None:
    """
    Make the empty dataset at each header a view of some consecutive rows, at least one, of another in the same file.

    HDF5 must have closed the file, and created all those datasets with the same options. ``shape`` is that of a row.
    """
    superblock = bytearray(os.pread(descriptor, _SUPERBLOCK_BYTES, 0))
    _expect(superblock[8] in (2, 3) and superblock[9:11] == b"\x08\x08")
    end = int.from_bytes(superblock[_END_OF_FILE], "little")
    _expect(end >= os.fstat(descriptor).st_size and ((headers > 0) & (headers < end)).all())
    for first in range(0, len(headers), _BATCH):
        part = slice(first, first + _BATCH)
        heaps = _heaps(_mappings(source, starts[part], counts[part], shape))
        write_at(descriptor, heaps.ravel().data, end)
        heap, index = np.divmod(np.arange(len(headers[part])), _PER_HEAP)
        _point_headers(descriptor, headers[part].tolist(), end + heap * heaps.shape[1], index + 1)
        end += heaps.size
    superblock[_END_OF_FILE] = end.to_bytes(8, "little")
    _seal(np.frombuffer(superblock, np.uint8)[None])
    write_at(descriptor, superblock, 0)


def has_damaged_mappings(heap: bytes) -> bool:
    """
    Say whether a heap is one of ours, and fails a checksum. HDF5 parses a mapping before it checks, and may crash.
    """
    if (len(heap) - _HEAD_BYTES) % _PER_HEAP or heap.count(_MAPPING_START) <= _PER_HEAP // 2:
        return False
    objects = np.frombuffer(heap, np.uint8, offset=_HEAD_BYTES).reshape(_PER_HEAP, -1)
    sizes = objects[:, 8:_HEAD_BYTES].copy().view("<u8").ravel()
    padding = objects.shape[1] - _HEAD_BYTES - int(sizes[0])
    if np.median(sizes) != sizes[0] or not 0 <= padding < 8:
        return False  # It is another writer's, or the caller will find its objects out of place.
    mappings = objects[:, _HEAD_BYTES : _HEAD_BYTES + int(sizes[0])]
    return bool((_lookup3(mappings[:, :-4]) != mappings[:, -4:].copy().view("<u4").ravel()).any())


def _lookup3(rows: np.ndarray) -> np.ndarray:
    """Return HDF5's checksum, Bob Jenkins's lookup3 hash, of each row of one or more bytes."""
    # The hash takes 12 bytes a round into three words. Here each word is an array with an entry for every row.
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 12)))
    *rounds, last = np.ascontiguousarray(padded.view("<u4").T).reshape(-1, 3, len(rows))
    state = np.full((3, len(rows)), (0xDEADBEEF + rows.shape[1]) % 2**32, np.uint32)
    a, b, c = state
    for words in rounds:  # the hash's mix(), whose six lines differ only in the rotation and in the words' roles
        state += words
        for bits in (4, 6, 8, 16, 19, 4):
            a -= c
            a ^= c << bits | c >> 32 - bits
            c += b
            a, b, c = b, c, a
    state += last
    for bits in (14, 11, 25, 16, 4, 14, 24):  # its final()
        c ^= b
        c -= b << bits | b >> 32 - bits
        a, b, c = b, c, a
    return np.asarray(b)


def _mappings(source: str, starts: np.ndarray, counts: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return for each dataset a row of bytes that says: all of it is this range of the source's rows."""
    rank = 1 + len(shape)
    name = source.replace("%", "%%").encode() + b"\0"  # HDF5 reads it as a format string.
    head = _MAPPING_START + name + struct.pack("<IIBII", 2, 2, 1, 4 + 32 * rank, rank)  # a regular hyperslab
    tail = struct.pack("<IIII", 3, 1, 0, 0) + bytes(4)  # the selection "all", and room for the checksum
    axes = np.empty((len(starts), rank, 4), "<u8")
    axes[:] = [(0, 1, 1, size) for size in (0, *shape)]  # start, stride, count, block
    axes[:, 0, 0], axes[:, 0, 3] = starts, counts
    rows = np.hstack([_tiled(head, len(axes)), axes.reshape(len(axes), -1).view(np.uint8), _tiled(tail, len(axes))])
    _seal(rows)
    return rows


def _heaps(mappings: np.ndarray) -> np.ndarray:
    """Return one global heap collection per row. The last is filled up with copies that nothing refers to."""
    count, size = -(-len(mappings) // _PER_HEAP), mappings.shape[1]
    heads = np.array([np.frombuffer(struct.pack("<H6xQ", n + 1, size), np.uint8) for n in range(_PER_HEAP)])
    bodies = np.pad(np.resize(mappings, (count * _PER_HEAP, size)), ((0, 0), (0, -size % 8)))
    objects = np.hstack([np.tile(heads, (count, 1)), bodies]).reshape(count, -1)
    return np.hstack([_tiled(struct.pack("<4sB3xQ", b"GCOL", 1, _HEAD_BYTES + objects.shape[1]), count), objects])


def _point_headers(descriptor: int, addresses: list[int], heaps: np.ndarray, indices: np.ndarray) -> None:
    """Replace the layout message of each header by one that names an object of a heap."""
    size, layout = _parse_header(os.pread(descriptor, 4096, addresses[0]))
    data = bytearray().join([os.pread(descriptor, size, address) for address in addresses])
    headers = np.frombuffer(data, np.uint8).reshape(len(addresses), size)
    _expect((headers[:, layout : layout + len(_EMPTY_LAYOUT)] == _tiled(_EMPTY_LAYOUT, 1)).all())
    messages = np.zeros(len(addresses), _VIRTUAL_LAYOUT)
    messages["version"], messages["kind"], messages["heap"], messages["index"] = 4, 3, heaps, indices
    headers[:, layout : layout + messages.itemsize] = messages[:, None].view(np.uint8)
    _seal(headers)
    for header, address in zip(headers, addresses):
        write_at(descriptor, header.data, address)


def _parse_header(header: bytes) -> tuple[int, int]:
    """Return the size of a version 2 object header, and where the body of its layout message starts."""
    # Byte 5 holds flags. Its lowest two bits give the width of the size field, and the others announce more fields.
    _expect(header[:5] == b"OHDR\2" and header[5] < 4)
    position = 6 + (1 << header[5])
    end = position + int.from_bytes(header[6:position], "little")
    while position < end:
        kind, size = struct.unpack_from("<BHx", header, position)
        position += 4
        if kind == _LAYOUT_MESSAGE and size == _VIRTUAL_LAYOUT.itemsize:
            break
        position += size
    _expect(position < end)
    return end + 4, position


def _seal(rows: np.ndarray) -> None:
    """Put the checksum of each row into its last four bytes."""
    rows[:, -4:] = _lookup3(rows[:, :-4]).astype("<u4")[:, None].view(np.uint8)


def _tiled(data: bytes, count: int) -> np.ndarray:
    return np.broadcast_to(np.frombuffer(data, np.uint8), (count, len(data)))


def _expect(condition: object) -> None:
    if not condition:
        raise UnexpectedHDF5Error("lays out its headers in an unknown way")
