"""The sources and checks of a RASR dump, shared by its job and its command."""

from __future__ import annotations

from typing import Any, Mapping, Sequence, Union

from numpy.typing import DTypeLike

from ..errors import DataError
from ..sources.base import BlockSource
from ..sources.rasr import RasrAlignmentSource, RasrFeatureSource
from ..streams import Stream
from ..support.files import AnyPath, Paths, as_list
from .lengths import LengthMatch
from .recipe import LengthMatches

NamedCaches = Union[Paths, Mapping[str, Paths], None]


def rasr_sources(
    alignments: NamedCaches,
    features: NamedCaches,
    state_tying: AnyPath | Mapping[str, AnyPath] | None,
    allophones: AnyPath | Mapping[str, AnyPath] | None,
    num_classes: int | Mapping[str, int] | None,
    label_dtype: DTypeLike,
    encoding: str,
) -> list[BlockSource[Any]]:
    """Return the alignments and then the features, each sorted by name, since a dict's order is no part of a hash."""
    caches = _by_name(alignments, "classes")
    options: dict[str, Any] = {"state_tying": state_tying, "allophones": allophones, "num_classes": num_classes}
    for option, value in options.items():
        if isinstance(value, Mapping) and not set(value) <= set(caches):
            raise DataError(f"{option} names the streams {sorted(value)}, but the alignments are {sorted(caches)}")
    sources: list[BlockSource[Any]] = []
    for name in caches:
        own = {option: value.get(name) if isinstance(value, Mapping) else value for option, value in options.items()}
        sources.append(RasrAlignmentSource(caches[name], **own, name=name, dtype=label_dtype, encoding=encoding))
    sources += feature_sources(features, encoding)
    if not sources:
        raise DataError("there is nothing to dump; pass alignments, features or both")
    return sources


def feature_sources(features: NamedCaches, encoding: str) -> list[BlockSource[Any]]:
    by_name = _by_name(features, "features")
    return [RasrFeatureSource(caches, name=name, encoding=encoding) for name, caches in by_name.items()]


def frame_match(sources: Sequence[BlockSource[Any]], tolerance: int | None, given: LengthMatches) -> list[LengthMatch]:
    """Return the user's matches, after one that holds the streams that they do not change to one number of frames."""
    matches: list[LengthMatch] = as_list(given or ())
    changed = {name for match in matches for name in match.streams}
    names = [name for source in sources for name in source.stream_names() or () if name not in changed]
    if tolerance is None or len(names) < 2:
        return matches
    return [_FrameMatch(names[1:], names[0], tolerance=tolerance), *matches]


def holds_samples(stream: Stream) -> bool:
    """Say whether a stream holds 16-bit samples, whose number need not be that of the frames."""
    return stream.dtype == "int16" and not stream.sparse


class _FrameMatch(LengthMatch):
    """A match that spares streams of 16-bit samples. Only the caches can tell which those are."""

    def for_streams(self, streams: Sequence[Stream]) -> LengthMatch | None:
        names = self.names_of_equal_length(streams)
        if len(names) < 2:
            return None
        return LengthMatch(names[1:], names[0], tolerance=self.tolerance)

    def names_of_equal_length(self, streams: Sequence[Stream]) -> list[str]:
        samples = {stream.name for stream in streams if holds_samples(stream)}
        return [name for name in [self.reference, *self.streams] if name not in samples]


def _by_name(caches: NamedCaches, default: str) -> dict[str, Any]:
    if caches is None:
        return {}
    # A dict by task number, such as ``out_single_alignment_caches``, is the caches of one stream.
    if isinstance(caches, Mapping) and not any(isinstance(key, int) for key in caches):
        return {name: caches[name] for name in sorted(caches)}
    return {default: caches}
