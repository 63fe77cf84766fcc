"""Finds lost audio by the time stamps of what is left. A decoder closes each gap, which shifts all that follows."""

from __future__ import annotations

from array import array

import numpy as np

from .faults import LATE_START, STAMPS_AHEAD, UnreadableError

_MIN_GAP = 0.005
"""In seconds. Less than this is the rounding of time stamps, which often count milliseconds."""
_MAX_LOST = 0.1
"""In seconds. Gaps that add up to more are refused."""
_MAX_START = 0.25
"""In seconds. The delay of a codec does not explain a later start."""
_MIN_RESTART = 0.5
"""In seconds. Where the stamps fall back by more, and stay there, another file begins."""
_NEIGHBORS = 200
"""How many frames on each side, a few seconds' worth, tell a gap from jitter."""
_FIRST_FRAMES = 2
"""The stamps of these are not compared, since FFmpeg's versions and codecs account for their delay differently."""


class Timeline:
    """The time stamp of each decoded frame, beside the number of samples that came before it."""

    def __init__(self, tick: float) -> None:
        self._tick = tick  # the unit of the time stamps, in seconds
        self._stamps = array("d")
        self._positions = array("d")
        self._samples = 0

    def add(self, stamp: int | None, samples: int) -> None:
        if stamp is not None:
            self._stamps.append(stamp)
            self._positions.append(self._samples)
        self._samples += samples

    def ends(self, rate: int) -> tuple[int, int]:
        """Return where the stamps put the start of the first frame and the end of the last, in samples."""
        if not self._stamps:
            return 0, self._samples
        leads = self._leads(rate)
        return round(leads[0] * rate), round(leads[-1] * rate) + self._samples

    def check(self, rate: int, *, starts_at_zero: bool) -> list[str]:
        """Refuse a recording with gaps. Return notes on its lesser faults."""
        leads = self._leads(rate)[_FIRST_FRAMES:]
        if not len(leads):
            return []
        # Joined files start their stamps again. Taking that out keeps it from hiding a gap nearby.
        for after in _lasting_rises(-leads, _MIN_RESTART):
            leads[after:] += leads[after - 1] - leads[after]
        gaps = _lasting_rises(leads, max(_MIN_GAP, 1.5 * self._tick))
        lost = sum(gaps.values())
        if lost > _MAX_LOST:
            first = self._positions[_FIRST_FRAMES + min(gaps)] / rate
            raise UnreadableError(
                f"it is damaged or has gaps: its time stamps show that {lost:.2f} s are missing, first at {first:.2f} "
                "s; restore the file, or fill the gaps with `ffmpeg -af aresample=async=1:min_hard_comp=0.01`"
            )
        notes = []
        # A lead that grows slowly comes from a second clock, or from gaps that the jitter hides.
        if gaps or leads[-_NEIGHBORS:].min() - leads[:_NEIGHBORS].max() > _MAX_LOST:
            notes.append(STAMPS_AHEAD)
        if starts_at_zero and leads[0] > _MAX_START:
            notes.append(LATE_START)
        return notes

    def _leads(self, rate: int) -> np.ndarray:
        """Return by how many seconds each frame's stamp is ahead of the samples before it."""
        return np.asarray(np.asarray(self._stamps) * self._tick - np.asarray(self._positions) / rate)


def _lasting_rises(leads: np.ndarray, least: float) -> dict[int, float]:
    """Return the height of each step up that is higher than ``least``, by the number of the frame after it."""
    rises = {}
    for after in np.flatnonzero(np.diff(leads) > least) + 1:
        # After a gap the lead stays higher than it has been. With jitter or coarse stamps it comes down again.
        rise = leads[after : after + _NEIGHBORS].min() - leads[max(after - _NEIGHBORS, 0) : after].max()
        if rise > least:
            rises[int(after)] = float(rise)
    return rises
