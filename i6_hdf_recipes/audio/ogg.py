"""Checks the pages of an Ogg file. Decoders pass over a damaged one, and stop without a word where the file does."""

from __future__ import annotations

import io
import struct
import zlib
from typing import IO, Iterator, NamedTuple

import numpy as np

from .containers import tag_size
from .faults import CUT_SHORT, UnreadableError

# A page is a header, whose last byte counts the one-byte sizes of segments that follow, and then those segments.
_HEADER = struct.Struct("<5xBqIIIB")
_SERIAL, _CHECKSUM = slice(14, 18), slice(22, 26)
_FIRST_PAGE, _LAST_PAGE = 2, 4
_MAX_PAGE_SIZE = 2**16
_MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_VORBIS_HEADER = struct.Struct("<7s4xBI12xB")
"""A signature, channels, rate, and the logarithms of the two block sizes."""
_DAMAGED = "it is damaged, as the checksums or the starts of its pages show; restore the file"


class _Page(NamedTuple):
    start: int
    end: int
    flags: int
    samples: int
    """How many the stream has up to the end of this page."""
    serial: int
    number: int
    sizes: bytes
    segments: bytes


def _checked_pages(file: IO[bytes]) -> Iterator[_Page]:
    """
    Yield the pages. After the last, refuse the file if any is damaged, or if that one is not marked as the last.

    The checksum is linear, and zeros in front do not change it. So all pages are combined by XOR, with their ends
    aligned, and so are the checksums that they state. Checking that one pair takes a quarter of the time.
    """
    combined = np.zeros(_MAX_PAGE_SIZE, np.uint8)
    position = flags = checksums = longest = file.seek(0)
    while header := file.read(_HEADER.size):
        if not header.startswith(b"OggS"):
            if size := tag_size(header):
                position = file.seek(position + size)
                continue
            if b"OggS" in file.read(_MAX_PAGE_SIZE):
                raise UnreadableError(_DAMAGED)
            break  # Other bytes after the last page do no harm.
        sizes = file.read(header[-1])
        segments = file.read(size := sum(sizes))
        page = b"".join((header[: _CHECKSUM.start], b"\0\0\0\0", header[-1:], sizes, segments))
        if len(header) < _HEADER.size or len(page) < _HEADER.size + header[-1] + size:
            raise UnreadableError(CUT_SHORT)
        flags, samples, serial, number, checksum, _ = _HEADER.unpack(header)
        end = combined[-len(page) :]
        end ^= np.frombuffer(page, np.uint8)
        checksums, longest = checksums ^ checksum, max(longest, len(page))
        yield _Page(position, position := position + len(page), flags, samples, serial, number, sizes, segments)
    if _checksum(bytearray(combined[-longest:].data)) != checksums.to_bytes(4, "little"):
        raise UnreadableError(_DAMAGED)
    if not flags & _LAST_PAGE:
        raise UnreadableError(CUT_SHORT)


def ogg_links(file: IO[bytes]) -> list[tuple[int, int]]:
    """Return the start and end of each of the Ogg files that were joined into this one. Mostly there is only one."""
    starts, end, flags = [], 0, 0
    for page in _checked_pages(file):
        # A link with several streams, such as sound and pictures, begins with the first pages of all of them.
        if page.flags & _FIRST_PAGE and not flags & _FIRST_PAGE:
            starts.append(page.start)
        end, flags = page.end, page.flags
    return list(zip(starts, [*starts[1:], end]))


def measure_vorbis(data: bytes) -> tuple[int, int, int] | None:
    """
    Return the rate, channels and length of a plain Ogg Vorbis file, or None if only decoding it can tell.

    The length that the last page states is wrong for a file that was cut out of a stream, or lacks a page. So it is
    believed only if the packets add up to it, which takes a small part of the time of decoding.
    """
    *_, stated, serials, numbers, tables, segments = zip(*_checked_pages(io.BytesIO(data)))
    signature, channels, rate, logs = _VORBIS_HEADER.unpack_from(segments[0].ljust(_VORBIS_HEADER.size))
    if signature != b"\x01vorbis" or not rate * channels or len(set(serials)) > 1 or numbers != (*range(len(stated)),):
        return None
    content, sizes = (np.frombuffer(b"".join(parts), np.uint8) for parts in (segments, tables))
    # A shorter segment ends its packet. Three packets are headers.
    starts = np.add.accumulate(sizes.astype(np.intp))[sizes < 255][2:-1]
    first = next((number for number, count in enumerate(stated) if count > 0), len(stated))
    first_packets = len(b"".join(tables[: first + 1]).replace(b"\xff", b"")) - 3
    if first >= len(stated) - 1 or first_packets < 2 or starts[-1] >= len(content):
        return None
    # The usual encoders mark a long block with the second bit of its packet. With another, the sums do not agree.
    marks = (content[starts] & 2).tobytes()
    short, long = 1 << (logs & 15), 1 << (logs >> 4)

    def samples_of(marks: bytes) -> int:
        """Blocks overlap, so each two neighbours give a quarter of their sizes."""
        return (2 * short * (len(marks) - 1) + (long - short) * (marks[1:].count(2) + marks[:-1].count(2))) // 4

    surplus = samples_of(marks) - stated[-1]  # The last page cuts off what fills up the last block.
    is_right = samples_of(marks[:first_packets]) == stated[first] and 0 <= surplus < (
        long if any(marks[-2:]) else short
    )
    return (rate, channels, stated[-1]) if is_right else None


def with_fixed_serial(data: bytes) -> bytes:
    """Set the serial number of every page to 0. libsndfile draws it at random, and has no option for it."""
    pages = [bytearray(data[page.start : page.end]) for page in _checked_pages(io.BytesIO(data))]
    for page in pages:
        page[_SERIAL] = page[_CHECKSUM] = bytes(4)
        page[_CHECKSUM] = _checksum(page)
    return b"".join(pages)


def _checksum(page: bytearray) -> bytes:
    """
    Return the CRC-32 of a page that has zeros in the place of its checksum.

    zlib's CRC is far quicker than a loop in Python, and has the same polynomial. But it takes the bits of each byte in
    the other order, and inverts the state before and after. So the bits are mirrored on the way in and out, and both
    inversions are undone.
    """
    state = zlib.crc32(page.translate(_MIRRORED_BYTES), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return state.to_bytes(4, "big").translate(_MIRRORED_BYTES)
