"""Cuts a segment from a recording, and brings its samples to one channel, rate and dtype."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from ..errors import require
from .codecs import INT16_SCALE, as_floats
from .faults import EARLY_END, LEADING_DELAY, OUT_OF_RANGE, SHIFTED_BY_DELAY, UnreadableError
from .recording import Recording

_TIME_SLACK = 0.1
"""In seconds. A corpus may round the duration of a recording up by this much."""
_MAX_OVERSHOOT = 2
"""Lossy decoding and resampling do not take a sample beyond this. A file that has one is on another scale."""


def sample_range(recording: Recording, start: float, end: float, notes: set[str], counts: Counter[str]) -> range:
    """Return the samples from ceil(start * rate) up to floor(end * rate), as RASR does. Add to notes and counts."""
    rate, length = recording.rate, recording.length
    # RASR hands the times to its audio reader as text with six decimals. So 0.30000000000000004 s at 16 kHz is sample
    # 4800, not 4801. It also takes an end of 0 for "no end".
    first, stop = float(f"{start:f}") * rate, float(f"{end:f}") * rate or math.inf
    if first > length:
        raise UnreadableError(f"it ends before the segment starts at {start} s; correct the corpus or the audio")
    wanted = range(math.ceil(first), math.floor(min(stop, length)))
    if (wanted.start, wanted.stop) != (math.ceil(start * rate), math.floor(min(end * rate, length))):
        counts["segments whose samples changed when their times were rounded to microseconds, as in RASR"] += 1
    notes.update(recording.notes)
    if length + 1 <= stop < math.inf:
        counts["segments that end after their recording, and were cut there"] += 1
        if stop > length + _TIME_SLACK * rate:
            notes.add(EARLY_END)
    # In front of a whole recording, a delay is only silence. An end that is short by as much would cut off sound.
    if LEADING_DELAY in notes and (first or stop < length - 0.01 * rate):
        notes.remove(LEADING_DELAY)
        notes.add(SHIFTED_BY_DELAY)
    return wanted


def one_channel(samples: np.ndarray, channel: int | str) -> np.ndarray:
    """Return (T, 1) of (T, channels) samples. ``channel`` is a number from 0, or "mix" for the mean of all."""
    if channel == "mix":
        return samples if samples.shape[1] == 1 else np.asarray(as_floats(samples).mean(axis=1, keepdims=True))
    if int(channel) >= samples.shape[1]:
        raise UnreadableError(f"it has {samples.shape[1]} channels, so no channel {channel}; choose another")
    return samples[:, int(channel), None]


def convert_samples(
    samples: np.ndarray, rate: int, new_rate: int, dtype: np.dtype, notes: set[str], *, clip: bool = False
) -> tuple[np.ndarray, int]:
    """Return samples at a rate, as int16 or float32, and how many were clipped. Floats need ``clip`` for that."""
    if rate != new_rate and len(samples):
        samples = require("soxr", "audio").resample(np.ascontiguousarray(as_floats(samples)), rate, new_rate)
    if samples.dtype == np.int16:
        return samples if dtype == np.int16 else as_floats(samples), 0
    peak = np.abs(samples).max(initial=0)
    if not np.isfinite(peak):
        raise UnreadableError("it has samples that are infinite or NaN; restore the file")
    if dtype != np.int16 and not clip:
        return samples, 0
    if peak > _MAX_OVERSHOOT:
        notes.add(OUT_OF_RANGE)
    scaled = np.rint(samples * INT16_SCALE) if dtype == np.int16 else samples
    clipped = scaled.clip(-INT16_SCALE, INT16_SCALE - 1) if dtype == np.int16 else scaled.clip(-1, 1)
    return clipped.astype(dtype, copy=False), int(np.count_nonzero(clipped != scaled))
