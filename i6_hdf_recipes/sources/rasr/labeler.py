"""Turns the labels of alignments into numbers, and remembers the results."""

from __future__ import annotations

__all__ = ["Labeler"]

import functools
from typing import Callable, Dict, TypeVar

import numpy as np

from .allophones import ALLOPHONE_BITS, Allophones

_K = TypeVar("_K")
_SLOTS = 2**20


class Labeler:
    """Mappings from each form of label to a number. They fill as they are used."""

    def __init__(
        self, of_state: Callable[[str], int], of_emission: Callable[[int], int], allophones: Allophones
    ) -> None:
        """
        :param of_state: takes a name such as ``a{b+c}@i.0``
        :param of_emission: takes a label to which RASR has already applied a tying
        :param allophones: needed only for alignments without an alphabet
        """
        self.by_name: dict[bytes, int] = _Memo(lambda name: of_state(name.decode("utf-8", "replace")))
        self.by_id: dict[int, int] = _Memo(lambda label: of_state(allophones.state_name(label)))
        self.by_emission: dict[int, int] = _Memo(of_emission)
        self._recent_names = np.zeros((_SLOTS, 0), np.uint64)
        self._recent_numbers = np.zeros(_SLOTS, np.int64)

    def of_names(self, ids: np.ndarray, names: np.ndarray) -> np.ndarray:
        """
        ``by_name`` for many names, through a cache that NumPy can search. The ids only say where to look in it.

        :param names: (count, words): padded with zero bytes to whole 64-bit words
        """
        if (growth := names.shape[1] - self._recent_names.shape[1]) > 0:
            self._recent_names = np.pad(self._recent_names, ((0, 0), (0, growth)))
        elif growth:
            names = np.pad(names, ((0, 0), (0, -growth)))
        slots = (ids * 3 + (ids >> ALLOPHONE_BITS)) & (_SLOTS - 1)
        numbers, differences = self._recent_numbers.take(slots), self._recent_names.take(slots, axis=0) ^ names
        missed = np.flatnonzero(functools.reduce(np.bitwise_or, differences.T) | (names[:, 0] == 0))
        if missed.size:
            texts = names[missed].view(f"S{8 * names.shape[1]}").ravel().tolist()
            numbers[missed] = np.fromiter(map(self.by_name.__getitem__, texts), np.int64)
            stored = missed[np.unique(slots[missed], return_index=True)[1]]
            self._recent_names[slots[stored]], self._recent_numbers[slots[stored]] = names[stored], numbers[stored]
        return numbers


class _Memo(Dict[_K, int]):
    def __init__(self, compute: Callable[[_K], int]) -> None:
        self._compute = compute

    def __missing__(self, key: _K) -> int:
        value = self[key] = self._compute(key)
        return value
