"""RASR's feature caches as a source."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator

import numpy as np

from ...errors import DataError
from ...streams import DenseStream
from ...streams.block import Block, is_wider, rounding_note
from ...support.arrays import Ragged
from ...support.files import Paths
from ...support.tag_search import find_tags
from ..index import Scan
from .attributes import common_sample_rate
from .base import EMPTY, CacheSource, batches
from .caches import CacheIndex, Segment
from .flow import Features, decode_features

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_BLOCK_BYTES = 2**20
_SAMPLES = "vector-s16"
"""The datatype of audio. Features have a "sample-rate" too, but that is their frame rate."""


@dataclass(frozen=True)
class FeatureIndex(CacheIndex):
    """Adds the first wanted segment that has frames, with the datatype and width that all others must share."""

    first_tag: str
    datatype: str
    width: int


class RasrFeatureSource(CacheSource[FeatureIndex]):
    """Reads RASR's feature caches: vectors as (T, D), scalars as (T, 1), and 16-bit samples as (samples, 1)."""

    def __init__(
        self, caches: Paths, *, name: str = "features", dtype: DTypeLike | None = None, encoding: str = "utf-8"
    ) -> None:
        """
        :param caches: a cache or bundle, a list of them, or a ``MultiPath``
        :param name: of the stream
        :param dtype: of the stream; by default that of the caches
        :param encoding: of the segment names
        """
        super().__init__(caches, encoding)
        self.name = name
        self.dtype = dtype

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> FeatureIndex:
        """
        List the segments, and take the stream's width and dtype from the first wanted one that has frames.

        :param scan: takes the bundles and archives as inputs
        """
        listed = self._list(scan)
        rows = wanted_rows = np.arange(len(listed.tags))
        if scan.wanted is not None:
            found = find_tags(scan.wanted, listed.tags)
            wanted_rows = found[found >= 0]
            rows = np.concatenate([wanted_rows, rows])  # The other segments follow, in case no wanted one has frames.
        for segment in listed[rows].segments():
            datatype, parts = _features_of(segment)
            if parts:
                width = parts[0].shape[1]
                rate = common_sample_rate(listed[wanted_rows]) if datatype == _SAMPLES else None
                stream = DenseStream(self.name, width, self.dtype or parts[0].dtype, sample_rate=rate)
                return FeatureIndex(**listed.fields([stream]), first_tag=segment.tag, datatype=datatype, width=width)
        raise DataError(f"{listed.origin} holds no features; check that RASR has written the cache")

    def blocks(self, index: FeatureIndex) -> Iterator[Block]:
        """
        Read the features of one shard.

        :param index: says where its segments lie
        """
        (stream,) = index.streams or []
        for segments in batches(index.segments(), _BLOCK_BYTES):
            views, lengths, excluded = [], [], {}
            for position, segment in enumerate(segments):
                datatype, parts = _features_of(segment)
                if not parts:
                    excluded[position] = EMPTY
                elif (datatype, parts[0].shape[1]) != (index.datatype, index.width):
                    raise segment.error(
                        f"it holds {datatype!r} of width {parts[0].shape[1]}, but {index.first_tag!r} holds "
                        f"{index.datatype!r} of width {index.width}; dump the two kinds separately"
                    )
                views += parts
                lengths.append(sum(map(len, parts)))
            values = np.concatenate(views) if views else np.empty((0, index.width))
            block = Block({self.name: Ragged(values, np.array(lengths))}, excluded)
            if views and is_wider(values, stream):
                block.notes[rounding_note(stream)] = len(segments) - len(excluded)
            yield block

    def _is_empty(self, content: memoryview) -> bool:
        return not decode_features(content).parts


def _features_of(segment: Segment) -> Features:
    try:
        return decode_features(segment.content)
    except DataError as error:
        raise segment.error(error) from None
