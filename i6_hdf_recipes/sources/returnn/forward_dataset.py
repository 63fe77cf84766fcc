"""Changes the dict of a dataset so that a forward pass gives the same result however it is split."""

from __future__ import annotations

import functools
import zlib
from dataclasses import dataclass
from typing import Any, Callable, Mapping

import numpy as np

from ...errors import DataError
from ...support.hashing import resolved
from .dataset_options import mapped, plain_options
from .dataset_split import doubt_about_values

EPOCH = 1
"""The dataset always runs this epoch. RETURNN would take the checkpoint's, and MiniReturnn 0."""


@dataclass(frozen=True)
class _ConfigName:
    """Stands for something that the config defines, such as a function of its prolog."""

    name: str


def without_code(dataset: Mapping[str, Any]) -> dict[str, Any]:
    """Return a user's dict for RETURNN's process, with a stand-in for each ``CodeWrapper``."""

    def stand_in(_: object, value: Any) -> Any:
        if type(value).__name__ != "CodeWrapper":
            return value
        if not all(part.isidentifier() for part in repr(value).split(".")):
            raise DataError(
                f"the dataset holds the code {repr(value)!r}, and a CodeWrapper here can only be a name; "
                "give the value a name in the config's prolog, and use that"
            )
        return _ConfigName(repr(value))

    return plain_options(mapped(resolved(dataset), stand_in))


def with_config_names(options: dict[str, Any], config: Mapping[str, Any], config_file: str) -> Any:
    """Replace each stand-in by what the loaded config defines."""

    def look_up(_: object, value: Any) -> Any:
        if not isinstance(value, _ConfigName):
            return value
        first, *attributes = value.name.split(".")
        if first not in config:
            raise DataError(f"the dataset names {value.name}, which {config_file} does not define; add it there")
        return functools.reduce(getattr, attributes, config[first])

    return mapped(options, look_up)


def with_own_seeds(options: dict[str, Any]) -> Any:
    """
    Give the user's functions in a dataset a random generator for each sequence.

    The dataset has one for the whole epoch, so what a sequence draws would depend on the sequences before it.
    """

    def seeded(name: object, value: Any) -> Any:
        return functools.partial(_SEEDED_CALLS[name], value) if name in _SEEDED_CALLS and callable(value) else value

    return mapped(options, seeded)


def can_be_split(options: dict[str, Any]) -> bool:
    """Say whether, with its own seeds, a sequence has the same values if those before it are not loaded."""

    def drop_harmless(name: object, value: Any) -> Any:
        # map_outputs holds dims, which count as unknown objects.
        return None if (name in _SEEDED_CALLS and callable(value)) or name == "map_outputs" else value

    return doubt_about_values(mapped(options, drop_harmless)) is None


def _generator_for(value: Any) -> np.random.RandomState:
    array = np.asarray(value)
    return np.random.RandomState(zlib.crc32(str(value).encode() if array.dtype.kind in "OU" else array.tobytes()))


def _call_pre_process(function: Callable[..., Any], *, audio: np.ndarray, **arguments: Any) -> Any:
    return function(audio=audio, **{**arguments, "random_state": _generator_for(audio)})  # It is not told the tag.


def _call_map_seq(function: Callable[..., Any], sequence: Any, **arguments: Any) -> Any:
    if "seq_tag" not in sequence.data:
        raise DataError("this RETURNN's PostprocessingDataset loses the tags; use a RETURNN of November 2024 or later")
    return function(sequence, **{**arguments, "rng": _generator_for(str(sequence.data["seq_tag"].raw_tensor))})


def _call_function(function: Callable[..., Any], value: Any, _: object) -> Any:
    return function(value, _generator_for(value))


_SEEDED_CALLS: dict[object, Callable[..., Any]] = {
    "pre_process": _call_pre_process,
    "map_seq": _call_map_seq,
    "function": _call_function,  # of a derived key
}
