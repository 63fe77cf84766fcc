"""
Labels many alignments at once through the alphabets that they embed.

An alphabet is a count, and then pairs of id and name by rising id. The count and the ids are LEB128 numbers, and a
name has a u32 size. With the ids 5 and 300::

    02 | 05  08 00 00 00  a{b+c}.0 | ac 02  08 00 00 00  b{a+c}.0

No walk from pair to pair is needed. A name is shorter than 256 bytes and holds no zero byte, and a LEB128 number holds
one only if it is 0. So three zero bytes in a row mark the size of a name, and one search finds them all. That is then
checked: each pair must start exactly where the one before it ends.
"""

from __future__ import annotations

import functools
from typing import Sequence

import numpy as np

from ...support.arrays import offsets_of
from .joined import JoinedBytes, expect
from .labeler import Labeler

_MAX_NUMBER_BYTES = 5
_ID_BITS = 7 * _MAX_NUMBER_BYTES
# By the size of a LEB128 number: the mask for its bytes, and its continuation bits, which all but its last byte have.
_NUMBER_MASKS = np.array([256**size - 1 for size in range(_MAX_NUMBER_BYTES + 1)])
_CONTINUATION_BITS = (_NUMBER_MASKS >> 8) & 0x8080808080
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
"""2**64 divided by the golden ratio. The top bits of its product with a key are well mixed."""


def label_through_alphabets(
    ids: np.ndarray, ids_per_entry: np.ndarray, alphabets: Sequence[memoryview], labeler: Labeler
) -> np.ndarray:
    """Return the labeler's number for each id, by the name that the alphabet of its own entry gives it."""
    pairs_per_entry, known_ids, names = _parse(JoinedBytes(alphabets))
    # With the number of its entry in the top bits, an id becomes a key for one search in all alphabets.
    entry_bits = np.arange(len(alphabets)) << _ID_BITS
    keys = np.repeat(entry_bits, pairs_per_entry) | known_ids
    expect(keys[1:] > keys[:-1])
    found = _find(np.repeat(entry_bits, ids_per_entry) | ids, keys)
    return labeler.of_names(known_ids, names).take(found)


def _parse(data: JoinedBytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the number of pairs in each alphabet, and the ids and the padded names of all pairs."""
    is_zero = data.u8[: data.ends[-1]] == 0
    size_fields = np.flatnonzero(is_zero[1:-2] & is_zero[2:-1] & is_zero[3:])
    first_pairs = size_fields.searchsorted(data.starts)
    pairs_per_entry = np.diff(first_pairs, append=len(size_fields))
    expect(pairs_per_entry > 0)
    name_sizes = data.u8.take(size_fields).astype(np.int64)
    name_ends = size_fields + 4 + name_sizes
    expect(name_ends.take(offsets_of(pairs_per_entry)[1:] - 1) == data.ends)

    # A count takes one byte for each 7 bits that it needs. The first pair follows it, and each other pair a name.
    count_sizes = 1 + np.searchsorted([2**7, 2**14, 2**21, 2**28], pairs_per_entry, side="right")
    expect(_read_numbers(data, data.starts, count_sizes) == pairs_per_entry)
    pair_starts = np.roll(name_ends, 1)
    pair_starts[first_pairs] = data.starts + count_sizes
    ids = _read_numbers(data, pair_starts, size_fields - pair_starts)
    # The sizes and the id 0 account for all zero bytes, so no name has one that could be mistaken for padding.
    expect(np.count_nonzero(is_zero) == 3 * len(ids) + np.count_nonzero(ids == 0))

    # Each name is read in the width of the longest, and the bytes after its end are masked to zero.
    words = max(1, (int(name_sizes.max()) + 7) // 8)
    names = data.read(size_fields + 4, f"S{8 * words}").view(np.int64).reshape(len(ids), words)
    names &= _name_masks(words).take(name_sizes, axis=0)
    return pairs_per_entry, ids, names


def _read_numbers(data: JoinedBytes, positions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the LEB128 numbers at some positions, which must have these sizes: ac 02 is 0x2c + (2 << 7) = 300."""
    expect(bool(sizes.min() >= 1 and sizes.max() <= _MAX_NUMBER_BYTES))
    raw = data.read(positions, "<i8") & _NUMBER_MASKS.take(sizes)
    expect(raw & 0x8080808080 == _CONTINUATION_BITS.take(sizes))
    numbers = raw & 0x7F
    for byte in range(1, _MAX_NUMBER_BYTES):  # The low 7 bits of each byte move down to close the gaps.
        numbers |= (raw >> byte) & (0x7F << 7 * byte)
    return np.asarray(numbers)


@functools.lru_cache(maxsize=None)
def _name_masks(words: int) -> np.ndarray:
    """Return a table whose row n has its first n bytes set."""
    is_inside = np.arange(8 * words) < np.arange(256)[:, None]
    return np.where(is_inside, 0xFF, 0).astype(np.uint8).view(np.int64)


def _find(wanted: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """
    Return the position of each wanted key among the sorted keys.

    A binary search alone would be the slowest step of the decoding. So each key writes its position into a hash table
    with at least 8 slots per key, and only the few that another key has overwritten there are searched.
    """
    bits = len(keys).bit_length() + 3

    def slots_of(values: np.ndarray) -> np.ndarray:
        return (values.view(np.uint64) * _HASH_FACTOR >> np.uint64(64 - bits)).view(np.int64)

    table = np.zeros(2**bits, np.int32)
    table[slots_of(keys)] = np.arange(len(keys), dtype=np.int32)
    found = table.take(slots_of(wanted)).astype(np.int64)
    missed = np.flatnonzero(keys.take(found) != wanted)
    found[missed] = keys.searchsorted(wanted[missed])
    expect(keys.take(found[missed], mode="clip") == wanted[missed])
    return found
