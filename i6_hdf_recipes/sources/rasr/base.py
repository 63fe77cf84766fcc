"""What the sources on RASR's caches share."""

from __future__ import annotations

import contextlib
import operator
from typing import Callable

from ...errors import DataError
from ...support.files import Paths, as_list, first_of
from ..base import Source
from ..index import current_scan
from ..locations import Locations
from .caches import list_caches, read_segments

EMPTY = "empty RASR entry"
_MAX_EMPTY_BYTES = 128
"""The scan looks into entries up to this size. A larger one that is empty is left out when its shard is written."""


class CacheSource(Source):
    """The base of the sources that read one sequence from each segment of some caches."""

    def __init__(self, caches: Paths, encoding: str) -> None:
        self.caches = as_list(caches)
        self.encoding = encoding
        if not self.caches:
            raise DataError("the list of RASR caches is empty; pass at least one cache or bundle")

    def default_num_shards(self) -> int:
        return len(self.caches)  # A bundle counts as one, since it may not exist yet.

    def _locate(self, is_empty: Callable[[memoryview], bool]) -> Locations:
        """List the segments, and exclude the empty ones already, so that the plan makes no shard of only those."""
        scan = current_scan()
        places = list_caches(self.caches, self.encoding, scan)
        small = [(tag, (path, entry)) for tag, (path, entry) in places.items() if entry[1] <= _MAX_EMPTY_BYTES]
        for segment in read_segments(small, self.encoding):
            with contextlib.suppress(DataError):  # A faulty segment is reported later, and only if it is wanted.
                if is_empty(segment.content):
                    scan.excluded[segment.tag] = EMPTY
        return Locations(places.items(), origin=first_of(self.caches), file_of=operator.itemgetter(0))
