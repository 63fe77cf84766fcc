"""Allophone files and state tyings: from the labels in an alignment to classes."""

from __future__ import annotations

__all__ = ["Labeler", "StateTying", "read_allophones"]

import functools
from typing import Callable, Dict, TypeVar

import numpy as np

from ...errors import DataError
from ...support.files import AnyPath, path_of, read_lines

_K = TypeVar("_K")
_ALLOPHONE_BITS = 26
_SLOTS = 2**20


def read_allophones(path: AnyPath) -> list[str]:
    """The allophones by index. As in RASR, comments and repeated lines get none."""
    names: dict[str, None] = {}
    for number, line in read_lines(path):
        if not line.startswith("#"):
            if "{" not in line or len(line.split()) > 1:
                raise DataError(
                    f"{path_of(path)}, line {number}: expected an allophone like 'a{{b+c}}@i', not {line[:80]!r}"
                )
            names[line] = None
    return list(names)


class StateTying:
    """A state-tying file: the class of each allophone state."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path_of(path)
        self._classes = {}
        for number, line in read_lines(path):
            if line.startswith("#"):
                continue
            fields = line.split()
            if len(fields) != 2 or not (fields[1].isdecimal() and len(fields[1]) < 11):
                raise DataError(
                    f"{self.path}, line {number}: expected an allophone state and a class, like 'a{{b+c}}.0 12', not "
                    f"{line[:80]!r}. A CART tree must first be dumped to this format (DumpStateTyingJob)"
                )
            self._classes[fields[0]] = int(fields[1])
        if not self._classes:
            raise DataError(f"{self.path} lists no allophone states; pass a dumped state tying")
        self.num_classes = max(self._classes.values()) + 1

    def class_of(self, state: str) -> int:
        if state not in self._classes:
            raise DataError(f"the allophone state {state!r} is not in {self.path}; dump the tying with all allophones")
        return self._classes[state]


class Labeler:
    """Mappings from each form of label to a number. They fill as they are used."""

    def __init__(
        self, of_state: Callable[[str], int], of_emission: Callable[[int], int], allophones: AnyPath | None
    ) -> None:
        """
        :param of_state: takes a name such as ``a{b+c}@i.0``
        :param of_emission: takes a label to which RASR has already applied a tying
        :param allophones: needed only for alignments without an alphabet
        """
        self._of_state = of_state
        self._allophone_file = allophones
        self._allophones: list[str] | None = None
        self.by_name: dict[bytes, int] = _Memo(lambda name: of_state(name.decode("utf-8", "replace")))
        self.by_id: dict[int, int] = _Memo(self._of_id)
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
        slots = (ids * 3 + (ids >> _ALLOPHONE_BITS)) & (_SLOTS - 1)
        numbers, differences = self._recent_numbers.take(slots), self._recent_names.take(slots, axis=0) ^ names
        missed = np.flatnonzero(functools.reduce(np.bitwise_or, differences.T) | (names[:, 0] == 0))
        if missed.size:
            texts = names[missed].view(f"S{8 * names.shape[1]}").ravel().tolist()
            numbers[missed] = np.fromiter(map(self.by_name.__getitem__, texts), np.int64)
            stored = missed[np.unique(slots[missed], return_index=True)[1]]
            self._recent_names[slots[stored]], self._recent_numbers[slots[stored]] = names[stored], numbers[stored]
        return numbers

    def _of_id(self, label: int) -> int:
        if self._allophone_file is None:
            raise DataError("the alignment has no embedded alphabet; pass the allophone file that it was made with")
        if self._allophones is None:
            self._allophones = read_allophones(self._allophone_file)
        state, allophone = divmod(label, 1 << _ALLOPHONE_BITS)
        if allophone >= len(self._allophones) or state > 15:
            raise DataError(
                f"it has state {state} of allophone {allophone}, but {path_of(self._allophone_file)} lists "
                f"{len(self._allophones)} allophones; pass the file that the alignment was made with"
            )
        return self._of_state(f"{self._allophones[allophone]}.{state}")


class _Memo(Dict[_K, int]):
    def __init__(self, compute: Callable[[_K], int]) -> None:
        self._compute = compute

    def __missing__(self, key: _K) -> int:
        value = self[key] = self._compute(key)
        return value
