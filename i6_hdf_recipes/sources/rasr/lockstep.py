"""
Decodes many alignments at once.

The body of an alignment is a chain of codes. Each starts with a signed byte c, which also sets its size::

    c < 0   one u32 label follows, which lasts -c frames
    c > 0   c labels follow, which last one frame each
    c = 0   the u32 number of the next frame follows

    fd 07000000 | 02 08000000 09000000 | 00 05000000 | fe 07000000     are the frames 7 7 7 8 9 7 7

Where a code starts is known only from the one before it, so NumPy cannot walk one chain quickly. But it can take one
step in hundreds of chains at a time. Once the positions of all codes are known, the rest is plain array work.

This relies on the usual form of an entry: one packet, run-length coded, with no gap between frames. Every assumption
is checked. An entry that breaks one goes, with its neighbours, to :func:`decode_alignment`, which handles every form
and finds the words for a fault.
"""

from __future__ import annotations

import itertools
import struct
from typing import Iterator, Sequence

import numpy as np

from ...errors import DataError
from ...support.arrays import offsets_of, split_by_size
from .alignment import EMISSIONS, PLAIN, WITH_ALPHABET, Runs, decode_alignment
from .alphabets import label_through_alphabets
from .caches import Segment
from .flow import ALIGNMENT, STAMP_BYTES
from .joined import JoinedBytes, UnusualError, expect
from .labeler import Labeler

_MIN_BATCH = 12
"""With fewer entries, the steps cost more than they save."""
_STEPS_PER_ROUND = 32
_GROUP_BYTES = 2**20
"""After the walk, the entries are decoded in groups of this size, so that the arrays stay in the CPU's cache."""

# An entry starts with its datatype, a count of 1 packet, the magic, and the u32 number of frames. Then come the codes.
_BLOCK_HEADER = struct.pack("<I14sI", len(ALIGNMENT), ALIGNMENT.encode(), 1)
_MAGICS = {_BLOCK_HEADER + magic: magic for magic in (PLAIN, WITH_ALPHABET, EMISSIONS)}
_LENGTH_FIELD = len(_BLOCK_HEADER) + len(PLAIN)
_BODY = _LENGTH_FIELD + 4

# By a code's first byte, read as unsigned: its frames, its labels, the frames of each label, and its size in bytes.
_SIGNED = np.arange(256).astype(np.int8).astype(np.int64)
_FRAMES = np.abs(_SIGNED)
_LABELS = np.where(_SIGNED < 0, 1, _SIGNED)
_REPEATS = np.where(_SIGNED < 0, -_SIGNED, 1)
_SIZE = 1 + 4 * np.maximum(_SIGNED, 1)


def decode_alignments(segments: Sequence[Segment], labeler: Labeler) -> Runs:
    """Decode one or more segments, each by the quickest way that fits it."""
    parts = []
    for magic, same_magic in itertools.groupby(segments, key=_usual_magic):
        batch = list(same_magic)
        if magic is None or len(batch) < _MIN_BATCH:
            parts += _decode_singly(batch, labeler)
            continue
        for group, runs in decode_in_lockstep([segment.content for segment in batch], magic, labeler):
            if runs is None:
                parts += _decode_singly(batch[group], labeler)
            else:
                parts.append(runs)
    return Runs.join(parts)


def decode_in_lockstep(
    contents: Sequence[memoryview], magic: bytes, labeler: Labeler
) -> Iterator[tuple[slice, Runs | None]]:
    """Yield consecutive groups of entries, each with its result, or with None if one of them is unusual or faulty."""
    batch = _Batch(contents)
    for group in split_by_size(batch.data.ends - batch.data.starts, _GROUP_BYTES):
        try:
            runs = batch.decode(group, magic, labeler)
        except (UnusualError, DataError):
            runs = None
        yield group, runs


def _usual_magic(segment: Segment) -> bytes | None:
    """Return the magic of an entry that starts in the usual form. A weighted one has the top bit of its length set."""
    content = segment.content
    if len(content) <= _BODY or content[_BODY - 1] >= 0x80:
        return None
    return _MAGICS.get(bytes(content[:_LENGTH_FIELD]))


def _decode_singly(segments: Sequence[Segment], labeler: Labeler) -> list[Runs]:
    return [segment.decoded(lambda content: decode_alignment(content, labeler)) for segment in segments]


class _Batch:
    """Some entries in one buffer, with the positions of their codes."""

    def __init__(self, contents: Sequence[memoryview]) -> None:
        self.data = JoinedBytes(contents)
        self._ends = self.data.ends - STAMP_BYTES
        self._lengths = self.data.read(self.data.starts + _LENGTH_FIELD, "<u4").astype(np.int64)
        self._trails, self._first_rows = self._walk()

    def decode(self, group: slice, magic: bytes, labeler: Labeler) -> Runs:
        lengths, ends = self._lengths[group], self._ends[group]
        positions, codes, code_offsets = self._checked_codes(group)
        last_codes = code_offsets[1:] - 1
        body_ends = positions[last_codes] + _SIZE.take(codes[last_codes])
        expect(body_ends <= ends)

        # Label n of the group lies 4 * (n - labels before its code) bytes behind the first byte of that code.
        labels_per_code = _LABELS.take(codes)
        labels_before = offsets_of(labels_per_code)
        code_of_label = np.repeat(np.arange(len(codes)), labels_per_code)
        origins = positions + 1 - 4 * labels_before[:-1]
        label_positions = origins.take(code_of_label) + np.arange(0, 4 * len(code_of_label), 4)
        ids = self.data.read(label_positions, "<u4").astype(np.int64)

        if magic == WITH_ALPHABET:
            view = memoryview(self.data.data)
            alphabets = [view[start:end] for start, end in zip(body_ends.tolist(), ends.tolist())]
            labels = label_through_alphabets(ids, np.diff(labels_before[code_offsets]), alphabets, labeler)
        else:
            expect(body_ends == ends)
            labels = labeler.of_ids(ids) if magic == PLAIN else labeler.of_emissions(ids)
        return Runs(labels, _REPEATS.take(codes).take(code_of_label), lengths)

    def _walk(self) -> tuple[np.ndarray, np.ndarray]:
        """
        Follow the codes of all entries. Return the positions, one row per round, and the first row of each entry.

        To ask after each step which entries have all their frames would cost more than the step. So that is asked
        only after a round of steps, and an entry's last row ends in positions that are no codes. They do no harm
        here, since any byte gives some size, and a position outside the buffer is clipped.
        """
        entries = np.arange(len(self._lengths))
        position, frames_left = self.data.starts + _BODY, self._lengths
        trails, owners = [], []
        while len(entries):
            trail = np.empty((_STEPS_PER_ROUND + 1, len(entries)), np.int64)
            codes = np.empty((_STEPS_PER_ROUND, len(entries)), np.uint8)
            trail[0] = position
            for here, code, following in zip(trail, codes, trail[1:]):
                self.data.u8.take(here, mode="clip", out=code)
                np.add(here, _SIZE.take(code), out=following)
            trails.append(trail[:-1].T)
            owners.append(entries)
            position, frames_left = trail[-1], frames_left - _FRAMES.take(codes).sum(0)
            goes_on = (frames_left > 0) & (position < self._ends[entries])
            entries, position, frames_left = entries[goes_on], position[goes_on], frames_left[goes_on]

        # The rows were made round by round, and are needed entry by entry.
        first_rows = offsets_of(np.bincount(np.concatenate(owners)))
        rows = np.empty((first_rows[-1], _STEPS_PER_ROUND), np.int64)
        for number, (owner, trail) in enumerate(zip(owners, trails)):
            rows[first_rows[owner] + number] = trail
        return rows, first_rows

    def _checked_codes(self, group: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the positions and first bytes of a group's codes, and where each entry's codes start among them."""
        lengths = self._lengths[group]
        expect(lengths > 0)
        first_rows = self._first_rows[group.start : group.stop + 1]
        positions = self._trails[first_rows[0] : first_rows[-1]].ravel()
        codes = self.data.u8.take(positions, mode="clip").astype(np.int64)
        trail_offsets = (first_rows - first_rows[0]) * _STEPS_PER_ROUND

        # An entry's codes end with the first one that brings it to its length, and that one must do so exactly.
        frames_before = offsets_of(_FRAMES.take(codes))
        entry_starts = frames_before[trail_offsets[:-1]]
        stops = frames_before.searchsorted(entry_starts + lengths)
        expect(stops <= trail_offsets[1:])
        expect(frames_before[stops] == entry_starts + lengths)
        codes_per_entry = stops - trail_offsets[:-1]
        code_offsets = offsets_of(codes_per_entry)
        kept = np.arange(code_offsets[-1]) + np.repeat(trail_offsets[:-1] - code_offsets[:-1], codes_per_entry)
        positions, codes = positions.take(kept), codes.take(kept)
        expect(positions[code_offsets[1:] - 1] < self._ends[group])

        # RASR restates the frame after every positive code. Any other number than the frames so far is a gap.
        restated = np.flatnonzero(codes == 0)
        entry_start = np.repeat(entry_starts, np.diff(restated.searchsorted(code_offsets)))
        frames_so_far = frames_before.take(kept.take(restated)) - entry_start
        expect(self.data.read(positions.take(restated) + 1, "<u4") == frames_so_far)
        return positions, codes, code_offsets
