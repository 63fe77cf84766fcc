"""Audio that is stored encoded, and read as samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

from ..audio.codecs import CODECS, decode, encode
from ..errors import DataError, check_choice
from ..support.arrays import Ragged
from .base import Stream
from .kinds import DenseStream

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


class EncodedAudioStream(Stream):
    """
    Audio samples, (T, dim) or (T,), of which each sequence is stored as a FLAC or Ogg Vorbis file.

    Writers take samples, and our readers give samples. RETURNN's own readers give the file as (bytes, 1) uint8, and
    the number of samples in the stream ``<name>_sizes``. Encoding and decoding need the extra ``audio``.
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
        """True, since the bytes and the number of samples are stored."""
        return True

    @property
    def is_lossy(self) -> bool:
        """True for Ogg Vorbis."""
        return self.codec == "ogg"

    def describe(self) -> dict[str, Any]:
        """Return what a file records about the stream, with its codec."""
        return {**super().describe(), "codec": self.codec}

    def with_classes(self, num_classes: int) -> Stream:
        """
        Refuse to take samples for labels.

        :param num_classes: is not used
        """
        raise DataError(f"stream {self.name!r} does not hold labels; leave it out of num_classes")

    def stored(self) -> list[Stream]:
        """Return a stream for the bytes, in the shape that i6_core's audio jobs use, and one for the lengths."""
        return [DenseStream(self.name, 1, "uint8"), self._sizes_stream(1)]

    def pack(self, value: ArrayLike) -> list[np.ndarray]:
        """
        Check and encode one sequence. One without samples has no bytes.

        :param value: its samples
        """
        samples = self.checked(self.convert(value))
        encoded = encode(samples.reshape(len(samples), self.dim), self.codec, self.sample_rate)
        return [np.frombuffer(encoded, np.uint8).reshape(-1, 1), np.array([[len(samples)]], np.int32)]

    def unpack(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """
        Decode one sequence.

        :param rows: its bytes, and its number of samples
        """
        encoded, sizes = rows
        samples = decode(encoded.tobytes(), (sizes.item(), self.dim), self.dtype)
        return samples.reshape(len(samples), *self.shape)

    def values_in(self, data: Mapping[str, Ragged]) -> Ragged:
        """
        Return the samples of some sequences.

        :param data: their bytes and sizes, as in a block
        """
        encoded, sizes = (data[stream.name] for stream in self.stored())
        sequences = [self.unpack(rows) for rows in zip(encoded.split(), sizes.split())]
        return Ragged(np.concatenate(sequences), sizes.values[:, 0].astype(np.int64))

    def _check_dtype(self) -> None:
        if self.dtype.name not in ("int16", "float32", "float64"):
            raise DataError(f"stream {self.name!r}: {self.dtype} samples cannot be encoded; use int16 or float32")
