"""Where the sequences of a source lie: what its ``tags`` returns, and its ``read`` gets a part of."""

from __future__ import annotations

import pickle
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, Iterable, Iterator, Sequence

import numpy as np

from ..errors import DataError
from ..streams import Stream
from ..support.tags import pack_tags, unpack_tags
from .index import PER_SEQUENCE, Index


class Locations(Dict[str, Any]):
    """A dict from tag to location that also takes to each shard what the scan has learned."""

    def __init__(
        self,
        pairs: Iterable[tuple[str, Any]],
        *,
        origin: str,
        streams: Sequence[Stream] | None = None,
        shared: Any = None,
        file_of: Callable[[Any], str | Iterable[str]] | None = None,
    ) -> None:
        """
        :param pairs: each tag with its location
        :param origin: names the source in messages, usually by its main file
        :param streams: if they depend on what was scanned; they outrank the source's ``streams()``
        :param shared: what every shard needs, such as a vocabulary. It is stored once.
        :param file_of: gives the absolute path of the file that a location lies in, or several. Those files are
            sealed, and a shard checks only its own.
        """
        self._pairs = list(pairs)  # The dict forgets a tag that comes twice, which the plan must refuse.
        super().__init__(self._pairs)
        self.origin = origin
        self.streams = streams
        self.shared = shared
        self._file_of = file_of
        self.notes: Counter[str] = Counter()
        """``read`` counts here what is right but worth knowing, for the report."""

    def check_picklable(self) -> None:
        """Refuse at once, and also outside Sisyphus, what could not reach a job's write tasks."""
        for tag, place in self._pairs:
            try:
                pickle.dumps(place)
            except Exception as error:  # Which one depends on the object and on the version of Python.
                raise DataError(
                    f"{self.origin}: the location of {tag!r} cannot be pickled ({error}); "
                    "let tags() give plain values such as a path and an offset, and open files in read()"
                ) from None

    def as_index(self) -> LocatedIndex:
        # Unlike np.array, fromiter does not unpack the tuples among the objects.
        places = np.fromiter((place for _, place in self._pairs), object)
        files = None
        if self._file_of:
            distinct: dict[tuple[str, ...], tuple[str, ...]] = {}  # Equal paths are held and pickled once.
            groups = ((paths,) if isinstance(paths, str) else tuple(paths) for paths in map(self._file_of, places))
            files = np.fromiter((distinct.setdefault(group, group) for group in groups), object)
        streams = None if self.streams is None else list(self.streams)
        tags = pack_tags((tag for tag, _ in self._pairs), self.origin)
        return LocatedIndex(self.origin, streams, tags, places, files, self.shared)


@dataclass(frozen=True)
class LocatedIndex(Index):
    """:class:`Locations` in the form that a plan cuts into shards."""

    places: np.ndarray = field(metadata=PER_SEQUENCE)
    files: np.ndarray | None = field(metadata=PER_SEQUENCE)
    shared: Any

    def sequence_files(self) -> Iterator[str]:
        return (path for group in dict.fromkeys(() if self.files is None else self.files) for path in group)

    def as_locations(self) -> Locations:
        pairs = zip(unpack_tags(self.tags), self.places)
        return Locations(pairs, origin=self.origin, streams=self.streams, shared=self.shared)
