"""Encodes and decodes audio in memory, through soundfile. The same samples always give the same bytes."""

from __future__ import annotations

import io
import zlib

import numpy as np

from ..errors import DataError, require

CODECS = ("flac", "ogg")

_INT16_SCALE = 2**15
_INT24_SCALE = 2**23
_FRAMES_PER_WRITE = 2**16
"""The Vorbis encoder puts what it gets in one call on the stack, so long input crashes it."""

# An Ogg page starts with 27 bytes, of which the last counts the entries of a table of one-byte segment sizes.
_PAGE_HEADER_BYTES = 27
_PAGE_SERIAL = slice(14, 18)
_PAGE_CHECKSUM = slice(22, 26)
_MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def encode(samples: np.ndarray, codec: str, sample_rate: int) -> bytes:
    """
    Return a whole audio file, or no bytes if there are no samples.

    :param samples: (T, channels), as int16 or as floats with a full scale of 1
    :param codec: one of :data:`CODECS`
    :param sample_rate: in Hz
    """
    if not len(samples):
        return b""
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise DataError("NaN and infinity cannot be encoded as audio; correct the samples, or store them unencoded")
    if codec == "ogg":
        return _with_fixed_serial(_write(samples, sample_rate, "OGG", "VORBIS"))
    if samples.dtype.kind == "f":
        return _write(_as_24_bits(samples), sample_rate, "FLAC", "PCM_24")
    return _write(samples, sample_rate, "FLAC", "PCM_16")


def decode(encoded: bytes, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """
    Return the samples of what :func:`encode` gave.

    :param encoded: a whole audio file
    :param shape: the samples and channels that it must hold
    :param dtype: int16, float32 or float64
    """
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
            samples = np.rint(samples * _INT16_SCALE).clip(-_INT16_SCALE, _INT16_SCALE - 1).astype(dtype)
    if samples.shape != shape:
        raise DataError(f"its audio decodes to shape {samples.shape}, not {shape}; restore the file or dump it again")
    return samples


def ogg_page_checksum(page: bytes | bytearray) -> bytes:
    """
    Return the CRC-32 that an Ogg page should have. It is computed with zeros in the place of the checksum itself.

    zlib's CRC is far quicker than a loop in Python, and has the same polynomial. But it takes the bits of each byte in
    the other order, and inverts the state before and after. So the bits are mirrored on the way in and out, and both
    inversions are undone.

    :param page: the whole page
    """
    blanked = page[: _PAGE_CHECKSUM.start] + bytes(4) + page[_PAGE_CHECKSUM.stop :]
    state = zlib.crc32(blanked.translate(_MIRRORED_BYTES), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return state.to_bytes(4, "big").translate(_MIRRORED_BYTES)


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


def _with_fixed_serial(encoded: bytes) -> bytes:
    """Set the serial number of every Ogg page to 0. libsndfile draws it at random, and has no option for it."""
    pages = []
    start = 0
    while start < len(encoded):
        table = start + _PAGE_HEADER_BYTES
        body = table + encoded[table - 1]
        end = body + sum(encoded[table:body])
        page = bytearray(encoded[start:end])
        page[_PAGE_SERIAL] = bytes(4)
        page[_PAGE_CHECKSUM] = ogg_page_checksum(page)
        pages.append(page)
        start = end
    return b"".join(pages)
