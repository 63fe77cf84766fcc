"""The corpus's mixing recipe. docs/sms-wsj.md states it."""

from __future__ import annotations

__all__ = ["Levels", "mix", "normal_energy", "rir_start"]

import hashlib
import math
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, require
from .corpus import Mixture

_EARLY_SAMPLES = 400
_LEVEL = 1 / 71
_SNR_RANGE = (20, 30)


class Levels(NamedTuple):
    """The factors of a mixture that depend on all microphones. Finding them is most of the work."""

    gains: list[float]
    noise: float


def mix(
    mixture: Mixture,
    sources: Sequence[np.ndarray],
    rirs: Sequence[np.ndarray],
    channels: Sequence[int],
    known: Levels | None = None,
) -> tuple[np.ndarray, np.ndarray, Levels]:
    """
    The observation on the chosen channels, (T, C), the early images on the first of them, (T, K), and the levels.

    The other microphones give only their power, so they are convolved in single precision.

    :param sources: (samples,) each
    :param rirs: (microphones, taps) each
    :param known: from an earlier call with the same channels. The other microphones are then skipped.
    """
    length, microphones, chosen = mixture.num_samples, len(rirs[0]), list(channels)
    others = [] if known else [channel for channel in range(microphones) if channel not in chosen]
    observation = np.zeros((len(chosen), length))
    rest = np.zeros((len(others), length), np.float32)
    early = np.zeros((length, len(sources)), np.float32)
    gains = []
    for speaker, (source, rir) in enumerate(zip(sources, rirs)):
        start = rir_start(rir)
        shift = mixture.offsets[speaker] - start
        first, stop = max(shift, 0), min(shift + len(source) + rir.shape[1] - 1, length)
        inside = slice(first - shift, stop - shift)
        responses = rir[[*chosen, chosen[0]]]
        responses[-1, start + _EARLY_SAMPLES :] = 0
        precise, rough = (x[:, inside] for x in _convolve(source, inside.stop, responses, rir[others].astype("f4")))

        gains.append(known.gains[speaker] if known else _gain(mixture, speaker, precise[:-1], rough))
        precise *= gains[-1]
        rough *= gains[-1]
        observation[:, first:stop] += precise[:-1]
        rest[:, first:stop] += rough
        early[first:stop, speaker] = precise[-1]

    seed = (int(hashlib.md5(mixture.id.encode()).hexdigest(), 16) - 1) % 2**32
    random = np.random.RandomState(seed)
    snr = random.uniform(*_SNR_RANGE)
    random.seed(seed)
    noise = random.standard_normal((max(chosen) + 1, length))
    if not known:
        noise_energy = _energy(noise) + normal_energy(random, microphones * length - noise.size)
        speech_energy = _energy(observation) + _energy(rest)
        known = Levels(gains, math.sqrt(speech_energy / noise_energy / 10 ** (snr / 10)))
    observation += noise[chosen] * known.noise
    return np.ascontiguousarray(observation.T, np.float32), early, known


def rir_start(rir: np.ndarray) -> int:
    """The first sample, over all microphones, above a tenth of its microphone's peak."""
    magnitude = np.abs(rir)
    return int((magnitude > 0.1 * magnitude.max(1, keepdims=True)).argmax(1).min())


def normal_energy(random: np.random.RandomState, count: int) -> float:
    """
    The sum of the squares of ``random.standard_normal(count)``, without computing the values.

    NumPy has frozen how they are made: each uniform point that falls inside the unit circle, at a squared radius r,
    gives two values whose squares add up to -2 ln r.
    """
    energy = 0.0
    if count and random.get_state(legacy=False)["has_gauss"]:  # The second value of a pair is waiting.
        energy, count = random.standard_normal() ** 2, count - 1
    while count > 1:
        points = random.random_sample(2 * min(count // 2, 2**13))
        points -= 0.5
        points *= points
        radii = 4 * (points[::2] + points[1::2])
        energy -= 2 * np.log(np.minimum(radii, 1)).sum()
        count -= 2 * int(np.count_nonzero(radii < 1))
    return float(energy + (random.standard_normal(count) ** 2).sum())


def _gain(mixture: Mixture, speaker: int, *images: np.ndarray) -> float:
    """From groups of microphones, each without the zeros around the speaker's image."""
    count = sum(map(len, images)) * mixture.num_samples
    mean = sum(float(np.einsum("ij->", image)) for image in images) / count
    variance = sum(map(_energy, images)) / count - mean**2
    if not variance > 0:
        raise DataError(f"the image of speaker {speaker} is silent or not finite; restore its source and response")
    return 10 ** (mixture.log_weights[speaker] / 20) * _LEVEL / math.sqrt(variance)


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
