"""
Decodes many alignments at once.

An alignment is a chain of fields of varying size, so NumPy cannot walk a single one. It can take one step in a
thousand of them at a time. Only the usual form is handled: one packet, run-length coded, without gaps. Anything
else goes to :func:`decode_alignment`, which also finds the words for a fault.
"""

from __future__ import annotations

__all__ = ["decode_alignments", "decode_in_lockstep"]

import itertools
import struct
from typing import Callable, Sequence

import numpy as np

from ..arrays import offsets_of
from ..errors import DataError
from .alignment import EMISSIONS, PLAIN, WITH_ALPHABET, Runs, decode_alignment
from .allophones import Labeler
from .caches import Segment
from .flow import ALIGNMENT, STAMP_BYTES

_MIN_BATCH = 12  # below this, the steps cost more than they save
_MAX_NAME_BYTES = 255
_BLOCK_HEADER = struct.pack("<I14sI", len(ALIGNMENT), ALIGNMENT.encode(), 1)
_MAGICS = {_BLOCK_HEADER + magic: magic for magic in (PLAIN, WITH_ALPHABET, EMISSIONS)}
_HEAD = len(_BLOCK_HEADER) + len(PLAIN)
_BODY = _HEAD + 4

# By the first byte of a run-length code:
_CODE = np.arange(256).astype(np.int8).astype(np.int64)
_ITEMS = np.abs(_CODE)
_LABELS = np.where(_CODE < 0, 1, _CODE)
_REPEATS = np.where(_CODE < 0, -_CODE, 1)
_SIZE = 1 + 4 * np.maximum(_CODE, 1)
# By the continuation bits of the first four bytes of a LEB128 number:
_VAR_SIZE = np.array([(~bits & (bits + 1)).bit_length() for bits in range(16)])


class _UnusualError(Exception):
    pass


def decode_alignments(segments: Sequence[Segment], labeler: Labeler) -> Runs:
    """Decode one or more segments, each by the quickest way that fits it."""
    parts = []
    for magic, group in itertools.groupby(segments, key=_usual_magic):
        batch = list(group)
        if magic and len(batch) >= _MIN_BATCH:
            runs = decode_in_lockstep([segment.content for segment in batch], magic, labeler)
            if runs is not None:
                parts.append(runs)
                continue
        for segment in batch:
            try:
                parts.append(decode_alignment(segment.content, labeler))
            except DataError as error:
                raise segment.error(error) from None
    return parts[0] if len(parts) == 1 else Runs.join(parts)


def decode_in_lockstep(contents: Sequence[memoryview], magic: bytes, labeler: Labeler) -> Runs | None:
    """Decode entries that start with one packet of this magic. Returns None if any is unusual or faulty."""
    try:
        return _Batch(contents).decode(magic, labeler)
    except (_UnusualError, DataError):
        return None


def _usual_magic(segment: Segment) -> bytes | None:
    content = segment.content
    return _MAGICS.get(bytes(content[:_HEAD])) if len(content) > _BODY and content[_BODY - 1] < 0x80 else None


def _expect(condition: np.ndarray) -> None:
    if not condition.all():
        raise _UnusualError


class _Batch:
    def __init__(self, contents: Sequence[memoryview]) -> None:
        self.data = b"".join([*contents, bytes(2 * _MAX_NAME_BYTES)])  # so that a read may start anywhere
        offsets = offsets_of(np.fromiter(map(len, contents), np.int64))
        self.starts, self.ends = offsets[:-1], offsets[1:] - STAMP_BYTES
        self.u8 = np.frombuffer(self.data, np.uint8)
        self.u32 = self._at_any_offset("<u4")

    def decode(self, magic: bytes, labeler: Labeler) -> Runs:
        lengths = self.u32[self.starts + _HEAD].astype(np.int64)
        positions, body_ends = self._walk(self.starts + _BODY, lengths, self._step_over_code)
        codes = self.u8.take(positions).astype(np.intp)
        codes_per_entry = np.diff(positions.searchsorted(self.starts), append=len(positions))

        # Code 0 states the number of the next frame, which must be the number of items so far.
        restated = np.flatnonzero(codes == 0)
        items_before = np.repeat(offsets_of(lengths)[:-1], codes_per_entry).take(restated)
        _expect(self.u32[positions.take(restated) + 1] == _ITEMS.take(codes).cumsum().take(restated) - items_before)

        counts = _LABELS.take(codes)
        firsts = offsets_of(counts)
        code_of_label = np.repeat(np.arange(len(codes)), counts)
        ids = self.u32[(positions + 1 - 4 * firsts[:-1]).take(code_of_label) + np.arange(0, 4 * firsts[-1], 4)]
        if magic == WITH_ALPHABET:
            labels_per_entry = np.diff(firsts.take(offsets_of(codes_per_entry)))
            labels = self._through_alphabets(ids, labels_per_entry, body_ends, labeler)
        else:
            _expect(body_ends == self.ends)
            distinct, inverse = np.unique(ids, return_inverse=True)
            labels = _look_up(labeler.by_id if magic == PLAIN else labeler.by_emission, distinct).take(inverse)
        return Runs(labels, _REPEATS.take(codes).take(code_of_label), lengths)

    def _through_alphabets(
        self, ids: np.ndarray, ids_per_entry: np.ndarray, starts: np.ndarray, labeler: Labeler
    ) -> np.ndarray:
        counts, sizes = self._vars(starts)
        positions, ends = self._walk(starts + sizes, counts, self._step_over_pair)
        _expect(ends == self.ends)
        known_ids, sizes = self._vars(positions)
        name_sizes = self.u32[positions + sizes]
        _expect(name_sizes <= _MAX_NAME_BYTES)
        width = int(name_sizes.max()) + 1
        names = self._at_any_offset(f"S{width}")[positions + sizes + 4]
        characters = names.view(np.uint8).reshape(-1, width)
        characters *= np.tri(width, k=-1, dtype=np.uint8).take(name_sizes, axis=0)  # clears what follows each name
        _expect(np.count_nonzero(characters) == name_sizes.sum())

        entries = np.arange(len(starts)) << 35
        keys, wanted = np.repeat(entries, counts) | known_ids, np.repeat(entries, ids_per_entry) | ids
        _expect(keys[1:] > keys[:-1])
        found = keys.searchsorted(wanted)
        _expect(keys.take(found, mode="clip") == wanted)
        return _look_up(labeler.by_name, names).take(found)

    def _walk(
        self, starts: np.ndarray, counts: np.ndarray, step: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | int]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """
        Follow a chain of fields in every entry, until they hold its count of items.

        :param step: gives the size and the number of items of the fields at some positions
        :return: the positions of all fields, and where each chain ends
        """
        _expect((counts > 0) & (starts < self.ends))
        visited = np.zeros(len(self.data), bool)
        stops = np.empty_like(starts)
        entries, position, left, ends = np.arange(len(starts)), starts, counts, self.ends
        while len(entries):
            visited[position] = True
            size, items = step(position)
            position, left = position + size, left - items
            going = (left > 0) & (position < ends)
            if not going.all():
                _expect(going | ((left == 0) & (position <= ends)))
                stops[entries] = position
                entries, position, left, ends = entries[going], position[going], left[going], ends[going]
        return np.flatnonzero(visited), stops

    def _step_over_code(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes = self.u8.take(positions).astype(np.intp)
        return _SIZE.take(codes), _ITEMS.take(codes)

    def _step_over_pair(self, positions: np.ndarray) -> tuple[np.ndarray, int]:
        sizes = _var_sizes(self.u32[positions])
        return sizes + 4 + self.u8.take(positions + sizes), 1

    def _vars(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values and sizes of LEB128 numbers."""
        word = self.u32[positions]
        sizes = _var_sizes(word)
        low = word & 0x7F | word >> 1 & 0x3F80 | word >> 2 & 0x1FC000 | word >> 3 & 0xFE00000
        values = low | self.u8.take(positions + 4).astype(np.int64) << 28
        values &= (1 << 7 * sizes) - 1
        _expect(self.u8.take(positions + sizes - 1) < 0x80)
        return values, sizes

    def _at_any_offset(self, dtype: str) -> np.ndarray:
        return np.ndarray((len(self.data) - np.dtype(dtype).itemsize,), dtype, self.data, strides=(1,))


def _var_sizes(words: np.ndarray) -> np.ndarray:
    # The product gathers the four continuation bits at the top of the word.
    return _VAR_SIZE.take((words & np.uint32(0x80808080)) * np.uint32(0x00204081) >> 28)


def _look_up(table: dict[int, int] | dict[bytes, int], keys: np.ndarray) -> np.ndarray:
    return np.fromiter(map(table.__getitem__, keys.tolist()), np.int64, len(keys))
