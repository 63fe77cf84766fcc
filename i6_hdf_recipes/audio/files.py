"""Whole audio files in memory, such as the members of a zip."""

from __future__ import annotations

import contextlib
import io
from dataclasses import dataclass, field

import numpy as np

from .faults import DOUBTS, UnreadableError
from .ogg import measure_vorbis
from .recording import read_recording
from .samples import one_channel


@dataclass
class AudioFile:
    """A file that was found undamaged, with what its audio says of itself."""

    data: bytes = field(repr=False)
    codec: str | None
    """It is "ogg" or "flac" if a stream of that codec can store the bytes as they are."""
    rate: int
    channels: int
    length: int
    dtype: str = "float32"
    """The one that holds its samples without loss: "int16" or "float32"."""
    decoded: np.ndarray | None = field(default=None, repr=False)

    def samples(self) -> np.ndarray:
        """Return (length, channels) values of its dtype."""
        return _decode(self.data).samples() if self.decoded is None else self.decoded

    def as_mono(self) -> AudioFile:
        if self.channels == 1:
            return self
        return AudioFile(b"", None, self.rate, 1, self.length, "float32", one_channel(self.samples(), "mix"))


def read_audio(data: bytes) -> AudioFile:
    """Check a file of any format. Raise an :class:`UnreadableError` unless it certainly gives all its samples."""
    if not data:
        raise UnreadableError("it is empty; restore the file")
    if data.startswith(b"OggS") and (measures := measure_vorbis(data)):
        return AudioFile(data, "ogg", *measures)
    return _decode(data)


def _decode(data: bytes) -> AudioFile:
    with contextlib.closing(read_recording(io.BytesIO(data))) as recording:
        if doubts := sorted(recording.notes & DOUBTS.keys()):
            raise UnreadableError(f"it is a recording {doubts[0]}; restore the file, or convert it to WAV or FLAC")
        samples = recording.read(0, recording.length)
    return AudioFile(
        data, recording.codec, recording.rate, recording.channels, len(samples), samples.dtype.name, samples
    )
