"""Builds the ``extern_data`` of a view, in which streams of equal length can share a time dim."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterable, Mapping, Optional, Sequence

from ..caching import Code
from ..dump.lengths import equal_length_groups
from ..errors import DataError, check_choice
from .delayed import Templates
from .headers import FIELDS
from .part import Part
from .views import Origin, View

SameTime = Optional[Sequence[Sequence[str]]]


def extern_data_of(view: View, reader: str, same_time: SameTime, infer_same_time: bool) -> Any:
    """
    Return a dict of dicts with delayed values, or one delayed value if the names of the streams are not known yet.

    :param view: the streams to describe
    :param reader: the reader, on which the shapes depend
    :param same_time: the groups of streams that are to share a time dim
    :param infer_same_time: whether those also share one whose lengths a dump has checked to be equal
    """
    names = view.known_names()
    groups = _checked_groups(same_time, names)
    infer_same_time = infer_same_time and any(part.equal_lengths for part in view.parts())
    dim_tags = _DimTags(view, reader, groups, infer_same_time)
    if names is None:
        if groups or infer_same_time:
            return _TemplatesWithDimTags(dim_tags)
        return Templates(view, reader)

    origins = view.known_origins()
    entries = {}
    for name in names:
        if origins is None:
            template = Templates(view, reader)[name]
        else:
            part, stream = origins[name]
            template = Templates(_for_templates(view.parts()[part]), reader)[stream]
        entries[name] = {key: template[key] for key in FIELDS}
    for name in dim_tags.candidates():
        entries[name]["dim_tags"] = dim_tags[name]
    return entries


class _DimTags(Templates):
    """For each stream, its ``dim_tags``: a list with its group's time dim in it, or None if it is in no group."""

    label = "dim_tags"

    def __init__(self, view: View, reader: str, groups: list[list[str]], infer: bool) -> None:
        super().__init__(view, reader)
        self.groups = groups
        self.infer = infer

    def candidates(self) -> list[str]:
        """Return the streams that may turn out to share a time dim. The view must know its names."""
        origins = self.view.known_origins()
        if origins is None and self.infer:
            return self.view.known_names() or []
        planned = [part.equal_lengths for part in self.view.parts()]
        return [name for group in self._all_groups(origins or {}, planned) for name in group]

    def get(self) -> dict[str, Any]:
        streams = self.read_streams()
        flattened = {name for name, stream in streams.items() if stream.is_packed and self.reader != "fast"}
        for group in self.groups:
            for name in group:
                check_choice("the stream in same_time", name, streams)
                if not streams[name].has_time_axis:
                    raise DataError(f"stream {name!r} has no time axis; take it out of same_time")
                if name in flattened:
                    raise DataError(
                        f"the reader {self.reader!r} gives stream {name!r} as it is stored, without its time axis; "
                        "use the fast reader, or take it out of same_time"
                    )
        checked = [part.read_header().equal_lengths for part in self.view.parts()]
        templates = super().get()
        dim_tags: dict[str, Code | None] = dict.fromkeys(streams)
        origins = {name: origin for name, origin in self.view.read_origins().items() if name not in flattened}
        for group in self._all_groups(origins, checked):
            dim_tags.update({name: _dim_tags_code(name, templates[name], group) for name in group})
        return dim_tags

    def hashed_as(self) -> Any:
        return self.label, self.reader, self.groups, self.infer

    def _all_groups(
        self, origins: Mapping[str, Origin], groups_by_part: Sequence[Sequence[Sequence[str]]]
    ) -> list[list[str]]:
        """Merge the user's groups with those of the dumps, which use the names in the files."""
        groups = list(self.groups)
        if self.infer:
            for number, stored_groups in enumerate(groups_by_part):
                names = {origin.stream: name for name, origin in origins.items() if origin.part == number}
                groups += [[names[stream] for stream in group if stream in names] for group in stored_groups]
        return _merged(groups)


class _TemplatesWithDimTags(Templates):
    """All of ``extern_data``, with shared time dims."""

    def __init__(self, dim_tags: _DimTags) -> None:
        super().__init__(dim_tags.view, dim_tags.reader)
        self.dim_tags = dim_tags

    def get(self) -> dict[str, dict[str, Any]]:
        entries = super().get()
        for name, dim_tags in self.dim_tags.get().items():
            if dim_tags is not None:
                entries[name]["dim_tags"] = dim_tags
        return entries

    def hashed_as(self) -> Any:
        return self.label, self.dim_tags.hashed_as()


def _for_templates(part: Part) -> Part:
    """Drop the choice of a dump's streams: release 1.0 hashed each entry as an item of the whole report."""
    return part if part.report is None else replace(part, chosen=None)


def _checked_groups(same_time: SameTime, names: Sequence[str] | None) -> list[list[str]]:
    """Check the user's groups, and bring them into the one form that is hashed."""
    for group in same_time or ():
        if isinstance(group, str) or len(set(group)) < 2:
            raise DataError(
                f"same_time is {same_time!r}; pass groups of two or more streams, such as [['features', 'classes']]"
            )
        if names is not None:
            for name in group:
                check_choice("the stream in same_time", name, names)
    return _merged(same_time or ())


def _merged(groups: Iterable[Iterable[str]]) -> list[list[str]]:
    """Merge groups that overlap, and drop those of one stream: [a, b], [c, b] and [d] give [a, b, c]."""
    return sorted(sorted(group) for group in equal_length_groups(groups) if len(group) > 1)


def _dim_tags_code(name: str, template: Mapping[str, Any], group: Sequence[str]) -> Code:
    """
    Return the code of a stream's ``dim_tags``, whose time dim is one and the same object for the whole group.

    Each entry of a config is an expression of its own, and a prolog would change the hash. So the first expression that
    runs leaves its ``Dim`` among the config's globals for the others. MiniReturnn has no dims, and gets None.
    """
    time = "time:" + "+".join(group)
    dims = ["t.batch_dim", f"globals().setdefault('_time_dims', {{}}).setdefault({time!r}, {_dim_code(None, time)})"]
    for axis, size in enumerate(template["shape"][1:], start=1):
        is_feature = axis == len(template["shape"]) - 1 and not template["sparse"]
        dims.append(_dim_code(size, f"{name}:{axis}", is_feature))
    has_dims = "__import__('importlib.util').util.find_spec('returnn.tensor')"
    return Code(time, f"({has_dims} and (lambda t: [{', '.join(dims)}])(__import__('returnn.tensor').tensor))")


def _dim_code(size: int | None, name: str, is_feature: bool = False) -> str:
    """Return the code of a new ``Dim``, in which ``t`` is the module ``returnn.tensor``."""
    kind = "Feature" if is_feature else "Spatial"
    return f"t.Dim({size}, name={name!r}, kind=t.Dim.Types.{kind})"
