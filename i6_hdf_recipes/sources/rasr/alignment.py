"""
Decodes one alignment in any encoding, and says exactly what is wrong with it. lockstep.py is the fast path.

A packet has a magic, a u32 head, a body, for one magic an alphabet, and a time stamp. The body is run-length coded as
lockstep.py shows, and the head counts its items. If the head has its top bit set, the body is weighted instead: it has
groups of (label, weight) items that share a frame, and the rest of the head is the version of that form.
"""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError
from ...support.arrays import offsets_of, split_by_size
from .allophones import Allophones
from .archive import RESTORE
from .flow import ALIGNMENT, STAMP_BYTES, Cursor
from .labeler import Labeler

PLAIN = b"ALIGNRLE"
"""The magic of an alignment whose labels are ids of allophone states."""
WITH_ALPHABET = b"AALPHRLE"
"""The labels are such ids too, and their names follow the body."""
EMISSIONS = b"ALIGNEMI"
"""The labels are classes already."""
WEIGHTED = 2**31
"""A head of this or more marks a weighted body."""
_WEIGHT_LAYOUTS = {1: "<H", 2: "<f"}


class Runs(NamedTuple):
    """Some alignments in turn, as labels that last one or more frames."""

    labels: np.ndarray
    repeats: np.ndarray
    """The number of frames of each label."""
    lengths: np.ndarray
    """The number of frames of each alignment."""
    ambiguous_frames: int = 0
    """How many frames had several weighted labels."""

    @classmethod
    def join(cls, parts: Sequence[Runs]) -> Runs:
        labels, repeats, lengths, ambiguous = zip(*parts)
        return cls(np.concatenate(labels), np.concatenate(repeats), np.concatenate(lengths), sum(ambiguous))

    def split(self, max_frames: int) -> Iterator[Runs]:
        """Yield parts of whole alignments. Long runs can stand for far more memory than their cache took."""
        if self.lengths.sum() <= max_frames:
            yield self
            return
        first_runs = offsets_of(self.repeats).searchsorted(offsets_of(self.lengths))
        ambiguous = self.ambiguous_frames
        for part in split_by_size(self.lengths, max_frames):
            runs = slice(first_runs[part.start], first_runs[part.stop])
            yield Runs(self.labels[runs], self.repeats[runs], self.lengths[part], ambiguous)
            ambiguous = 0  # The first part has counted them all.


def decode_alignment(content: memoryview, labeler: Labeler) -> Runs:
    """Return a label for each frame from 0 on. A weighted frame takes its heaviest, or the first of equal ones."""
    cursor, decoder = Cursor(content), _Decoder()
    labels: list[int] = []
    for datatype, count in cursor.blocks():
        if datatype != ALIGNMENT:
            raise DataError(f"it holds {datatype!r}, not an alignment; pass this cache as features")
        for _ in range(count):
            labels += decoder.packet(cursor, labeler)
    return Runs(
        labels=np.array(labels, np.int64),
        repeats=np.array(decoder.repeats, np.int64),
        lengths=np.array([decoder.frames], np.int64),
        ambiguous_frames=len(decoder.ambiguous),
    )


def is_empty_alignment(content: memoryview) -> bool:
    """Say whether an entry has no frames. That needs neither allophones nor a tying."""
    return not decode_alignment(content, _AnyLabel()).lengths[0]


class _AnyLabel(Labeler):
    def __init__(self) -> None:
        super().__init__(lambda state: 0, lambda emission: 0, Allophones())
        self.by_id = self.by_emission


class _Decoder:
    """Collects the frames of an entry. A later packet must go on where the one before ended."""

    def __init__(self) -> None:
        self.frames = 0
        self.repeats: list[int] = []
        self.ambiguous: set[int] = set()

    def packet(self, cursor: Cursor, labeler: Labeler) -> list[int]:
        """Read one packet, and return the number of each run's label."""
        magic, head = cursor.unpack("<8sI")
        if magic not in (PLAIN, WITH_ALPHABET, EMISSIONS):
            raise DataError(f"the alignment starts with the unknown magic {magic!r}; {RESTORE}")
        is_weighted = head >= WEIGHTED
        ids = self._weighted(cursor, head - WEIGHTED) if is_weighted else self._run_length(cursor, head)
        if magic == WITH_ALPHABET:
            names = dict((cursor.var(), cursor.string()) for _ in range(cursor.var()))
            if not names.keys() >= set(ids):
                raise DataError(f"a label is missing from the embedded alphabet; {RESTORE}")
            labels = [labeler.by_name[names[label]] for label in ids]
        elif magic == PLAIN:
            labels = [labeler.by_id[label] for label in ids]
        else:
            labels = [labeler.by_emission[label] for label in ids]
        cursor.skip(STAMP_BYTES)
        return labels

    def _run_length(self, cursor: Cursor, items: int) -> list[int]:
        ids: list[int] = []
        frame = 0
        while items > 0:
            (code,) = cursor.unpack("b")
            if code == 0:
                frame = cursor.u32()
                continue
            self._advance(frame, abs(code))
            if code > 0:
                ids += cursor.unpack(f"<{code}I")
                self.repeats += [1] * code
            else:
                ids.append(cursor.u32())
                self.repeats.append(-code)
            frame, items = self.frames, items - abs(code)
        if items:
            raise DataError(f"the alignment has more items than it counts; {RESTORE}")
        return ids

    def _weighted(self, cursor: Cursor, version: int) -> list[int]:
        if version not in _WEIGHT_LAYOUTS:
            raise DataError(f"weighted alignments of version {version} are not supported; {RESTORE}")
        ids: list[int] = []
        items, frame, heaviest = cursor.var(), 0, 0.0
        while items > 0:
            size, has_frame = divmod(cursor.var(), 2)  # Without a frame of its own, a group is on the next one.
            if has_frame:
                frame = cursor.var()
            for _ in range(size):
                label = cursor.var()
                (weight,) = cursor.unpack(_WEIGHT_LAYOUTS[version])
                if math.isnan(weight):
                    raise DataError(f"frame {frame} has the weight NaN; leave this segment out or align it again")
                if ids and frame == self.frames - 1:  # This frame has a label already.
                    self.ambiguous.add(frame)
                    if weight > heaviest:
                        ids[-1], heaviest = label, weight
                else:
                    self._advance(frame, 1)
                    ids.append(label)
                    heaviest = weight
            frame, items = frame + 1, items - size
        if items:
            raise DataError(f"the alignment has more items than it counts; {RESTORE}")
        self.repeats += [1] * len(ids)
        return ids

    def _advance(self, frame: int, count: int) -> None:
        """Count some more frames, which must start where the others end."""
        if frame != self.frames:
            fault = "has a gap" if frame > self.frames else "labels a frame twice"
            raise DataError(
                f"the alignment {fault}: expected frame {self.frames}, got frame {frame}; "
                "leave this segment out of the segment list, or align it again"
            )
        self.frames += count
