"""Describes the keys of a view, stored or derived, and spells them as the options of ``FastHDFDataset``."""

from __future__ import annotations

from typing import Any

from ..derivation import Derivation
from ..streams import Stream
from ..support.hashing import resolved
from .files import read_header
from .imports import as_code
from .views import Key, View


def stream_of(view: View, key: Key) -> Stream:
    # A delay may name its label, so it needs the names of the classes.
    with_labels = any("delay" in step.options for step in key.steps)
    stream = read_header(view.sides()[key.side], with_labels).streams[key.stream]
    for step in key.steps:
        stream = Derivation.parse(step.name, {"from": step.source, **resolved(step.options)}).describe(stream)
    return stream


def template_of(view: View, key: Key, reader: str) -> dict[str, Any]:
    template = stream_of(view, key).template(reader)
    if all(step.keeps_shape for step in key.steps):  # Then the user's dims hold for it too.
        return read_header(view.sides()[key.side]).template(key.stream, reader)
    return template


def vocab_of(view: View, name: str) -> Any:
    """Return the ``vocab`` of a key's entry in ``extern_data``, or None if its classes have no names."""
    key = view.keys(read=True)[name]
    while key.steps and key.steps[-1].keeps_shape:
        key = key.source
    if key.steps and "vocab" in key.steps[-1].options:
        return as_code(key.steps[-1].options["vocab"])
    stream = stream_of(view, key) if key.steps else read_header(view.sides()[key.side], True).streams[key.stream]
    template = template_of(view, key, "fast")
    if not template["sparse"] or len(stream.labels or ()) != template["dim"]:
        return None
    return {"vocab_file": None, "labels": list(stream.labels or ()), "unknown_label": None}


def stored_names(view: View) -> list[list[str]]:
    """Return the ``streams`` of each side."""
    keys = view.keys(read=True).values()
    sides = range(len(view.sides()))
    return [sorted(key.stream for key in keys if key.side == side and not key.steps) for side in sides]


def new_names(view: View) -> list[dict[str, str]]:
    """Return the ``rename_streams`` of each side."""
    renames: list[dict[str, str]] = [{} for _ in view.sides()]
    for key, name in _names(view).items():
        if not key.steps and name != key.stream:
            renames[key.side][key.stream] = name
    return renames


def derive_option(view: View) -> dict[str, dict[str, Any]]:
    names, visible = _names(view), view.keys(read=True)
    return {
        name: {"from": names[key.source], **as_code(key.steps[-1].options), **({} if name in visible else _HIDDEN)}
        for key, name in names.items()
        if key.steps
    }


_HIDDEN = {"hidden": True}


def sort_key(view: View) -> str | None:
    """Return the first key that is made from audio, or else the first that has lengths to sort by."""
    keys = view.keys(read=True)
    from_audio = [name for name, key in keys.items() if any("audio" in step.options for step in key.steps)]
    return next((name for name in from_audio or keys if stream_of(view, keys[name]).has_time_axis), None)


def _names(view: View) -> dict[Key, str]:
    """
    Name every key, and all that "from" could mean: the steps on the way to a key, and the streams that are not chosen.

    Those keep their names where they can. The dataset has one namespace for all, so a name that is taken gets a prime.
    """
    names = {key: name for name, key in view.keys(read=True).items()}
    if not view.derives():
        return names
    steps = [key._replace(steps=key.steps[:count]) for key in names for count in range(len(key.steps))]
    stored = [Key(number, name) for number, side in enumerate(view.sides()) for name in read_header(side).stored_names]
    for key in [*steps, *stored]:
        if key not in names:
            name = key.steps[-1].name if key.steps else key.stream
            while name in names.values():
                name += "'"
            names[key] = name
    return names
