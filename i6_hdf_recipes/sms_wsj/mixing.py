"""The corpus's mixing recipe. docs/sms-wsj.md states it."""

from __future__ import annotations

__all__ = ["mix", "rir_start"]

import hashlib
from typing import Iterator, Sequence

import numpy as np

from ..errors import DataError, require
from .corpus import Mixture

_EARLY_SAMPLES = 400
_LEVEL = 1 / 71
_SNR_RANGE = (20, 30)


def mix(
    mixture: Mixture, sources: Sequence[np.ndarray], rirs: Sequence[np.ndarray], channels: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """
    The observation on the chosen channels, (T, C), and the early images on the first of them, (T, K).

    Gains and noise level depend on all microphones. The others give only their power, so they are convolved in
    single precision.

    :param sources: (samples,) each
    :param rirs: (microphones, taps) each
    """
    length, chosen = mixture.num_samples, list(channels)
    others = [channel for channel in range(len(rirs[0])) if channel not in chosen]
    observation = np.zeros((len(chosen), length))
    rest = np.zeros((len(others), length), np.float32)
    early = np.zeros((length, len(sources)), np.float32)
    for speaker, (source, rir) in enumerate(zip(sources, rirs)):
        start = rir_start(rir)
        shift = mixture.offsets[speaker] - start
        first, stop = max(shift, 0), min(shift + len(source) + rir.shape[1] - 1, length)
        inside = slice(first - shift, stop - shift)
        responses = rir[[*chosen, chosen[0]]]
        responses[-1, start + _EARLY_SAMPLES :] = 0
        precise, rough = (x[:, inside] for x in _convolve(source, inside.stop, responses, rir[others].astype("f4")))

        count = len(rir) * length
        mean = (precise[:-1].sum() + float(np.einsum("ij->", rough))) / count
        variance = (_energy(precise[:-1]) + _energy(rough)) / count - mean**2
        if not variance > 0:
            raise DataError(f"the image of speaker {speaker} is silent or not finite; restore its source and response")
        gain = 10 ** (mixture.log_weights[speaker] / 20) * _LEVEL / float(np.sqrt(variance))
        precise *= gain
        rough *= gain
        observation[:, first:stop] += precise[:-1]
        rest[:, first:stop] += rough
        early[first:stop, speaker] = precise[-1]

    seed = (int(hashlib.md5(mixture.id.encode()).hexdigest(), 16) - 1) % 2**32
    snr = np.random.RandomState(seed).uniform(*_SNR_RANGE)
    noise = np.random.RandomState(seed).standard_normal((len(rirs[0]), length))
    observation += noise[chosen] * np.sqrt((_energy(observation) + _energy(rest)) / _energy(noise) / 10 ** (snr / 10))
    return np.ascontiguousarray(observation.T, np.float32), early


def rir_start(rir: np.ndarray) -> int:
    """The first sample, over all microphones, above a tenth of its microphone's peak."""
    magnitude = np.abs(rir)
    return int((magnitude > 0.1 * magnitude.max(1, keepdims=True)).argmax(1).min())


def _convolve(source: np.ndarray, length: int, *groups: np.ndarray) -> Iterator[np.ndarray]:
    """
    At least ``length`` samples of the source convolved with each group of responses, in that group's precision.

    By overlap-save, with the source transformed once. Blocks come in fours, which SciPy transforms side by side.
    """
    fft = require("scipy.fft", "audio")
    overlap = groups[0].shape[1] - 1
    blocks = 4 * max(1, round(length / (9 * max(overlap, 1024))))
    size = fft.next_fast_len(-(-max(length, 1) // blocks) + overlap, real=True)
    padded = np.zeros(blocks * (size - overlap) + overlap)
    used = source[: len(padded) - overlap]
    padded[overlap : overlap + len(used)] = used
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[:: size - overlap])
    for responses in groups:
        filters = fft.rfft(responses, size)
        images = fft.irfft(filters[:, None] * spectra.astype(filters.dtype, copy=False), size, overwrite_x=True)
        yield images[:, :, overlap:].reshape(len(responses), len(padded) - overlap)


def _energy(signal: np.ndarray) -> float:
    # Sums over short stretches are quick, and accurate enough even in single precision.
    parts = [signal[:, start : start + 2048] for start in range(0, signal.shape[1], 2048)]
    return float(np.sum([np.einsum("ij,ij->i", part, part) for part in parts], dtype=np.float64))
