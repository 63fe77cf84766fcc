"""Parses lines of numbers."""

from __future__ import annotations

import contextlib
import decimal
import math

import numpy as np

from ...streams import Stream
from ...support.arrays import Ragged, sequence_of
from .lines import Lines
from .parsers import LineParser


class NumberParser(LineParser):
    """Gives the numbers of each line. Integers are exact however they are written."""

    def __init__(self, stream: Stream, numbers_per_line: int | None) -> None:
        """``numbers_per_line`` is None for a sequence, which has one number per row."""
        self.streams = [stream]
        self._numbers_per_line = numbers_per_line

    def parse(self, lines: Lines) -> list[Ragged]:
        (stream,) = self.streams
        tokens, counts = lines.tokens()
        lengths = counts
        if self._numbers_per_line is not None:
            _check_counts(lines, counts, self._numbers_per_line)
            lengths = np.ones_like(counts)
        if stream.dtype.kind in "iu":
            values = _integers(lines, tokens, counts, stream.dtype)
        else:
            values = _floats(lines, tokens, counts)
        return [Ragged(values.reshape(-1, *stream.shape), lengths)]


def _check_counts(lines: Lines, counts: np.ndarray, expected: int) -> None:
    wrong = np.flatnonzero(counts != expected)
    if not wrong.size:
        return
    count = counts[wrong[0]]
    if count == 0:
        problem = "the line is blank: expected numbers, got 0; remove it, or use the kind 'sequence'"
    else:
        problem = f"expected {expected} numbers, got {count}; correct it, or use the kind 'sequence'"
    raise lines.error(wrong[0], problem)


def _floats(lines: Lines, tokens: list[bytes], counts: np.ndarray) -> np.ndarray:
    values: list[float] = []
    for token in tokens:
        try:
            value = float(token.replace(b"_", b"?"))  # Python would read 1_0 as 10.
        except ValueError:
            problem = f"{token.decode()!r:.80} is not a number; write it like -1234.5"
            raise lines.error(sequence_of(len(values), counts), problem) from None
        if math.isinf(value) and b"inf" not in token.lower():
            problem = f"{token.decode()!r:.80} is too large for any dtype; correct it, or write inf"
            raise lines.error(sequence_of(len(values), counts), problem)
        values.append(value)
    return np.array(values)


def _integers(lines: Lines, tokens: list[bytes], counts: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Parse integers exactly. Passing through a float would turn 9007199254740993 into 9007199254740992."""
    if b"_" not in lines.text:
        with contextlib.suppress(ValueError, OverflowError):
            return np.array(list(map(int, tokens)), np.int64)
    floats = _floats(lines, tokens, counts)
    if not np.all(np.isfinite(floats) & (floats == np.floor(floats))):
        return floats  # The pipeline refuses the fraction, and names its sequence.
    limits = np.iinfo(dtype)
    values: list[int] = []
    for token in tokens:
        value = _whole_number(token)
        if value is None or not limits.min <= value <= limits.max:
            problem = f"{token.decode()!r:.80} is not a whole number that fits into {dtype}; use another dtype"
            raise lines.error(sequence_of(len(values), counts), problem)
        values.append(value)
    return np.array(values, dtype)


def _whole_number(token: bytes) -> int | None:
    """Return the exact value of a spelling such as ``1e3`` or ``2.0``, or None if it has a fraction."""
    try:
        value = decimal.Decimal(token.decode())
    except decimal.InvalidOperation:  # The exponent has more than 18 digits.
        return None
    return int(value) if value == value.to_integral_value() else None
