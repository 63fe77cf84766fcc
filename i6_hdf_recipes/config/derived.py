"""Describes the keys of a view, stored or derived, and spells them as the options of ``FastHDFDataset``."""

from __future__ import annotations

from typing import Any

from ..derivation import Derivation
from ..sources.text.subwords import for_returnn
from ..streams import Stream
from ..support.hashing import resolved
from .files import header_of
from .imports import as_code
from .views import Key, View


def describe_key(view: View, key: Key, with_labels: bool = False) -> Stream:
    stream = header_of(view.sides()[key.side], with_labels).streams[key.stream]
    for step in key.steps:
        stream = Derivation.parse(step.name, {"from": step.source, **resolved(step.options)}).describe(stream)
    return stream


def template_of(view: View, key: Key, reader: str) -> dict[str, Any]:
    template = describe_key(view, key).template(reader)
    if all(step.keeps_shape for step in key.steps):  # Then the user's dims hold for it too.
        return header_of(view.sides()[key.side]).template(key.stream, reader)
    return template


def vocab_of(view: View, name: str) -> Any:
    """Return the ``vocab`` of a key's entry in ``extern_data``, or None if its classes have no names."""
    key = view.keys(read=True)[name]
    while key.steps and key.steps[-1].keeps_shape:
        key = key.source
    if key.steps and "vocab" in key.steps[-1].options:
        vocab = resolved(key.steps[-1].options["vocab"])
        return as_code(for_returnn(vocab) if isinstance(vocab, dict) else vocab)
    labels, template = list(describe_key(view, key, with_labels=True).labels or ()), template_of(view, key, "fast")
    if not template["sparse"] or len(labels) != template["dim"]:
        return None
    return {"vocab_file": None, "labels": labels, "unknown_label": None}


def stored_names(view: View) -> list[list[str]]:
    keys = view.keys(read=True).values()
    sides = range(len(view.sides()))
    return [sorted(key.stream for key in keys if key.side == side and not key.steps) for side in sides]


def new_names(view: View) -> list[dict[str, str]]:
    renames: list[dict[str, str]] = [{} for _ in view.sides()]
    for key, name in _names(view).items():
        if not key.steps and name != key.stream:
            renames[key.side][key.stream] = name
    return renames


def derive_option(view: View) -> dict[str, dict[str, Any]]:
    names, entries = _names(view), {}
    for key, name in names.items():
        if key.steps:
            hidden = {} if name in view.keys(read=True) else {"hidden": True}
            entries[name] = {"from": names[key.source], **as_code(key.steps[-1].options), **hidden}
    return entries


def sort_key(view: View) -> str | None:
    """Return the first key that is made from audio, or else the first that has lengths to sort by."""
    keys = view.keys(read=True)
    from_audio = [name for name, key in keys.items() if key.derives("audio")]
    return next((name for name in from_audio or keys if describe_key(view, keys[name]).has_time_axis), None)


def _names(view: View) -> dict[Key, str]:
    """
    Name every key, and all that "from" could mean: the steps on the way to a key, and the streams that are not chosen.

    Those keep their names where they can. The dataset has one namespace for all, so a name that is taken gets a prime.
    """
    names = {key: name for name, key in view.keys(read=True).items()}
    if not view.derives():
        return names
    steps = [key._replace(steps=key.steps[:count]) for key in names for count in range(len(key.steps))]
    stored = [Key(number, name) for number, side in enumerate(view.sides()) for name in header_of(side).stored_names]
    for key in [*steps, *stored]:
        if key not in names:
            name = key.steps[-1].name if key.steps else key.stream
            while name in names.values():
                name += "'"
            names[key] = name
    return names
