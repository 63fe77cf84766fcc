"""The transcriptions of a Bliss corpus, as words."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Iterator

import numpy as np

from ...errors import DataError
from ...streams import SparseStream, Stream
from ...streams.block import Block
from ...support.files import AnyPath, with_encoding
from ..base import BlockSource
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan
from ..text.vocabulary import Vocabulary, read_vocabulary
from .segments import read_column, transcriptions_of
from .xml import split_words


@dataclass(frozen=True)
class WordIndex(Index):
    """The transcription of each segment, and the vocabulary."""

    streams: list[Stream]
    orths: np.ndarray = field(metadata=PER_SEQUENCE)
    vocab: Vocabulary


class BlissWordSource(BlockSource[WordIndex]):
    """Gives the words of each transcription as their ids in a vocabulary: (N,)."""

    def __init__(
        self,
        corpus: AnyPath,
        vocab: AnyPath,
        *,
        name: str = "words",
        unknown: str | None = None,
        encoding: str | None = None,
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param vocab: a vocabulary file
        :param name: of the stream
        :param unknown: the word that stands for those outside the vocabulary; without it they are an error
        :param encoding: of the vocabulary
        """
        self.corpus = corpus
        self.vocab = vocab
        self.name = name
        self.unknown = unknown
        self.encoding = encoding

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> WordIndex:
        """
        Read the corpus and the vocabulary.

        :param scan: takes both as inputs
        """
        origin, tags, orths = read_column(self.corpus, scan, lambda segment: segment.orth)
        vocab = read_vocabulary(with_encoding(scan.declare(self.vocab), self.encoding))
        if self.unknown is not None and self.unknown not in vocab.ids:
            raise DataError(f"unknown is {self.unknown!r}, which is not in {vocab.path}; add it or name another")
        return WordIndex(origin, [SparseStream(self.name, labels=vocab.labels())], tags, orths, vocab)

    def blocks(self, index: WordIndex) -> Iterator[Block]:
        """
        Look up the words of one shard.

        :param index: the shard's part of the index
        """
        notes: Counter[str] = Counter()
        return blocks_from_sequences(index.origin, index.streams, self._sequences(index, notes), notes)

    def _sequences(self, index: WordIndex, notes: Counter[str]) -> Iterator[tuple[str, SequenceData]]:
        ids = index.vocab.ids
        for tag, orth in transcriptions_of(index.origin, index.tags, index.orths):
            labels = []
            for word in split_words(orth):
                if word in ids:
                    labels.append(ids[word])
                elif self.unknown is not None:
                    labels.append(ids[self.unknown])
                    notes[f"stream {self.name!r}: unknown words"] += 1
                else:
                    raise DataError(
                        f"{index.origin}, segment {tag!r}: {word!r} is not in {index.vocab.path}; "
                        "add it, or set the option unknown"
                    )
            yield tag, {self.name: labels}
