"""
The corpus's mixing recipe, arranged to do little work for the microphones that are not asked for.

A speaker's *image* is the source convolved with the room's response. It is placed at the speaker's offset minus the
response's delay, and scaled to a set level. The *observation* is the sum of the images plus seeded white noise. With
an offset of 1000 and a delay of 30, sample 0 of the convolution lands on sample 970, so that the speech starts at 1000.

Both the images' gains and the noise's factor depend on the power of all six microphones, so even one channel needs
them all. But it needs only their power, which allows three savings:

- The other microphones are convolved in single precision. Their rounding errors average out in the power.
- Their noise is never computed; :func:`normal_energy` gives its power.
- The resulting :class:`Levels` are returned. A later call that is given them skips those microphones altogether.
"""

from __future__ import annotations

import hashlib
import math
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, require
from .corpus import Mixture

_EARLY_SAMPLES = 400
"""The early image comes from this much of the response after its delay: 50 ms."""
_LEVEL = 1 / 71
"""The standard deviation of an image whose log weight is 0."""
_SNR_RANGE = (20, 30)
"""In dB. The corpus draws the SNR from the mixture's seed, and ignores the one in the JSON."""


class Levels(NamedTuple):
    """The factors of a mixture that depend on all microphones. Finding them is most of the work."""

    gains: list[float]  # for each speaker's image
    noise: float  # for standard normal noise


def mix(
    mixture: Mixture,
    sources: Sequence[np.ndarray],
    rirs: Sequence[np.ndarray],
    channels: Sequence[int],
    known: Levels | None = None,
) -> tuple[np.ndarray, np.ndarray, Levels]:
    """
    Return the observation on the chosen channels, (T, C), the early images on the first one, (T, K), and the levels.

    Each speaker has a source, (samples,), and a response, (microphones, taps). ``known`` must come from a call with the
    same channels.
    """
    length, microphones, chosen = mixture.num_samples, len(rirs[0]), list(channels)
    others = [] if known else [channel for channel in range(microphones) if channel not in chosen]
    observation = np.zeros((len(chosen), length))
    rest = np.zeros((len(others), length), np.float32)
    early = np.zeros((length, len(sources)), np.float32)
    gains = []
    for speaker, (source, rir) in enumerate(zip(sources, rirs)):
        start = rir_start(rir)
        # The convolution's samples `inside` land on the mixture's samples first..stop. The rest is cut off.
        shift = mixture.offsets[speaker] - start
        first, stop = max(shift, 0), min(shift + len(source) + rir.shape[1] - 1, length)
        inside = slice(first - shift, stop - shift)
        # One more row, the first chosen response without its tail, gives the early image.
        responses = rir[[*chosen, chosen[0]]]
        responses[-1, start + _EARLY_SAMPLES :] = 0
        precise, rough = (x[:, inside] for x in _convolve(source, inside.stop, responses, rir[others].astype("f4")))

        gains.append(known.gains[speaker] if known else _gain(mixture, speaker, precise[:-1], rough))
        precise *= gains[-1]
        rough *= gains[-1]
        observation[:, first:stop] += precise[:-1]
        rest[:, first:stop] += rough
        early[first:stop, speaker] = precise[-1]

    # The corpus starts the generator afresh for the noise, and draws one microphone after the other. So the chosen
    # channels have their right values if the draw stops after the last of them.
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
    """Return a response's delay: the first sample, over all microphones, above a tenth of its microphone's peak."""
    magnitude = np.abs(rir)
    return int((magnitude > 0.1 * magnitude.max(1, keepdims=True)).argmax(1).min())


def normal_energy(random: np.random.RandomState, count: int) -> float:
    """
    Return the sum of the squares of ``random.standard_normal(count)``, without computing the values.

    This relies on how ``RandomState`` makes them, which NumPy has frozen. It draws points from the square -1..1, and
    drops those outside the unit circle. One inside, at the squared radius r, gives two values whose squares add up to
    -2 ln r. So (0.3, 0.4) adds -2 ln 0.25 to the sum, and (0.9, 0.8) adds nothing.
    """
    energy = 0.0
    if count and random.get_state(legacy=False)["has_gauss"]:  # The second value of a pair is waiting.
        energy, count = random.standard_normal() ** 2, count - 1
    while count > 1:
        # Never draw more points than could still be needed, since the generator cannot take them back.
        points = random.random_sample(2 * min(count // 2, 2**13))
        points -= 0.5
        points *= points
        radii = 4 * (points[::2] + points[1::2])
        energy -= 2 * np.log(np.minimum(radii, 1)).sum()  # A point outside the circle adds ln 1 = 0.
        count -= 2 * int(np.count_nonzero(radii < 1))
    return float(energy + (random.standard_normal(count) ** 2).sum())


def _gain(mixture: Mixture, speaker: int, *images: np.ndarray) -> float:
    """Return a speaker's gain from the image on groups of microphones. The zeros around it count, but are not given."""
    count = sum(map(len, images)) * mixture.num_samples
    mean = sum(float(np.einsum("ij->", image)) for image in images) / count
    variance = sum(map(_energy, images)) / count - mean**2
    if not variance > 0:
        raise DataError(f"the image of speaker {speaker} is silent or not finite; restore its source and response")
    return 10 ** (mixture.log_weights[speaker] / 20) * _LEVEL / math.sqrt(variance)


def _convolve(source: np.ndarray, length: int, *groups: np.ndarray) -> Iterator[np.ndarray]:
    """
    Yield at least ``length`` samples of the source convolved with each group of responses, in that group's precision.

    This is overlap-save: the source is cut into blocks that overlap by taps - 1 samples, each is multiplied with the
    responses in the frequency domain, and the first taps - 1 samples of each result, which have wrapped around, are
    dropped. The source is transformed only once. Blocks come in fours, which SciPy transforms side by side, and each
    yields a little over twice the overlap, which keeps the transforms short without wasting most of them.
    """
    fft = require("scipy.fft", "audio")
    overlap = groups[0].shape[1] - 1
    blocks = 4 * max(1, round(length / (9 * max(overlap, 1024))))
    size = fft.next_fast_len(math.ceil(max(length, 1) / blocks) + overlap, real=True)
    padded = np.zeros(blocks * (size - overlap) + overlap)
    used = source[: len(padded) - overlap]
    padded[overlap : overlap + len(used)] = used
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[:: size - overlap])
    for responses in groups:
        filters = fft.rfft(responses, size)
        images = fft.irfft(filters[:, None] * spectra.astype(filters.dtype, copy=False), size, overwrite_x=True)
        yield images[:, :, overlap:].reshape(len(responses), len(padded) - overlap)


def _energy(signal: np.ndarray) -> float:
    """Return the sum of the squares. Sums over short stretches are quick, and accurate even in single precision."""
    parts = [signal[:, start : start + 2048] for start in range(0, signal.shape[1], 2048)]
    return float(np.sum([np.einsum("ij,ij->i", part, part) for part in parts], dtype=np.float64))
