"""The transcriptions of a Bliss corpus, as phonemes."""

from __future__ import annotations

from collections import Counter
from typing import Container

from ...errors import DataError, accents_hint
from ...streams import SparseStream
from ...support.files import AnyPath, path_of
from ..index import current_scan
from ..locations import Locations
from .lexicon import Lexicon, read_lexicon
from .text import TranscriptionSource
from .xml import split_words


class BlissPhonemeSource(TranscriptionSource):
    """Gives the first pronunciation of each word, as positions in the phoneme inventory, from 0: (N,)."""

    def __init__(
        self,
        corpus: AnyPath,
        lexicon: AnyPath,
        *,
        name: str = "phonemes",
        word_separator: str | None = None,
        unknown: str | None = None,
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param lexicon: a Bliss lexicon
        :param name: of the stream
        :param word_separator: a word of the lexicon to put between words, such as "[SILENCE]"
        :param unknown: the word that stands for those outside the lexicon; without it they are an error
        """
        self.corpus = corpus
        self.lexicon = lexicon
        self.name = name
        self.word_separator = word_separator
        self.unknown = unknown

    def tags(self) -> Locations:
        lexicon = read_lexicon(current_scan().declare(self.lexicon))
        for option, word in (("unknown", self.unknown), ("word_separator", self.word_separator)):
            if word is not None and word not in lexicon.pronunciations:
                raise DataError(f"{option} is {word!r}, which {self._lacks(word, lexicon)}; add it or name another")
        return self._locate(SparseStream(self.name, labels=lexicon.phonemes), lexicon)

    def _convert(self, orth: str, shard: Locations) -> list[int]:
        lexicon: Lexicon = shard.shared
        separator = [] if self.word_separator is None else lexicon.pronunciations[self.word_separator]
        spellings = split_words(orth)
        if not lexicon.longest_phrase.keys().isdisjoint(spellings):
            spellings = _join_phrases(spellings, lexicon.pronunciations, lexicon.longest_phrase)
        phonemes: list[int] = []
        for position, spelling in enumerate(spellings):
            if position:
                phonemes += separator
            phonemes += self._pronounce(spelling, lexicon, shard.notes)
        return phonemes

    def _lacks(self, word: str, lexicon: Lexicon) -> str:
        return f"has no pronunciation in {path_of(self.lexicon)}{accents_hint(word, lexicon.pronunciations)}"

    def _pronounce(self, spelling: str, lexicon: Lexicon, notes: Counter[str]) -> list[int]:
        """Return the phonemes of a word or phrase, and count each choice that another tool might make otherwise."""
        phonemes = lexicon.pronunciations.get(spelling)
        if phonemes is None:
            if self.unknown is None:
                raise DataError(f"{spelling!r} {self._lacks(spelling, lexicon)}; add it, or set the option unknown")
            notes[f"stream {self.name!r}: unknown words"] += 1
            return lexicon.pronunciations[self.unknown]
        if not phonemes:
            notes[f"stream {self.name!r}: words whose pronunciation is empty"] += 1
        if spelling in lexicon.repeated:
            notes[f"stream {self.name!r}: words that are in several lemmata, of which the first was taken"] += 1
        if " " in spelling:
            notes[f"stream {self.name!r}: phrases that were taken as one lemma"] += 1
        return phonemes


def _join_phrases(words: list[str], known: Container[str], longest_phrase: dict[str, int]) -> list[str]:
    """
    Group the words into spellings of the lexicon, such that the fewest stay unknown. In a tie, the longer comes first.

    Always taking the longest match would not do. With the spellings "A", "A B" and "B C", the text "A B C" has to
    become "A" and "B C", since "A B" would leave "C" unknown.
    """
    # We go from the back. For the words from position i on, the best grouping leaves unknown[i] words unknown, and its
    # first group has size[i] words.
    unknown = [0] * (len(words) + 1)
    size = [1] * len(words)
    for start in reversed(range(len(words))):
        unknown[start] = unknown[start + 1] + (words[start] not in known)
        last_stop = min(start + longest_phrase.get(words[start], 1), len(words))
        for stop in range(start + 2, last_stop + 1):
            if unknown[stop] <= unknown[start] and " ".join(words[start:stop]) in known:
                unknown[start], size[start] = unknown[stop], stop - start
    spellings, start = [], 0
    while start < len(words):
        spellings.append(" ".join(words[start : start + size[start]]))
        start += size[start]
    return spellings
