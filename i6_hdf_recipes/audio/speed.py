"""Speed perturbation, with the samples of librosa's ``kaiser_fast`` resampling."""

from __future__ import annotations

import functools
import math
import numbers
from fractions import Fraction
from typing import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import DataError
from ..support.bootstrap import loading_code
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
_MAX_KEPT_BYTES = 2**27
"""For the weights of earlier calls. They take 40 kB from 16,000 to 14,400 Hz, but 4 MB to 14,401 Hz."""
_kept: dict[tuple[int, int], _Resampler] = {}


class SpeedPerturbation(HashedByArguments):
    """
    A ``pre_process`` function for the option ``audio`` of RETURNN's datasets and of derived keys.

    It draws a factor with one ``randint``, and gives what ``librosa.resample(..., res_type="kaiser_fast")`` gives for
    the rate ``int(sample_rate * factor)``.
    """

    def __init__(self, rate_factors: Sequence[float] = (0.9, 1.0, 1.1)) -> None:
        """:param rate_factors: all equally likely; one above 1 makes the audio longer"""
        factors = tuple(rate_factors) if isinstance(rate_factors, (Sequence, np.ndarray)) else ()
        if not factors or not all(isinstance(it, numbers.Real) and 0.1 <= float(it) <= 10 for it in factors):
            raise DataError(f"rate_factors is {rate_factors!r}; pass numbers from 0.1 to 10, such as (0.9, 1.0, 1.1)")
        self.rate_factors = tuple(map(float, factors))

    def __call__(self, audio: np.ndarray, sample_rate: int, random_state: np.random.RandomState) -> np.ndarray:
        if audio.ndim != 1 or audio.dtype.kind != "f":
            raise DataError(f"{self} got {audio.dtype} of shape {audio.shape}; pass one channel of floats, as (T,)")
        new_rate = int(sample_rate * self.rate_factors[random_state.randint(len(self.rate_factors))])
        return audio if new_rate == sample_rate else _resampler(int(sample_rate), new_rate)(audio)

    def __str__(self) -> str:
        return f"{type(self).__name__}(rate_factors={self.rate_factors})"

    def __repr__(self) -> str:
        # i6_core writes an object into a config by its repr, so this is code that needs no import before it.
        module = "i6_hdf_recipes" if type(self) is SpeedPerturbation else type(self).__module__
        return f"({loading_code()} or __import__({module!r}, fromlist=['_']).{self})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.rate_factors)


class _Resampler:
    """
    Resamples by matrix products over overlapping windows of the input.

    After a *period*, input and output samples fall on the same time again, and the weights repeat. The outputs of a
    period are cut into tiles, each with its own window and its own (window, _TILE) weights.
    """

    def __init__(self, rate: int, new_rate: int) -> None:
        self._rate, self._new_rate = rate, new_rate
        self._scale = min(new_rate / rate, 1)
        # This many input samples on each side of its time may have a part in an output sample.
        self._reach = reach = _ZERO_CROSSINGS * _STEPS_PER_CROSSING // int(self._scale * _STEPS_PER_CROSSING) + 1
        window = 2 * reach + 1 + math.ceil((_TILE - 1) * rate / new_rate)
        inputs, outputs = rate // math.gcd(rate, new_rate), new_rate // math.gcd(rate, new_rate)
        # A short period is repeated until it fills its tiles, and until it is longer than a window, as BLAS needs it.
        repeats = _TILE // math.gcd(outputs, _TILE) if outputs < 100 else 1
        repeats *= math.ceil(window / (inputs * repeats))
        self._inputs, self._outputs = inputs * repeats, outputs * repeats

        tiles = np.arange(math.ceil(self._outputs / _TILE) * _TILE).reshape(-1, _TILE)
        before, rest = np.divmod(tiles * inputs, outputs)  # the last input sample before each output's time
        self._starts = before[:, 0].tolist()
        self.weights = np.empty((len(tiles), window, _TILE), np.float32)
        for tile, start in enumerate(self._starts):  # All at once would take twenty times the memory of the result.
            distance = np.arange(window)[:, None] + start - reach - before[tile]
            self.weights[tile] = _weights(distance, rest[tile] / outputs, self._scale)

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        ratio, (tiles, window, _) = self._new_rate / self._rate, self.weights.shape
        # resampy rounds the length down, and librosa then fills up with a zero.
        computed, length = int(len(audio) * self._new_rate / self._rate), math.ceil(len(audio) * ratio)
        samples = np.empty((length // self._outputs + 1, self._outputs), audio.dtype)
        # A few periods are taken at a time, so that all but the input and the output stays in the processor's cache.
        rows = min(max(_MAX_PRODUCT // (window * _TILE), 1), len(samples))
        piece, result = np.empty(rows * self._inputs + window, np.float32), np.empty((rows, tiles, _TILE), np.float32)
        # The windows of one tile lie a period apart, so BLAS can take them as a matrix without a copy.
        windows = sliding_window_view(piece, window)
        products = [(windows[start :: self._inputs][:rows], result[:, tile]) for tile, start in enumerate(self._starts)]
        for first in range(0, len(samples), rows):
            _fill(piece, audio, first * self._inputs - self._reach)
            for (matrix, out), weights in zip(products, self.weights):
                np.matmul(matrix, weights, out)
            samples[first : first + rows] = result.reshape(rows, -1)[: len(samples) - first, : self._outputs]
        samples = samples.reshape(-1)[:length]
        samples[computed:] = 0
        if ratio < 1 and 1 / ratio < Fraction(self._rate, self._new_rate):  # Otherwise no time comes out too early.
            self._follow_rounding(audio, samples[:computed])
        return samples

    def _follow_rounding(self, audio: np.ndarray, samples: np.ndarray) -> None:
        """
        Correct the samples whose time is that of an input sample, but comes out a little earlier in resampy's floats.

        Below the old rate, its weights jump at just those times.
        """
        common, reach = math.gcd(self._rate, self._new_rate), self._reach
        inputs, outputs = self._rate // common, self._new_rate // common
        periods = np.arange(math.ceil(len(samples) / outputs), dtype=float)
        early = np.flatnonzero(periods * outputs * (1 / (self._new_rate / self._rate)) < periods * inputs)
        if early.size:
            windows = sliding_window_view(np.pad(audio.astype(np.float32), reach), 2 * reach + 1)[::inputs]
            weights = _weights(np.arange(-reach, reach + 1) + 1, 1.0, self._scale).astype(np.float32)
            samples[early * outputs] = np.einsum("ij,j->i", windows, weights)[early]


def _resampler(rate: int, new_rate: int) -> _Resampler:
    resampler = _kept.get((rate, new_rate)) or _Resampler(rate, new_rate)
    # None is dropped for a new one, since all factors are equally likely to come again.
    if sum(it.weights.nbytes for it in [resampler, *_kept.values()]) <= _MAX_KEPT_BYTES:
        _kept[rate, new_rate] = resampler
    return resampler


def _fill(piece: np.ndarray, audio: np.ndarray, start: int) -> None:
    """Copy the audio from ``start`` on into a piece, with zeros before its start and after its end."""
    zeros, part = max(-start, 0), audio[max(start, 0) : start + len(piece)]
    piece[:zeros] = piece[zeros + len(part) :] = 0
    piece[zeros : zeros + len(part)] = part


def _weights(distance: np.ndarray, fraction: np.ndarray | float, scale: float) -> np.ndarray:
    """
    Return the weights of input samples for an output sample, whose time is a ``fraction`` after that of distance 0.

    As in resampy, each wing starts at its exact place in the table, but goes on in steps that are rounded down.
    """
    table, step, is_left = _table(), int(scale * _STEPS_PER_CROSSING), distance <= 0
    place = np.where(is_left, fraction, 1 - fraction) * scale * _STEPS_PER_CROSSING
    place = place + np.where(is_left, -distance, distance - 1) * step
    below = place.astype(np.intp)
    low, high = table.take(below, mode="clip"), table.take(below + 1, mode="clip")
    return np.asarray(scale * (low + (place - below) * (high - low)) * (below + step <= len(table)))


@functools.lru_cache(maxsize=None)
def _table() -> np.ndarray:
    size = _ZERO_CROSSINGS * _STEPS_PER_CROSSING
    sinc = _ROLLOFF * np.sinc(_ROLLOFF * np.arange(size + 1) / _STEPS_PER_CROSSING)
    return np.asarray(sinc * np.kaiser(2 * size + 1, _BETA)[size:])
