"""Checks the length that a FLAC or MP3 file states, without decoding it."""

from __future__ import annotations

__all__ = ["Mp3Header", "flac_ends_at", "read_mp3_header"]

import os
import re
import sys
from typing import IO, NamedTuple

from .containers import read_at, tag_size

_FLAC_TAIL_BYTES = 2**22
"""How much of the end of a FLAC file is searched for the beginning of a second one."""
_ROOM_FOR_TAGS = 4096


class Mp3Header(NamedTuple):
    """What an MP3 file says of its length. Many say nothing, and decoders then guess from the bit rate."""

    frames: int | None
    """How many frames of sound it has."""
    size_agrees: bool
    """Whether it states its size in bytes too, and has just that size."""


def read_mp3_header(file: IO[bytes]) -> Mp3Header:
    """
    Read the counts in the first frame of an MP3. Such a frame has no sound, and the name "Xing", "Info" or "VBRI".

    :param file: an MP3 file
    """
    start = _after_tags(file)
    frame = read_at(file, start, 64)
    if frame[36:40] == b"VBRI":
        return Mp3Header(int.from_bytes(frame[50:54], "big"), False)
    xing = re.search(rb"(?:Xing|Info)\0\0\0(?P<flags>.)(?P<frames>....)(?P<size>....)", frame, re.DOTALL)
    if xing is None or not xing["flags"][0] & 1:  # The lowest two flags say whether each count is there.
        return Mp3Header(None, False)
    after_frames = read_at(file, start + int.from_bytes(xing["size"], "big") - 1, 256)  # from their last byte on
    size_agrees = bool(xing["flags"][0] & 2) and len(after_frames) == 1 + tag_size(after_frames[1:])
    return Mp3Header(int.from_bytes(xing["frames"], "big"), size_agrees)


def flac_ends_at(file: IO[bytes], length: int) -> bool:
    """
    Say whether the last frame of a FLAC file ends at this sample.

    All frames but the last have one size, and each begins with its number and its size. With frames of 4096 samples, a
    file of 10,000 must therefore end in frame number 2, with 1808 samples. A wrong no does no harm: FFmpeg then decodes
    the file from its start.

    :param file: a FLAC file
    :param length: the number of samples that it states
    """
    start = _after_tags(file)
    header = read_at(file, start, 18)
    frame_size, max_frame_bytes = int.from_bytes(header[10:12], "big"), int.from_bytes(header[15:18], "big")
    if not header.startswith(b"fLaC") or not frame_size or not 0 < length < frame_size * sys.maxunicode:
        return False
    tail = read_at(file, max(file.seek(0, os.SEEK_END) - _FLAC_TAIL_BYTES, start + 4), _FLAC_TAIL_BYTES)
    if re.search(rb"fLaC[\0\x80]\0\0\x22", tail):  # The beginning of another file that was joined to it.
        return False
    end = tail[-max_frame_bytes - _ROOM_FOR_TAGS :]
    last = (length - 1) // frame_size
    return length - last * frame_size in _frame_sizes(end, last) and not _frame_sizes(end, last + 1)


def _frame_sizes(data: bytes, number: int) -> list[int]:
    """Return the size in samples of each FLAC frame of that number in the data. Sound may look like one by chance."""
    coded_number = chr(number).encode("utf-8", "surrogatepass")  # FLAC writes numbers as UTF-8 writes characters.
    sizes = []
    for match in re.finditer(rb"\xff\xf8(.)." + re.escape(coded_number) + rb"(..)", data, re.DOTALL):
        code = match[1][0] >> 4
        if code >= 8:
            sizes.append(2**code)
        elif code >= 6:  # The size less one follows, in one byte or two.
            sizes.append(int.from_bytes(match[2][: code - 5], "big") + 1)
        else:
            sizes.append(192 if code == 1 else 144 * 2**code)
    return sizes


def _after_tags(file: IO[bytes]) -> int:
    position = 0
    while size := tag_size(read_at(file, position, 16)):
        position += size
    return position
