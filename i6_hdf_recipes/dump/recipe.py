"""The sources and options of a dump."""

from __future__ import annotations

__all__ = ["ON_MISSING", "LengthMatches", "Recipe", "Segments", "Sources"]

import numbers
from typing import Mapping, Sequence, Union

from ..errors import DataError, check_choice
from ..hdf.layout import COMPRESSIONS, LAYOUTS
from ..sources.base import BlockSource
from ..support.files import AnyPath, Paths, as_list
from ..support.hashing import HashedByArguments
from .lengths import LengthMatch

ON_MISSING = ("error", "exclude")
Sources = Union[BlockSource, Sequence[BlockSource]]
Segments = Union[Paths, Mapping[int, AnyPath], None]
LengthMatches = Union[LengthMatch, Sequence[LengthMatch], None]


class Recipe(HashedByArguments):
    """Everything that decides what a dump writes, checked without reading a file. See :func:`dump_hdf`."""

    def __init__(
        self,
        sources: Sources,
        segments: Segments,
        num_shards: int | None,
        layout: str,
        compression: str | None,
        on_missing: str,
        match_lengths: LengthMatches,
    ) -> None:
        self.sources: list[BlockSource] = as_list(sources)
        if isinstance(segments, Mapping):  # as SplitSegmentFileJob puts them out
            segments = [segments[key] for key in sorted(segments)]
        self.segments: list[AnyPath] = [] if segments is None else as_list(segments)
        self.layout = layout
        self.compression = compression
        self.on_missing = on_missing
        self.match_lengths: list[LengthMatch] = as_list(match_lengths or ())

        if not self.sources or not all(isinstance(source, BlockSource) for source in self.sources):
            raise DataError(f"expected one or more sources such as RasrFeatureSource(caches), got {sources!r}")
        if not all(isinstance(match, LengthMatch) for match in self.match_lengths):
            raise DataError(f"match_lengths is {match_lengths!r}; pass a LengthMatch or a list of them")
        if segments is not None and not self.segments:
            raise DataError("segments is an empty list; pass segment files, or None for all segments")
        check_choice("layout", layout, LAYOUTS)
        check_choice("compression", compression, COMPRESSIONS)
        check_choice("on_missing", on_missing, ON_MISSING)
        self.num_shards = self._count_shards(num_shards)

    def stream_names(self) -> list[str] | None:
        """The names of all streams, if they are known without reading a file."""
        names = [source.stream_names() for source in self.sources]
        return None if None in names else [name for some in names for name in some or ()]

    def _count_shards(self, num_shards: int | None) -> int:
        if num_shards is None:
            counts = [len(self.segments), *(source.default_num_shards() for source in self.sources)]
            return next((count for count in counts if count > 1), 1)
        if not isinstance(num_shards, numbers.Integral) or num_shards < 1:
            raise DataError(f"num_shards is {num_shards!r}; pass a positive integer")
        if len(self.segments) > 1 and num_shards != len(self.segments):
            raise DataError(
                f"there are {len(self.segments)} segment files for {num_shards} shards; leave out num_shards"
            )
        return int(num_shards)
