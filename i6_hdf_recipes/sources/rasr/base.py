"""What the sources on RASR's caches share."""

from __future__ import annotations

import abc
import contextlib
from typing import Iterable, Iterator, TypeVar

import numpy as np

from ...errors import DataError
from ...support.files import Paths, as_list
from ..base import BlockSource
from ..index import Scan
from .caches import CacheIndex, Segment, list_caches

_IndexT = TypeVar("_IndexT", bound=CacheIndex)

EMPTY = "empty RASR entry"
"""The reason for leaving out a segment that has no frames."""
_MAX_EMPTY_BYTES = 128
"""The scan looks into entries up to this size. A larger one that is empty is left out when its shard is written."""
_BYTES_PER_SEGMENT = 1024
"""Counted for each segment on top of its content, so that a batch of tiny entries ends too."""


class CacheSource(BlockSource[_IndexT]):
    """The base of the sources that read one sequence from each segment of some caches."""

    def __init__(self, caches: Paths, encoding: str) -> None:
        """
        :param caches: a cache or bundle, a list of them, or a ``MultiPath``
        :param encoding: of the segment names
        """
        self.caches = as_list(caches)
        self.encoding = encoding
        if not self.caches:
            raise DataError("the list of RASR caches is empty; pass at least one cache or bundle")

    def default_num_shards(self) -> int:
        """Return the number of caches that were given. A bundle counts as one, since it may not exist yet."""
        return len(self.caches)

    def _list(self, scan: Scan) -> CacheIndex:
        """List the segments, and exclude the empty ones already, so that the plan makes no shard of only those."""
        index = list_caches(self.caches, self.encoding, scan)
        small = np.flatnonzero(index.entries[:, 1] <= _MAX_EMPTY_BYTES)
        for segment in index[small].segments():
            with contextlib.suppress(DataError):  # A faulty segment is reported later, and only if it is wanted.
                if self._is_empty(segment.content):
                    scan.excluded[segment.tag] = EMPTY
        return index

    @abc.abstractmethod
    def _is_empty(self, content: memoryview) -> bool:
        """Say whether an entry has no frames."""


def batches(segments: Iterable[Segment], limit: int) -> Iterator[list[Segment]]:
    """
    Gather consecutive segments into lists.

    :param segments: in the order to keep
    :param limit: a list ends with the segment that brings it to this many bytes
    """
    batch, size = [], 0
    for segment in segments:
        batch.append(segment)
        size += len(segment.content) + _BYTES_PER_SEGMENT
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
