"""The transcriptions and speakers of a Bliss corpus."""

from __future__ import annotations

__all__ = ["BlissPhonemeSource", "BlissSpeakerSource", "BlissWordSource", "index_corpus"]

import abc
from collections import Counter
from typing import Any, Callable, Iterator, Mapping

import numpy as np

from ...errors import DataError
from ...streams import ScalarStream, SparseStream
from ...streams.block import Block
from ...support.files import AnyPath, path_of
from ...support.tags import pack_tags, unpack_tags
from ..base import BlockSource
from ..gather import blocks_from_sequences
from ..index import Scan
from ..text.vocabulary import read_vocabulary
from ..untyped import UntypedIndex as Index
from .corpus import BlissCorpus, BlissSegment
from .lexicon import read_lexicon


def index_corpus(path: AnyPath, location_of: Callable[[BlissSegment], Any]) -> Index:
    """An index without streams, with one Python object per segment as its location."""
    corpus = BlissCorpus(path)
    tags, values = [], []
    for segment in corpus:
        tags.append(segment.tag)
        values.append(location_of(segment))
    locations = np.fromiter(values, object, len(values))
    return Index(corpus.path, [], pack_tags(tags, corpus.path), locations, files=corpus.files)


class _TranscriptionSource(BlockSource):
    corpus: AnyPath
    name: str
    unknown: str | None
    _lacking = "is not in"

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> Index:
        index = index_corpus(self.corpus, lambda segment: segment.orth)
        path, labels, ids = self._load()
        for option, word in self._needed_words().items():
            if word is not None and word not in ids:
                raise DataError(f"{option} is {word!r}, which {self._lacking} {path}; add it or name another")
        index.streams = [SparseStream(self.name, labels=labels)]
        return index

    def blocks(self, index: Index) -> Iterator[Block]:
        path, _, ids = self._load()
        notes: Counter[str] = Counter()

        def encode(tag: str, orth: str | None) -> dict[str, list[int]]:
            where = f"{index.origin}, segment {tag!r}"
            if orth is None:
                raise DataError(f"{where} has no <orth>; add one, or leave the segment out of the segment list")
            labels: list[int] = []
            for word in self._words(orth):
                if word in ids:
                    labels += ids[word]
                elif self.unknown is None:
                    raise DataError(f"{where}: {word!r} {self._lacking} {path}; add it, or set the option unknown")
                else:
                    labels += ids[self.unknown]
                    notes[f"stream {self.name!r}: unknown words"] += 1
            return {self.name: labels}

        sequences = ((tag, encode(tag, orth)) for tag, orth in zip(unpack_tags(index.tags), index.locations))
        for block in blocks_from_sequences(index.origin, index.streams, sequences):
            block.notes, notes = notes, Counter()
            yield block

    @abc.abstractmethod
    def _load(self) -> tuple[str, list[str], Mapping[str, list[int]]]:
        """The file that lists the words, the names of the classes, and the classes of each word."""

    def _needed_words(self) -> dict[str, str | None]:
        return {"unknown": self.unknown}

    def _words(self, orth: str) -> list[str]:
        return orth.split()


class BlissWordSource(_TranscriptionSource):
    """The words of each transcription through a vocabulary: (N,)."""

    def __init__(self, corpus: AnyPath, vocab: AnyPath, *, name: str = "words", unknown: str | None = None) -> None:
        """:param unknown: the word that stands for those outside the vocabulary; without it they are an error"""
        self.corpus = corpus
        self.vocab = vocab
        self.name = name
        self.unknown = unknown

    def _load(self) -> tuple[str, list[str], Mapping[str, list[int]]]:
        vocab = read_vocabulary(self.vocab)
        return vocab.path, vocab.labels(), {word: [number] for word, number in vocab.ids.items()}


class BlissPhonemeSource(_TranscriptionSource):
    """The first pronunciation of each word, as positions in the phoneme inventory, from 0: (N,)."""

    _lacking = "has no pronunciation in"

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
        :param word_separator: a word of the lexicon to put between words, such as "[SILENCE]"
        :param unknown: the word that stands for those outside the lexicon; without it they are an error
        """
        self.corpus = corpus
        self.lexicon = lexicon
        self.name = name
        self.word_separator = word_separator
        self.unknown = unknown

    def _load(self) -> tuple[str, list[str], Mapping[str, list[int]]]:
        return (path_of(self.lexicon), *read_lexicon(self.lexicon))

    def _needed_words(self) -> dict[str, str | None]:
        return {"unknown": self.unknown, "word_separator": self.word_separator}

    def _words(self, orth: str) -> list[str]:
        if self.word_separator is None:
            return orth.split()
        return [item for word in orth.split() for item in (self.word_separator, word)][1:]


class BlissSpeakerSource(BlockSource):
    """Each segment's speaker as a scalar class. The stream's labels are the table of speakers."""

    def __init__(self, corpus: AnyPath, *, name: str = "speaker", speakers: AnyPath | None = None) -> None:
        """:param speakers: a vocabulary that numbers them; by default those of the whole corpus, in sorted order"""
        self.corpus = corpus
        self.name = name
        self.speakers = speakers

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> Index:
        index = index_corpus(self.corpus, lambda segment: segment.speaker)
        if self.speakers is None:
            labels = sorted(set(index.locations) - {None})
            index.context = {speaker: number for number, speaker in enumerate(labels)}
        else:
            vocab = read_vocabulary(self.speakers)
            labels, index.context = vocab.labels(), vocab.ids
        if not labels:
            raise DataError(f"{index.origin} names no speakers; add <speaker name=...> to its segments or recordings")
        index.streams = [ScalarStream(self.name, labels=labels)]
        return index

    def blocks(self, index: Index) -> Iterator[Block]:
        def sequences() -> Iterator[tuple[str, dict[str, int]]]:
            for tag, speaker in zip(unpack_tags(index.tags), index.locations):
                if speaker not in index.context:
                    fault = (
                        "has no speaker" if speaker is None else f"has the speaker {speaker!r}, who is not in the table"
                    )
                    raise DataError(
                        f"{index.origin}, segment {tag!r} {fault}; add the speaker, or leave the segment out"
                    )
                yield tag, {self.name: index.context[speaker]}

        return blocks_from_sequences(index.origin, index.streams, sequences())
