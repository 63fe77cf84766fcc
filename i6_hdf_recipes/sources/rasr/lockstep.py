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
from typing import Sequence

import numpy as np

from ...errors import DataError
from ...support.arrays import offsets_of
from .alignment import EMISSIONS, PLAIN, WITH_ALPHABET, Runs, decode_alignment
from .caches import Segment
from .flow import ALIGNMENT, STAMP_BYTES
from .labeler import Labeler

_MIN_BATCH = 12  # below this, the steps cost more than they save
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
_VAR_MASK = np.array([0, 2**7 - 1, 2**14 - 1, 2**21 - 1, 2**28 - 1, 2**36 - 1])  # by size; bit 35 marks a sixth byte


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


def _expect(condition: np.ndarray | bool) -> None:
    if not np.all(condition):
        raise _UnusualError


class _Joined:
    """Byte strings in one buffer."""

    def __init__(self, parts: Sequence[memoryview]) -> None:
        self.data = b"".join([*parts, bytes(512)])  # so that a name may be read from anywhere
        offsets = offsets_of(np.fromiter(map(len, parts), np.int64))
        self.starts, self.ends = offsets[:-1], offsets[1:]
        self.u8 = np.frombuffer(self.data, np.uint8)
        self.u32 = self.at_any_offset("<u4")

    def at_any_offset(self, dtype: str) -> np.ndarray:
        return np.ndarray((len(self.data) - np.dtype(dtype).itemsize,), dtype, self.data, strides=(1,))

    def numbers(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values and sizes of LEB128 numbers."""
        word = self.u32[positions]
        # The product gathers the four continuation bits at the top of the word.
        sizes = _VAR_SIZE.take((word & np.uint32(0x80808080)) * np.uint32(0x00204081) >> 28)
        low = word & 0x7F | word >> 1 & 0x3F80 | word >> 2 & 0x1FC000 | word >> 3 & 0xFE00000
        values = (low | self.u8.take(positions + 4).astype(np.int64) << 28) & _VAR_MASK.take(sizes)
        _expect(values < 2**35)
        return values, sizes


class _Batch(_Joined):
    def __init__(self, contents: Sequence[memoryview]) -> None:
        super().__init__(contents)
        self.ends = self.ends - STAMP_BYTES

    def decode(self, magic: bytes, labeler: Labeler) -> Runs:
        lengths = self.u32[self.starts + _HEAD].astype(np.int64)
        positions, body_ends = self._walk_codes(lengths)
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
            view = memoryview(self.data)
            alphabets = [view[start:end] for start, end in zip(body_ends.tolist(), self.ends.tolist())]
            labels = _through_alphabets(ids, labels_per_entry, alphabets, labeler)
        else:
            _expect(body_ends == self.ends)
            distinct, inverse = np.unique(ids, return_inverse=True)
            table = labeler.by_id if magic == PLAIN else labeler.by_emission
            labels = np.fromiter(map(table.__getitem__, distinct.tolist()), np.int64).take(inverse)
        return Runs(labels, _REPEATS.take(codes).take(code_of_label), lengths)

    def _walk_codes(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Follow each entry's codes until they hold its items. Returns their positions, and where each body ends."""
        _expect(items > 0)
        visited = np.zeros(len(self.u8), bool)
        stops = np.empty_like(self.starts)
        entries, position, left, ends = np.arange(len(items)), self.starts + _BODY, items, self.ends
        while len(entries):
            visited[position] = True
            codes = self.u8.take(position).astype(np.intp)
            position, left = position + _SIZE.take(codes), left - _ITEMS.take(codes)
            going = (left > 0) & (position < ends)
            if not going.all():
                _expect(going | ((left == 0) & (position <= ends)))
                stops[entries] = position
                entries, position, left, ends = entries[going], position[going], left[going], ends[going]
        return np.flatnonzero(visited), stops


def _through_alphabets(
    ids: np.ndarray, ids_per_entry: np.ndarray, alphabets: Sequence[memoryview], labeler: Labeler
) -> np.ndarray:
    data = _Joined(alphabets)
    counts, count_sizes = data.numbers(data.starts)
    # No walk is needed: three zero bytes occur only in the size field of a name.
    zero = data.u8[: data.ends[-1]] == 0
    fields = np.flatnonzero(zero[1:-2] & zero[2:-1] & zero[3:])
    firsts = offsets_of(counts)
    _expect((counts > 0) & (firsts[-1] == len(fields)))
    name_sizes = data.u8.take(fields)
    name_ends = fields + 4 + name_sizes
    pairs = np.roll(name_ends, 1)
    pairs[firsts[:-1]] = data.starts + count_sizes
    _expect(name_ends.take(firsts[1:] - 1) == data.ends)
    known_ids, id_sizes = data.numbers(pairs)
    _expect(pairs + id_sizes == fields)
    # Apart from those fields and the id 0 there is no zero byte, so none is in a name.
    _expect(np.count_nonzero(zero) == 3 * len(fields) + np.count_nonzero(known_ids == 0))

    width = -(-int(name_sizes.max()) // 8) * 8 or 8
    names = data.at_any_offset(f"S{width}")[fields + 4].view(np.uint64).reshape(len(fields), -1)
    names &= (np.tri(256, width, -1, np.uint8) * np.uint8(255)).view(np.uint64).take(name_sizes, axis=0)

    entries = np.arange(len(alphabets)) << 35
    keys, wanted = np.repeat(entries, counts) | known_ids, np.repeat(entries, ids_per_entry) | ids
    _expect(keys[1:] > keys[:-1])
    found = keys.searchsorted(wanted)
    _expect(keys.take(found, mode="clip") == wanted)
    return labeler.of_names(known_ids, names).take(found)
