"""Reads the rows of a CTM file, and ties each word to a segment of a Bliss corpus."""

from __future__ import annotations

import array
import bisect
import itertools
import math
import os
import re
from collections import Counter
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError
from ...support.files import AnyPath, path_of
from ..bliss.corpus import BlissSegment
from .ctm_words import WordFinder
from .line_file import text_lines

_SLACK = 0.05
"""In seconds, how far outside its segment a word under that segment's comment may lie: frames and times are rounded."""
_WORD = np.dtype([("token", "i4"), ("start", "f8"), ("end", "f8")])

# As in ";; corpus/recording/1 (0.5-2.25)". In an n-best file, the rank or "[1..9]-best" follows.
_TIME = r"-?(?:inf|[0-9.]+(?:e[-+][0-9]+)?)"
_SEGMENT_COMMENT = re.compile(rf";;[ \t]*([^ \t].*?)[ \t]\({_TIME}-{_TIME}\)(?:[ \t]+([^ \t]+-best))?")
_PLACEHOLDERS = ("<empty-sequence>", "!NULL")
"""What i6_core and RASR write where there is no word."""
_DOUBTFUL_END = "rows in which the word's end is in doubt, and the longest word of the vocabulary was taken"


class _Row(NamedTuple):
    """A line of the file that holds a word. Its times are in seconds."""

    recording: str
    channel: str
    start: float
    end: float
    word: str
    is_word_in_doubt: bool


class _Timeline:
    """The segments on one track of a recording, in the order of their starts."""

    def __init__(self, numbers: list[int], segments: Sequence[BlissSegment]) -> None:
        self._numbers = sorted(numbers, key=lambda number: segments[number].start)
        self._starts = [segments[number].start for number in self._numbers]
        self._ends = [segments[number].end for number in self._numbers]
        # Segments may overlap, so their ends need not rise. The latest end so far does, and can be bisected.
        self._latest_ends = list(itertools.accumulate(self._ends, max))

    def best_for(self, row: _Row) -> list[int]:
        """Return the segments that hold the largest part of a word. There may be none, or a tie."""
        end = max(row.end, row.start + 1e-6)  # A word without a duration belongs to the segment that it starts in.
        positions = range(bisect.bisect_right(self._latest_ends, row.start), bisect.bisect_left(self._starts, end))
        overlaps = {n: round(min(end, self._ends[n]) - max(row.start, self._starts[n]), 7) for n in positions}
        largest = max(overlaps.values(), default=0)
        return [self._numbers[n] for n, overlap in overlaps.items() if overlap == largest and overlap > 0]


class CorpusSegments:
    """The segments of a corpus, by their tags and by the names that a CTM file may have for their recordings."""

    def __init__(self, path: str, segments: list[BlissSegment]) -> None:
        """
        :param path: names the corpus in messages
        :param segments: all of it, in its order
        """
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
        self.timelines = {key: _Timeline(members, segments) for key, members in tracks.items()}


class _OutsideError(Exception):
    """A word lies in no segment. The message says why."""


class CtmReader:
    """Reads the rows of a CTM file, and finds the segment of each."""

    def __init__(self, path: AnyPath, segments: CorpusSegments, words: WordFinder, notes: Counter[str]) -> None:
        """
        :param path: a CTM file, plain or gzipped
        :param segments: those of the corpus that it belongs to
        :param words: knows the vocabulary
        :param notes: counts the rows that are skipped, and each guess
        """
        self._path = path
        self._segments = segments
        self._words = words
        self._notes = notes
        self._line_number = 0
        self._comment: str | None = None
        """The tag in the comment above the present row."""
        self._tracks: dict[str, int] = {}
        """For each spelling of a channel so far, its track."""
        self.commented: set[str] = set()
        """The tags in all comments."""

    def read(self, skip_outside: bool) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """
        Return the number of each word's segment; the words, timed from that segment's start; and the tokens.

        :param skip_outside: count a word that lies in no segment, instead of refusing it
        """
        tokens: dict[str, int] = {}
        # A list would take several times the memory of these arrays.
        owners, positions = array.array("q"), array.array("i")
        starts, ends = array.array("d"), array.array("d")
        for row in self._rows():
            try:
                owner, zero = self._place(row)
            except _OutsideError as reason:
                if not skip_outside:
                    raise self._error(
                        f"the word {row.word!r} is outside every segment: {reason}; "
                        "pass the corpus that the file belongs to, or set on_outside='skip'"
                    ) from None
                self._notes["words outside every segment, which were skipped"] += 1
                continue
            if row.is_word_in_doubt:
                self._notes[_DOUBTFUL_END] += 1
            owners.append(owner)
            positions.append(tokens.setdefault(row.word, len(tokens)))
            starts.append(row.start - zero)
            ends.append(row.end - zero)
        if not owners and self.commented.isdisjoint(self._segments.numbers):
            raise DataError(f"{path_of(self._path)} has no word in any segment of {self._segments.path}; check both")
        words = np.empty(len(owners), _WORD)
        words["token"], words["start"], words["end"] = positions, starts, ends
        return np.array(owners, np.int64), words, list(tokens)

    def _rows(self) -> Iterator[_Row]:
        for raw in text_lines(self._path):
            self._line_number += 1
            line = raw.strip(" \t\ufeff")  # Files that were joined with cat have a BOM in their middle.
            if line.startswith(";"):
                self._read_comment(line)
                continue
            # Only spaces and tabs part the columns: a no-break space belongs to its word.
            fields = [text for text in line.replace("\t", " ").split(" ") if text]
            if not fields:
                continue
            row = self._row_of(fields)
            if len(fields) > 5 and fields[-1] != "1-best" and re.fullmatch("[0-9]+-best", fields[-1]):
                self._notes["rows of hypotheses other than the best, which were skipped"] += 1
            elif row.word in _PLACEHOLDERS:
                self._notes[f"rows with {row.word}, which stands for no word"] += 1
            elif row.end < row.start:
                raise self._error(f"the duration {fields[3]} is negative; correct it")
            else:
                yield row

    def _read_comment(self, line: str) -> None:
        if line.startswith(";; <name>"):  # The header starts the file, and each part of a merged one.
            self._comment = None
        elif match := _SEGMENT_COMMENT.fullmatch(line):
            self._comment = tag = match[1].rstrip(" \t")
            if match[2] in (None, "1-best"):
                if tag in self.commented:
                    raise self._error(f"the segment {tag!r} starts a second time; keep one of its results")
                self.commented.add(tag)

    def _row_of(self, fields: list[str]) -> _Row:
        if len(fields) < 5:
            found = " ".join(fields)[:80]
            raise self._error(f"expected recording, channel, start, duration and word, not {found!r}; correct the line")
        start, duration = self._seconds(fields[2]), self._seconds(fields[3])
        return _Row(fields[0], fields[1], start, start + duration, *self._words.find(fields[4:]))

    def _seconds(self, text: str) -> float:
        try:
            seconds = float(text.replace("_", "?"))  # Python would read 1_0 as 10.
        except ValueError:
            seconds = math.nan
        if not abs(seconds) < 1e39:  # RASR's "no end" is just below that.
            raise self._error(f"{text[:80]!r} is not a time; write seconds like 12.34")
        return seconds

    def _place(self, row: _Row) -> tuple[int, float]:
        """Return the number of a word's segment, and the time in the file at which that segment starts."""
        segments = self._segments
        if row.recording in segments.numbers and row.recording not in segments.recordings:
            # The file treats each segment as a recording of its own, as SearchWordsDummyTimesToCTMJob does. That job
            # invents the times without knowing the segment's length, so they cannot speak against the name.
            number = segments.numbers[row.recording]
            if _is_outside(row, 0.0, segments.all[number].end - segments.all[number].start):
                self._notes["words outside the segment that their row names, which were moved to its edge"] += 1
            return number, 0.0
        number = self._number_by_time(row) if self._comment is None else self._number_by_comment(self._comment, row)
        segment = segments.all[number]
        if _is_outside(row, segment.start, segment.end):
            raise _OutsideError(
                f"it starts at {row.start} s, but the file puts it into {segment.tag!r}, which runs from "
                f"{segment.start} to {segment.end} s (if the file was sorted, remove its comments)"
            )
        return number, segment.start

    def _number_by_comment(self, tag: str, row: _Row) -> int:
        if tag not in self._segments.numbers:
            raise _OutsideError(f"the comment above it names {tag!r}, which is not in {self._segments.path}")
        number = self._segments.numbers[tag]
        # A name that the corpus does not know cannot contradict the comment.
        recordings = self._segments.recordings.get(row.recording)
        if recordings and self._segments.all[number].recording_full_name not in recordings:
            raise _OutsideError(
                f"it is in recording {row.recording!r}, but the comment above it names {tag!r} "
                "(if the file was sorted, remove its comments)"
            )
        return number

    def _number_by_time(self, row: _Row) -> int:
        recordings = self._segments.recordings.get(row.recording)
        if recordings is None:
            raise _OutsideError(f"{self._segments.path} has no recording {row.recording!r}")
        if len(recordings) > 1:
            raise self._error(f"{row.recording!r} may mean any of {sorted(recordings)[:3]}; write the full name")
        (recording,) = recordings
        track = self._track_of(row.channel)
        timeline = self._segments.timelines.get((recording, track))
        best = timeline.best_for(row) if timeline else []
        if not best:
            raise _OutsideError(f"none is at {row.start} s on channel {row.channel} (track {track}) of {recording!r}")
        if len(best) > 1:
            self._notes["words that fit several segments equally, and were given to the earliest"] += 1
        return best[0]

    def _track_of(self, channel: str) -> int:
        """Turn a channel, which is 1, 2, ... or A, B, ..., into Bliss's track, which counts from 0."""
        if channel not in self._tracks:
            if re.fullmatch("[A-Za-z]", channel):
                self._tracks[channel] = ord(channel.upper()) - ord("A")
            elif re.fullmatch("[0-9]{1,4}", channel):
                self._tracks[channel] = max(int(channel) - 1, 0)  # Some tools call the only channel 0.
            else:
                raise self._error(f"{channel[:80]!r} is not a channel; write 1, 2, ... or A, B, ...")
            if "0" in self._tracks and len(self._tracks) > 1:
                raise self._error("the channels seem to count from 0; number them from 1")
        return self._tracks[channel]

    def _error(self, problem: str) -> DataError:
        return DataError(f"{path_of(self._path)}, line {self._line_number}: {problem}")


def _is_outside(row: _Row, start: float, end: float) -> bool:
    return row.end < start - _SLACK or row.start > end + _SLACK
