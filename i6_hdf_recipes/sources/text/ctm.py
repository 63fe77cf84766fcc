"""The words of a CTM file and their times, for each segment of a Bliss corpus."""

from __future__ import annotations

__all__ = ["CtmSource"]

import array
import bisect
import itertools
import math
import numbers
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, check_choice
from ...streams import DenseStream, SparseStream, Stream
from ...streams.block import Block
from ...support.arrays import offsets_of
from ...support.files import AnyPath, codec_name, path_of, with_encoding
from ...support.tags import pack_tags, unpack_tags
from ..base import BlockSource
from ..bliss.corpus import BlissCorpus, BlissSegment
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan
from .line_file import text_lines
from .vocabulary import Vocabulary, read_vocabulary

MAX_FRAMES = 2**26
"""The limit on the frames of one segment."""
SILENCE_LABEL = "<no-word>"
"""Names the class that is added for the frames between words."""
_SLACK = 0.05
"""In seconds, how far outside its segment a word under that segment's comment may lie: frames and times are rounded."""
_WORD = np.dtype([("token", "i4"), ("start", "f8"), ("end", "f8")])

# As in ";; corpus/recording/1 (0.5-2.25)". In an n-best file, the rank or "[1..9]-best" follows.
_TIME = r"-?(?:inf|[0-9.]+(?:e[-+][0-9]+)?)"
_SEGMENT_COMMENT = re.compile(rf";;[ \t]*([^ \t].*?)[ \t]\({_TIME}-{_TIME}\)(?:[ \t]+([^ \t]+-best))?")
_AFTER_THE_WORD = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?|-?(nan|inf)|NA|[0-9]+-best|(non-)?lex|sub-lex-\w+|fp")
"""What the optional columns start with: a confidence, a rank, or one of RASR's word types."""
_PLACEHOLDERS = ("<empty-sequence>", "!NULL")
"""What i6_core and RASR write where there is no word."""


@dataclass(frozen=True)
class CtmIndex(Index):
    """Each segment's part of an array of all words, which lies in the work folder."""

    streams: list[Stream]
    ranges: np.ndarray = field(metadata=PER_SEQUENCE)
    """(segments, 2): where its words start and stop in that array."""
    durations: np.ndarray = field(metadata=PER_SEQUENCE)
    """In seconds; infinite for a segment without an end."""
    words_path: str
    tokens: list[str]
    """The distinct words of the file. The array holds positions in this list."""
    ids: np.ndarray
    """The id of each of these, or -1 if the vocabulary lacks it."""
    vocab: Vocabulary


class CtmSource(BlockSource[CtmIndex]):
    """
    Gives the words of a CTM file for each segment of a corpus: their ids (N,), and their start and end (N, 2).

    The times are in seconds from the segment's start. With a ``frame_shift``, a third stream has a label per frame.
    """

    def __init__(
        self,
        path: AnyPath,
        corpus: AnyPath,
        vocab: AnyPath,
        *,
        frame_shift: float | None = None,
        silence: str | None = None,
        unknown: str | None = None,
        on_outside: str = "error",
        name: str = "words",
        times_name: str = "times",
        frames_name: str = "frames",
        encoding: str | None = None,
    ) -> None:
        """
        :param path: a CTM file, plain or gzipped
        :param corpus: the Bliss corpus that was recognised or aligned
        :param vocab: a vocabulary file
        :param frame_shift: in seconds; each frame gets the word that is spoken at its middle
        :param silence: the word of the vocabulary for frames without a word; by default a class is added for them
        :param unknown: the word that stands for those outside the vocabulary; without it they are an error
        :param on_outside: for a word that lies in no segment: "error", or "skip" and count it
        :param name: of the stream of words
        :param times_name: of the stream of times
        :param frames_name: of the stream with a label per frame
        :param encoding: of the vocabulary
        """
        check_choice("on_outside", on_outside, ("error", "skip"))
        if frame_shift is not None and not (isinstance(frame_shift, numbers.Real) and 0 < frame_shift <= 1):
            raise DataError(f"frame_shift is {frame_shift!r}; pass seconds above 0 and up to 1, such as 0.01")
        if silence is not None and frame_shift is None:
            raise DataError("silence labels frames, but there are none; pass a frame_shift too")
        self.path = path
        self.corpus = corpus
        self.vocab = vocab
        self.frame_shift = frame_shift
        self.silence = silence
        self.unknown = unknown
        self.on_outside = on_outside
        self.name = name
        self.times_name = times_name
        self.frames_name = frames_name
        self.encoding = encoding and codec_name(encoding)

    def stream_names(self) -> list[str]:
        """Return the names of the words, of the times and, with a ``frame_shift``, of the frames."""
        if self.frame_shift is None:
            return [self.name, self.times_name]
        return [self.name, self.times_name, self.frames_name]

    def index(self, scan: Scan) -> CtmIndex:
        """
        Tie each word to its segment, and store the words in the work folder, by segment and time.

        :param scan: takes the CTM file, the corpus and the vocabulary
        """
        vocab = read_vocabulary(with_encoding(scan.declare(self.vocab), self.encoding))
        streams = self._streams(vocab)
        segments = [segment._replace(orth=None) for segment in BlissCorpus(self.corpus, scan)]
        tags = pack_tags((segment.tag for segment in segments), path_of(self.corpus))
        reader = _CtmReader(scan.declare(self.path), _Segments(path_of(self.corpus), segments), scan.notes)
        owners, words, tokens = reader.read(skip_outside=self.on_outside == "skip")

        words_path = os.path.join(scan.workdir, "words.npy")
        np.save(words_path, words[np.lexsort((words["start"], owners))])
        counts = np.bincount(owners, minlength=len(segments))
        if reader.commented:  # Such a file names even the segments that have no words. The others were not recognised.
            for number in np.flatnonzero(counts == 0).tolist():
                if segments[number].tag not in reader.commented:
                    scan.excluded[segments[number].tag] = "no comment in the CTM file"
        offsets = offsets_of(counts)
        ranges = np.stack([offsets[:-1], offsets[1:]], axis=1)
        durations = np.array([segment.end - segment.start for segment in segments]).round(6)
        ids = np.array([vocab.ids.get(token, -1) for token in tokens], np.int32)
        return CtmIndex(path_of(self.path), streams, tags, ranges, durations, words_path, tokens, ids, vocab)

    def blocks(self, index: CtmIndex) -> Iterator[Block]:
        """
        Give the words of one shard.

        :param index: the shard's part of the index
        """
        notes: Counter[str] = Counter()
        return blocks_from_sequences(index.origin, index.streams, self._sequences(index, notes), notes)

    def _streams(self, vocab: Vocabulary) -> list[Stream]:
        vocab.unknown_id(self.unknown)
        labels = vocab.labels()
        streams = [SparseStream(self.name, labels=labels), DenseStream(self.times_name, 2)]
        if self.frame_shift is None:
            return streams
        if self.silence is None:
            return [*streams, SparseStream(self.frames_name, labels=[*labels, SILENCE_LABEL])]
        if self.silence not in vocab.ids:
            raise DataError(f"silence is {self.silence!r}, which is not in {vocab.path}; add it or name another")
        return [*streams, SparseStream(self.frames_name, labels=labels)]

    def _sequences(self, index: CtmIndex, notes: Counter[str]) -> Iterator[tuple[str, SequenceData]]:
        all_words = np.load(index.words_path, mmap_mode="r").view(np.ndarray)
        # The added class comes after those of the words.
        silence_id = index.streams[0].dim if self.silence is None else index.vocab.ids[self.silence]
        for tag, (start, stop), duration in zip(unpack_tags(index.tags), index.ranges, index.durations.tolist()):
            words = all_words[start:stop]
            where = f"{index.origin}, segment {tag!r}"
            ids = self._ids_of(words["token"], index, where, notes)
            written = np.stack([words["start"], words["end"]], axis=1).round(6)
            times = written.clip(0, duration)
            notes[f"stream {self.name!r}: words cut at a segment's edge"] += int((times != written).any(axis=1).sum())
            notes[f"stream {self.name!r}: segments without words"] += not len(ids)
            data = {self.name: ids, self.times_name: times}
            if self.frame_shift is not None:
                frames = np.full(_count_frames(duration, self.frame_shift, where), silence_id, np.int32)
                self._label_frames(frames, ids, times / self.frame_shift, notes)
                data[self.frames_name] = frames
            yield tag, data

    def _ids_of(self, tokens: np.ndarray, index: CtmIndex, where: str, notes: Counter[str]) -> np.ndarray:
        ids = index.ids[tokens]
        is_unknown = ids < 0
        if is_unknown.any():
            if self.unknown is None:
                raise DataError(f"{where}: {index.vocab.missing(index.tokens[tokens[is_unknown][0]])}")
            ids[is_unknown] = index.vocab.ids[self.unknown]
            notes[f"stream {self.name!r}: unknown words"] += int(is_unknown.sum())
        return ids

    def _label_frames(self, frames: np.ndarray, ids: np.ndarray, times: np.ndarray, notes: Counter[str]) -> None:
        """Give frame t the word that is spoken at t + 0.5. The times are in frames: 1.2 to 3.5 takes 1 and 2."""
        bounds = np.ceil((times - 0.5).round(6)).astype(np.int64)
        labelled_up_to = 0
        for label, (first, stop) in zip(ids.tolist(), bounds.tolist()):
            if first == stop:
                notes[f"stream {self.frames_name!r}: words too short for a frame"] += 1
                continue
            if first < labelled_up_to:
                notes[f"stream {self.frames_name!r}: words that took frames of an earlier one"] += 1
            frames[first:stop] = label
            labelled_up_to = max(labelled_up_to, stop)


def _count_frames(duration: float, frame_shift: float, where: str) -> int:
    if math.isinf(duration):
        raise DataError(f"{where} has no end in the corpus, so its frames cannot be counted; add the attribute end")
    if duration / frame_shift > MAX_FRAMES:
        raise DataError(f"{where} would have more than {MAX_FRAMES} frames; check its end and the frame_shift")
    return math.ceil(round(duration / frame_shift, 6))  # Without the rounding, 0.07 / 0.01 would give 8 frames.


class _Row(NamedTuple):
    """A line of the file that holds a word. Its times are in seconds."""

    recording: str
    channel: str
    start: float
    end: float
    word: str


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


class _Segments:
    """The segments of a corpus, by their tags and by the names that a CTM file may have for their recordings."""

    def __init__(self, path: str, segments: list[BlissSegment]) -> None:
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


class _CtmReader:
    """Reads the rows of a CTM file, and finds the segment of each."""

    def __init__(self, path: AnyPath, segments: _Segments, notes: Counter[str]) -> None:
        self._path = path
        self._segments = segments
        self._notes = notes
        self._line_number = 0
        self._comment: str | None = None
        """The tag in the comment above the present row."""
        self._tracks: dict[str, int] = {}
        """For each spelling of a channel so far, its track."""
        self.commented: set[str] = set()
        """The tags in all comments."""

    def read(self, skip_outside: bool) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return the number of each word's segment; the words, timed from that segment's start; and the tokens."""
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
        # RASR writes a lemma such as NEW YORK with its space.
        more = itertools.takewhile(lambda text: not _AFTER_THE_WORD.fullmatch(text), fields[5:])
        return _Row(fields[0], fields[1], start, start + duration, " ".join([fields[4], *more]))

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
            # The file treats each segment as a recording of its own, as SearchWordsDummyTimesToCTMJob does.
            number, zero = segments.numbers[row.recording], 0.0
        elif self._comment is not None:
            number = self._number_by_comment(self._comment, row)
            zero = segments.all[number].start
        else:
            number = self._number_by_time(row)
            zero = segments.all[number].start
        segment = segments.all[number]
        if row.end - zero < -_SLACK or row.start - zero > segment.end - segment.start + _SLACK:
            raise _OutsideError(
                f"it starts at {row.start} s, but the file puts it into {segment.tag!r}, which runs from "
                f"{segment.start} to {segment.end} s (if the file was sorted, remove its comments)"
            )
        return number, zero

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
