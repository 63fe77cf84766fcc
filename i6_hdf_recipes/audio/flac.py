"""Checks the length that a FLAC file states, without decoding it."""

from __future__ import annotations

import os
import re
import sys
from typing import IO

from .containers import after_tags, read_at

_FLAC_TAIL_BYTES = 2**22
"""How much of the end of a FLAC file is searched for the beginning of a second one."""
_ROOM_FOR_TAGS = 4096
_PROBES = 8
"""At how many places in a larger file the number of a frame is looked up."""
_FRAME_START = re.compile(rb"\xff\xf8(?=..([\0-\x7f]|[\xc2-\xf4][\x80-\xbf]{1,3}))", re.DOTALL)
"""Finds the number of a frame, and sometimes bytes of the sound that look like one."""


def flac_ends_at(file: IO[bytes], length: int) -> bool:
    """
    Say whether the last frame of a FLAC file ends at this sample.

    All frames but the last have one size, and each begins with its number and its size. With frames of 4096 samples, a
    file of 10,000 must therefore end in frame number 2, with 1808 samples. A wrong no does no harm: FFmpeg then decodes
    the file from its start.
    """
    start = after_tags(file)
    header = read_at(file, start, 18)
    frame_size, max_frame_bytes = int.from_bytes(header[10:12], "big"), int.from_bytes(header[15:18], "big")
    if not header.startswith(b"fLaC") or not frame_size or not 0 < length < frame_size * sys.maxunicode:
        return False
    file_size = file.seek(0, os.SEEK_END)
    # If joined files are equally long, the last frame is just what the first header promises.
    if file_size > _FLAC_TAIL_BYTES and not _numbers_rise(file, file_size, max_frame_bytes):
        return False
    tail = read_at(file, max(file_size - _FLAC_TAIL_BYTES, start + 4), _FLAC_TAIL_BYTES)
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


def _numbers_rise(file: IO[bytes], file_size: int, max_frame_bytes: int) -> bool:
    """Say whether the numbers of the frames rise throughout the file. They start again where files were joined."""
    places = [file_size * probe // _PROBES for probe in range(1, _PROBES)]
    found = [_frame_number(read_at(file, place, min(4 * max_frame_bytes, 2**18))) for place in places]
    numbers = [number for number in found if number is not None]
    return numbers == sorted(numbers)


def _frame_number(data: bytes) -> int | None:
    """Return the number of a frame in the data. Only one that follows on the two before it is believed."""
    seen = set()
    for match in _FRAME_START.finditer(data):
        # The bytes after a number can look like more of it. They become further characters.
        number = ord(match[1].decode("utf-8", "replace")[0])
        if number - 1 in seen and number - 2 in seen:
            return number
        seen.add(number)
    return None
