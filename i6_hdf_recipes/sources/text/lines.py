"""Some lines of text, kept as one piece of bytes so that numpy can split them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Callable, NamedTuple

import numpy as np

from ...errors import DataError

_TAB, _LF, _SPACE = b"\t\n "


class Spans(NamedTuple):
    starts: np.ndarray
    """(tokens,)"""
    stops: np.ndarray
    """(tokens,)"""
    counts: np.ndarray
    """(lines,): how many tokens each line has."""


@dataclass
class Lines:
    text: bytes
    """In UTF-8 and without NUL. Every line ends in LF."""
    place_of: Callable[[int], str] = str
    """Names a line for messages, as in "train.de, line 7", by its row in the shard."""
    first_row: int = 0
    notes: Counter[str] = field(default_factory=Counter)
    """A parser counts here what the report should mention."""

    def spans(self) -> Spans:
        """Split the lines at spaces and tabs."""
        characters = np.frombuffer(self.text, np.uint8)
        # One comparison finds all three separators. The other control characters, which it finds too, are rare.
        stops = np.flatnonzero(characters <= _SPACE)
        found = characters.take(stops)
        is_separator = (found == _SPACE) | (found == _LF) | (found == _TAB)
        if not is_separator.all():
            stops, found = stops[is_separator], found[is_separator]
        # Each separator ends a token, which starts after the separator before it.
        starts = np.zeros_like(stops)
        np.add(stops[:-1], 1, out=starts[1:])
        tokens_so_far = np.flatnonzero(found == _LF) + 1
        # Where two separators meet, that token is empty and is dropped.
        is_empty = starts == stops
        if is_empty.any():
            tokens_so_far -= np.flatnonzero(is_empty).searchsorted(tokens_so_far)
            starts, stops = starts[~is_empty], stops[~is_empty]
        counts = tokens_so_far.copy()
        counts[1:] -= tokens_so_far[:-1]
        return Spans(starts, stops, counts)

    def tokens(self) -> tuple[list[bytes], np.ndarray]:
        """Return all tokens, and how many each line has."""
        starts, stops, counts = self.spans()
        return list(map(self.text.__getitem__, map(slice, starts.tolist(), stops.tolist()))), counts

    def error(self, position: int, problem: str) -> DataError:
        """Return an error about one of these lines, which are counted from 0."""
        return DataError(f"{self.place_of(self.first_row + position)}: {problem}")
