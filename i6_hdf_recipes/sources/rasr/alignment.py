"""Decodes one alignment in any encoding, and says exactly what is wrong with it. See lockstep.py for the fast path."""

from __future__ import annotations

__all__ = ["EMISSIONS", "PLAIN", "WEIGHTED", "WITH_ALPHABET", "Runs", "decode_alignment", "is_empty_alignment"]

import math
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError
from ...support.arrays import offsets_of, split_by_size
from .allophones import Allophones
from .archive import RESTORE
from .flow import ALIGNMENT, STAMP_BYTES, Cursor
from .labeler import Labeler

PLAIN, WITH_ALPHABET, EMISSIONS = b"ALIGNRLE", b"AALPHRLE", b"ALIGNEMI"
WEIGHTED = 2**31
"""A head of this or more marks a weighted body."""


class Runs(NamedTuple):
    """Alignments as labels that last one or more frames."""

    labels: np.ndarray
    repeats: np.ndarray
    lengths: np.ndarray
    """The number of frames of each alignment."""
    ambiguous_frames: int = 0
    """How many frames had several weighted labels."""

    @classmethod
    def join(cls, parts: Sequence[Runs]) -> Runs:
        labels, repeats, lengths, ambiguous = zip(*parts)
        return cls(np.concatenate(labels), np.concatenate(repeats), np.concatenate(lengths), sum(ambiguous))

    def split(self, max_frames: int) -> Iterator[Runs]:
        """Parts of whole alignments. Long runs can stand for far more memory than their cache took."""
        if self.lengths.sum() <= max_frames:
            yield self
            return
        firsts = offsets_of(self.repeats).searchsorted(offsets_of(self.lengths))
        for part in split_by_size(self.lengths, max_frames):
            runs = slice(firsts[part.start], firsts[part.stop])
            ambiguous = 0 if part.start else self.ambiguous_frames
            yield Runs(self.labels[runs], self.repeats[runs], self.lengths[part], ambiguous)


def decode_alignment(content: memoryview, labeler: Labeler) -> Runs:
    """One label for each frame from 0 on. A weighted frame takes its heaviest label, or the first of equal ones."""
    cursor, decoder = Cursor(content), _Decoder()
    labels: list[int] = []
    for datatype, count in cursor.blocks():
        if datatype != ALIGNMENT:
            raise DataError(f"it holds {datatype!r}, not an alignment; pass this cache as features")
        for _ in range(count):
            labels += decoder.packet(cursor, labeler)
    arrays = (np.array(values, np.int64) for values in (labels, decoder.repeats, [decoder.frames]))
    return Runs(next(arrays), next(arrays), next(arrays), len(decoder.ambiguous))


def is_empty_alignment(content: memoryview) -> bool:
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
        magic, head = cursor.unpack("<8sI")
        if magic not in (PLAIN, WITH_ALPHABET, EMISSIONS):
            raise DataError(f"the alignment starts with the unknown magic {magic!r}; {RESTORE}")
        ids = self._run_length(cursor, head) if head < WEIGHTED else self._weighted(cursor, head - WEIGHTED)
        if magic == WITH_ALPHABET:
            names = dict((cursor.var(), cursor.string()) for _ in range(cursor.var()))
            if not names.keys() >= set(ids):
                raise DataError(f"a label is missing from the embedded alphabet; {RESTORE}")
            labels = [labeler.by_name[names[label]] for label in ids]
        else:
            labels = list(map((labeler.by_id if magic == PLAIN else labeler.by_emission).__getitem__, ids))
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
            ids += cursor.unpack(f"<{max(code, 1)}I")
            self.repeats += [1] * code if code > 0 else [-code]
            frame, items = self.frames, items - abs(code)
        if items:
            raise DataError(f"the alignment has more items than it counts; {RESTORE}")
        return ids

    def _weighted(self, cursor: Cursor, version: int) -> list[int]:
        if version not in (1, 2):
            raise DataError(f"weighted alignments of version {version} are not supported; {RESTORE}")
        ids: list[int] = []
        items, frame, heaviest = cursor.var(), 0, 0.0
        while items > 0:
            size, has_frame = divmod(cursor.var(), 2)
            if has_frame:
                frame = cursor.var()
            for _ in range(size):
                label, (weight,) = cursor.var(), cursor.unpack("<f" if version == 2 else "<H")
                if math.isnan(weight):
                    raise DataError(f"frame {frame} has the weight NaN; leave this segment out or align it again")
                if ids and frame == self.frames - 1:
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
        if frame != self.frames:
            fault = "has a gap" if frame > self.frames else "labels a frame twice"
            raise DataError(
                f"the alignment {fault}: expected frame {self.frames}, got frame {frame}; "
                "leave this segment out of the segment list, or align it again"
            )
        self.frames += count
