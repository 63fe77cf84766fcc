"""Finds where the word of a CTM row ends. RASR writes a lemma such as NEW YORK with its space, and more may follow."""

from __future__ import annotations

import re
from typing import Collection

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
# A whole number above 1 is no plain confidence, and neither is a number before another: think of ROUTE 66 or WEB 2.0.
_CONFIDENCE = rf"(?![2-9](?: |$)|[0-9]{{2,}}(?: |$)){_NUMBER}(?! {_NUMBER}(?: |$))"
_OTHER_COLUMNS = re.compile(
    rf"(?:{_CONFIDENCE}|-?nan|-?inf|NA|<NA>|[0-9]+-best|(?:non-)?lex|sub-lex-\w+|fp|;;\S*)(?: |$)"
)
"""What the columns after a word start with: a confidence, a rank, one of RASR's word types, or a comment."""


class WordFinder:
    """Tells a word from the columns after it, by asking the vocabulary."""

    def __init__(self, words: Collection[str]) -> None:
        """:param words: those of the vocabulary"""
        self._words = words
        self._max_parts = 1 + max(word.count(" ") for word in words)

    def find(self, columns: list[str]) -> tuple[str, bool]:
        """
        Return the longest word of the vocabulary that the columns start with, and whether its end is in doubt.

        If the vocabulary has none, the first column is the word.

        :param columns: those of a row, from the fifth on
        """
        sizes = range(1, min(len(columns), self._max_parts) + 1)
        known = [size for size in sizes if " ".join(columns[:size]) in self._words]
        if not known:
            return columns[0], False
        # The end is certain if this word, and no shorter one, leaves a rest that looks like other columns.
        plausible = [size for size in known if _are_other_columns(columns[size : size + 2])]
        return " ".join(columns[: known[-1]]), plausible != known[-1:]


def _are_other_columns(columns: list[str]) -> bool:
    return not columns or _OTHER_COLUMNS.match(" ".join(columns)) is not None
