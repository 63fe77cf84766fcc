"""The speakers of a Bliss corpus."""

from __future__ import annotations

__all__ = ["BlissSpeakerSource"]

from dataclasses import dataclass, field
from typing import Iterator

import numpy as np

from ...errors import DataError
from ...streams import ScalarStream, Stream
from ...streams.block import Block
from ...support.files import AnyPath, with_encoding
from ...support.tags import unpack_tags
from ..base import BlockSource
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan
from ..text.vocabulary import read_vocabulary
from .segments import read_column


@dataclass(frozen=True)
class SpeakerIndex(Index):
    """The speaker of each segment, and the table that numbers them."""

    streams: list[Stream]
    speakers: np.ndarray = field(metadata=PER_SEQUENCE)
    """A name, or None."""
    ids: dict[str, int]


class BlissSpeakerSource(BlockSource[SpeakerIndex]):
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
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> SpeakerIndex:
        """
        Read the corpus, and number its speakers.

        :param scan: takes the corpus files and the table as inputs
        """
        origin, tags, speakers = read_column(self.corpus, scan, lambda segment: segment.speaker)
        if self.speakers is None:
            labels = sorted(set(speakers) - {None})
            ids = {speaker: number for number, speaker in enumerate(labels)}
        else:
            table = read_vocabulary(with_encoding(scan.declare(self.speakers), self.encoding))
            labels, ids = table.labels(), table.ids
        if not labels:
            raise DataError(f"{origin} names no speakers; add <speaker name=...> to its segments or recordings")
        return SpeakerIndex(origin, [ScalarStream(self.name, labels=labels)], tags, speakers, ids)

    def blocks(self, index: SpeakerIndex) -> Iterator[Block]:
        """
        Look up the speakers of one shard.

        :param index: the shard's part of the index
        """
        return blocks_from_sequences(index.origin, index.streams, self._sequences(index))

    def _sequences(self, index: SpeakerIndex) -> Iterator[tuple[str, SequenceData]]:
        for tag, speaker in zip(unpack_tags(index.tags), index.speakers):
            if speaker is None:
                raise DataError(f"{index.origin}, segment {tag!r} has no speaker; add one, or leave the segment out")
            if speaker not in index.ids:
                raise DataError(
                    f"{index.origin}, segment {tag!r} has the speaker {speaker!r}, who is not in the table; "
                    "add the speaker, or leave the segment out"
                )
            yield tag, {self.name: index.ids[speaker]}
