"""RASR's dense tyings, computed from the phoneme inventory. They give the factored-hybrid labels."""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np

from ...errors import DataError, accents_hint, check_choice

STATE_CLASSES = {"none": [""], "word-end": ["", "@f"], "boundary": ["", "@i", "@f", "@i@f"]}
"""For each option, the places in a word that it tells apart: ``@i`` is the first phoneme and ``@f`` the last."""
_STATE = re.compile(r"([^{}]+)\{([^+]+)\+([^}]+)\}(@i)?(@f)?\.(\d+)")


class DenseTying:
    """
    Numbers allophone states as RASR's ``no-tying-dense`` does.

    Contexts count from 1 in the order of the inventory, and 0 is ``#``, no context. With L contexts, S states per
    phoneme and K places in a word::

        centre state = (phoneme * S + state) * K + place
        class        = (centre state * L + left) * L + right

    With the phonemes a and b, 3 states and "word-end", ``b{a+#}@f.2`` has the centre state (2 * 3 + 2) * 2 + 1 = 17,
    and the class (17 * 3 + 1) * 3 + 0 = 156.
    """

    def __init__(self, phonemes: Sequence[str], state_classes: str, states_per_phone: int) -> None:
        check_choice("states_per_phone", states_per_phone, range(1, 17))
        self.contexts = ["#", *phonemes]
        self.state_classes = state_classes
        self.states_per_phone = states_per_phone
        self._places = STATE_CLASSES[state_classes]
        self._numbers = {phoneme: number for number, phoneme in enumerate(phonemes, start=1)}
        self.center_states_per_phoneme = states_per_phone * len(self._places)
        self.num_classes = self.center_states_per_phoneme * len(self.contexts) ** 3

    def center_states(self) -> list[str]:
        """Return a name for each centre state, such as ``b@f.2``."""
        states = range(self.states_per_phone)
        return [f"{phoneme}{place}.{state}" for phoneme in self.contexts for state in states for place in self._places]

    def class_of(self, name: str) -> int:
        match = _STATE.fullmatch(name)
        if not match:
            raise DataError(f"{name!r} is not an allophone state like 'a{{b+c}}@i.0'; check the allophone file")
        center, left, right, initial, final, state = match.groups("")
        if int(state) >= self.states_per_phone:
            raise DataError(f"{name!r} has state {state}, but states_per_phone is {self.states_per_phone}; raise it")
        marks = {"none": "", "word-end": final, "boundary": initial + final}[self.state_classes]
        phoneme_state = self._phoneme(center) * self.states_per_phone + int(state)
        center_state = phoneme_state * len(self._places) + self._places.index(marks)
        return (center_state * len(self.contexts) + self._context(left)) * len(self.contexts) + self._context(right)

    def factors(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the centre states, the left contexts and the right contexts of triphone classes."""
        diphones, right = np.divmod(classes, len(self.contexts))
        center_states, left = np.divmod(diphones, len(self.contexts))
        return center_states, left, right

    def _context(self, symbol: str) -> int:
        return 0 if symbol == "#" else self._phoneme(symbol)

    def _phoneme(self, symbol: str) -> int:
        if symbol not in self._numbers:
            raise DataError(
                f"the phoneme {symbol!r} is not in the lexicon{accents_hint(symbol, self._numbers)}; "
                "pass the lexicon used for the alignment"
            )
        return self._numbers[symbol]
