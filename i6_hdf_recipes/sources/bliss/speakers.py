"""The speakers of a Bliss corpus."""

from __future__ import annotations

from typing import Iterator

from ...errors import DataError, accents_hint
from ...streams import ScalarStream
from ...support.files import AnyPath, with_encoding
from ..base import Source
from ..index import current_scan
from ..locations import Locations
from ..text.vocabulary import read_vocabulary
from .corpus import BlissCorpus


class BlissSpeakerSource(Source):
    """Gives each segment's speaker as a scalar class. The stream's labels are the table of speakers."""

    def __init__(
        self, corpus: AnyPath, *, name: str = "speaker", speakers: AnyPath | None = None, encoding: str | None = None
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param name: of the stream
        :param speakers: a vocabulary that numbers them; by default those of the whole corpus, in sorted order
        :param encoding: of that vocabulary
        """
        self.corpus = corpus
        self.name = name
        self.speakers = speakers
        self.encoding = encoding

    def stream_names(self) -> list[str]:
        return [self.name]

    def tags(self) -> Locations:
        corpus = BlissCorpus(self.corpus)
        speakers = [(segment.tag, segment.speaker) for segment in corpus]
        if self.speakers is None:
            labels = sorted({speaker for _, speaker in speakers if speaker is not None})
            ids = {speaker: number for number, speaker in enumerate(labels)}
        else:
            table = read_vocabulary(with_encoding(current_scan().declare(self.speakers), self.encoding))
            labels, ids = table.labels(), table.ids
        if not labels:
            raise DataError(f"{corpus.path} names no speakers; add <speaker name=...> to its segments or recordings")
        return Locations(speakers, origin=corpus.path, streams=[ScalarStream(self.name, labels=labels)], shared=ids)

    def read(self, tags: Locations) -> Iterator[dict[str, int]]:
        for tag, speaker in tags.items():
            if speaker is None:
                raise DataError(f"{tags.origin}, segment {tag!r} has no speaker; add one, or leave the segment out")
            if speaker not in tags.shared:
                raise DataError(
                    f"{tags.origin}, segment {tag!r} has the speaker {speaker!r}, who is not in the table"
                    f"{accents_hint(speaker, tags.shared)}; add the speaker, or leave the segment out"
                )
            yield {self.name: tags.shared[speaker]}
