"""
Compares what an audio file's container says of its size with what is there.

No decoder does that: libsndfile and FFmpeg both read half of a WAV file as if it were a shorter recording.
"""

from __future__ import annotations

import io
import os
import re
from typing import IO, Literal, NamedTuple

from .faults import CUT_SHORT, UnreadableError

_SEVERAL_FILES = "it is several audio files in a row; split them, or join their samples under one header"
_ANOTHER_FILE = re.compile(
    rb"\0{0,7}((RIFF|RIFX|RF64)....WAVE|FORM....AIF|riff\x2e\x91|caff\0\x01|\.snd\0\0|NIST_1A)", re.DOTALL
)
"""How a file of one of these formats starts, after the zeros that may align the end of the one before."""
_ASF_START = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
"""The ids of the header of a WMA file, and of the part of it that states the file's size."""
_SIGNATURES = {
    "asf": re.compile(re.escape(_ASF_START)),
    "flv": re.compile(rb"FLV\x01.\0\0\0\x09", re.DOTALL),
    "mov": re.compile(rb"ftyp(?<=\0\0\0.ftyp)", re.DOTALL),  # With the letters first, the search is much quicker.
}
"""How the files start of which FFmpeg reads only the first if they are joined, by its name of the format."""
_SIGNATURE_BYTES = 16
_SEARCH_BYTES = 2**20


class ChunkFormat(NamedTuple):
    """A container that is a row of chunks, each with an id, a size and its content."""

    first_chunk: int
    samples_id: bytes
    byte_order: Literal["little", "big"]
    id_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_counts_header: bool = False

    @property
    def header_size(self) -> int:
        return self.id_bytes + self.size_bytes

    def content_size(self, header: bytes) -> int:
        size = int.from_bytes(header[self.id_bytes : self.header_size], self.byte_order)
        return max(size - self.header_size, 0) if self.size_counts_header else size

    def pack_size(self, size: int) -> bytes:
        """Return the bytes by which a chunk states its size. One that is too large for them becomes a placeholder."""
        if self.size_counts_header:
            size += self.header_size
        return min(size, 256**self.size_bytes - 1).to_bytes(self.size_bytes, self.byte_order)

    def pad(self, size: int) -> int:
        """Return how many bytes lie between a chunk and the next."""
        return -size % self.alignment


class StatedSamples(NamedTuple):
    """Where a header says that the samples are. The defaults stand for a format that does not say."""

    start: int = 0
    size: int = 0
    """In bytes."""
    size_field: int | None = None
    """The position of that number in the file, if decoders follow it."""
    layout: ChunkFormat = ChunkFormat(0, b"", "big")
    """How that number and further chunks are written. The default fits AU."""
    base: int = 0
    """The position of the header, which may come after a tag."""

    @property
    def end(self) -> int:
        return self.start + self.size


_CHUNK_FORMATS = {
    b"RIFF": ChunkFormat(12, b"data", "little"),
    b"RIFX": ChunkFormat(12, b"data", "big"),
    b"RF64": ChunkFormat(12, b"data", "little"),
    b"FORM": ChunkFormat(12, b"SSND", "big"),  # AIFF
    b"caff": ChunkFormat(8, b"data", "big", size_bytes=8, alignment=1),
    b"riff": ChunkFormat(40, b"data", "little", id_bytes=16, size_bytes=8, alignment=8, size_counts_header=True),  # W64
}


def stated_samples(file: IO[bytes]) -> StatedSamples:
    """Read where the header of a WAV, AIFF, CAF, AU, SPHERE or WMA file says that its samples are."""
    base = tag_size(read_at(file, 0, 16))
    header = read_at(file, base, 1024)
    if header.startswith(b"NIST_1A"):
        return StatedSamples(*_sphere_samples(header))
    if header.startswith(_ASF_START):
        return StatedSamples(base, _asf_size(read_at(file, base, 2**16)))
    if header.startswith(b".snd"):  # AU
        start, size = int.from_bytes(header[4:8], "big"), int.from_bytes(header[8:12], "big")
        return StatedSamples(base + start, size, base + 8, base=base)
    if header[:4] not in _CHUNK_FORMATS:
        return StatedSamples()
    stated = _find_samples(file, base, _CHUNK_FORMATS[header[:4]])
    if stated.start and header[12:16] == b"ds64":  # RF64 keeps the size in this chunk, with 64 bits.
        return stated._replace(size=int.from_bytes(header[28:36], "little"), size_field=base + 28)
    return stated


def check_whole(file: IO[bytes], stated: StatedSamples) -> None:
    """Refuse a file that ends before its samples do, or in which another file follows them."""
    if stated.end > file.seek(0, os.SEEK_END):
        if not _is_placeholder(stated.size):  # With one, every decoder just stops at the end of the file.
            raise UnreadableError(CUT_SHORT)
    elif stated.size and _ANOTHER_FILE.match(read_at(file, stated.end, 24)):
        raise UnreadableError(_SEVERAL_FILES)


def check_single(file: IO[bytes], format_name: str) -> None:
    """Refuse MP4, WMA or FLV files that were joined. The search takes far less time than decoding them does."""
    if format_name in _SIGNATURES:
        for position in range(after_tags(file) + _SIGNATURE_BYTES, file.seek(0, os.SEEK_END), _SEARCH_BYTES):
            if _SIGNATURES[format_name].search(read_at(file, position, _SEARCH_BYTES + _SIGNATURE_BYTES)):
                raise UnreadableError(_SEVERAL_FILES)


def read_at(file: IO[bytes], position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def reopened(file: IO[bytes]) -> str | IO[bytes]:
    """Return what a decoder can open without sharing the file's position: its path, or its bytes once more."""
    return io.BytesIO(file.getvalue()) if isinstance(file, io.BytesIO) else file.name


def tag_size(data: bytes) -> int:
    """Return the size of the ID3 or APE tag, with a title or a picture, that these 16 bytes begin, or 0."""
    if data.startswith(b"ID3") and len(data) >= 10:  # Each of the four bytes of the size holds 7 bits.
        return 10 + (data[6] << 21 | data[7] << 14 | data[8] << 7 | data[9])
    if data.startswith(b"APETAGEX"):
        return 32 + int.from_bytes(data[12:16], "little")
    return 128 if data.startswith(b"TAG") else 0


def after_tags(file: IO[bytes]) -> int:
    position = 0
    while size := tag_size(read_at(file, position, 16)):
        position += size
    return position


def _find_samples(file: IO[bytes], base: int, layout: ChunkFormat) -> StatedSamples:
    position = base + layout.first_chunk
    file_size = file.seek(0, os.SEEK_END)
    while position < file_size:
        header = read_at(file, position, layout.header_size)
        size = layout.content_size(header)
        position += layout.header_size
        if header.startswith(layout.samples_id):
            return StatedSamples(position, size, position - layout.size_bytes, layout, base)
        if not any(header):  # These are no chunks, and it would take long to walk through a file of zeros.
            break
        position += size + layout.pad(size)
    return StatedSamples()


def _is_placeholder(size: int) -> bool:
    """Say whether a size is one of those near 2 GiB, 4 GiB or above 2**62 that programs write for "unknown"."""
    return 0x7F000000 <= size <= 0x80010000 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size >= 2**62


def _asf_size(header: bytes) -> int:
    """Return the size that a WMA file states for all of itself, or 0."""
    properties = header.partition(_ASF_PROPERTIES)[2]
    if len(properties) <= 72 or properties[72] & 1:  # This flag marks a broadcast, whose sizes mean nothing.
        return 0
    return int.from_bytes(properties[24:32], "little")


def _sphere_samples(header: bytes) -> tuple[int, int]:
    """Return the position and the size of a SPHERE file's samples, or zeros if they are compressed."""
    coding = re.search(rb"\nsample_(?:coding|byte_format) -\w+ ([ -~]*(?:embedded|shortpack)[ -~]*)", header)
    if coding and not coding[1].startswith(b"pcm,embedded-shorten"):  # FFmpeg decodes only this one.
        raise UnreadableError(f"it is SPHERE in the coding {coding[1].decode()}; convert it with `sph2pipe -f wav`")
    fields = dict(re.findall(rb"\n(\w+) -\w+ (\d+)", header))
    header_size = header[8:16].strip()
    if coding or not header_size.isdigit():
        return 0, 0
    frame_size = int(fields.get(b"channel_count", 1)) * int(fields.get(b"sample_n_bytes", 1))
    return int(header_size), int(fields.get(b"sample_count", 0)) * frame_size
