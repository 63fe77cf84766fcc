"""The unit in which data moves through a dump."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Iterator, Sequence

import numpy as np

from ..errors import DataError
from ..support.arrays import Ragged
from .base import Stream, stored_streams


@dataclass(frozen=True)
class Excluded:
    """Stands in place of a sequence's data, to leave that sequence out of a dump."""

    reason: str
    """Goes into the report. The log counts exclusions by the part before the first colon."""


@dataclass
class Block:
    """Some consecutive sequences. Checking and writing many at once is what makes a dump fast."""

    data: dict[str, Ragged]
    """The rows of each stored stream (see ``stored_streams``), by its name."""
    excluded: dict[int, str] = field(default_factory=dict)
    """By position in the block, the reason to leave a sequence out. It may have any length in ``data``."""
    notes: Counter[str] = field(default_factory=Counter)
    """How often the source rounded, skipped or cut something, for the report."""
    streams: Sequence[Stream] | None = None
    """Describes ``data``, with packed streams whole. A source sets it if its index does not know the streams."""

    def __len__(self) -> int:
        return len(next(iter(self.data.values())).lengths)

    def checked(self, streams: Sequence[Stream], origin: str, tags: np.ndarray) -> Block:
        """Return the block in the streams' dtypes, or name its first faulty sequence. ``tags`` start at its first."""
        notes = Counter(self.notes)

        def check(stream: Stream) -> Ragged:
            rows, where = self.data[stream.name], f"{origin}: stream {stream.name!r}"
            if rows.lengths.sum() != len(rows.values):
                raise DataError(f"{where}: the lengths of a block do not add up to its rows; mend the source")
            values = rows.apply(lambda x: stream.checked(x, notes), lambda n: f"{where}, sequence {tags[n].decode()!r}")
            return Ragged(values, rows.lengths)

        return Block({stream.name: check(stream) for stream in stored_streams(streams)}, self.excluded, notes, streams)

    def sequences(self, streams: Sequence[Stream]) -> Iterator[dict[str, Any] | Excluded]:
        """Yield each sequence as the reader would give it, or the reason why it is left out."""
        columns = [zip(*(self.data[stored.name].split() for stored in stream.stored())) for stream in streams]
        for position, sequence in enumerate(zip(*columns)):
            if position in self.excluded:
                yield Excluded(self.excluded[position])
            else:
                yield {stream.name: stream.unpack(rows) for stream, rows in zip(streams, sequence)}
