"""
Finds tags in arrays of millions, without a Python object for each.

NumPy sorts integers far more quickly than strings. So each tag becomes one 64-bit *key*: a hash of the tag in the high
bits, and its position in the low ones. With three bits for the position, the tags b, a, b might give::

    10110|000   01101|001   10110|010      sorted:   01101|001   10110|000   10110|010

Equal tags end up side by side, in the order of their positions. Different tags can share a hash too, so the tags
themselves are always compared before anything is concluded.
"""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ..errors import DataError

REPEAT_REMEDY = "convert the files with on_repeated='first' or 'number' (i6-hdf convert --on-repeated)"
_BATCH = 2**11
"""So many tags stay in the CPU's cache while they are hashed."""
_UNEVEN_BATCH = 2**7
"""A batch is padded to its longest tag, so it is kept small where some tags are very long."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SCANS_BEFORE_DICT = 8
_REPEATED = -2


def find_tags(wanted: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Return the position of each wanted tag, or -1. One that repeats is found first, unless the arrays are equal."""
    if np.array_equal(wanted, tags):
        return np.arange(len(tags))
    bits = max(len(wanted), len(tags)).bit_length()
    hashes, positions = _sorted_hashes(tags, bits)
    wanted_hashes, wanted_positions = _sorted_hashes(wanted, bits)
    found = np.full(len(wanted), -1)
    places = hashes.searchsorted(wanted_hashes)
    # Nearly all are settled in the first round. Those that met another tag of their hash try the next place.
    while len(places):
        has_candidate = places < len(hashes)
        has_candidate[has_candidate] = hashes[places[has_candidate]] == wanted_hashes[has_candidate]
        places, wanted_hashes, wanted_positions = (x[has_candidate] for x in (places, wanted_hashes, wanted_positions))
        is_equal = tags[positions[places]] == wanted[wanted_positions]
        found[wanted_positions[is_equal]] = positions[places[is_equal]]
        places, wanted_hashes, wanted_positions = (x[~is_equal] for x in (places + 1, wanted_hashes, wanted_positions))
    return found


def repeated_positions(tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of all tags that have occurred before, in order, and where each occurred first."""
    hashes, positions = _sorted_hashes(tags, len(tags).bit_length())
    same_hash = np.flatnonzero(hashes[1:] == hashes[:-1])
    suspects = np.union1d(positions[same_hash], positions[same_hash + 1])
    _, first_of_each, numbers = np.unique(tags[suspects], return_index=True, return_inverse=True)
    firsts = suspects[first_of_each[numbers]]
    is_repeat = firsts != suspects
    return suspects[is_repeat], firsts[is_repeat]


def first_repeat(tags: np.ndarray) -> tuple[int, int] | None:
    """Return both positions of the first tag that occurs again, or None if all differ."""
    repeats, firsts = repeated_positions(tags)
    if not len(repeats):
        return None
    return int(firsts[0]), int(repeats[0])


def may_repeat(pieces: Iterable[np.ndarray], count: int) -> bool:
    """Say whether any two of so many tags share a hash. This takes 9 bytes for each, and holds no tags."""
    hashes, done = np.empty(count, np.uint64), 0
    for piece in pieces:
        hashes[done : done + len(piece)] = _all_hashes(piece)
        done += len(piece)
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


class TagLookup:
    """Finds the positions of tags, or gives -1. It refuses to choose among the sequences of a tag that repeats."""

    def __init__(self, tags: np.ndarray, origin: str = "the corpus") -> None:
        self._tags = tags
        self._origin = origin
        self._scans_left = _SCANS_BEFORE_DICT
        self._positions: dict[bytes, int] | None = None

    def __contains__(self, tag: str) -> bool:
        return self._find(tag) != -1

    def find(self, tag: str) -> int:
        if (position := self._find(tag)) == _REPEATED:
            raise self._repeated(tag)
        return position

    def find_all(self, wanted: np.ndarray) -> np.ndarray:
        found = find_tags(wanted, self._tags)
        if len(ambiguous := found[np.isin(found, repeated_positions(self._tags)[1])]):
            raise self._repeated(self._tags[ambiguous[0]].decode())
        return found

    def _find(self, tag: str) -> int:
        encoded = tag.encode("utf-8", "surrogatepass")
        if self._positions is None:
            # A dict costs as much as dozens of scans, so it is built only for those who keep asking.
            if self._scans_left:
                self._scans_left -= 1
                return self._scan(encoded)
            self._positions = dict(zip(self._tags.tolist(), range(len(self._tags))))
            if len(self._positions) < len(self._tags):
                self._positions.update(dict.fromkeys(self._tags[repeated_positions(self._tags)[1]].tolist(), _REPEATED))
        return self._positions.get(encoded, -1)

    def _scan(self, encoded: bytes) -> int:
        matches = np.flatnonzero(self._tags == encoded)
        if not len(matches) or encoded.endswith(b"\0"):  # NumPy's comparison ignores NULs at the end.
            return -1
        return int(matches[0]) if len(matches) == 1 else _REPEATED

    def _repeated(self, tag: str) -> DataError:
        return DataError(
            f"{self._origin}: the tag {tag!r} occurs twice, so it names no single sequence; {REPEAT_REMEDY}"
        )


def _sorted_hashes(tags: np.ndarray, position_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the tags in rising order, and the position of the tag that has each."""
    shift = np.uint64(position_bits)
    keys = _all_hashes(tags)
    keys &= ~np.uint64(2**position_bits - 1)
    keys |= np.arange(len(tags), dtype=np.uint64)
    keys.sort()
    positions = (keys & np.uint64(2**position_bits - 1)).view(np.int64)
    keys >>= shift
    return keys, positions


def _all_hashes(tags: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(tags), np.uint64)
    batch = _UNEVEN_BATCH if tags.dtype == object else _BATCH
    for start in range(0, len(tags), batch):
        hashes[start : start + batch] = _hashes(tags[start : start + batch])
    return hashes


def _hashes(tags: np.ndarray) -> np.ndarray:
    """Hash each tag eight bytes at a time. Padding adds zero, so a hash does not depend on the array's width."""
    width = max(map(len, tags)) if tags.dtype == object else tags.itemsize
    num_words = width // 8 + 1
    words = tags.astype(f"S{8 * num_words}").view(np.uint64).reshape(len(tags), num_words)
    # Each word has an odd factor of its own, so that the order of the words counts.
    words *= np.arange(1, 2 * num_words, 2, dtype=np.uint64) * _MIXER
    # A product spreads a byte only upwards. With less mixing, digits at the ends of two words would cancel out.
    words ^= words >> np.uint64(32)
    words *= _MIXER
    words ^= words >> np.uint64(29)
    return np.asarray(words @ np.full(num_words, _MIXER))
