"""Ties each word of a CTM file to a segment of a Bliss corpus."""

from __future__ import annotations

import bisect
import itertools
import os
import re
from collections import Counter
from typing import Sequence

from ...errors import DataError, accents_hint
from ..bliss.corpus import BlissSegment
from .rows import Row

_SLACK = 0.05
"""In seconds, how far outside its segment a word under that segment's comment may lie: frames and times are rounded."""
_FULL_NAME = re.compile(r"[^\s/]+(?:/[^\s/]+){2,}")


class OutsideError(Exception):
    """A word lies in no segment. The message says why."""


class _Timeline:
    """The segments on one track of a recording, in the order of their starts."""

    def __init__(self, numbers: list[int], segments: Sequence[BlissSegment]) -> None:
        self._numbers = sorted(numbers, key=lambda number: segments[number].start)
        self._starts = [segments[number].start for number in self._numbers]
        self._ends = [segments[number].end for number in self._numbers]
        # Segments may overlap, so their ends need not rise. The latest end so far does, and can be bisected.
        self._latest_ends = list(itertools.accumulate(self._ends, max))

    def best_for(self, row: Row) -> list[int]:
        """Return the segments that hold the largest part of a word. There may be none, or a tie."""
        end = max(row.end, row.start + 1e-6)  # A word without a duration belongs to the segment that it starts in.
        positions = range(bisect.bisect_right(self._latest_ends, row.start), bisect.bisect_left(self._starts, end))
        overlaps = {n: round(min(end, self._ends[n]) - max(row.start, self._starts[n]), 7) for n in positions}
        largest = max(overlaps.values(), default=0)
        return [self._numbers[n] for n, overlap in overlaps.items() if overlap == largest and overlap > 0]


class CorpusSegments:
    """The segments of a corpus, by their tags and by the names that a CTM file may have for their recordings."""

    def __init__(self, path: str, segments: list[BlissSegment], notes: Counter[str]) -> None:
        self.path = path
        self.all = segments
        self.numbers = {segment.tag: number for number, segment in enumerate(segments)}
        self.recordings: dict[str, set[str]] = {}
        """For each such name, the full names of the recordings that have it."""
        by_audio: dict[str, set[str]] = {}
        tracks: dict[tuple[str, int], list[int]] = {}
        for number, segment in enumerate(segments):
            full_name = segment.recording_full_name
            tracks.setdefault((full_name, segment.track), []).append(number)
            self.recordings.setdefault(segment.recording, set()).add(full_name)
            self.recordings.setdefault(full_name, set()).add(full_name)
            by_audio.setdefault(os.path.splitext(os.path.basename(segment.audio or ""))[0], set()).add(full_name)
        self.recordings = {**by_audio, **self.recordings}
        self._timelines = {key: _Timeline(members, segments) for key, members in tracks.items()}
        self._notes = notes
        self._tracks: dict[str, int] = {}
        """For each spelling of a channel so far, its track."""

    def is_tag(self, name: str) -> bool:
        """Say whether a name is that of a segment, if only of another corpus. "recorded" is not."""
        is_of_this_corpus = bool(self.all) and name.startswith(self.all[0].tag.partition("/")[0] + "/")
        return is_of_this_corpus or name in self.numbers or _FULL_NAME.fullmatch(name) is not None

    def place(self, row: Row) -> tuple[int, float]:
        """Return the number of a word's segment, and the time in the file at which that segment starts."""
        if row.recording in self.numbers and row.recording not in self.recordings:
            # The file treats each segment as a recording of its own, as SearchWordsDummyTimesToCTMJob does. That job
            # invents the times without knowing the segment's length, so they cannot speak against the name.
            number = self.numbers[row.recording]
            if _is_outside(row, 0.0, self.all[number].end - self.all[number].start):
                self._notes["words outside the segment that their row names, which were moved to its edge"] += 1
            return number, 0.0
        number = self._number_by_time(row) if row.comment is None else self._number_by_comment(row.comment, row)
        segment = self.all[number]
        if _is_outside(row, segment.start, segment.end):
            raise OutsideError(
                f"it starts at {row.start} s, but the file puts it into {segment.tag!r}, which runs from "
                f"{segment.start} to {segment.end} s (if the file was sorted, remove its comments)"
            )
        return number, segment.start

    def _number_by_comment(self, tag: str, row: Row) -> int:
        if tag not in self.numbers:
            hint = accents_hint(tag, self.numbers)
            raise OutsideError(f"the comment above it names {tag!r}, which is not in {self.path}{hint}")
        number = self.numbers[tag]
        # A name that the corpus does not know cannot contradict the comment.
        recordings = self.recordings.get(row.recording)
        if recordings and self.all[number].recording_full_name not in recordings:
            raise OutsideError(
                f"it is in recording {row.recording!r}, but the comment above it names {tag!r} "
                "(if the file was sorted, remove its comments)"
            )
        return number

    def _number_by_time(self, row: Row) -> int:
        recordings = self.recordings.get(row.recording)
        if recordings is None:
            hint = accents_hint(row.recording, self.recordings) or accents_hint(row.recording, self.numbers)
            raise OutsideError(f"{self.path} has no recording {row.recording!r}{hint}")
        if len(recordings) > 1:
            raise DataError(f"{row.recording!r} may mean any of {sorted(recordings)[:3]}; write the full name")
        (recording,) = recordings
        track = self._track_of(row.channel)
        timeline = self._timelines.get((recording, track))
        best = timeline.best_for(row) if timeline else []
        if not best:
            raise OutsideError(f"none is at {row.start} s on channel {row.channel} (track {track}) of {recording!r}")
        if len(best) > 1:
            first, second = self.all[best[0]], self.all[best[1]]
            if second.start <= row.start and row.end <= first.end:
                raise DataError(
                    f"the word {row.word!r} lies in both {first.tag!r} and {second.tag!r}; put each segment's comment "
                    "above its rows, or give segments that overlap different tracks"
                )
            self._notes["words halfway between two segments, which were given to the earlier"] += 1
        return best[0]

    def _track_of(self, channel: str) -> int:
        """Turn a channel, which is 1, 2, ... or A, B, ..., into Bliss's track, which counts from 0."""
        if channel not in self._tracks:
            if re.fullmatch("[A-Za-z]", channel):
                self._tracks[channel] = ord(channel.upper()) - ord("A")
            elif re.fullmatch("[0-9]{1,4}", channel):
                self._tracks[channel] = max(int(channel) - 1, 0)  # Some tools call the only channel 0.
            else:
                raise DataError(f"{channel[:80]!r} is not a channel; write 1, 2, ... or A, B, ...")
            if "0" in self._tracks and len(self._tracks) > 1:
                raise DataError("the channels seem to count from 0; number them from 1")
        return self._tracks[channel]


def _is_outside(row: Row, start: float, end: float) -> bool:
    return row.end < start - _SLACK or row.start > end + _SLACK
