"""Audio that is stored encoded, and read as samples."""

from __future__ import annotations

from collections import Counter
from typing import Any, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..audio.codecs import CODECS, decode_audio, decode_quickly, encode_audio
from ..audio.files import AudioFile, read_audio
from ..errors import DataError, check_choice
from ..support.arrays import Ragged
from .base import Stream
from .kinds import DenseStream


class EncodedAudioStream(Stream):
    """
    Audio samples, (T, dim) or (T,), of which each sequence is stored as a FLAC or Ogg Vorbis file.

    Writers take samples, or the bytes of a whole file, which are stored as they are. Our readers give samples.
    RETURNN's own give the file as (bytes, 1) uint8, and the number of samples in the stream ``<name>_sizes``.
    Encoding and decoding need the extra ``audio``.
    """

    kind = "encoded_audio"
    sample_rate: int

    def __init__(
        self, name: str, dim: int | Sequence[int] = 1, dtype: DTypeLike = "int16", *, codec: str, sample_rate: int
    ) -> None:
        """
        :param name: the key of the stream in the file and in RETURNN
        :param dim: the number of channels, or ``()`` for mono without a channel axis
        :param dtype: of the samples: int16, or float32 or float64 with a full scale of 1
        :param codec: "flac" keeps int16 exactly, and rounds floats from -1 to 1 to 24 bits; "ogg" is lossy
        :param sample_rate: in Hz
        """
        super().__init__(name, dim if isinstance(dim, (list, tuple)) else (dim,), dtype)
        check_choice("codec", codec, CODECS)
        if len(self.shape) > 1 or None in self.shape:
            raise DataError(f"stream {name!r}: a frame of shape {self.shape} is no audio; pass a number of channels")
        self.codec = codec
        self.sample_rate = self._positive("sample_rate", sample_rate)

    @property
    def is_packed(self) -> bool:
        return True

    @property
    def is_lossy(self) -> bool:
        return self.codec == "ogg"

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "codec": self.codec}

    def stored(self) -> list[Stream]:
        """Return a stream for the bytes, in the shape that i6_core's audio jobs use, and one for the lengths."""
        return [DenseStream(self.name, 1, "uint8"), self._sizes_stream(1)]

    def can_copy(self, file: AudioFile) -> bool:
        """Say whether the bytes of a file, stored as they are, give its samples in this stream."""
        fits_dtype = self.dtype.kind == "f" or self.is_lossy or file.dtype == "int16"
        return fits_dtype and (file.codec, file.rate, file.channels) == (self.codec, self.sample_rate, self.dim)

    def pack(self, value: Any, notes: Counter[str] | None = None) -> list[np.ndarray]:
        if isinstance(value, (bytes, bytearray, memoryview)):
            value = read_audio(bytes(value))
        if not isinstance(value, AudioFile):
            samples = self.checked(self.convert(value), notes)
            encoded, length = encode_audio(samples.reshape(-1, self.dim), self.codec, self.sample_rate), len(samples)
        elif self.can_copy(value):
            encoded, length = value.data, value.length
        else:
            raise DataError(
                f"the file has {value.channels} channel(s) of {value.dtype} at {value.rate} Hz in "
                f"{value.codec or 'another format'}, but the stream {self.dim} of {self.dtype} at "
                f"{self.sample_rate} Hz in {self.codec}; correct the stream, or pass samples"
            )
        return [np.frombuffer(encoded, np.uint8).reshape(-1, 1), np.array([[length]], np.int32)]

    def unpack(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        encoded, sizes = rows
        samples = decode_audio(encoded.tobytes(), (sizes.item(), self.dim), self.dtype)
        return samples.reshape(len(samples), *self.shape)

    def float_samples(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Unpack as new (T, channels) float32 with a full scale of 1, quickly, and never rounded to int16."""
        return decode_quickly(rows[0].tobytes(), (rows[1].item(), self.dim), self.sample_rate)

    def values_in(self, data: Mapping[str, Ragged]) -> Ragged:
        encoded, sizes = (data[stream.name] for stream in self.stored())
        sequences = [self.unpack(rows) for rows in zip(encoded.split(), sizes.split())]
        return Ragged(np.concatenate(sequences), sizes.values[:, 0].astype(np.int64))

    def _check_dtype(self) -> None:
        if self.dtype.name not in ("int16", "float32", "float64"):
            raise DataError(f"stream {self.name!r}: {self.dtype} samples cannot be encoded; use int16 or float32")
