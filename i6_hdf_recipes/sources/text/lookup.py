"""Looks up many tokens at once, without making a Python object of each."""

from __future__ import annotations

__all__ = ["TokenTable"]

import itertools
from typing import Mapping

import numpy as np

_WIDTH = 16
_MASKS = (np.tri(_WIDTH + 1, _WIDTH, -1, np.uint8) * np.uint8(255)).view(np.uint64)
"""By a token's size: keeps its bytes."""
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)


class TokenTable:
    """A hash table of short tokens. Those that are long, unknown or pushed out of their slot go to a dict."""

    def __init__(self, ids: Mapping[bytes, int]) -> None:
        self._ids = ids
        short = [token for token in ids if len(token) < _WIDTH and b"\0" not in token]
        words = np.array(short, f"S{_WIDTH}").view(np.uint64).reshape(-1, 2)
        self._bits = min(len(short).bit_length() + 3, 22)
        # The first token keeps a contested slot, since vocabularies start with the frequent ones.
        slots, first = np.unique(self._slots(words), return_index=True)
        self._words = np.zeros((2**self._bits, 2), np.uint64)
        self._numbers = np.full(2**self._bits, -1, np.int32)
        self._words[slots], self._numbers[slots] = words[first], [ids[short[number]] for number in first.tolist()]

    def find(self, text: bytes, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The id of each ``text[start:stop]``, or -1. The text has no NUL."""
        windows = np.ndarray((len(text) + 1,), f"S{_WIDTH}", text + bytes(_WIDTH), strides=(1,))
        words = windows[starts].view(np.uint64).reshape(-1, 2) & _MASKS.take(stops - starts, axis=0, mode="clip")
        slots = self._slots(words)
        numbers, differences = self._numbers.take(slots), self._words.take(slots, axis=0) ^ words
        missed = np.flatnonzero(differences[:, 0] | differences[:, 1])
        tokens = map(text.__getitem__, map(slice, starts[missed].tolist(), stops[missed].tolist()))
        numbers[missed] = np.fromiter(map(self._ids.get, tokens, itertools.repeat(-1)), np.int32, len(missed))
        return numbers

    def _slots(self, words: np.ndarray) -> np.ndarray:
        mixed = words[:, 0] * _MIXERS[0] + words[:, 1] * _MIXERS[1]
        return np.asarray(mixed >> np.uint64(64 - self._bits)).view(np.int64)
