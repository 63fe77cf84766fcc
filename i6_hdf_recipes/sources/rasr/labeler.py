"""Turns the labels of alignments into numbers, and remembers the results."""

from __future__ import annotations

from typing import Callable, Dict, Iterable, TypeVar

import numpy as np

from ...errors import DataError
from .allophones import ALLOPHONE_BITS, Allophones
from .archive import RESTORE

_K = TypeVar("_K")
_SLOTS = 2**20


class Labeler:
    """
    Maps each of the three forms of a label to a number, such as its class, and computes each number only once.

    The mappings ``by_name``, ``by_id`` and ``by_emission`` serve one label at a time. The methods serve arrays.
    ``of_state`` gives the number, 0 or more, for a name such as ``a{b+c}@i.0``, and ``of_emission`` for a label to
    which RASR has already applied a tying. The allophones name the ids of alignments that embed no alphabet.
    """

    def __init__(
        self, of_state: Callable[[str], int], of_emission: Callable[[int], int], allophones: Allophones
    ) -> None:
        self.by_name: dict[bytes, int] = _Memo(lambda name: of_state(_decoded(name)))
        self.by_id: dict[int, int] = _Memo(lambda label: of_state(allophones.state_name(label)))
        self.by_emission: dict[int, int] = _Memo(of_emission)
        self._names = _SlotCache(lambda rows: map(self.by_name.__getitem__, _as_bytes(rows)))
        self._ids = _SlotCache(lambda rows: map(self.by_id.__getitem__, rows[:, 0].tolist()))
        self._emissions = _SlotCache(lambda rows: map(self.by_emission.__getitem__, rows[:, 0].tolist()))

    def of_names(self, ids: np.ndarray, names: np.ndarray) -> np.ndarray:
        """
        Return the number of each name in some embedded alphabets. A name is a row of int64, padded with zeros.

        Its id only says where to look first, so it may differ between alphabets.
        """
        return self._names.look_up(ids, names)

    def of_ids(self, ids: np.ndarray) -> np.ndarray:
        return self._ids.look_up(ids, ids[:, None])

    def of_emissions(self, ids: np.ndarray) -> np.ndarray:
        return self._emissions.look_up(ids, ids[:, None])


class _Memo(Dict[_K, int]):
    def __init__(self, compute: Callable[[_K], int]) -> None:
        self._compute = compute

    def __missing__(self, key: _K) -> int:
        value = self[key] = self._compute(key)
        return value


class _SlotCache:
    """
    A cache that NumPy can search, which it cannot do with a dict.

    Each id has one slot, a row that holds the key last seen there and its number. State 1 of allophone 5 has the slot
    3 * 5 + 1, so the states of a usual model lie close together and never share one. If two do, or an id has another
    name in another alphabet, the keys differ and the number is computed again. So the slots affect only the speed.
    """

    def __init__(self, compute: Callable[[np.ndarray], Iterable[int]]) -> None:
        self._compute = compute
        self._words = 0  # of a key
        self._rows = np.zeros((0, 0), np.int64)  # A row starts with a key and ends in its number + 1; 0 means unused.

    def look_up(self, ids: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if keys.shape[1] > self._words:  # A longer name than ever before is rare enough to start afresh.
            self._words = keys.shape[1]
            # The width is the next power of two, since NumPy fetches rows of 2 or 4 words twice as fast as 3.
            self._rows = np.zeros((_SLOTS, 2 ** self._words.bit_length()), np.int64)
        elif keys.shape[1] < self._words:
            keys = np.pad(keys, ((0, 0), (0, self._words - keys.shape[1])))
        slots = (ids * 3 + (ids >> ALLOPHONE_BITS)) & (_SLOTS - 1)
        rows = self._rows.take(slots, axis=0)
        numbers = rows[:, -1] - 1
        is_missed = numbers < 0
        for word in range(self._words):
            is_missed |= rows[:, word] != keys[:, word]
        missed = np.flatnonzero(is_missed)
        if missed.size:
            numbers[missed] = np.fromiter(self._compute(keys[missed]), np.int64)
            one_per_slot = missed[np.unique(slots[missed], return_index=True)[1]]
            self._rows[slots[one_per_slot], : self._words] = keys[one_per_slot]
            self._rows[slots[one_per_slot], -1] = numbers[one_per_slot] + 1
        return numbers


def _decoded(name: bytes) -> str:
    try:
        return name.decode()
    except UnicodeDecodeError:
        raise DataError(f"the name {name[:80]!r} in its alphabet is not UTF-8; {RESTORE}") from None


def _as_bytes(names: np.ndarray) -> list[bytes]:
    """Turn rows of words into the names that they hold. NumPy drops the padding."""
    return list(names.view(f"S{8 * names.shape[1]}").ravel().tolist())
