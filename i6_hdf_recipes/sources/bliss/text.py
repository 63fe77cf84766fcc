"""What the sources for the transcriptions of a Bliss corpus share, and the simplest of them."""

from __future__ import annotations

from typing import Any, Iterator

from ...errors import DataError
from ...streams import Stream, StringStream
from ...support.files import AnyPath
from ..base import Source
from ..index import current_scan
from ..locations import Locations
from .corpus import BlissCorpus


class TranscriptionSource(Source):
    """Makes one stream of each segment's ``<orth>``."""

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
            try:
                value = self._convert(orth, tags)
            except DataError as error:
                raise DataError(f"{tags.origin}, segment {tag!r}: {error}") from None
            yield {self.name: value}

    def _locate(self, stream: Stream, shared: Any = None) -> Locations:
        corpus = BlissCorpus(self.corpus, current_scan())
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
