"""The transcriptions of a Bliss corpus, as words."""

from __future__ import annotations

from ...errors import DataError, accents_hint
from ...streams import SparseStream
from ...support.files import AnyPath, with_encoding
from ..index import current_scan
from ..locations import Locations
from ..text.vocabulary import read_vocabulary
from .text import TranscriptionSource
from .xml import split_words


class BlissWordSource(TranscriptionSource):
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

    def tags(self) -> Locations:
        vocab = read_vocabulary(with_encoding(current_scan().declare(self.vocab), self.encoding))
        if self.unknown is not None:
            vocab.id_of(self.unknown, "the unknown word")
        return self._locate(SparseStream(self.name, labels=vocab.labels()), vocab)

    def _convert(self, orth: str, shard: Locations) -> list[int]:
        ids, labels = shard.shared.ids, []
        for word in split_words(orth):
            if word in ids:
                labels.append(ids[word])
            elif self.unknown is not None:
                labels.append(ids[self.unknown])
                shard.notes[f"stream {self.name!r}: unknown words"] += 1
            else:
                hint = accents_hint(word, ids)
                raise DataError(f"{word!r} is not in {shard.shared.path}{hint}; add it, or set the option unknown")
        return labels
