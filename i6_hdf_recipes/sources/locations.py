"""Where the sequences of a source lie: what its ``tags`` returns, and its ``read`` gets a part of."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, Iterable, Sequence

import numpy as np

from ..streams import Stream
from ..support.tags import pack_tags, unpack_tags
from .index import PER_SEQUENCE, Index, SequenceFiles


class Locations(Dict[str, Any]):
    """A dict from tag to location that also takes to each shard what the scan has learned."""

    def __init__(
        self,
        pairs: Iterable[tuple[str, Any]],
        *,
        origin: str,
        streams: Sequence[Stream] | None = None,
        shared: Any = None,
        file_of: Callable[[Any], str] | None = None,
    ) -> None:
        """
        :param pairs: each tag with its location
        :param origin: names the source in messages, usually by its main file
        :param streams: if they depend on what was scanned; they outrank the source's ``streams()``
        :param shared: what every shard needs, such as a vocabulary. It is stored once.
        :param file_of: gives the absolute path of the file that a location lies in. Those files are sealed, and a
            shard checks only its own.
        """
        self._pairs = list(pairs)  # The dict forgets a tag that comes twice, which the plan must refuse.
        super().__init__(self._pairs)
        self.origin = origin
        self.streams = streams
        self.shared = shared
        self._file_of = file_of
        self.notes: Counter[str] = Counter()
        """``read`` counts here what is right but worth knowing, for the report."""

    def as_index(self) -> LocatedIndex:
        count = len(self._pairs)
        places = np.fromiter((place for _, place in self._pairs), object, count)
        numbers: dict[str, int] = {}
        paths = map(self._file_of, places) if self._file_of else ()
        of_sequence = [numbers.setdefault(path, len(numbers)) for path in paths]
        return LocatedIndex(
            self.origin,
            None if self.streams is None else list(self.streams),
            pack_tags((tag for tag, _ in self._pairs), self.origin),
            places,
            SequenceFiles(numbers, of_sequence) if self._file_of else None,
            self.shared,
        )


@dataclass(frozen=True)
class LocatedIndex(Index):
    """:class:`Locations` in the form that a plan cuts into shards."""

    places: np.ndarray = field(metadata=PER_SEQUENCE)
    files: SequenceFiles | None = field(metadata=PER_SEQUENCE)
    shared: Any

    def as_locations(self) -> Locations:
        pairs = zip(unpack_tags(self.tags), self.places)
        return Locations(pairs, origin=self.origin, streams=self.streams, shared=self.shared)
