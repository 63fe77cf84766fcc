"""RASR's dense tyings, computed from the phoneme inventory. They give the factored-hybrid labels."""

from __future__ import annotations

__all__ = ["STATE_CLASSES", "DenseTying"]

import re
from typing import Sequence

from ...errors import DataError, check_choice

STATE_CLASSES = {"none": 1, "word-end": 2, "boundary": 4}
_STATE = re.compile(r"([^{}]+)\{([^+]+)\+([^}]+)\}(@i)?(@f)?\.(\d+)")


class DenseTying:
    """Contexts are numbered from 1 in the order of the inventory; 0 is ``#``, no context."""

    def __init__(self, phonemes: Sequence[str], state_classes: str, states_per_phone: int) -> None:
        check_choice("state_classes", state_classes, STATE_CLASSES)
        check_choice("states_per_phone", states_per_phone, range(1, 17))
        self.contexts = ["#", *phonemes]
        self.state_classes = state_classes
        self.states_per_phone = states_per_phone
        self._numbers = {phoneme: number for number, phoneme in enumerate(phonemes, start=1)}

    def center_states(self) -> list[str]:
        """A name for each centre state."""
        flags = {"none": [""], "word-end": ["", "@f"], "boundary": ["", "@i", "@f", "@i@f"]}[self.state_classes]
        states = range(self.states_per_phone)
        return [f"{phoneme}{flag}.{state}" for phoneme in self.contexts for state in states for flag in flags]

    def class_of(self, name: str) -> int:
        """The triphone class of an allophone state: (centre state * contexts + left) * contexts + right."""
        match = _STATE.fullmatch(name)
        if not match:
            raise DataError(f"{name!r} is not an allophone state like 'a{{b+c}}@i.0'; check the allophone file")
        center, left, right, initial, final, state = match.groups()
        if int(state) >= self.states_per_phone:
            raise DataError(f"{name!r} has state {state}, but states_per_phone is {self.states_per_phone}; raise it")
        flag = {"none": 0, "word-end": bool(final), "boundary": bool(initial) + 2 * bool(final)}[self.state_classes]
        center_state = (self._number(center) * self.states_per_phone + int(state)) * STATE_CLASSES[self.state_classes]
        left_number, right_number = (0 if context == "#" else self._number(context) for context in (left, right))
        return ((center_state + flag) * len(self.contexts) + left_number) * len(self.contexts) + right_number

    def _number(self, phoneme: str) -> int:
        if phoneme not in self._numbers:
            raise DataError(f"the phoneme {phoneme!r} is not in the lexicon; pass the lexicon used for the alignment")
        return self._numbers[phoneme]
