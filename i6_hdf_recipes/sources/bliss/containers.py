"""
Compares what an audio file's container says of its size with what is there.

No decoder does that: libsndfile and FFmpeg both read half of a WAV file as if it were a shorter recording.
"""

from __future__ import annotations

__all__ = [
    "CUT_SHORT",
    "UnreadableError",
    "check_whole",
    "has_unstated_samples",
    "read_at",
    "tag_size",
]

import os
import re
from typing import IO, Literal, NamedTuple

from ...errors import DataError

CUT_SHORT = "it is cut short; restore the file, or encode it again if it is meant to end there"

_MAX_PADDING = 4096
"""This many bytes of unknown meaning after the samples are taken for padding, and more for further samples."""
_ANOTHER_FILE = re.compile(
    rb"\0{0,7}((RIFF|RIFX|RF64)....WAVE|FORM....AIF|riff\x2e\x91|caff\0\x01|\.snd\0\0|NIST_1A)", re.DOTALL
)
"""How a file of one of these formats starts, after the zeros that may align the end of the one before."""


class UnreadableError(DataError):
    """A recording cannot give the samples of a segment. The message reads "it <fault>; <remedy>"."""


class _ChunkFormat(NamedTuple):
    """A container that is a row of chunks, each with an id, a size and its content."""

    first_chunk: int
    samples_id: bytes
    byte_order: Literal["little", "big"]
    id_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_counts_header: bool = False


_CHUNK_FORMATS = {
    b"RIFF": _ChunkFormat(12, b"data", "little"),
    b"RIFX": _ChunkFormat(12, b"data", "big"),
    b"RF64": _ChunkFormat(12, b"data", "little"),
    b"FORM": _ChunkFormat(12, b"SSND", "big"),  # AIFF
    b"caff": _ChunkFormat(8, b"data", "big", size_bytes=8, alignment=1),
    b"riff": _ChunkFormat(
        40, b"data", "little", id_bytes=16, size_bytes=8, alignment=8, size_counts_header=True
    ),  # W64
}


def check_whole(file: IO[bytes]) -> None:
    """
    Refuse a WAV, AIFF, CAF, AU or SPHERE file that ends before its samples do, or that is followed by another.

    :param file: an audio file of any format
    """
    start, size = _stated_samples(file)
    if start + size > file.seek(0, os.SEEK_END):
        if not _is_placeholder(size):  # With one, every decoder just stops at the end of the file.
            raise UnreadableError(CUT_SHORT)
    elif size and _ANOTHER_FILE.match(read_at(file, start + size, 24)):
        raise UnreadableError("it is several audio files in a row; split them, or join their samples under one header")


def has_unstated_samples(file: IO[bytes]) -> bool:
    """
    Say whether a WAV file has more samples than its header states.

    A program that writes to a pipe, or that is killed, cannot go back to put the right sizes into the header. They stay
    at 0, or at those of the first block.

    :param file: an audio file of any format
    """
    header = read_at(file, 0, 12)
    if header[:4] not in (b"RIFF", b"RF64"):
        return False
    start, size = _stated_samples(file)
    end = start + size
    rest = file.seek(0, os.SEEK_END) - end
    if not start or rest <= 0 or _is_metadata(read_at(file, end, 20), rest):
        return False
    if size == 0:
        return True
    announces_further_chunks = 8 + int.from_bytes(header[4:8], "little") > end + 1
    if announces_further_chunks or rest <= _MAX_PADDING:
        return False
    file.seek(end)
    return any(piece.strip(b"\0") for piece in iter(lambda: file.read(2**16), b""))  # Only zeros are padding too.


def read_at(file: IO[bytes], position: int, size: int) -> bytes:
    """
    Read some bytes of a file, or fewer where it ends.

    :param file: opened for reading bytes
    :param position: of the first byte
    :param size: how many
    """
    file.seek(position)
    return file.read(size)


def tag_size(data: bytes) -> int:
    """
    Return the size of the ID3 or APE tag that the data begins with, or 0. Such tags hold a title or a picture.

    :param data: at least its first 16 bytes
    """
    if data.startswith(b"ID3") and len(data) >= 10:  # Each of the four bytes of the size holds 7 bits.
        return 10 + (data[6] << 21 | data[7] << 14 | data[8] << 7 | data[9])
    if data.startswith(b"APETAGEX"):
        return 32 + int.from_bytes(data[12:16], "little")
    return 128 if data.startswith(b"TAG") else 0


def _stated_samples(file: IO[bytes]) -> tuple[int, int]:
    """Return the position of the samples and their stated size in bytes. Both are 0 for a format that states none."""
    base = tag_size(read_at(file, 0, 16))
    header = read_at(file, base, 1024)
    if header.startswith(b"NIST_1A"):
        return _sphere_samples(header)
    if header.startswith(b".snd"):  # AU
        return int.from_bytes(header[4:8], "big"), int.from_bytes(header[8:12], "big")
    if header[:4] not in _CHUNK_FORMATS:
        return 0, 0
    start, size = _find_samples(file, base, _CHUNK_FORMATS[header[:4]])
    if header[12:16] == b"ds64":  # RF64 keeps the size in this chunk, with 64 bits.
        size = int.from_bytes(header[28:36], "little")
    return start, size


def _find_samples(file: IO[bytes], base: int, layout: _ChunkFormat) -> tuple[int, int]:
    """Return where the content of the chunk with the samples starts and its stated size, or zeros."""
    position, header_size = base + layout.first_chunk, layout.id_bytes + layout.size_bytes
    file_size = file.seek(0, os.SEEK_END)
    while position < file_size:
        header = read_at(file, position, header_size)
        size = int.from_bytes(header[layout.id_bytes :], layout.byte_order)
        if layout.size_counts_header:
            size = max(size - header_size, 0)
        position += header_size
        if header.startswith(layout.samples_id):
            return position, size
        if not any(header):  # These are no chunks, and it would take long to walk through a file of zeros.
            break
        position += size + -size % layout.alignment
    return 0, 0


def _is_placeholder(size: int) -> bool:
    """Say whether a size is one of those near 2 GiB, 4 GiB or above 2**62 that programs write for "unknown"."""
    return 0x7F000000 <= size <= 0x80010000 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size >= 2**62


def _is_metadata(data: bytes, size: int) -> bool:
    """Say whether what follows the samples is a tag or a chunk. ``data`` is its beginning, and ``size`` all of it."""
    if data.startswith(b"\0"):  # This byte aligns the next chunk.
        data = data[1:]
    # Two samples may spell a name by chance, but hardly with a size after it that fits.
    is_chunk = re.match(rb"[A-Za-z_][ -~]{3}", data) is not None and int.from_bytes(data[4:8], "little") <= size
    return is_chunk or tag_size(data) > 0


def _sphere_samples(header: bytes) -> tuple[int, int]:
    """Return the position and the size of a SPHERE file's samples, or zeros if they are compressed."""
    fields = dict(re.findall(rb"\n(\w+) -\w+ (\d+)", header))
    header_size = header[8:16].strip()
    if b"embedded" in header or not header_size.isdigit():
        return 0, 0
    frame_size = int(fields.get(b"channel_count", 1)) * int(fields.get(b"sample_n_bytes", 1))
    return int(header_size), int(fields.get(b"sample_count", 0)) * frame_size
