"""An audio file from which segments are cut."""

from __future__ import annotations

__all__ = ["Recording"]

import re

import numpy as np

from ...errors import DataError, require

_UNKNOWN_SIZE = 0x7FFF0000  # and above: what a program that writes to a pipe puts into a WAV header
_UNKNOWN_LENGTH = 2**63 - 1  # what older releases of libsndfile report
_WRONG_SIZE = re.compile(r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)


class Recording:
    def __init__(self, path: str) -> None:
        self._file = file = require("soundfile", "audio").SoundFile(path)
        self.rate: int = file.samplerate
        self.channels: int = file.channels
        self.length: int = file.frames
        self.is_16_bit: bool = file.subtype == "PCM_16"
        self.decoded: np.ndarray | None = None
        """All of a lossy file, in which libsndfile's seeking gives wrong samples."""
        if self._is_cut_short(path):
            file.close()
            raise DataError("it is cut short; restore the file, or encode it again if it is meant to end there")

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

    def _is_cut_short(self, path: str) -> bool:
        """For most formats libsndfile reads what is there, and at best logs that more should be."""
        if self._file.format == "NIST":
            with open(path, "rb") as file:
                count = re.search(rb"sample_count -i (\d+)", file.read(1024))
            return count is not None and self.length < int(count[1])
        if self.length == _UNKNOWN_LENGTH and self._file.format == "OGG":
            return True
        log = self._file.extra_info
        sizes = _WRONG_SIZE.findall(log)
        return "lacks an end-of-stream bit" in log or any(int(has) < int(says) < _UNKNOWN_SIZE for says, has in sizes)
