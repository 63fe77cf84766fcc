"""Changes the dict of a dataset so that a forward pass gives the same result however it is split."""

from __future__ import annotations

import functools
import zlib
from dataclasses import dataclass
from typing import Any, Callable, Mapping

import numpy as np

from ...errors import DataError
from ...support.hashing import resolved
from .dataset_options import nested_datasets, plain_options
from .dataset_split import doubt_about_values

EPOCH = 1
"""The dataset always runs this epoch. RETURNN would take the checkpoint's, and MiniReturnn 0."""


@dataclass(frozen=True)
class _ConfigName:
    """Stands for something that the config defines, such as a function of its prolog."""

    name: str


def whole_dataset(dataset: Mapping[str, Any]) -> dict[str, Any]:
    """
    Return a dataset's dict for RETURNN's process, such that its epoch holds each sequence once.

    :param dataset: as the user gave it; it is not changed
    """
    options: dict[str, Any] = plain_options(_mapped(resolved(dataset), _name_for_code))
    for inner in nested_datasets(options):
        for name in ("partition_epoch", "repeat_epoch"):
            if isinstance(inner, dict) and inner.get(name):
                inner[name] = 1
    return options


def has_config_names(options: Any) -> bool:
    """
    Say whether a dataset refers to something that the config defines.

    :param options: as :func:`whole_dataset` gives them, or a part of them
    """
    if isinstance(options, dict):
        return any(map(has_config_names, options.values()))
    if type(options) in (list, tuple):
        return any(map(has_config_names, options))
    return isinstance(options, _ConfigName)


def with_config_names(options: dict[str, Any], config: Mapping[str, Any], config_file: str) -> dict[str, Any]:
    """
    Return a dataset's dict with what the config defines in place of each ``CodeWrapper``.

    :param options: as :func:`whole_dataset` gives them
    :param config: the variables of the loaded config
    :param config_file: for messages
    """

    def look_up(_: object, value: Any) -> Any:
        if not isinstance(value, _ConfigName):
            return value
        first, *attributes = value.name.split(".")
        if first not in config:
            raise DataError(f"the dataset names {value.name}, which {config_file} does not define; add it there")
        return functools.reduce(getattr, attributes, config[first])

    result: dict[str, Any] = _mapped(options, look_up)
    return result


def with_own_seeds(options: dict[str, Any]) -> dict[str, Any]:
    """
    Return a dataset's dict in which ``pre_process`` and ``map_seq`` get a random generator for each sequence.

    RETURNN gives them one for the whole epoch, so what a sequence draws would depend on the sequences before it.

    :param options: as :func:`with_config_names` gives them
    """

    def seeded(name: object, value: Any) -> Any:
        if name in _SEEDED_CALLS and callable(value):
            return functools.partial(_SEEDED_CALLS[name], value)
        return value

    result: dict[str, Any] = _mapped(options, seeded)
    return result


def can_be_split(options: dict[str, Any]) -> bool:
    """
    Say whether a sequence has the same values if the sequences before it are not loaded.

    :param options: as :func:`with_own_seeds` gives them
    """

    def drop_harmless(name: object, value: Any) -> Any:
        if name in _SEEDED_CALLS or name == "map_outputs":  # The last holds dims, which count as unknown objects.
            return None
        return value

    return doubt_about_values(_mapped(options, drop_harmless)) is None


def _call_pre_process(function: Callable[..., Any], *, audio: np.ndarray, **arguments: Any) -> Any:
    seed = zlib.crc32(np.ascontiguousarray(audio).data)  # It is not told the tag.
    return function(audio=audio, **{**arguments, "random_state": np.random.RandomState(seed)})


def _call_map_seq(function: Callable[..., Any], sequence: Any, **arguments: Any) -> Any:
    seed = zlib.crc32(str(sequence.data["seq_tag"].raw_tensor).encode())
    return function(sequence, **{**arguments, "rng": np.random.RandomState(seed)})


_SEEDED_CALLS: dict[object, Callable[..., Any]] = {"pre_process": _call_pre_process, "map_seq": _call_map_seq}


def _name_for_code(_: object, value: Any) -> Any:
    if type(value).__name__ != "CodeWrapper":
        return value
    if not all(part.isidentifier() for part in repr(value).split(".")):
        raise DataError(
            f"the dataset holds the code {repr(value)!r}, and a CodeWrapper here can only be a name; "
            "give the value a name in the config's prolog, and use that"
        )
    return _ConfigName(repr(value))


def _mapped(value: Any, change: Callable[[object, Any], Any], name: object = None) -> Any:
    """
    Return a copy of nested dicts and lists, with ``change(name of the option, value)`` in place of each value.

    The innermost values are changed first, and then the dict or list that holds them.
    """
    if isinstance(value, dict):
        value = {key: _mapped(item, change, key) for key, item in value.items()}
    elif type(value) in (list, tuple):
        value = type(value)(_mapped(item, change) for item in value)
    return change(name, value)
