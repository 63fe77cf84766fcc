"""
Looks up many tokens at once, without making a Python object of each.

A dict costs about 100 ns per token, most of it for cutting the token out of the text. Here a token is a row of 64-bit
numbers, its *key*, and each step of a hash table is one numpy call over all tokens. For the text ``b"to be\\n"`` and
keys of 8 bytes, with a dot for a zero byte:

    start, size    the 8 bytes from there    masked by the size    slot    entry in that slot
    0, 2           to be\\n..                 to......              5       to......  equal: its id
    3, 2           be\\n.....                 be......              2       or......  another: try slot 3

This relies on two things. The text holds no NUL, so a padded key stands for only one token. And a key is compared in
full, so the hash decides only the speed, never the result.
"""

from __future__ import annotations

import itertools
from typing import Mapping

import numpy as np

_SHORT_BYTES, _LONG_BYTES = 16, 48
"""Nearly all words in Latin script fit the first width, and those in other scripts the second."""
_MAX_ROUNDS = 8
"""How many slots in a row are tried for a token. The rare one that finds no free slot is left to the dict."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""An odd number without a pattern. The top bits of a product with it depend on all bits of the other factor."""
_UNKNOWN, _UNDECIDED = -1, -2


class TokenTable:
    """The ids of a vocabulary, for looking up tokens where they stand in a text."""

    def __init__(self, ids: Mapping[bytes, int]) -> None:
        """The tokens are in UTF-8. Those that come first are found soonest."""
        self._ids = ids
        usable = [token for token in ids if b"\0" not in token]
        self._short = _HashTable([token for token in usable if len(token) <= _SHORT_BYTES], ids, _SHORT_BYTES)
        long = [token for token in usable if _SHORT_BYTES < len(token) <= _LONG_BYTES]
        self._long = _HashTable(long, ids, _LONG_BYTES)

    def find(self, text: bytes, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Return the id of each token, or -1 for one outside the vocabulary. The text is UTF-8 without NUL."""
        sizes = stops - starts
        padded = text + bytes(_LONG_BYTES)
        # Picking out the short tokens would cost more than looking up all. The results for the others are replaced.
        ids = self._short.find(padded, starts, sizes)
        long = np.flatnonzero(sizes > _SHORT_BYTES)
        if long.size:
            ids[long] = self._long.find(padded, starts[long], sizes[long])
            ids[long[sizes[long] > _LONG_BYTES]] = _UNDECIDED
        if ids.min(initial=0) == _UNDECIDED:
            rest = np.flatnonzero(ids == _UNDECIDED)
            tokens = map(text.__getitem__, map(slice, starts[rest].tolist(), stops[rest].tolist()))
            ids[rest] = list(map(self._ids.get, tokens, itertools.repeat(_UNKNOWN)))
        return ids


class _HashTable:
    """A table of tokens up to one width. A token whose slot is taken lies in one of the next slots."""

    def __init__(self, tokens: list[bytes], ids: Mapping[bytes, int], width: int) -> None:
        self._width = width
        # Row n keeps the first n bytes of a key.
        self._masks = (np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)).view(np.uint64)
        # Entry 0 marks a free slot. Its key equals no token's, since UTF-8 has no byte 255.
        self._keys = np.array([b"\xff", *tokens], f"S{width}").view(np.uint64).reshape(-1, width // 8)
        self._ids = np.array([_UNKNOWN, *map(ids.__getitem__, tokens)], np.int32)
        self._bits = len(tokens).bit_length() + 3  # At most every eighth slot is taken.
        self._entries = np.zeros(2**self._bits + _MAX_ROUNDS, np.int32)

        waiting = np.arange(1, len(self._keys))
        slots = self._slots(self._keys[1:])
        for _ in range(_MAX_ROUNDS):
            free = np.flatnonzero(self._entries[slots] == 0)
            taken, first = np.unique(slots[free], return_index=True)
            self._entries[taken] = waiting[free[first]]
            is_left = self._entries[slots] != waiting
            waiting, slots = waiting[is_left], slots[is_left] + 1

    def find(self, padded: bytes, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return the id of each token, or one of the two marks. The text must go on for a width after each start."""
        # Item n of this view is the bytes from n on, so the items overlap and nothing is copied.
        windows = np.ndarray((len(padded) - self._width + 1,), f"V{self._width}", padded, strides=(1,))
        keys = windows[starts].view(np.uint64).reshape(-1, self._width // 8)
        keys &= self._masks.take(sizes, axis=0, mode="clip")
        slots = self._slots(keys)
        ids, displaced = self._probe(keys, slots)
        for step in range(1, _MAX_ROUNDS):
            if not displaced.size:
                break
            ids[displaced], again = self._probe(keys.take(displaced, axis=0), slots[displaced] + step)
            displaced = displaced[again]
        ids[displaced] = _UNDECIDED
        return ids

    def _probe(self, keys: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the id in each slot, and the positions at which that is the id of another token."""
        entries = self._entries.take(slots).astype(np.intp)
        differences = self._keys.take(entries, axis=0)
        differences ^= keys
        any_difference = differences[:, 0] | differences[:, 1]
        for column in differences.T[2:]:
            any_difference |= column
        unequal = np.flatnonzero(any_difference != 0)
        # A free slot ends the search, with the id of entry 0: had the token been added, it would lie there.
        return self._ids.take(entries), unequal[entries[unequal] != 0]

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        mixed = keys[:, 0] * _MIXER
        for column in keys.T[1:]:
            mixed += column
            mixed *= _MIXER
        mixed >>= np.uint64(64 - self._bits)
        return mixed.view(np.int64)
