"""Encodes and decodes audio in memory, through soundfile. The same samples always give the same bytes."""

from __future__ import annotations

import contextlib
import functools
import io
from typing import Any

import numpy as np

from ..errors import DataError, require
from .faults import UnreadableError
from .ogg import ogg_links, with_fixed_serial

CODECS = ("flac", "ogg")
INT16_SCALE = 2**15

_INT24_SCALE = 2**23
_FRAMES_PER_WRITE = 2**16
"""The Vorbis encoder puts what it gets in one call on the stack, so long input crashes it."""


def encode_audio(samples: np.ndarray, codec: str, sample_rate: int) -> bytes:
    """Return a whole file for (T, channels) int16 or floats with a full scale of 1, or no bytes if T is 0."""
    if not len(samples):
        return b""
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise DataError("NaN and infinity cannot be encoded as audio; correct the samples, or store them unencoded")
    if codec == "ogg":
        return with_fixed_serial(_write(samples, sample_rate, "OGG", "VORBIS"))
    if samples.dtype.kind == "f":
        return _write(_as_24_bits(samples), sample_rate, "FLAC", "PCM_24")
    return _write(samples, sample_rate, "FLAC", "PCM_16")


def decode_audio(encoded: bytes, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """Return the samples of a stored file, which must have that shape."""
    samples = np.empty((0, shape[1]), dtype)
    if encoded:
        # libsndfile lets a Vorbis sample beyond full scale wrap around in int16, so those are converted here.
        needs_rounding = dtype.kind == "i" and encoded.startswith(b"OggS")
        try:
            with require("soundfile", "audio").SoundFile(io.BytesIO(encoded)) as file:
                samples = file.read(min(file.frames, shape[0] + 1), "float32" if needs_rounding else dtype.name, True)
        except RuntimeError as error:
            raise DataError(f"its audio cannot be decoded ({error}); restore the file or dump it again") from None
        if needs_rounding:
            samples = np.rint(samples * INT16_SCALE).clip(-INT16_SCALE, INT16_SCALE - 1).astype(dtype)
    if samples.shape != shape:
        raise DataError(f"its audio decodes to shape {samples.shape}, not {shape}; restore the file or dump it again")
    return samples


def decode_quickly(encoded: bytes, shape: tuple[int, int], sample_rate: int) -> np.ndarray:
    """
    Do as :func:`decode_audio` for float32, through miniaudio where it is installed, which takes a third less time.

    Its Vorbis samples differ by about 1e-7, which would be enough to change how int16 is rounded. It knows no Opus,
    mixes more than two channels anew, and does not cut a stream's start. libsndfile gets all those, and any damage.
    """
    miniaudio = _miniaudio()
    if miniaudio and shape[1] <= 2:
        with contextlib.suppress(miniaudio.DecodeError, UnreadableError):
            if encoded.startswith(b"OggS"):
                ogg_links(io.BytesIO(encoded))  # miniaudio would decode a damaged page to noise.
            decoded = miniaudio.decode(encoded, miniaudio.SampleFormat.FLOAT32, shape[1], sample_rate)
            if decoded.num_frames == shape[0]:
                return np.frombuffer(decoded.samples, np.float32).reshape(shape)
    return decode_audio(encoded, shape, np.dtype(np.float32))


def as_floats(samples: np.ndarray) -> np.ndarray:
    """Bring int16 to a full scale of 1. Floats have it already."""
    return samples * np.float32(1 / INT16_SCALE) if samples.dtype == np.int16 else samples


@functools.lru_cache(maxsize=None)
def _miniaudio() -> Any:
    with contextlib.suppress(ImportError):  # A trainer's Python often has only what RETURNN needs.
        return require("miniaudio", "audio")


def _write(samples: np.ndarray, sample_rate: int, container: str, subtype: str) -> bytes:
    soundfile = require("soundfile", "audio")
    channels = samples.shape[1]
    encoded = io.BytesIO()
    try:
        with soundfile.SoundFile(encoded, "w", sample_rate, channels, subtype, format=container) as file:
            for start in range(0, len(samples), _FRAMES_PER_WRITE):
                file.write(samples[start : start + _FRAMES_PER_WRITE])
    except RuntimeError as error:
        raise DataError(
            f"{container} cannot hold {channels} channel(s) at {sample_rate} Hz ({error}); store the audio unencoded"
        ) from None
    return encoded.getvalue()


def _as_24_bits(samples: np.ndarray) -> np.ndarray:
    """Round floats to the upper 24 bits of int32. Those that came from 16 or 24 bits stay exact."""
    if (peak := np.abs(samples).max()) > 1:
        raise DataError(f"FLAC cannot hold a sample of size {peak:g}; scale or clip the samples to the range -1 to 1")
    return np.rint(samples * _INT24_SCALE).clip(None, _INT24_SCALE - 1).astype(np.int32) << 8
