"""The transcriptions of a Bliss corpus, as strings, words and subwords."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from numpy.typing import DTypeLike

from ...errors import DataError, accents_hint, located
from ...streams import SparseStream, Stream, StringStream
from ...support.files import AnyPath, with_encoding
from ..base import Source
from ..index import current_scan
from ..locations import Locations
from ..text.subwords import ReturnnVocabulary
from ..text.vocabulary import read_vocabulary
from .corpus import BlissCorpus
from .xml import split_words


class TranscriptionSource(Source):
    corpus: AnyPath
    name: str

    def stream_names(self) -> list[str]:
        return [self.name]

    def read(self, tags: Locations) -> Iterator[dict[str, Any]]:
        for tag, orth in tags.items():
            if orth is None:
                raise DataError(
                    f"{tags.origin}, segment {tag!r} has no <orth>; add one, or leave it out of the segment list"
                )
            with located(f"{tags.origin}, segment {tag!r}"):
                value = self._convert(orth, tags)
            yield {self.name: value}

    def _locate(self, stream: Stream, shared: Any = None) -> Locations:
        corpus = BlissCorpus(self.corpus)
        orths = ((segment.tag, segment.orth) for segment in corpus)
        return Locations(orths, origin=corpus.path, streams=[stream], shared=shared)

    def _convert(self, orth: str, shard: Locations) -> Any:
        return orth


class BlissTextSource(TranscriptionSource):
    """Gives each transcription as a string, with single spaces between its words."""

    def __init__(self, corpus: AnyPath, *, name: str = "text") -> None:
        """
        :param corpus: a Bliss corpus
        :param name: of the stream
        """
        self.corpus = corpus
        self.name = name

    def tags(self) -> Locations:
        return self._locate(StringStream(self.name))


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


class BlissSubwordSource(TranscriptionSource):
    """Gives each transcription as BPE or SentencePiece labels, as RETURNN's ``OggZipDataset`` does: (N,)."""

    def __init__(
        self,
        corpus: AnyPath,
        vocab: Mapping[str, Any],
        *,
        name: str = "subwords",
        dtype: DTypeLike = "int32",
        encoding: str | None = None,
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param vocab: a dict as in a RETURNN config, such as ``{"class": "SentencePieces", "model_file": path}``
        :param name: of the stream
        :param dtype: of the labels
        :param encoding: of the vocabulary file and the BPE codes
        """
        if not isinstance(vocab, Mapping):
            raise DataError(
                f"vocab is {vocab!r}; pass a dict as in a RETURNN config, such as "
                "{'class': 'SentencePieces', 'model_file': path} or {'bpe_file': path, 'vocab_file': path}. "
                "For text that is split already, pass the vocabulary file to BlissWordSource"
            )
        self.corpus = corpus
        self.vocab = dict(vocab)
        self.name = name
        self.dtype = dtype
        self.encoding = encoding

    def tags(self) -> Locations:
        vocab = ReturnnVocabulary(self.vocab, current_scan(), encoding=self.encoding)
        return self._locate(vocab.stream(self.name, self.dtype), vocab)

    def read(self, tags: Locations) -> Iterator[dict[str, Any]]:
        tags.shared.restart()
        return super().read(tags)

    def _convert(self, orth: str, shard: Locations) -> list[int]:
        vocab = shard.shared
        labels = list(vocab.get_seq(orth))
        if vocab.unknown_label_id is not None:
            shard.notes[f"stream {self.name!r}: unknown tokens"] += labels.count(vocab.unknown_label_id)
        return labels
