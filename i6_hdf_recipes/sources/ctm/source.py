"""The words of a CTM file and their times, for each segment of a Bliss corpus."""

from __future__ import annotations

import array
import math
import numbers
import os
from collections import Counter
from typing import Iterator, NamedTuple

import numpy as np

from ...errors import DataError, check_choice
from ...streams import DenseStream, SparseStream, Stream
from ...support.arrays import offsets_of
from ...support.files import AnyPath, codec_name, path_of, with_encoding
from ...support.tags import unpack_tags
from ..base import Source
from ..bliss.corpus import BlissCorpus, BlissSegment
from ..index import Scan, current_scan
from ..locations import Locations
from ..text.vocabulary import Vocabulary, read_vocabulary
from .rows import CtmRows
from .segments import CorpusSegments, OutsideError

MAX_FRAMES = 2**26
SILENCE_LABEL = "<no-word>"
"""Names the class that is added for the frames between words."""
_ROUNDING = 0.002
"""In seconds, how far two words may seem to overlap because a start and a duration were rounded to milliseconds."""
_MAX_SILENT = 20
"""So many segments may lack any sign of having been recognised. More suggest a file for a part of the corpus."""
_WORD = np.dtype([("token", "i4"), ("start", "f8"), ("end", "f8")])


class _Words(NamedTuple):
    """All words of the file. A segment's location is its range of them, and its duration."""

    path: str
    """Of an array in the work folder, sorted by segment and time."""
    tokens: list[str]
    """The distinct words. The array holds positions in this list."""
    vocab: Vocabulary


class CtmSource(Source):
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
        allow_silent: bool = False,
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
        :param allow_silent: in a file without comments, take any number of segments without a row to be silent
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
        self.allow_silent = allow_silent
        self.name = name
        self.times_name = times_name
        self.frames_name = frames_name
        self.encoding = encoding and codec_name(encoding)

    def stream_names(self) -> list[str]:
        return [self.name, self.times_name] + [self.frames_name] * (self.frame_shift is not None)

    def tags(self) -> Locations:
        scan = current_scan()
        vocab = read_vocabulary(with_encoding(scan.declare(self.vocab), self.encoding))
        streams = self._streams(vocab)
        segments = [segment._replace(orth=None) for segment in BlissCorpus(self.corpus, scan)]
        corpus = CorpusSegments(path_of(self.corpus), segments, scan.notes)
        rows = CtmRows(scan.declare(self.path), vocab.ids, corpus.is_tag, scan.notes)
        words_path = os.path.join(scan.workdir, "words.npy")
        counts, tokens = self._store_words(rows, corpus, words_path, scan.notes)
        offsets = offsets_of(counts).tolist()
        absent = self._absent_tags(rows, corpus, counts, scan)
        pairs = (
            (segment.tag, (start, stop, round(segment.end - segment.start, 6)))
            for segment, start, stop in zip(segments, offsets, offsets[1:])
            if segment.tag not in absent
        )
        return Locations(pairs, origin=path_of(self.path), streams=streams, shared=_Words(words_path, tokens, vocab))

    def read(self, tags: Locations) -> Iterator[dict[str, np.ndarray]]:
        (words_path, tokens, vocab), notes = tags.shared, tags.notes
        all_words = np.load(words_path, mmap_mode="r").view(np.ndarray)
        all_ids = np.array([vocab.ids.get(token, -1) for token in tokens], np.int32)
        # The added class comes after those of the words.
        silence_id = max(vocab.ids.values()) + 1 if self.silence is None else vocab.ids[self.silence]
        for tag, (start, stop, duration) in tags.items():
            where, words = f"{tags.origin}, segment {tag!r}", all_words[start:stop]
            ids = all_ids[words["token"]]
            if (is_unknown := ids < 0).any():
                if self.unknown is None:
                    raise DataError(f"{where}: {vocab.missing(tokens[words['token'][is_unknown][0]])}")
                ids[is_unknown] = vocab.ids[self.unknown]
                notes[f"stream {self.name!r}: unknown words"] += int(is_unknown.sum())
            written = np.stack([words["start"], words["end"]], axis=1).round(6)
            if overlaps := _count_overlaps(written):
                _refuse_repeats(words, tokens, where)
            times = written.clip(0, duration)
            notes[f"stream {self.name!r}: words cut at a segment's edge"] += int((times != written).any(axis=1).sum())
            notes[f"stream {self.name!r}: words that overlap or repeat an earlier one"] += overlaps
            notes[f"stream {self.name!r}: segments without words"] += not len(ids)
            data = {self.name: ids, self.times_name: times.astype(np.float32)}  # No user needs that rounding counted.
            if self.frame_shift is not None:
                frames = np.full(_count_frames(duration, self.frame_shift, where), silence_id, np.int32)
                self._label_frames(frames, ids, times / self.frame_shift, notes)
                data[self.frames_name] = frames
            yield data

    def _streams(self, vocab: Vocabulary) -> list[Stream]:
        vocab.unknown_id(self.unknown)
        labels = vocab.labels()
        streams = [SparseStream(self.name, labels=labels), DenseStream(self.times_name, 2)]
        if self.frame_shift is None:
            return streams
        if self.silence is None:
            return [*streams, SparseStream(self.frames_name, labels=[*labels, SILENCE_LABEL])]
        vocab.id_of(self.silence, "the word for silence")
        return [*streams, SparseStream(self.frames_name, labels=labels)]

    def _store_words(
        self, rows: CtmRows, corpus: CorpusSegments, path: str, notes: Counter[str]
    ) -> tuple[np.ndarray, list[str]]:
        """Write the array of words, timed from their segments' starts. Return each segment's count, and the tokens."""
        tokens: dict[str, int] = {}
        # Lists would take several times the memory of these arrays.
        owners, positions, starts, ends = array.array("q"), array.array("i"), array.array("d"), array.array("d")
        for row in rows:
            try:
                owner, zero = corpus.place(row)
            except OutsideError as reason:
                if self.on_outside == "error":
                    raise rows.error(
                        f"the word {row.word!r} is outside every segment: {reason}; "
                        "pass the corpus that the file belongs to, or set on_outside='skip'"
                    ) from None
                notes["words outside every segment, which were skipped"] += 1
                continue
            except DataError as problem:
                raise rows.error(str(problem)) from None
            owners.append(owner)
            positions.append(tokens.setdefault(row.word, len(tokens)))
            starts.append(row.start - zero)
            ends.append(row.end - zero)
        if not owners and rows.commented.isdisjoint(corpus.numbers):
            raise DataError(f"{path_of(self.path)} has no word in any segment of {corpus.path}; check both")
        words = np.empty(len(owners), _WORD)
        words["token"], words["start"], words["end"] = positions, starts, ends
        np.save(path, words[np.lexsort((starts, owners))])
        return np.bincount(owners, minlength=len(corpus.all)), list(tokens)

    def _absent_tags(self, rows: CtmRows, corpus: CorpusSegments, counts: np.ndarray, scan: Scan) -> set[str]:
        """Keep segments that were never recognised from passing as silent. Return those that the source is to lack."""
        empty = [corpus.all[number] for number in np.flatnonzero(counts == 0)]
        if rows.commented:  # Such a file names even the segments that have no words.
            absent = [segment.tag for segment in empty if segment.tag not in rows.commented]
            if scan.wanted is not None:
                return set(absent)  # If one is wanted, on_missing decides.
            if len(absent) > _MAX_SILENT:
                raise DataError(
                    f"{path_of(self.path)} has no comment for {len(absent)} segments, such as {absent[0]!r}, so it "
                    "covers only a part of the corpus; list the recognised ones in segments"
                )
            scan.excluded.update(dict.fromkeys(absent, "no comment in the CTM file"))
        elif not self.allow_silent:
            heard = {full_name for name in rows.recordings for full_name in corpus.recordings.get(name, ())}
            silent = {item.tag for item in empty if item.recording_full_name not in heard} - rows.recordings
            silent |= _long_stretches(corpus.all, counts) - rows.recordings
            if silent and scan.wanted is not None:
                silent.intersection_update(unpack_tags(scan.wanted))
            if len(silent) > _MAX_SILENT:
                raise DataError(
                    f"{path_of(self.path)} has no row for the recordings, or for long stretches, of {len(silent)} "
                    f"segments, such as {min(silent)!r}; list the recognised ones in segments, or set "
                    "allow_silent=True"
                )
        return set()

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


def _long_stretches(segments: list[BlissSegment], counts: np.ndarray) -> set[str]:
    """Return the tags of many segments in a row without a word, as where a file ends early or lacks a channel."""
    runs: list[list[str]] = []
    current: dict[tuple[str, int], list[str]] = {}
    for segment, count in zip(segments, counts.tolist()):
        track = segment.recording_full_name, segment.track
        if count:
            runs.append(current.pop(track, []))
        else:
            current.setdefault(track, []).append(segment.tag)
    return {tag for run in [*runs, *current.values()] if len(run) > _MAX_SILENT for tag in run}


def _count_overlaps(times: np.ndarray) -> int:
    """Count the words that start before an earlier one ends. The times are (N, 2), sorted by their starts."""
    overlaps = times[1:, 0] < np.maximum.accumulate(times[:-1, 1]) - _ROUNDING
    repeats = (times[1:] == times[:-1]).all(axis=1)  # A word without a duration does not overlap its own copy.
    return int(np.count_nonzero(overlaps | repeats))


def _refuse_repeats(words: np.ndarray, tokens: list[str], where: str) -> None:
    for (token, start, end), count in Counter(words.tolist()).items():
        if count > 1 and start < end:
            raise DataError(
                f"{where} has the word {tokens[token]!r} {count} times at {start:.3f} s from its start; "
                "remove the rows that are repeated"
            )


def _count_frames(duration: float, frame_shift: float, where: str) -> int:
    if math.isinf(duration):
        raise DataError(f"{where} has no end in the corpus, so its frames cannot be counted; add the attribute end")
    if duration / frame_shift > MAX_FRAMES:
        raise DataError(f"{where} would have more than {MAX_FRAMES} frames; check its end and the frame_shift")
    return math.ceil(round(duration / frame_shift, 6))  # Without the rounding, 0.07 / 0.01 would give 8 frames.
