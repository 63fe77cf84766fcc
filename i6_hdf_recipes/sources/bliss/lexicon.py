"""Bliss lexicons."""

from __future__ import annotations

__all__ = ["Lexicon", "read_lexicon"]

from typing import NamedTuple

from ...errors import DataError
from ...support.files import AnyPath, path_of
from .xml import iterparse


class Lexicon(NamedTuple):
    phonemes: list[str]
    """In the order of the inventory."""
    pronunciations: dict[str, list[int]]
    """The first one of each spelling, as positions in ``phonemes``."""


def read_lexicon(path: AnyPath) -> Lexicon:
    name = path_of(path)
    lexicon = Lexicon([], {})
    numbers: dict[str, int] = {}
    for event, element in iterparse(name, "lexicon"):
        if event == "end" and element.tag == "phoneme":
            symbols = [(symbol.text or "").strip() for symbol in element.findall("symbol")]
            if not symbols or not all(symbols) or numbers.keys() & symbols:
                raise DataError(f"{name}: phoneme {len(lexicon.phonemes) + 1} {symbols} is empty or repeated; mend it")
            numbers.update(dict.fromkeys(symbols, len(lexicon.phonemes)))
            lexicon.phonemes.append(symbols[0])
        elif event == "end" and element.tag == "lemma":
            spellings = [" ".join((orth.text or "").split()) for orth in element.findall("orth")]
            if (pronunciation := element.findtext("phon")) is not None:
                try:
                    phonemes = [numbers[symbol] for symbol in pronunciation.split()]
                except KeyError as error:
                    raise DataError(f"{name}: {spellings} uses the phoneme {error}; add it to the inventory") from None
                for spelling in spellings:
                    lexicon.pronunciations.setdefault(spelling, phonemes)
            element.clear()
    if not lexicon.phonemes:
        raise DataError(f"{name} has no phoneme inventory; pass a lexicon with one")
    return lexicon
