"""Checks the pages of an Ogg file. Decoders pass over a damaged one, and stop without a word where the file does."""

from __future__ import annotations

import io
import os
import struct
import zlib
from typing import IO, Iterator

import numpy as np

from .containers import tag_size
from .faults import CUT_SHORT, UnreadableError

# A page is a header, whose last byte counts the one-byte sizes of segments that follow, and then those segments.
_HEADER = struct.Struct("<5xBqII5x")
"""Flags, the number of samples up to the end of the page, the serial number of its stream, and its own number."""
_SERIAL, _CHECKSUM = slice(14, 18), slice(22, 26)
_FIRST_PAGE, _LAST_PAGE = 2, 4
_MAX_PAGE_SIZE = 2**16
_MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_VORBIS_HEADER = struct.Struct("<7s4xBI12xB")
"""A signature, channels, rate, and the logarithms of the two block sizes."""


def checked_pages(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the position and the bytes of each page. Refuse a damaged one, and a last one that is not marked so."""
    file_size = file.seek(0, os.SEEK_END)
    position = flags = file.seek(0)
    while position < file_size:
        header = file.read(_HEADER.size)
        if not header.startswith(b"OggS"):
            if size := tag_size(header):
                position = file.seek(position + size)
                continue
            if b"OggS" in file.read(_MAX_PAGE_SIZE):
                raise _damaged(position)
            break  # Other bytes after the last page do no harm.
        sizes = file.read(header[-1])
        size = sum(sizes)
        page = header + sizes + file.read(size)
        if len(page) < _HEADER.size + header[-1] + size:
            raise UnreadableError(CUT_SHORT)
        if _checksum(page) != page[_CHECKSUM]:
            raise _damaged(position)
        yield position, page
        position, flags = position + len(page), header[5]
    if not flags & _LAST_PAGE:
        raise UnreadableError(CUT_SHORT)


def ogg_links(file: IO[bytes]) -> list[tuple[int, int]]:
    """Return the start and end of each of the Ogg files that were joined into this one. Mostly there is only one."""
    starts, end, flags = [], 0, 0
    for position, page in checked_pages(file):
        # A link with several streams, such as sound and pictures, begins with the first pages of all of them.
        if page[5] & _FIRST_PAGE and not flags & _FIRST_PAGE:
            starts.append(position)
        end, flags = position + len(page), page[5]
    return list(zip(starts, [*starts[1:], end]))


def measure_vorbis(data: bytes) -> tuple[int, int, int] | None:
    """
    Return the rate, channels and length of a plain Ogg Vorbis file, or None if only decoding it can tell.

    The length that the last page states is wrong for a file that was cut out of a stream, or lacks a page. So it is
    believed only if the packets add up to it. That takes a fiftieth of the time of decoding.
    """
    pages = [page for _, page in checked_pages(io.BytesIO(data))]
    _, stated, serials, numbers = zip(*map(_HEADER.unpack_from, pages))
    tables = [page[_HEADER.size : _HEADER.size + page[_HEADER.size - 1]] for page in pages]
    content = b"".join([page[_HEADER.size + len(table) :] for page, table in zip(pages, tables)])
    signature, channels, rate, logs = _VORBIS_HEADER.unpack_from(content.ljust(_VORBIS_HEADER.size))
    if signature != b"\x01vorbis" or not rate * channels or len(set(serials)) > 1 or numbers != (*range(len(pages)),):
        return None
    sizes = np.frombuffer(b"".join(tables), np.uint8)
    starts = sizes.cumsum()[sizes < 255][2:-1]  # A shorter segment ends its packet. Three packets are headers.
    first = next((number for number, count in enumerate(stated) if count > 0), len(pages))
    if first >= len(pages) - 1 or len(starts) < 2 or starts[-1] >= len(content):
        return None
    # The usual encoders mark a long block with the second bit of its packet. With another, the sums do not agree.
    blocks = np.where(np.frombuffer(content, np.uint8)[starts] & 2, 1 << (logs >> 4), 1 << (logs & 15))
    decoded = (blocks[:-1] + blocks[1:]).cumsum() // 4  # Blocks overlap, so the first packet gives no samples.
    packets = len(b"".join(tables[: first + 1]).replace(b"\xff", b"")) - 3
    if packets < 2 or decoded[packets - 2] != stated[first] or not decoded[-1] - blocks[-2:].max() < stated[-1]:
        return None
    return (rate, channels, stated[-1]) if stated[-1] <= decoded[-1] else None


def with_fixed_serial(data: bytes) -> bytes:
    """Set the serial number of every page to 0. libsndfile draws it at random, and has no option for it."""
    pages = [bytearray(page) for _, page in checked_pages(io.BytesIO(data))]
    for page in pages:
        page[_SERIAL] = bytes(4)
        page[_CHECKSUM] = _checksum(page)
    return b"".join(pages)


def _checksum(page: bytes | bytearray) -> bytes:
    """
    Return the CRC-32 that a page should have. It is computed with zeros in the place of the checksum itself.

    zlib's CRC is far quicker than a loop in Python, and has the same polynomial. But it takes the bits of each byte in
    the other order, and inverts the state before and after. So the bits are mirrored on the way in and out, and both
    inversions are undone.
    """
    blanked = bytearray(page)
    blanked[_CHECKSUM] = bytes(4)
    state = zlib.crc32(blanked.translate(_MIRRORED_BYTES), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return state.to_bytes(4, "big").translate(_MIRRORED_BYTES)


def _damaged(position: int) -> UnreadableError:
    return UnreadableError(f"it is damaged in its page at byte {position}; restore the file")
