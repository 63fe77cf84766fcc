"""Bliss lexicons."""

from __future__ import annotations

from typing import NamedTuple
from xml.etree.ElementTree import Element

from ...errors import DataError, accents_hint
from ...support.files import AnyPath, path_of
from .xml import iterparse, split_words


class Lexicon(NamedTuple):
    """The phonemes of a lexicon, and one pronunciation for each spelling."""

    phonemes: list[str]
    """The first symbol of each, in the order of the inventory."""
    pronunciations: dict[str, list[int]]
    """The first one of each spelling, as positions in ``phonemes``. A spelling may have several words."""
    repeated: set[str]
    """The spellings to which more than one lemma gives a pronunciation."""
    longest_phrase: dict[str, int]
    """For each word that begins a spelling of several words, how many the longest has: ``{"NEW": 2}``."""


def read_lexicon(path: AnyPath) -> Lexicon:
    """Read a Bliss lexicon. A lemma without a ``<phon>`` is left out."""
    name = path_of(path)
    lexicon = Lexicon([], {}, set(), {})
    phoneme_numbers: dict[str, int] = {}
    for event, element in iterparse(path, "lexicon"):
        if event == "end" and element.tag == "phoneme":
            symbols = _texts(element, "symbol")
            if not symbols or not all(symbols) or phoneme_numbers.keys() & symbols:
                raise DataError(f"{name}: phoneme {len(lexicon.phonemes) + 1} {symbols} is empty or repeated; mend it")
            phoneme_numbers.update(dict.fromkeys(symbols, len(lexicon.phonemes)))
            lexicon.phonemes.append(symbols[0])
        elif event == "end" and element.tag == "lemma":
            _add_lemma(lexicon, element, phoneme_numbers, name)
            element.clear()
    if not lexicon.phonemes:
        raise DataError(f"{name} has no phoneme inventory; pass a lexicon with one")
    return lexicon


def _add_lemma(lexicon: Lexicon, lemma: Element, phoneme_numbers: dict[str, int], path: str) -> None:
    pronunciation = lemma.findtext("phon")
    if pronunciation is None:
        return
    spellings = _texts(lemma, "orth")
    try:
        phonemes = [phoneme_numbers[symbol] for symbol in split_words(pronunciation)]
    except KeyError as error:
        hint = accents_hint(error.args[0], phoneme_numbers)
        raise DataError(f"{path}: {spellings} uses the phoneme {error}; add it to the inventory{hint}") from None
    for spelling in dict.fromkeys(spellings):
        if spelling in lexicon.pronunciations:
            lexicon.repeated.add(spelling)
        else:
            lexicon.pronunciations[spelling] = phonemes
        if " " in spelling:
            words = spelling.split(" ")
            lexicon.longest_phrase[words[0]] = max(len(words), lexicon.longest_phrase.get(words[0], 0))


def _texts(element: Element, tag: str) -> list[str]:
    """Return the text of each child of that name, with single spaces between its words."""
    return [" ".join(split_words(child.text or "")) for child in element.findall(tag)]
