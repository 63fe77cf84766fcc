"""
Opens an audio file so that segments can be cut from it.

FFmpeg decodes whatever is there, so it takes each file that is in doubt. libsndfile takes a file only if its length is
confirmed. It is quicker, it can seek exactly in PCM and FLAC, and it gives Opus at the recording's own sample rate,
where FFmpeg always gives 48 kHz.
"""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
from typing import IO, Any, Iterable, Iterator

import numpy as np

from ..errors import require
from .codecs import as_floats
from .containers import check_whole, read_at, reopened, stated_samples
from .faults import CUT_SHORT, UNKNOWN_BYTES, UnreadableError
from .ffmpeg import LOSSY_SLACK, FFmpegFile
from .flac import flac_ends_at
from .ogg import ogg_links
from .unstated import EMPTY_SIZE, corrected_copy, find_end

NO_FILE = os.devnull
"""Stands for the path of a recording for which the corpus names no audio file."""
MAX_BYTES_IN_MEMORY = 2**24
"""A decoded recording that is larger goes to a temporary file."""

_EXACT_SEEKING = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_MAX_MP3_TRIM = 3 * 1152
"""The most samples that an MP3 encoder adds at both ends together, and that a decoder takes off again."""
_UNKNOWN_LENGTH = 2**63 - 1
"""What libsndfile gives as the length of a file if it finds none."""
_BLOCK_SAMPLES = 2**16


class Recording:
    """An open file in which libsndfile can seek exactly: the recording itself, or its decoded samples."""

    def __init__(self, sound: Any, decoded: IO[bytes] | None = None, decoded_bytes: int = 0) -> None:
        self._sound, self._decoded = sound, decoded
        self.rate: int = sound.samplerate
        self.channels: int = sound.channels
        self.length: int = sound.frames
        self.decoded_bytes = decoded_bytes
        self.notes: set[str] = set()
        self.codec = "flac" if sound.format == "FLAC" else None
        """It is "ogg" or "flac" if libsndfile alone gives all its samples, so that the file can be stored as it is."""

    def read(self, start: int, count: int) -> np.ndarray:
        """Return (count, channels) samples: int16 if the file has 16 bits, and otherwise float32 from -1 to 1."""
        dtype = "int16" if self._sound.subtype == "PCM_16" else "float32"
        if not count:  # Seeking to the very end of a FLAC file can fail.
            return np.empty((0, self.channels), dtype)
        with _refusing_errors():
            self._sound.seek(start)
            samples: np.ndarray = self._sound.read(count, dtype, always_2d=True)
        if len(samples) < count:
            raise UnreadableError(CUT_SHORT)
        return samples

    def close(self) -> None:
        self._sound.close()
        if self._decoded is not None:
            self._decoded.close()


def check_file(path: str) -> None:
    """Raise an :class:`UnreadableError` if a recording is missing or empty. The file is not opened."""
    if path == NO_FILE:
        raise UnreadableError("it has no attribute 'audio' in the corpus; add it")
    if not os.path.exists(path):
        raise UnreadableError("it does not exist; correct the path or restore the file")
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        raise UnreadableError("it is a folder, or may not be read; correct the path or the permissions")
    if not os.path.getsize(path):
        raise UnreadableError("it is empty; restore the file")


def open_recording(path: str) -> Recording:
    """Open an audio file of any format. Raise an :class:`UnreadableError` if it is missing, damaged or cut short."""
    check_file(path)
    with open(path, "rb") as file:
        return read_recording(file)


def read_recording(file: IO[bytes]) -> Recording:
    """Do the same for a file that is open, or in memory. It may be closed afterwards."""
    if file.read(4) == b"OggS":
        return _open_ogg(file)
    stated = stated_samples(file)
    check_whole(file, stated)
    end, notes = find_end(file, stated)
    if end is not None:
        with corrected_copy(file, stated, end) as copy:
            recording = _decode_with_ffmpeg(copy)
        if EMPTY_SIZE < stated.size < end - stated.start and _ends_in_noise(recording, stated.size, end - stated.start):
            recording.close()
            end, notes = None, [UNKNOWN_BYTES]
    if end is None:
        recording = _open_with_libsndfile(file) or _decode_with_ffmpeg(file)
    recording.notes.update(notes)
    return recording


def _ends_in_noise(recording: Recording, stated_size: int, size: int) -> bool:
    """Tell a stale size in a header from other bytes after a whole file, which jump about far more than sound."""
    stated = recording.length * stated_size // size
    before, after = min(stated, _BLOCK_SAMPLES), min(recording.length - stated, _BLOCK_SAMPLES)
    parts = recording.read(stated - before, before), recording.read(stated, after)
    with np.errstate(all="ignore"):  # As floats, other bytes may be huge or NaN.
        old, new = (np.abs(np.diff(as_floats(part), axis=0)).sum() / max(part.size, 1) for part in parts)
    return not new <= max(2 * old, 0.1)


def _decoded(blocks: Iterable[np.ndarray], rate: int, channels: int = 1) -> Recording:
    """Keep all samples of a file in which seeking is not exact, as a file without a header."""
    subtype = "FLOAT"
    with contextlib.ExitStack() as on_error:
        file = on_error.enter_context(tempfile.SpooledTemporaryFile(MAX_BYTES_IN_MEMORY))
        for block in blocks:
            subtype, channels = "PCM_16" if block.dtype == np.int16 else "FLOAT", block.shape[1]
            file.write(block.tobytes())
        size = file.tell()
        file.seek(0)
        sound = require("soundfile", "audio").SoundFile(file, "r", rate, channels, subtype, "CPU", "RAW")
        on_error.pop_all()
    return Recording(sound, file, size)


def _decode_with_ffmpeg(file: IO[bytes]) -> Recording:
    with contextlib.closing(FFmpegFile(file)) as decoder:
        recording = _decoded(decoder.decode(), decoder.rate)
    recording.rate, recording.notes = decoder.rate, decoder.notes  # They are certain only now.
    return recording


def _open_with_libsndfile(file: IO[bytes]) -> Recording | None:
    """Return None if libsndfile does not know the format, or might not give all samples."""
    sound = _sound_file(reopened(file))
    if sound is None:
        return None
    with contextlib.ExitStack() as stack:
        stack.callback(sound.close)
        if sound.subtype.startswith("MPEG"):
            return _decode_plain_mp3(file, sound)
        if sound.format == "FLAC" and not flac_ends_at(file, sound.frames):
            return None
        if not sound.subtype.startswith(_EXACT_SEEKING):
            return _decoded(_decode_with_libsndfile(sound), sound.samplerate, sound.channels)
        stack.pop_all()
    return Recording(sound)


def _decode_plain_mp3(file: IO[bytes], sound: Any) -> Recording | None:
    """
    Decode an MP3 with libsndfile, unless that might not give the samples of all its frames.

    libsndfile stops at the length that it expects. That is a guess from the first frame if the file states none, and
    covers only the first of several joined files.
    """
    with contextlib.closing(FFmpegFile(file)) as counter:
        if counter.format != "mp3":
            return None
        expected = counter.count_samples()
    if counter.mp3_header.frames is not None and expected - _MAX_MP3_TRIM <= sound.frames <= expected:
        expected = sound.frames
    if sound.frames < expected:
        return None
    with contextlib.suppress(UnreadableError):
        recording = _decoded(_decode_with_libsndfile(sound), sound.samplerate, sound.channels)
        recording.notes = counter.notes
        if recording.length == expected:
            return recording
        recording.close()
    return None


def _open_ogg(file: IO[bytes]) -> Recording:
    links = ogg_links(file)
    sound = _sound_file(reopened(file))
    if sound is None or not links:  # It is neither Vorbis nor Opus.
        return _decode_with_ffmpeg(file)
    with sound:
        rate, channels = sound.samplerate, sound.channels
        blocks = _decode_ogg_link(sound) if len(links) == 1 else _decode_ogg_links(file, links, rate, channels)
        recording = _decoded(blocks, rate, channels)
    recording.codec = "ogg" if len(links) == 1 else None
    return recording


def _decode_ogg_links(file: IO[bytes], links: list[tuple[int, int]], rate: int, channels: int) -> Iterator[np.ndarray]:
    """Show libsndfile each of several joined Ogg files apart, since it would stop after the first."""
    for start, stop in links:
        sound = _sound_file(io.BytesIO(read_at(file, start, stop - start)))
        if sound is None or (sound.samplerate, sound.channels) != (rate, channels):
            raise UnreadableError("its codec, sample rate or number of channels changes on the way; convert it")
        with sound:
            yield from _decode_ogg_link(sound)


def _decode_ogg_link(sound: Any) -> Iterator[np.ndarray]:
    missing = sound.frames
    for block in _decode_with_libsndfile(sound):
        missing -= len(block)
        yield block
    # A lost page would shift all that follows.
    if missing > LOSSY_SLACK and sound.frames != _UNKNOWN_LENGTH:
        raise UnreadableError(f"it is damaged, and {missing} samples cannot be decoded; restore the file")


def _sound_file(file: str | IO[bytes]) -> Any:
    """Open a file with libsndfile. Return None if it cannot."""
    try:
        return require("soundfile", "audio").SoundFile(file)
    except (RuntimeError, TypeError):  # The second is for a name that ends in ".raw".
        return None


def _decode_with_libsndfile(sound: Any) -> Iterator[np.ndarray]:
    """Yield blocks of (samples, channels) floats, as long as the decoder gives any."""
    # After each read from a seekable file, soundfile seeks to where it is. That disturbs the state of a lossy decoder.
    sound.seekable = lambda: False
    with _refusing_errors():
        while len(block := sound.read(_BLOCK_SAMPLES, "float32", always_2d=True)):
            yield block


@contextlib.contextmanager
def _refusing_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise UnreadableError(f"it cannot be decoded ({error}); restore the file") from None
