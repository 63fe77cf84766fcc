"""The transcriptions of a Bliss corpus, as phonemes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Container, Iterator

import numpy as np

from ...errors import DataError
from ...streams import SparseStream, Stream
from ...streams.block import Block
from ...support.files import AnyPath, path_of
from ..base import BlockSource
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan
from .lexicon import Lexicon, read_lexicon
from .segments import read_column, transcriptions_of
from .xml import split_words


@dataclass(frozen=True)
class PhonemeIndex(Index):
    """The transcription of each segment, and the lexicon."""

    streams: list[Stream]
    orths: np.ndarray = field(metadata=PER_SEQUENCE)
    lexicon: Lexicon
    lexicon_path: str
    longest_phrase: dict[str, int]
    """For each word that begins a spelling of several words, how many the longest has: ``{"NEW": 2}``."""


class BlissPhonemeSource(BlockSource[PhonemeIndex]):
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

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> PhonemeIndex:
        """
        Read the corpus and the lexicon.

        :param scan: takes both as inputs
        """
        origin, tags, orths = read_column(self.corpus, scan, lambda segment: segment.orth)
        lexicon, path = read_lexicon(scan.declare(self.lexicon)), path_of(self.lexicon)
        for option, word in (("unknown", self.unknown), ("word_separator", self.word_separator)):
            if word is not None and word not in lexicon.pronunciations:
                raise DataError(f"{option} is {word!r}, which has no pronunciation in {path}; add it or name another")
        longest_phrase: dict[str, int] = {}
        for spelling in lexicon.pronunciations:
            if " " in spelling:
                words = spelling.split(" ")
                longest_phrase[words[0]] = max(len(words), longest_phrase.get(words[0], 0))
        streams: list[Stream] = [SparseStream(self.name, labels=lexicon.phonemes)]
        return PhonemeIndex(origin, streams, tags, orths, lexicon, path, longest_phrase)

    def blocks(self, index: PhonemeIndex) -> Iterator[Block]:
        """
        Look up the words of one shard.

        :param index: the shard's part of the index
        """
        notes: Counter[str] = Counter()
        return blocks_from_sequences(index.origin, index.streams, self._sequences(index, notes), notes)

    def _sequences(self, index: PhonemeIndex, notes: Counter[str]) -> Iterator[tuple[str, SequenceData]]:
        pronunciations = index.lexicon.pronunciations
        separator = [] if self.word_separator is None else pronunciations[self.word_separator]
        for tag, orth in transcriptions_of(index.origin, index.tags, index.orths):
            spellings = split_words(orth)
            if not index.longest_phrase.keys().isdisjoint(spellings):
                spellings = _join_phrases(spellings, pronunciations, index.longest_phrase)
            phonemes: list[int] = []
            for position, spelling in enumerate(spellings):
                if position:
                    phonemes += separator
                phonemes += self._pronounce(spelling, tag, index, notes)
            yield tag, {self.name: phonemes}

    def _pronounce(self, spelling: str, tag: str, index: PhonemeIndex, notes: Counter[str]) -> list[int]:
        """Return the phonemes of a word or phrase, and count each choice that another tool might make otherwise."""
        phonemes = index.lexicon.pronunciations.get(spelling)
        if phonemes is None:
            if self.unknown is None:
                raise DataError(
                    f"{index.origin}, segment {tag!r}: {spelling!r} has no pronunciation in {index.lexicon_path}; "
                    "add it, or set the option unknown"
                )
            notes[f"stream {self.name!r}: unknown words"] += 1
            return index.lexicon.pronunciations[self.unknown]
        if not phonemes:
            notes[f"stream {self.name!r}: words whose pronunciation is empty"] += 1
        if spelling in index.lexicon.repeated:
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
