"""RASR's feature caches as a source."""

from __future__ import annotations

import itertools
from typing import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ...errors import DataError
from ...streams import DenseStream
from ...streams.block import Block
from ...support.arrays import Ragged
from ...support.files import Paths
from ...support.tags import unpack_tags
from ..index import current_scan
from ..locations import Locations
from .attributes import common_sample_rate
from .base import EMPTY, CacheSource
from .caches import batches, read_segments, segment_error
from .flow import SAMPLES, decode_features

_BLOCK_BYTES = 2**20


class RasrFeatureSource(CacheSource):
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
        return [self.name]

    def tags(self) -> Locations:
        places = self._locate(lambda content: not decode_features(content)[1])
        asked = current_scan().wanted
        tags = places if asked is None else unpack_tags(asked)
        wanted = [(tag, places[tag]) for tag in tags if tag in places]
        # The other segments follow, in case no wanted one has frames.
        for segment in read_segments(itertools.chain(wanted, places.items()), self.encoding):
            datatype, parts = segment.decoded(decode_features)
            if parts:
                width = parts[0].shape[1]
                # Features have a "sample-rate" too, but that is their frame rate.
                rate = common_sample_rate(wanted, self.encoding) if datatype == SAMPLES else None
                places.streams = [DenseStream(self.name, width, self.dtype or parts[0].dtype, sample_rate=rate)]
                places.shared = segment.tag, datatype, width  # All other segments must be of this kind.
                return places
        raise DataError(f"{places.origin} holds no features; check that RASR has written the cache")

    def read(self, tags: Locations) -> Iterator[Block]:
        # A block takes the frames out of the entries in one copy. Single sequences would need two.
        first_tag, first_datatype, width = tags.shared
        for segments in batches(read_segments(tags.items(), self.encoding), _BLOCK_BYTES):
            views, lengths, excluded = [], [], {}
            for position, segment in enumerate(segments):
                datatype, parts = segment.decoded(decode_features)
                if not parts:
                    excluded[position] = EMPTY
                elif (datatype, parts[0].shape[1]) != (first_datatype, width):
                    problem = (
                        f"it holds {datatype!r} of width {parts[0].shape[1]}, but {first_tag!r} holds "
                        f"{first_datatype!r} of width {width}; dump the two kinds separately"
                    )
                    raise segment_error(segment.file, segment.tag, problem)
                views += parts
                lengths.append(sum(map(len, parts)))
            values = np.concatenate(views) if views else np.empty((0, width))
            yield Block({self.name: Ragged(values, np.array(lengths))}, excluded)
