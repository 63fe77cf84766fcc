"""The transcriptions of a Bliss corpus, as subwords."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator, Mapping

from ...errors import DataError
from ...support.files import AnyPath
from ..index import current_scan
from ..locations import Locations
from ..text.subwords import ReturnnVocabulary
from .text import TranscriptionSource

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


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
