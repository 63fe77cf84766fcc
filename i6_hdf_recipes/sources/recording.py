"""An audio file from which segments are cut."""

from __future__ import annotations

__all__ = ["Recording"]

import re

import numpy as np

from ..errors import DataError, require

_UNKNOWN_SIZE = 0x7FFF0000  # and above: what a program that writes to a pipe puts into a WAV header


class Recording:
    def __init__(self, path: str) -> None:
        self._file = file = require("soundfile", "audio").SoundFile(path)
        self.rate: int = file.samplerate
        self.channels: int = file.channels
        self.length: int = file.frames
        self.is_16_bit: bool = file.subtype == "PCM_16"
        self.decoded: np.ndarray | None = None
        """All of a lossy file, in which libsndfile's seeking gives wrong samples."""
        # libsndfile only logs that a WAV file is shorter than its header says.
        sizes = re.search(r"^data *: (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
        if sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
            file.close()
            raise DataError(f"it is cut short, with {sizes[2]} of {sizes[1]} bytes of samples; restore the file")

    def read(self, start: int, count: int, channel: int, dtype: str) -> np.ndarray:
        if self._file.subtype.startswith(("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")):
            self._file.seek(start)
            samples: np.ndarray = self._file.read(count, dtype, always_2d=True)[:, channel]
        else:
            if self.decoded is None:
                self.decoded = np.asarray(self._file.read(self.length, "float32", always_2d=True))
            samples = self.decoded[start : start + count, channel]
        if len(samples) != count:
            raise DataError(f"only {len(samples)} of {count} samples can be read; restore the file")
        return samples

    def close(self) -> None:
        self._file.close()
