"""
Finds where the samples of a WAV, AIFF, AU or CAF file really end, if its header states too few or does not know.

A program that writes to a pipe, or that is killed, cannot go back to put the right sizes into the header. They stay at
0, at a placeholder, or at those of an earlier block.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from typing import IO, Iterator

from .containers import ChunkFormat, StatedSamples, read_at, tag_size
from .faults import READ_TO_END, TEXT_LEFT_OUT, UNKNOWN_BYTES, UnreadableError

_MAX_PADDING = 512
"""Up to this many bytes of unknown meaning, as fill up a sector of a disk, are too few to tell from samples."""
EMPTY_SIZE = 8
"""The size that an AIFF file states if it has no samples. The other formats state less."""
_ROOM_FOR_CHUNKS = 2**14
"""How much of the end of a file is searched for chunks and tags."""
_ROOM_FOR_PICTURES = 2**24
"""The same for ID3 and APE tags, which may hold pictures."""
_ROOM_AFTER_A_STREAM = 2**10
"""The same for a file with a placeholder. Such files are common, and their writers add only a few titles."""
_KNOWN_NAME = re.compile(
    rb"LIST|id3 |ID3|TAG|APETAGEX|cue |bext|iXML|axml|_PMX|smpl|inst|acid|cart|fact|levl|afsp|DISP|PEAK|JUNK|PAD |FLLR"
    rb"|COMM|MARK|INST|COMT|NAME|AUTH|ANNO|APPL|CHAN|\(c\) |info|free|pakt"
)
"""How the usual chunks and tags begin."""


def find_end(file: IO[bytes], stated: StatedSamples) -> tuple[int | None, list[str]]:
    """Return the position at which the samples end, or None if the header can be followed, and notes for the report."""
    file_size = file.seek(0, os.SEEK_END)
    if stated.size_field is None or stated.end == file_size:
        return None, []
    if stated.end > file_size:  # The size is a placeholder, so decoders would take all that follows for samples.
        end = _start_of_metadata(file, max(stated.start, file_size - _ROOM_AFTER_A_STREAM), stated.layout)
        return (end if end < file_size else None), []
    # Not all writers put in the bytes that should align the next chunk.
    if any(_is_metadata(file, at, stated.layout) for at in (stated.end, stated.end + stated.layout.pad(stated.size))):
        return None, []
    end = _start_of_metadata(file, max(stated.end, _first_tag(file, file_size) - _ROOM_FOR_CHUNKS), stated.layout)
    if stated.size > EMPTY_SIZE:
        if _is_filler(file, stated.end, end):
            return None, []
        if re.fullmatch(rb"[\s -~]+", read_at(file, stated.end, min(end - stated.end, _MAX_PADDING))):
            return None, [TEXT_LEFT_OUT]
        if end - stated.end <= _MAX_PADDING:
            return None, [UNKNOWN_BYTES]
    return end, [READ_TO_END]


@contextlib.contextmanager
def corrected_copy(file: IO[bytes], stated: StatedSamples, end: int) -> Iterator[IO[bytes]]:
    """Give a temporary file that ends with the samples, and has their right size in its header."""
    assert stated.size_field is not None
    size, header = end - stated.start, read_at(file, stated.base, 16)
    fields = {
        stated.size_field: size.to_bytes(8, "little") if header[12:] == b"ds64" else stated.layout.pack_size(size)
    }
    if header.startswith(b"FORM"):  # Only in AIFF does FFmpeg follow the size of the whole file, and no placeholder.
        if end >= 2**32:
            raise UnreadableError("it is larger than an AIFF header can state; write it again as RF64 or FLAC")
        fields[stated.base + 4] = stated.layout.pack_size(end - stated.base - 8)
    with tempfile.NamedTemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        for position, content in fields.items():
            copy.seek(position)
            copy.write(content)
        copy.truncate(end)  # This also flushes.
        yield copy


def _metadata_size(file: IO[bytes], position: int, layout: ChunkFormat) -> int:
    """Return the size of the chunk or tag at a position, or 0 if the bytes there look like neither."""
    header = read_at(file, position, 24)
    is_id3_chunk = header.startswith(b"ID3 ")  # A tag has its version in place of the space.
    if not is_id3_chunk and tag_size(header):
        return tag_size(header)
    if re.match(rb"[A-Za-z_(][ -~]{3}", header):
        return layout.header_size + layout.content_size(header)
    return 0


def _is_metadata(file: IO[bytes], position: int, layout: ChunkFormat) -> bool:
    """Say whether a chunk or tag begins at a position. One with a well-known name may be cut short."""
    if _KNOWN_NAME.match(read_at(file, position, 8)):
        return True
    # Two samples may spell some name by chance, but hardly with a size after it that fits.
    return 0 < _metadata_size(file, position, layout) <= file.seek(0, os.SEEK_END) - position


def _first_tag(file: IO[bytes], file_size: int) -> int:
    """Return where a tag seems to begin near the end, or the file's size. Two names are far quicker found than all."""
    start = max(file_size - _ROOM_FOR_PICTURES, 0)
    tail = read_at(file, start, file_size - start)
    places = [tail.find(name) for name in (b"ID3", b"APETAGEX")]
    return min((start + place for place in places if place >= 0), default=file_size)


def _start_of_metadata(file: IO[bytes], first: int, layout: ChunkFormat) -> int:
    """Return the earliest position from ``first`` on after which there are only chunks and tags, or the file's size."""
    file_size = file.seek(0, os.SEEK_END)
    for name in _KNOWN_NAME.finditer(read_at(file, first, file_size - first)):
        position = first + name.start()
        while position < file_size and (size := _metadata_size(file, position, layout)):
            position += size
            if position < file_size and read_at(file, position, 1) == b"\0":  # This byte aligns the next chunk.
                position += 1
        if position == file_size:
            return first + name.start()
    return file_size


def _is_filler(file: IO[bytes], start: int, stop: int) -> bool:
    byte, step = read_at(file, start, 1), 2**16
    return not any(read_at(file, at, min(step, stop - at)).strip(byte) for at in range(start, stop, step))
