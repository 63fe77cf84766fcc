"""The sources and options of a dump."""

from __future__ import annotations

import numbers
from typing import Any, Mapping, Sequence, Union

from ..errors import DataError, check_choice
from ..hdf.layout import COMPRESSIONS, LAYOUTS, check_streams
from ..sources.base import BlockSource, check_methods_are_not_hidden, stream_names_of
from ..streams import DenseStream, Stream, check_no_clash
from ..support.files import AnyPath, Paths, as_list
from ..support.hashing import HashedByArguments
from .lengths import LengthMatch, equal_length_groups

ON_MISSING = ("error", "exclude")
Sources = Union[BlockSource[Any], Sequence[BlockSource[Any]]]
Segments = Union[Paths, Mapping[int, AnyPath], None]
LengthMatches = Union[LengthMatch, Sequence[LengthMatch], None]


class Recipe(HashedByArguments):
    """Everything that decides what a dump writes, checked without reading a file."""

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
        """The arguments are those of ``dump_hdf``."""
        self.sources: list[BlockSource[Any]] = as_list(sources)
        if isinstance(segments, Mapping):  # by task number, as SplitSegmentFileJob puts them out, or by name
            segments = [segments[key] for key in sorted(segments)]
        self.segments: list[AnyPath] = [] if segments is None else as_list(segments)
        self.layout = layout
        self.compression = compression
        self.on_missing = on_missing
        self.match_lengths: list[LengthMatch] = as_list(match_lengths or ())

        if not self.sources or not all(isinstance(source, BlockSource) for source in self.sources):
            examples = "RasrFeatureSource(caches) or TextSource(columns)"
            raise DataError(f"expected one or more sources such as {examples}, got {sources!r}")
        for source in self.sources:
            check_methods_are_not_hidden(source)
        if not all(isinstance(match, LengthMatch) for match in self.match_lengths):
            raise DataError(f"match_lengths is {match_lengths!r}; pass a LengthMatch or a list of them")
        if segments is not None and not self.segments:
            raise DataError("segments is an empty list; pass segment files, or None for all segments")
        check_choice("layout", layout, LAYOUTS)
        check_choice("compression", compression, COMPRESSIONS)
        check_choice("on_missing", on_missing, ON_MISSING)
        self.num_shards = self._count_shards(num_shards)
        # If some names are unknown, all wait for the plan: graphs with such a clash have pinned ids.
        if names := self.stream_names():
            # Every layout takes dense streams, so this finds only what is wrong with the names.
            check_streams([DenseStream(name, 1) for name in names], layout)

    def stream_names(self) -> list[str] | None:
        """Return the names of the streams that are written, or None if they are not known without reading a file."""
        names = []
        for source in self.sources:
            own = stream_names_of(source)
            if own is None:
                return None
            names += own
        return [name for name in names if name not in self._unwritten()]

    def check_streams(self, streams: Sequence[Stream]) -> tuple[list[Stream], list[LengthMatch]]:
        """Check that the options fit the sources' streams. Return the streams to write, and the matches to apply."""
        unwritten = self._unwritten()
        check_no_clash(stream.name for stream in streams)
        written = [stream for stream in streams if stream.name not in unwritten]
        check_streams(written, self.layout)
        matches = [given.for_streams(streams) for given in self.match_lengths]
        return written, [match for match in matches if match is not None]

    def equal_lengths(
        self, streams: Sequence[Stream] = (), of_sources: Sequence[Sequence[str]] = ()
    ) -> list[list[str]]:
        """
        Return the groups of written streams whose lengths the dump checks, or its sources know, to be equal.

        Until the written ``streams`` are known, a RASR dump's streams of samples are taken for frames.
        """
        may_change = {name for match in self.match_lengths for name in [match.reference, *match.streams]}
        matched = [match.names_of_equal_length(streams) for match in self.match_lengths]
        groups = equal_length_groups([*matched, *(set(group) - may_change for group in of_sources)])
        written = [sorted(group - self._unwritten()) for group in groups]
        return sorted(group for group in written if len(group) > 1)

    def _unwritten(self) -> set[str]:
        return {match.reference for match in self.match_lengths if not match.write_reference}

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
