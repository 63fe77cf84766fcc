"""Compares the frames of an MP3 with what it states, and takes out the tags that lie between them."""

from __future__ import annotations

import re
from typing import IO, Any, Iterator, NamedTuple

from .containers import read_at, tag_size
from .faults import CUT_SHORT, SHORTER_THAN_STATED, SKIPPED_BYTES, UnreadableError

_SLACK_FRAMES = 2
"""By how many frames a file may fall short of the number that it states."""
_HEADER_BYTES = 64
_HEADER_FRAME = re.compile(rb"\xff[\xe0-\xfe].{4}\0{7,30}(?:Xing|Info|VBRI)", re.DOTALL)
"""How the frame with the counts starts. It has zeros where other frames describe their sound."""
_XING = re.compile(rb"(?:Xing|Info)\0\0\0(?P<flags>.)(?P<frames>....)(?P<size>....)", re.DOTALL)


class Mp3Header(NamedTuple):
    """What an MP3 file says of its length. Many say nothing, and decoders then guess from the bit rate."""

    frames: int | None = None
    size_agrees: bool = False
    """Whether it states its size in bytes too, and has just that size."""


def read_mp3_header(file: IO[bytes], start: int) -> Mp3Header:
    """Read the counts in the first frame, which then has no sound, and the name "Xing", "Info" or "VBRI"."""
    frames, size = _stated_counts(read_at(file, start, _HEADER_BYTES))
    if not size:
        return Mp3Header(frames)
    after_frames = read_at(file, start + size - 1, 256)  # from their last byte on
    return Mp3Header(frames, len(after_frames) == 1 + tag_size(after_frames[1:]))


def find_header_frame(file: IO[bytes], start: int, first_packet: int) -> int | None:
    """Return the position of the frame with the counts, if there is one behind the padding of an MP3."""
    # Depending on FFmpeg's version, its first packet is that frame or the next.
    match = _HEADER_FRAME.search(read_at(file, start, max(first_packet - start, 0) + _HEADER_BYTES))
    return None if match is None else start + match.start()


def counted_frames(packets: Iterator[Any], header: Mp3Header, notes: set[str]) -> Iterator[Any]:
    """Yield the packets of an MP3, and refuse it if it, or a file joined to it, has clearly fewer than it states."""
    headers, counts = [header], [0]
    for packet in packets:
        data = bytes(packet)
        if match := _HEADER_FRAME.search(data):  # The next of several joined files begins.
            headers.append(Mp3Header(_stated_counts(data[match.start() :])[0]))
            counts.append(0)
        else:
            counts[-1] += 1
        yield packet
    total = sum(counts) + len(counts) - 1  # Seen from the front, each later header is one more frame.
    # A program that copies joined files into a new one leaves their old counts inside, and puts the total in front.
    if header.size_agrees or abs((header.frames or 0) - total) <= _SLACK_FRAMES:
        headers, counts = [header], [total]
    for part, count in zip(headers, counts):
        _check_count(part, count, notes)


def without_tags(packets: Iterator[Any], packet_class: Any, notes: set[str]) -> Iterator[Any]:
    """
    Take out the tags that are left in the middle where MP3 or AAC files were joined.

    FFmpeg puts whatever lies between two frames at the start of the second one's packet, and then cannot decode it.
    A picture in a tag has bytes that look like frames, so one tag may span many packets.
    """
    to_skip = 0
    for packet in packets:
        data = bytes(packet)
        if not to_skip and data[0] == 0xFF:  # Every frame starts so.
            yield packet
            continue
        while size := tag_size(data[to_skip : to_skip + 16]):
            to_skip += size
        data, to_skip = data[to_skip:], max(to_skip - len(data), 0)
        if data:
            if data.find(0xFF) > 0:  # Without a frame behind them, they end the file, and hide nothing.
                notes.add(SKIPPED_BYTES)
            yield packet_class(data)


def _stated_counts(frame: bytes) -> tuple[int | None, int | None]:
    """Return the number of frames and of bytes that a frame states for its file."""
    if frame[36:40] == b"VBRI":
        return int.from_bytes(frame[50:54], "big"), None
    xing = _XING.search(frame, 0, _HEADER_BYTES)
    if xing is None or not xing["flags"][0] & 1:  # The lowest two flags say whether each count is there.
        return None, None
    size = int.from_bytes(xing["size"], "big") if xing["flags"][0] & 2 else None
    return int.from_bytes(xing["frames"], "big"), size


def _check_count(header: Mp3Header, count: int, notes: set[str]) -> None:
    missing = (header.frames or 0) - count
    only_miscounted = header.size_agrees and SKIPPED_BYTES not in notes
    if missing > 0 and not only_miscounted:
        if missing > _SLACK_FRAMES:
            raise UnreadableError(CUT_SHORT)
        notes.add(SHORTER_THAN_STATED)
