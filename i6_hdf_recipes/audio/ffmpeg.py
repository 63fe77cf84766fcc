"""Decodes audio files with FFmpeg, through PyAV."""

from __future__ import annotations

import contextlib
import re
from typing import IO, Any, Iterator

import numpy as np

from ..errors import require
from .containers import after_tags, check_single, read_at, reopened
from .faults import CUT_SHORT, LEADING_DELAY, SEVERAL_STREAMS, SHORTER_THAN_STATED, SKIPPED_BYTES, UnreadableError
from .mp3 import Mp3Header, counted_frames, find_header_frame, read_mp3_header, without_tags
from .timeline import Timeline

LOSSY_SLACK = 2304
"""By how many samples, about two frames, a lossy file may fall short of its stated length."""

_BLOCK_SAMPLES = 2**16
_CONVERT = "restore the file, or convert it to WAV or FLAC"
_NO_AUDIO = f"it holds no audio that can be decoded; {_CONVERT}"
_OPEN_OPTIONS = {
    # FFmpeg would also follow playlists to other files, and make up a sample rate for a file without a header.
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,rm,shn,tta,w64,wav,wv",
    "protocol_whitelist": "file",
}
_STATE_THEIR_LENGTH = ("ape", "flac", "matroska", "mov", "nistsphere", "tta", "wv")
"""For other formats, the duration that FFmpeg gives may be a guess from the bit rate."""
_STAMPED_FROM_ZERO = ("asf", "avi", "flv", "matroska", "mov")
_STAMPED = (*_STAMPED_FROM_ZERO, "mpeg", "mpegts", "ogg", "rm", "wv")
"""For other formats, FFmpeg makes up the time stamps by counting what it finds."""
_UNKNOWN_AVI_LENGTH = 2**30
"""What FFmpeg states in an AVI that it writes to a pipe."""


class FFmpegFile:
    """The first audio stream of a file. It can be gone through once, by one of the methods."""

    def __init__(self, file: IO[bytes]) -> None:
        self._av = require("av", "audio")
        self.notes: set[str] = set()
        self.mp3_header = Mp3Header()
        self._open(reopened(file))
        self.format: str = self._container.format.name.split(",")[0]
        """FFmpeg's name of the container, such as "mp3", or "mov" for M4A."""
        self.rate: int = self._stream.codec_context.sample_rate
        """In Hz. Decoding may correct it, since the header of an HE-AAC file can state half of it."""
        try:
            check_single(file, self.format)
            if self.format == "mp3":
                self._find_mp3_header(file)
        except UnreadableError:
            self.close()
            raise

    def close(self) -> None:
        self._container.close()

    def count_samples(self) -> int:
        """Add up the lengths of an MP3's packets, which is several times quicker than decoding them."""
        total = duration = 0
        with self._refusing_errors():
            for packet in self._packets():
                duration = packet.duration or duration  # One that we took a tag from has none; all are equally long.
                total += duration
        return self._in_samples(total)

    def decode(self) -> Iterator[np.ndarray]:
        """Yield all samples in blocks of (samples, channels), as int16 or float32. Refuse a damaged file."""
        fifo = self._av.AudioFifo()  # It joins the small frames, which would be slow to convert one by one.
        timeline = Timeline(float(self._stream.time_base))
        with self._refusing_errors():
            for frame in self._frames():
                timeline.add(frame.pts, frame.samples)
                frame.pts = None  # The queue would insist on time stamps without gaps.
                try:
                    fifo.write(frame)
                except ValueError:
                    raise UnreadableError(
                        "its sample rate or number of channels changes on the way; convert it to WAV or FLAC"
                    ) from None
                if fifo.samples >= _BLOCK_SAMPLES:
                    yield _as_array(fifo.read())
        if not fifo.samples_written:
            raise UnreadableError(_NO_AUDIO)
        if fifo.samples:
            yield _as_array(fifo.read())
        self.rate = fifo.sample_rate
        if self.format in _STAMPED:
            self.notes.update(timeline.check(self.rate, starts_at_zero=self.format in _STAMPED_FROM_ZERO))
        start, end = timeline.ends(self.rate)
        self._check_length(fifo.samples_written, start, end)
        # Where the file states the delay, the decoder drops it, and the first frame is later than the first packet.
        if self.format != "mp3" and self._is_delayed() and start <= self._in_samples(self._first_stamp or 0):
            self.notes.add(LEADING_DELAY)

    @contextlib.contextmanager
    def _refusing_errors(self) -> Iterator[None]:
        try:
            yield
        except self._av.FFmpegError as error:
            raise UnreadableError(f"it cannot be decoded ({error.strerror}); {_CONVERT}") from None

    def _open(self, source: str | IO[bytes], **options: str) -> None:
        arguments: dict[str, Any] = {"container_options": {**_OPEN_OPTIONS, **options}}
        if int(self._av.__version__.split(".")[0]) < 19:
            # Until it dropped this argument, PyAV would by default refuse a file whose title is not UTF-8.
            arguments["metadata_errors"] = "ignore"
        with self._refusing_errors():
            self._container = self._av.open(source, "r", **arguments)
        streams = self._container.streams.audio
        if not streams or streams[0].codec_context is None or not streams[0].codec_context.sample_rate:
            self.close()
            raise UnreadableError(_NO_AUDIO)
        if len(streams) > 1:
            self.notes.add(SEVERAL_STREAMS)
        self._stream = streams[0]
        self._first_stamp: int | None = None

    def _find_mp3_header(self, file: IO[bytes]) -> None:
        """Read what the first frame of an MP3 states, and see to it that FFmpeg reads that too."""
        start = after_tags(file)
        if not re.match(rb"\xff[\xe0-\xfe]", read_at(file, start, 2)):  # Every frame starts so.
            # FFmpeg passes over padding, but then ignores the counts and the delay. So it must start again after it.
            with self._refusing_errors():
                first_packet = next(self._container.demux(self._stream)).pos or 0
            start = find_header_frame(file, start, first_packet) or start
            self.close()
            self._open(reopened(file), skip_initial_bytes=str(start))
        self.mp3_header = read_mp3_header(file, start)
        if self.mp3_header.frames is None and self._is_delayed():
            self.notes.add(LEADING_DELAY)

    def _is_delayed(self) -> bool:
        """Say whether the codec is one whose encoders put some hundred samples or more in front."""
        return bool(self._stream.codec_context.name.startswith(("aac", "ac3", "eac3", "mp2", "mp3")))

    def _in_samples(self, ticks: int) -> int:
        return round(ticks * self._stream.time_base * self.rate)

    def _stated_length(self) -> int | None:
        """Return how many samples the file says that it has, or None if it does not say."""
        if self.format == "avi" and self._stream.frames != _UNKNOWN_AVI_LENGTH:
            return self._in_samples(self._stream.frames)  # FFmpeg scales the duration down if the file is cut.
        if self.format not in _STATE_THEIR_LENGTH:
            return None
        if self._stream.duration:
            return self._in_samples(self._stream.duration)
        if self._container.duration and len(self._container.streams) == 1:
            return int(self._container.duration * self.rate // self._av.time_base)
        return None

    def _check_length(self, decoded: int, start: int, end: int) -> None:
        """Compare the number of decoded samples with the stated one. ``start`` and ``end`` are by the time stamps."""
        lost = end - decoded
        if self.format == "flac" and lost > 0:  # FFmpeg drops a damaged frame without a word.
            raise UnreadableError(f"it is damaged, and {lost} samples cannot be decoded; restore the file")
        # These state a time and not a count. A late start and small gaps are part of it, and are already noted.
        if self.format in ("avi", "matroska"):
            decoded = max(decoded, end)
        elif self.format == "mov":
            decoded = max(decoded, end - start)
        missing = (self._stated_length() or 0) - decoded
        if missing > (LOSSY_SLACK if self.format in ("avi", "matroska", "mov") else 0):
            raise UnreadableError(CUT_SHORT)
        if missing > 0 and self.format == "avi":  # It has no time stamps that would show where they are missing.
            self.notes.add(SHORTER_THAN_STATED)

    def _frames(self) -> Iterator[Any]:
        """Yield the decoded frames. Only an MP3 may have packets that do not decode, as it has no container."""
        decoder = self._stream.codec_context
        if self.format == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}
        for packet in self._packets():
            if self._first_stamp is None:
                self._first_stamp = packet.pts
            # FFmpeg marks a packet of which it got only a part.
            if packet.is_corrupt and self.format in ("avi", "flv", "mov"):
                raise UnreadableError(CUT_SHORT)
            try:
                yield from decoder.decode(packet)
            except self._av.InvalidDataError:
                if self.format != "mp3":
                    raise
                if 0xFF in bytes(packet):  # Otherwise it holds no frame, and is what follows the last.
                    self.notes.add(SKIPPED_BYTES)
        yield from decoder.decode(None)

    def _packets(self) -> Iterator[Any]:
        # PyAV ends with an empty packet, which would tell the decoder to finish.
        packets: Iterator[Any] = (packet for packet in self._container.demux(self._stream) if packet.size)
        if self.format in ("mp3", "aac"):
            packets = without_tags(packets, self._av.Packet, self.notes)
        if self.format == "mp3":
            packets = counted_frames(packets, self.mp3_header, self.notes)
        return packets


def _as_array(frame: Any) -> np.ndarray:
    """Return a frame as (samples, channels): 16-bit samples as they are, and all others as floats from -1 to 1."""
    values = frame.to_ndarray()
    samples: np.ndarray = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    if samples.dtype == np.int16:
        return samples
    if samples.dtype == np.uint8:
        return samples.astype(np.float32) / 128 - 1
    if samples.dtype.kind == "i":
        return samples.astype(np.float32) / np.float32(-np.iinfo(samples.dtype).min)
    return samples.astype(np.float32, copy=False)
