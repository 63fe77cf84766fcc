"""Decodes audio files with FFmpeg, through PyAV."""

from __future__ import annotations

__all__ = ["LOSSY_SLACK", "FFmpegFile"]

from typing import Any, Iterator

import numpy as np

from ...errors import require
from .containers import CUT_SHORT, UnreadableError, tag_size
from .lengths import Mp3Header, read_mp3_header

LOSSY_SLACK = 2304
"""By how many samples, about two frames, a lossy file may fall short of its stated length."""

_MP3_SLACK_FRAMES = 2
"""The same for an MP3, which states a number of frames."""
_BLOCK_SAMPLES = 2**16
_NO_AUDIO = "it holds no audio that can be decoded; restore the file, or convert it to WAV or FLAC"
_SKIPPED_BYTES = "with bytes between its frames that are no audio, and were skipped"
_SHORTER_THAN_STATED = "that is shorter than its header states"
_OPEN_OPTIONS = {
    # FFmpeg would also follow playlists to other files, and make up a sample rate for a file without a header.
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,rm,shn,tta,w64,wav,wv",
    "protocol_whitelist": "file",
}
_STATE_THEIR_LENGTH = ("ape", "flac", "matroska", "mov", "nistsphere", "tta", "wv")
"""For other formats, the duration that FFmpeg gives may be a guess from the bit rate."""


class FFmpegFile:
    """The first audio stream of a file. It can be gone through once, by one of the methods."""

    def __init__(self, path: str, *, to_the_end: bool = False) -> None:
        """
        :param path: an absolute path
        :param to_the_end: read a WAV file to its end, whatever size its header states
        """
        self._av = require("av", "audio")
        options = dict(_OPEN_OPTIONS)
        if to_the_end:  # PyAV warns of an option that the file's format does not have.
            options["ignore_length"] = "1"
        arguments: dict[str, Any] = {"container_options": options}
        if int(self._av.__version__.split(".")[0]) < 19:
            # Until it dropped this argument, PyAV would by default refuse a file whose title is not UTF-8.
            arguments["metadata_errors"] = "ignore"
        try:
            self._container = self._av.open(path, **arguments)
        except self._av.FFmpegError as error:
            raise _undecodable(error) from None
        streams = self._container.streams.audio
        if not streams or streams[0].codec_context is None or not streams[0].codec_context.sample_rate:
            self.close()
            raise UnreadableError(_NO_AUDIO)
        self._stream = streams[0]
        self.format: str = self._container.format.name.split(",")[0]
        """FFmpeg's name of the container, such as "mp3", or "mov" for M4A."""
        self.rate: int = self._stream.codec_context.sample_rate
        """In Hz. Decoding may correct it, since the header of an HE-AAC file can state half of it."""
        self.notes: set[str] = set()
        """What was skipped in the file, each as words that can follow "a recording"."""
        self._mp3_header = Mp3Header(None, False)
        if self.format == "mp3":
            with open(path, "rb") as file:
                self._mp3_header = read_mp3_header(file)
        if len(streams) > 1:
            self.notes.add("with several audio streams, of which the first was read")

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def count_samples(self) -> int:
        """Add up the lengths of an MP3's packets, which is several times quicker than decoding them."""
        total = duration = 0
        try:
            for packet in self._packets():
                duration = packet.duration or duration  # One that we took a tag from has none; all are equally long.
                total += duration
        except self._av.FFmpegError as error:
            raise _undecodable(error) from None
        return self._in_samples(total)

    def decode(self) -> Iterator[np.ndarray]:
        """Yield all samples in blocks of (samples, channels), as int16 or float32. Refuse a damaged file."""
        fifo = self._av.AudioFifo()  # It joins the small frames, which would be slow to convert one by one.
        last_stamp = last_size = 0
        try:
            for frame in self._frames():
                if frame.pts is not None:
                    last_stamp, last_size = frame.pts, frame.samples
                frame.pts = None  # The queue would insist on time stamps without gaps.
                try:
                    fifo.write(frame)
                except ValueError:
                    raise UnreadableError(
                        "its sample rate or number of channels changes on the way; convert it to WAV or FLAC"
                    ) from None
                if fifo.samples >= _BLOCK_SAMPLES:
                    yield _as_array(fifo.read())
        except self._av.FFmpegError as error:
            raise _undecodable(error) from None
        if not fifo.samples_written:
            raise UnreadableError(_NO_AUDIO)
        if fifo.samples:
            yield _as_array(fifo.read())
        self.rate = fifo.sample_rate
        self._check_length(fifo.samples_written, self._in_samples(last_stamp) + last_size)

    def _in_samples(self, ticks: int) -> int:
        """Convert a time in the stream's own unit."""
        return round(ticks * self._stream.time_base * self.rate)

    def _stated_length(self) -> int | None:
        """Return how many samples the file says that it has, or None if it does not say."""
        if self.format not in _STATE_THEIR_LENGTH:
            return None
        if self._stream.duration:
            return self._in_samples(self._stream.duration)
        if self._container.duration and len(self._container.streams) == 1:
            return int(self._container.duration * self.rate // self._av.time_base)
        return None

    def _check_length(self, decoded: int, end: int) -> None:
        """Compare the number of decoded samples with the stated one, and with where the last frame says it ends."""
        lost = end - decoded
        if self.format == "flac" and lost > 0:  # FFmpeg drops a damaged frame without a word.
            raise UnreadableError(f"it is damaged, and {lost} samples cannot be decoded; restore the file")
        if self.format == "matroska":  # It states the time of its end, and may start late or have gaps.
            decoded = max(decoded, end)
        stated = self._stated_length()
        slack = LOSSY_SLACK if self.format in ("matroska", "mov") else 0
        if stated is not None and decoded < stated - slack:
            raise UnreadableError(CUT_SHORT)

    def _frames(self) -> Iterator[Any]:
        """Yield the decoded frames. Only an MP3 may have packets that do not decode, as it has no container."""
        decoder = self._stream.codec_context
        if self.format == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}
        for packet in self._packets():
            if packet.is_corrupt and self.format == "mov":  # FFmpeg marks a packet of which it got only a part.
                raise UnreadableError(CUT_SHORT)
            try:
                yield from decoder.decode(packet)
            except self._av.InvalidDataError:
                if self.format != "mp3":
                    raise
                self.notes.add(_SKIPPED_BYTES)
        yield from decoder.decode(None)

    def _packets(self) -> Iterator[Any]:
        """Yield the packets. After the last, refuse an MP3 that has clearly fewer than it states."""
        # PyAV ends with an empty packet, which would tell the decoder to finish.
        packets: Iterator[Any] = (packet for packet in self._container.demux(self._stream) if packet.size)
        if self.format in ("mp3", "aac"):
            packets = self._without_tags(packets)
        count = 0
        for packet in packets:
            count += 1
            yield packet
        missing = (self._mp3_header.frames or 0) - count
        if missing > 0:
            only_miscounted = self._mp3_header.size_agrees and _SKIPPED_BYTES not in self.notes
            if missing > _MP3_SLACK_FRAMES and not only_miscounted:
                raise UnreadableError(CUT_SHORT)
            self.notes.add(_SHORTER_THAN_STATED)

    def _without_tags(self, packets: Iterator[Any]) -> Iterator[Any]:
        """
        Take out the tags that are left in the middle where MP3 files were joined.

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
                if data[0] != 0xFF:
                    self.notes.add(_SKIPPED_BYTES)
                yield self._av.Packet(data)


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


def _undecodable(error: Any) -> UnreadableError:
    return UnreadableError(f"it cannot be decoded ({error.strerror}); restore the file, or convert it to WAV or FLAC")
