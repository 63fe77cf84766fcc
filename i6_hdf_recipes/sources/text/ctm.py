"""The words of a CTM file and their times, for each segment of a Bliss corpus."""

from __future__ import annotations

import math
import numbers
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Iterator

import numpy as np

from ...errors import DataError, check_choice
from ...streams import DenseStream, SparseStream, Stream
from ...streams.block import Block
from ...support.arrays import offsets_of
from ...support.files import AnyPath, codec_name, path_of, with_encoding
from ...support.tags import pack_tags, unpack_tags
from ..base import BlockSource
from ..bliss.corpus import BlissCorpus
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan
from .ctm_reader import CorpusSegments, CtmReader
from .ctm_words import WordFinder
from .vocabulary import Vocabulary, read_vocabulary

MAX_FRAMES = 2**26
"""The limit on the frames of one segment."""
SILENCE_LABEL = "<no-word>"
"""Names the class that is added for the frames between words."""
_ROUNDING = 0.002
"""In seconds, how far two words may seem to overlap because a start and a duration were rounded to milliseconds."""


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
        corpus = CorpusSegments(path_of(self.corpus), segments)
        reader = CtmReader(scan.declare(self.path), corpus, WordFinder(vocab.ids), scan.notes)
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
            notes[f"stream {self.name!r}: words that overlap or repeat an earlier one"] += _count_overlaps(written)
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


def _count_overlaps(times: np.ndarray) -> int:
    """Count the words that start before an earlier one ends. The times are (N, 2), sorted by their starts."""
    overlaps = times[1:, 0] < np.maximum.accumulate(times[:-1, 1]) - _ROUNDING
    repeats = (times[1:] == times[:-1]).all(axis=1)  # A word without a duration does not overlap its own copy.
    return int(np.count_nonzero(overlaps | repeats))


def _count_frames(duration: float, frame_shift: float, where: str) -> int:
    if math.isinf(duration):
        raise DataError(f"{where} has no end in the corpus, so its frames cannot be counted; add the attribute end")
    if duration / frame_shift > MAX_FRAMES:
        raise DataError(f"{where} would have more than {MAX_FRAMES} frames; check its end and the frame_shift")
    return math.ceil(round(duration / frame_shift, 6))  # Without the rounding, 0.07 / 0.01 would give 8 frames.
