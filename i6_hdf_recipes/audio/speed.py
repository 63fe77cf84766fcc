"""Speed perturbation, with the samples of librosa's ``kaiser_fast`` resampling."""

from __future__ import annotations

import functools
import math
import numbers
from typing import NamedTuple, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import DataError
from ..support.hashing import HashedByArguments

# The filter "kaiser_fast" of resampy 0.4: a sinc under a Kaiser window, tabulated between its zero crossings.
_ZERO_CROSSINGS = 24
_STEPS_PER_CROSSING = 512
_ROLLOFF = 0.8682120388377784
_BETA = 9.90322

_TILE = 16
"""How many output samples share a window of the input."""
_MAX_PRODUCT = 2**18
"""BLAS starts threads for a product of more multiplications. They would take CPU time, and save none."""


class SpeedPerturbation(HashedByArguments):
    """
    A ``pre_process`` function for the option ``audio`` of RETURNN's datasets and of derived keys.

    It draws a factor with one ``randint``, and gives what ``librosa.resample(..., res_type="kaiser_fast")`` gives for
    the rate ``int(sample_rate * factor)``.
    """

    def __init__(self, rate_factors: Sequence[float] = (0.9, 1.0, 1.1)) -> None:
        """:param rate_factors: all equally likely; one above 1 makes the audio longer"""
        factors = tuple(rate_factors) if isinstance(rate_factors, (Sequence, np.ndarray)) else ()
        if not factors or not all(
            isinstance(factor, numbers.Real) and 0.1 <= float(factor) <= 10 for factor in factors
        ):
            raise DataError(f"rate_factors is {rate_factors!r}; pass numbers from 0.1 to 10, such as (0.9, 1.0, 1.1)")
        self.rate_factors = tuple(map(float, factors))

    def __call__(self, audio: np.ndarray, sample_rate: int, random_state: np.random.RandomState) -> np.ndarray:
        if audio.ndim != 1 or audio.dtype.kind != "f":
            raise DataError(f"{self!r} got {audio.dtype} of shape {audio.shape}; pass one channel of floats, as (T,)")
        new_rate = int(sample_rate * self.rate_factors[random_state.randint(len(self.rate_factors))])
        return audio if new_rate == sample_rate else _resample(audio, int(sample_rate), new_rate)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate_factors={self.rate_factors})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.rate_factors)


class _Filter(NamedTuple):
    """The weights of one period, after which input and output samples fall on the same time again."""

    inputs: int
    outputs: int
    reach: int
    """How many input samples on each side of its time an output sample may depend on."""
    starts: list[int]
    """Where the window of each tile starts in the input, which has ``reach`` zeros in front."""
    weights: np.ndarray
    """(tiles, window, _TILE)"""
    just_before: np.ndarray
    """(2 * reach + 1,): the weights for a time that is a rounding error before an input sample."""


def _resample(audio: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Resample by matrix products over overlapping windows, which works since the weights repeat in each period."""
    inputs, outputs, reach, starts, weights, just_before = _filter(rate, new_rate)
    tiles, window, _ = weights.shape
    # resampy rounds the length down, and librosa then fills up with a zero.
    computed, length = int(len(audio) * new_rate / rate), math.ceil(len(audio) * (new_rate / rate))
    periods = length // outputs + 1
    batches = math.ceil(periods / max(_MAX_PRODUCT // (window * _TILE), 1))
    rows = math.ceil(periods / batches)
    padded = np.zeros(batches * rows * inputs + window + reach, np.float32)
    padded[reach : reach + len(audio)] = audio
    windows = sliding_window_view(padded, window)

    # The windows of one tile lie a period apart, so BLAS can take them as a matrix without a copy.
    by_period = windows[: batches * rows * inputs].reshape(batches, rows, inputs, window)
    result = np.empty((batches, rows, tiles, _TILE), np.float32)
    for tile, start in enumerate(starts):
        np.matmul(by_period[:, :, start], weights[tile], out=result[:, :, tile])
    samples = result.reshape(batches * rows, -1)[:, :outputs].reshape(-1)[:length]

    # Below the old rate, resampy's weights jump at the time of each input sample. It computes the times in floats, so
    # we must follow it where one comes out a little too early.
    if new_rate < rate:
        common = math.gcd(rate, new_rate)
        on_input = np.arange(0, computed, new_rate // common)
        times = np.arange(len(on_input)) * (rate // common)
        early = on_input * (1 / (new_rate / rate)) < times
        samples[on_input[early]] = np.einsum("ij,j->i", windows[times[early], : len(just_before)], just_before)
    samples[computed:] = 0
    return samples.astype(audio.dtype, copy=False)


@functools.lru_cache(maxsize=32)
def _filter(rate: int, new_rate: int) -> _Filter:
    common = math.gcd(rate, new_rate)
    inputs, outputs = rate // common, new_rate // common
    scale = min(new_rate / rate, 1)
    reach = _ZERO_CROSSINGS * _STEPS_PER_CROSSING // int(scale * _STEPS_PER_CROSSING) + 1
    # A short period is repeated until it fills its tiles, and is longer than a window. Each spares a copy.
    repeats = _TILE // math.gcd(outputs, _TILE) if outputs < 100 else 1
    repeats *= math.ceil((2 * reach + _TILE * inputs / outputs + 2) / (inputs * repeats))
    inputs, outputs = inputs * repeats, outputs * repeats
    before, rest = np.divmod(np.arange(math.ceil(outputs / _TILE) * _TILE).reshape(-1, 1, _TILE) * inputs, outputs)
    starts = before[:, 0, 0]
    before = before - starts[:, None, None]
    window = np.arange(-reach, before.max() + reach + 1)[:, None]
    weights = _weights(window - before, rest / outputs, scale)
    just_before = _weights(np.arange(-reach, reach + 1) + 1, 1.0, scale)
    return _Filter(inputs, outputs, reach, starts.tolist(), weights, just_before)


def _weights(distance: np.ndarray, fraction: np.ndarray | float, scale: float) -> np.ndarray:
    """
    Return the weights of input samples for an output sample, whose time is a ``fraction`` after that of distance 0.

    As in resampy, each wing starts at its exact place in the table, but goes on in steps that are rounded down.
    """
    size = _ZERO_CROSSINGS * _STEPS_PER_CROSSING
    sinc = _ROLLOFF * np.sinc(_ROLLOFF * np.arange(size + 1) / _STEPS_PER_CROSSING)
    table = scale * sinc * np.kaiser(2 * size + 1, _BETA)[size:]
    step = int(scale * _STEPS_PER_CROSSING)
    is_left = distance <= 0
    place = np.where(is_left, fraction, 1 - fraction) * scale * _STEPS_PER_CROSSING
    place = place + np.where(is_left, -distance, distance - 1) * step
    is_inside = np.floor(place) + step <= size + 1
    return np.asarray(np.interp(place, np.arange(size + 1), table) * is_inside, np.float32)
