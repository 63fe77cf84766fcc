"""The sources and checks of a RASR dump, shared by its job and its command."""

from __future__ import annotations

__all__ = ["NamedCaches", "feature_sources", "frame_match", "rasr_sources"]

from typing import TYPE_CHECKING, Any, Mapping, Sequence, Union

from ..errors import DataError
from ..sources.base import BlockSource
from ..sources.rasr.sources import RasrAlignmentSource, RasrFeatureSource
from ..streams import Stream
from ..support.files import AnyPath, Paths, as_list
from .lengths import LengthMatch
from .recipe import LengthMatches

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

NamedCaches = Union[Paths, Mapping[str, Paths], None]


def rasr_sources(
    alignments: NamedCaches,
    features: NamedCaches,
    state_tying: AnyPath | Mapping[str, AnyPath] | None,
    allophones: AnyPath | Mapping[str, AnyPath] | None,
    num_classes: int | Mapping[str, int] | None,
    label_dtype: DTypeLike,
    encoding: str,
) -> list[BlockSource]:
    """Alignments before features, each sorted by name: the order of a dict is no part of a Sisyphus hash."""
    caches = _by_name(alignments, "classes")
    options: dict[str, Any] = {"state_tying": state_tying, "allophones": allophones, "num_classes": num_classes}
    for option, value in options.items():
        if isinstance(value, Mapping) and not set(value) <= set(caches):
            raise DataError(f"{option} names the streams {sorted(value)}, but the alignments are {sorted(caches)}")
    sources: list[BlockSource] = []
    for name in caches:
        own: dict[str, Any] = {o: v.get(name) if isinstance(v, Mapping) else v for o, v in options.items()}
        sources.append(RasrAlignmentSource(caches[name], **own, name=name, dtype=label_dtype, encoding=encoding))
    sources += feature_sources(features, encoding)
    if not sources:
        raise DataError("there is nothing to dump; pass alignments, features or both")
    return sources


def feature_sources(features: NamedCaches, encoding: str) -> list[BlockSource]:
    return [RasrFeatureSource(c, name=name, encoding=encoding) for name, c in _by_name(features, "features").items()]


def frame_match(sources: Sequence[BlockSource], tolerance: int | None, given: LengthMatches) -> list[LengthMatch]:
    """A match that holds the streams to one number of frames, except those that the given matches are about."""
    matches: list[LengthMatch] = as_list(given or ())
    changed = {name for match in matches for name in match.streams}
    names = [name for source in sources for name in source.stream_names() or () if name not in changed]
    if tolerance is None or len(names) < 2:
        return matches
    return [_FrameMatch(names[1:], names[0], tolerance=tolerance), *matches]


class _FrameMatch(LengthMatch):
    def for_streams(self, streams: Sequence[Stream]) -> LengthMatch | None:
        samples = {stream.name for stream in streams if stream.dtype == "int16" and not stream.sparse}  # no frames
        names = [name for name in [self.reference, *self.streams] if name not in samples]
        return LengthMatch(names[1:], names[0], tolerance=self.tolerance) if len(names) > 1 else None


def _by_name(caches: NamedCaches, default: str) -> dict[str, Paths]:
    if isinstance(caches, Mapping):
        return {name: caches[name] for name in sorted(caches)}
    return {} if caches is None else {default: caches}
