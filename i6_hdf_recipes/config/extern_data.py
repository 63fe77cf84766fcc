"""Builds the ``extern_data`` of a view, in which keys of equal length share a time dim."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Iterable, Mapping, Optional, Sequence

import numpy as np

from ..caching import Code
from ..dump.lengths import equal_length_groups
from ..errors import DataError, check_choice
from .delayed import FromView
from .derived import describe_key, template_of, vocab_of
from .files import checked_groups, header_of, open_side
from .imports import PlainInHashes
from .views import Key, Stored, View

SameTime = Optional[Sequence[Sequence[str]]]


def extern_data_of(view: View, reader: str, same_time: SameTime, infer: bool, vocab: bool, infer_in_hash: bool) -> Any:
    """
    Return a dict of dicts with delayed values, or one delayed value if the names of the streams are not known yet.

    Time dims that are inferred enter the hash only with ``infer_in_hash``, for a dump job and for derived keys.
    """
    keys, sides, streams = view.keys(read=False), view.sides(), view.known_streams()
    for group in same_time or ():
        if isinstance(group, str) or len(set(group)) < 2:
            raise DataError(
                f"same_time is {same_time!r}; pass groups of two or more streams, such as [['features', 'classes']]"
            )
        for name in () if keys.is_open else group:
            check_choice("the stream in same_time", name, keys)
    groups = _merged(same_time or ())
    planned = [side[0].planned_groups if side[0].report is not None else () for side in sides]
    infer_in_hash = infer_in_hash and infer and (any(planned) or view.derives())
    time_hash = "dim_tags", reader, groups, infer_in_hash
    if keys.is_open:
        whole_hash = ("extern_data", time_hash) if groups or infer_in_hash else reader
        return whole_extern_data(view, reader, groups, infer, vocab, ("vocab", whole_hash) if vocab else whole_hash)

    if not infer_in_hash:
        hashed_groups = groups
    elif streams is None:
        hashed_groups = [list(keys)]
    else:
        hashed_groups = _merged([*groups, *_stored_groups(streams, planned)])
    dim_tags = FromView("dim_tags", _dim_tags, view, reader, groups, infer, hashed_as=time_hash)
    entries = {}
    for name, key in keys.items():
        described, described_name = view, name
        if streams is not None and len(sides[key.side]) == 1:
            # A dump's entries are hashed as items of its whole report, whichever streams are chosen.
            (files,) = sides[key.side]
            described, described_name = Stored(replace(files, chosen=None) if files.report else files), key.stream
        template = FromView("extern_data", _templates, described, reader, hashed_as=reader)[described_name]
        is_hashed = any(name in group for group in hashed_groups)
        first_field = _AfterDimTags("dim", dim_tags[name]) if infer and not is_hashed else "dim"
        entries[name] = {field: template[str(field)] for field in (first_field, "shape", "dtype", "sparse")}
        if is_hashed:
            entries[name]["dim_tags"] = dim_tags[name]
        if vocab or key.derives("vocab"):
            entries[name]["vocab"] = FromView("vocab", vocab_of, view, name, hashed_as=("vocab", name))
    return entries


def whole_extern_data(
    view: View, reader: str, groups: list[list[str]], infer: bool, vocab: bool, hashed_as: Any
) -> FromView:
    return FromView("extern_data", _entries, view, reader, groups, infer, vocab, hashed_as=hashed_as)


class _AfterDimTags(PlainInHashes):
    """
    A key of an entry, before which the entry's ``dim_tags`` are written into the config, if it turns out to have any.

    A key of their own would change the hash of the dict, and so the id of each training that uses it. This one hashes
    as the plain string, and survives when a user copies or extends the entry.
    """

    dim_tags: Any

    def __new__(cls, key: str, dim_tags: Any = None) -> Any:
        self = super().__new__(cls, key)
        self.dim_tags = dim_tags
        return self

    def __repr__(self) -> str:
        code = self.dim_tags.get() if self.dim_tags.is_set() else None  # A user may print it before the dump has run.
        return super().__repr__() if code is None else f"'dim_tags': {code!r}, {super().__repr__()}"


def _entries(view: View, reader: str, groups: list[list[str]], infer: bool, vocab: bool) -> dict[str, dict[str, Any]]:
    entries = _templates(view, reader)
    dim_tags = _dim_tags(view, reader, groups, infer)
    for name, key in view.keys(read=True).items():
        if dim_tags[name] is not None:
            entries[name]["dim_tags"] = dim_tags[name]
        if (vocab or key.derives("vocab")) and (options := vocab_of(view, name)):
            entries[name]["vocab"] = options
    return entries


def _templates(view: View, reader: str) -> dict[str, dict[str, Any]]:
    entries = {name: template_of(view, key, reader) for name, key in view.keys(read=True).items()}
    if view.is_whole:  # A stock reader that stands alone also gives the sizes of packed streams.
        for stream in header_of(view.sides()[0]).streams.values():
            for name, template in stream.templates(reader).items():
                entries.setdefault(name, template)
    return entries


def _dim_tags(view: View, reader: str, groups: list[list[str]], infer: bool) -> dict[str, Code | None]:
    """Return each key's ``dim_tags``, with its group's time dim in them, or None if it is in no group."""
    keys = view.keys(read=True)
    streams = {name: describe_key(view, key) for name, key in keys.items()}
    # A stock reader gives a packed stream as it is stored.
    timed = {
        name: keys[name]
        for name, stream in streams.items()
        if stream.has_time_axis and (reader == "fast" or not stream.is_packed)
    }
    inferred = _inferred_groups(view, timed)
    for group in groups:
        for name in group:
            check_choice("the stream in same_time", name, keys)
            if not streams[name].has_time_axis:
                raise DataError(f"stream {name!r} has no time axis; take it out of same_time")
            if name not in timed:
                raise DataError(
                    f"the reader {reader!r} gives stream {name!r} as it is stored, without its time axis; "
                    "use the fast reader, or take it out of same_time"
                )
        # The dataset checks the lengths of other derived keys, as it reads them.
        stored = {name: key for name in group if not (key := _undelayed(keys[name])).steps}
        if len(stored) > 1 and not any(stored.keys() <= set(checked) for checked in inferred):
            _check_same_lengths(view, tuple(stored.items()))

    dim_tags: dict[str, Code | None] = dict.fromkeys(keys)
    for group in _merged([*groups, *inferred]) if infer else groups:
        origin = header_of(view.sides()[keys[group[0]].side]).path
        for name in group:
            dim_tags[name] = _dim_tags_code(name, template_of(view, keys[name], reader), group, origin)
    return dim_tags


@functools.lru_cache(maxsize=32)
def _check_same_lengths(view: View, streams: Sequence[tuple[str, Key]]) -> None:
    """Refuse a sequence in which these stored streams differ in length. A stock reader would never notice."""
    sides, lengths = view.sides(), []
    with open_side(sides[0]) as leader:
        for _, key in streams:
            with open_side(sides[key.side]) as reader:
                own = reader.lengths(key.stream)
                # A tag that is missing gets the length -1 here, and its error from the dataset.
                if key.side and not np.array_equal(leader.packed_tags, reader.packed_tags):
                    own = np.append(own, -1)[reader.positions(leader.packed_tags)]
                lengths.append(own)
        for (name, _), own in zip(streams, lengths):
            for position in np.flatnonzero((own != lengths[0]) & (own >= 0) & (lengths[0] >= 0))[:1].tolist():
                raise DataError(
                    f"{leader.file_of(position).path}: sequence {leader.tag(position)!r} has {lengths[0][position]} "
                    f"frames of {streams[0][0]!r} and {own[position]} of {name!r}, so they cannot share a time dim; "
                    "dump them together with a LengthMatch, or take them out of same_time"
                )


def _inferred_groups(view: View, keys: Mapping[str, Key]) -> list[list[str]]:
    """Return the groups whose lengths a dump has checked, and each delayed key with its source."""
    delays = [[name for name in keys if _undelayed(keys[name]) == _undelayed(key)] for key in keys.values()]
    # A function that declares no stream of its own keeps the shape, as noise on features does.
    same_shape = {name: key for name, key in keys.items() if all(step.keeps_shape for step in key.steps)}
    return _merged([*delays, *_stored_groups(same_shape, [checked_groups(side) for side in view.sides()])])


def _undelayed(key: Key) -> Key:
    return _undelayed(key.source) if key.steps and "delay" in key.steps[-1].options else key


def _stored_groups(keys: Mapping[str, Key], groups_by_side: Sequence[Iterable[Iterable[str]]]) -> list[list[str]]:
    """Turn groups of streams, under their names in the files, into groups of the keys that come from them."""
    return [
        [name for name, key in keys.items() if key.side == side and key.stream in group]
        for side, groups in enumerate(groups_by_side)
        for group in map(set, groups)
        if len(group) > 1
    ]


def _merged(groups: Iterable[Iterable[str]]) -> list[list[str]]:
    """Merge groups that overlap, and drop those of one stream: [a, b], [c, b] and [d] give [a, b, c]."""
    return sorted(sorted(group) for group in equal_length_groups(groups) if len(group) > 1)


def _dim_tags_code(name: str, template: Mapping[str, Any], group: Sequence[str], origin: str) -> Code:
    """
    Return the code of a key's ``dim_tags``, whose time dim is one and the same object for the whole group.

    Each entry of a config is an expression of its own, and a prolog would change the hash. So the first expression that
    runs leaves its ``Dim`` among the config's globals for the others. It is filed under the group's origin too, since
    another dump in the same config may have streams of the same names. MiniReturnn has no dims, and gets None.
    """
    time = "time:" + "+".join(group)
    shared = f"globals().setdefault('_time_dims', {{}}).setdefault({(origin, time)!r}, {_dim_code(None, time)})"
    dims = ["t.batch_dim", shared]
    for axis, size in enumerate(template["shape"][1:], start=1):
        is_feature = axis == len(template["shape"]) - 1 and not template["sparse"]
        dims.append(_dim_code(size, f"{name}:{axis}", "Feature" if is_feature else "Spatial"))
    has_dims = "__import__('importlib.util').util.find_spec('returnn.tensor')"
    return Code(time, f"({has_dims} and (lambda t: [{', '.join(dims)}])(__import__('returnn.tensor').tensor))")


def _dim_code(size: int | None, name: str, kind: str = "Spatial") -> str:
    return f"t.Dim({size}, name={name!r}, kind=t.Dim.Types.{kind})"
