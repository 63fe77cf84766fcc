"""The transcriptions of a Bliss corpus, as subwords."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Iterator, Mapping

import numpy as np

from ...errors import DataError
from ...streams import Stream
from ...streams.block import Block
from ...support.files import AnyPath
from ..base import BlockSource
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan
from ..text.subwords import ReturnnVocabulary
from .segments import read_column, transcriptions_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(frozen=True)
class SubwordIndex(Index):
    """The transcription of each segment, and the vocabulary."""

    streams: list[Stream]
    orths: np.ndarray = field(metadata=PER_SEQUENCE)
    vocab: ReturnnVocabulary


class BlissSubwordSource(BlockSource[SubwordIndex]):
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
                "{'class': 'SentencePieces', 'model_file': path} or {'bpe_file': path, 'vocab_file': path}"
            )
        self.corpus = corpus
        self.vocab = dict(vocab)
        self.name = name
        self.dtype = dtype
        self.encoding = encoding

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> SubwordIndex:
        """
        Read the vocabulary and the corpus.

        :param scan: takes their files as inputs
        """
        vocab = ReturnnVocabulary(self.vocab, scan, encoding=self.encoding)
        origin, tags, orths = read_column(self.corpus, scan, lambda segment: segment.orth)
        return SubwordIndex(origin, [vocab.stream(self.name, self.dtype)], tags, orths, vocab)

    def blocks(self, index: SubwordIndex) -> Iterator[Block]:
        """
        Split the transcriptions of one shard.

        :param index: the shard's part of the index
        """
        notes: Counter[str] = Counter()
        return blocks_from_sequences(index.origin, index.streams, self._sequences(index, notes), notes)

    def _sequences(self, index: SubwordIndex, notes: Counter[str]) -> Iterator[tuple[str, SequenceData]]:
        index.vocab.restart()
        for tag, orth in transcriptions_of(index.origin, index.tags, index.orths):
            try:
                labels = list(index.vocab.get_seq(orth))
            except KeyError as error:
                raise DataError(
                    f"{index.origin}, segment {tag!r}: the token {error} is not in the vocabulary; "
                    "add it, or set unknown_label in vocab"
                ) from None
            if index.vocab.unknown_label_id is not None:
                notes[f"stream {self.name!r}: unknown tokens"] += labels.count(index.vocab.unknown_label_id)
            yield tag, {self.name: labels}
