"""Cuts a segment from a recording, and brings its samples to one channel, rate and dtype."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from ..errors import require
from .containers import UnreadableError
from .recording import Recording

_INT16_SCALE = 32768


def cut_segment(recording: Recording, start: float, end: float, channel: int | str, notes: Counter[str]) -> np.ndarray:
    """
    Return the (samples,) from ceil(start * rate) up to, not including, floor(end * rate), as RASR cuts them.

    :param recording: the open audio file
    :param start: in seconds
    :param end: in seconds; it may be infinite
    :param channel: a number from 0, or "mix" for the mean of all
    :param notes: counts what was rounded or cut
    """
    if channel != "mix" and int(channel) >= recording.channels:
        raise UnreadableError(f"it has {recording.channels} channels, so no channel {channel}; choose another")
    # RASR hands the times to its audio reader as text with six decimals. So 0.30000000000000004 s at 16 kHz is sample
    # 4800, not 4801. It also takes an end of 0 for "no end".
    rounded_start, rounded_end = float(f"{start:f}"), float(f"{end:f}") or math.inf
    if rounded_start * recording.rate > recording.length:
        raise UnreadableError(f"it ends before the segment starts at {start} s; correct the corpus or the audio")
    first, stop = _sample_range(rounded_start, rounded_end, recording)
    if (rounded_start, rounded_end) != (start, end) and (first, stop) != _sample_range(start, end, recording):
        notes["segments whose samples changed when their times were rounded to microseconds, as in RASR"] += 1
    if recording.length + 1 <= rounded_end * recording.rate < math.inf:
        notes["segments that end after their recording, and were cut there"] += 1
    notes.update(f"segments of a recording {note}" for note in recording.notes)

    samples = recording.read(first, max(stop - first, 0))
    if channel != "mix":
        return samples[:, int(channel)]
    if recording.channels == 1:
        return samples[:, 0]
    return np.asarray(_as_floats(samples).mean(axis=1))


def convert_samples(samples: np.ndarray, rate: int, new_rate: int, dtype: np.dtype, notes: Counter[str]) -> np.ndarray:
    """
    Resample one channel if the rates differ, and give it the dtype.

    :param samples: (samples,) int16, or float32 from -1 to 1
    :param rate: their rate in Hz
    :param new_rate: the rate of the result
    :param dtype: int16 or float32
    :param notes: counts clipped samples
    """
    if rate != new_rate and len(samples):
        samples = require("soxr", "audio").resample(np.ascontiguousarray(_as_floats(samples)), rate, new_rate)
    if dtype == np.float32:
        return _as_floats(samples)
    if samples.dtype == np.int16:
        return samples
    if not np.isfinite(samples).all():
        raise UnreadableError("it has samples that are infinite or NaN, which int16 cannot hold; restore the file")
    scaled = np.rint(samples * _INT16_SCALE)
    clipped = scaled.clip(-_INT16_SCALE, _INT16_SCALE - 1)
    notes["samples clipped to 16 bits"] += int(np.count_nonzero(clipped != scaled))
    return np.asarray(clipped, np.int16)


def _sample_range(start: float, end: float, recording: Recording) -> tuple[int, int]:
    return math.ceil(start * recording.rate), math.floor(min(end * recording.rate, recording.length))


def _as_floats(samples: np.ndarray) -> np.ndarray:
    if samples.dtype == np.int16:
        return samples / np.float32(_INT16_SCALE)
    return samples
