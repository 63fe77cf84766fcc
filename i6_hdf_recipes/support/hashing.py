"""How arguments enter a Sisyphus hash. Any change here can change job ids."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import pathlib
import sys
from typing import Any, Iterator, Mapping

import numpy as np

from ..errors import DataError
from .files import TextFile, as_list, codec_name, path_of

_SMALL_ARRAY = 64
"""An array of up to this size may stand for a list of options. A larger one is data."""
_NO_DEFAULT = inspect.Parameter.empty


class HashedByArguments:
    """
    Hashes as its class name and those attributes that differ from the defaults of its constructor.

    So a class can move to another module, and gain an option, without changing the id of any job that uses it.
    """

    def arguments(self) -> dict[str, Any]:
        """Return what identifies this object: its attributes that are not at the default of their parameter."""
        attributes = vars(self)
        # Private attributes are derived values, unless the constructor keeps an argument only in one of them.
        if attributes.keys() >= defaults_of(type(self)).keys():
            attributes = {name: value for name, value in attributes.items() if not name.startswith("_")}
        return changed_arguments(attributes, inherited_defaults(type(self)))

    def _sis_hash(self) -> bytes:
        from sisyphus.hash import sis_hash_helper

        return bytes(sis_hash_helper((type(self).__qualname__, normalise(self.arguments(), for_job=True))))


def is_our_class(cls: type[Any]) -> bool:
    # Old setups import the package as recipe.i6_hdf_recipes.
    return cls.__module__.startswith(("i6_hdf_recipes.", "recipe.i6_hdf_recipes."))


def defaults_of(cls: type[Any]) -> dict[str, Any]:
    """Return the parameters of a constructor, each with its default or ``inspect.Parameter.empty``."""
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
    return {parameter.name: parameter.default for parameter in parameters}


def inherited_defaults(cls: type[Any]) -> dict[str, Any]:
    """Return :func:`defaults_of` a class and of its parents, to which its constructor may pass options on."""
    return {name: default for parent in reversed(cls.__mro__) for name, default in defaults_of(parent).items()}


def changed_arguments(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the normalised arguments that are not at their default, so that options can be added later."""
    changed = {}
    for name, given in arguments.items():
        value = _normalise_by_name(name, given)
        default = _normalise_by_name(name, defaults.get(name, _NO_DEFAULT))
        if type(value) is not type(default) or value != default:
            changed[name] = value
    return changed


def normalise(value: Any, for_job: bool = False) -> Any:
    """
    Return one spelling for all values that mean the same, such as 1 for 1.0 and a list for a tuple.

    ``for_job`` also refuses what Sisyphus cannot hash or send to a worker.
    """
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if isinstance(value, (np.generic, np.ndarray)) and (for_job or value.size <= _SMALL_ARRAY):
        return normalise(value.tolist())
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, pathlib.PurePath):
        return str(value)
    if hasattr(value, "hidden_paths"):  # i6_core's MultiPath
        return as_list(value)
    if isinstance(value, (list, tuple, range)):
        return [normalise(item, for_job) for item in value]
    if isinstance(value, dict):
        return {key: normalise(item, for_job) for key, item in value.items()}
    if for_job:
        _check_hashable(value)
    return value


def resolved(option: Any) -> Any:
    """Return an option with each path as a string, and each delayed value, such as a job's variable, as its value."""
    if isinstance(option, Mapping):
        return {key: resolved(item) for key, item in option.items()}
    if type(option) in (list, tuple):
        return type(option)(map(resolved, option))
    if isinstance(option, TextFile):  # It must keep its encoding.
        return option
    if isinstance(option, os.PathLike):
        return path_of(option)
    if hasattr(type(option), "is_set") and hasattr(option, "get"):  # This needs no import of Sisyphus.
        return resolved(option.get())
    return option


def _normalise_by_name(name: str, value: Any) -> Any:
    """Normalise an argument, whose name may tell more about its meaning."""
    with contextlib.suppress(TypeError, DataError):  # A user's parameter of that name may mean something else.
        if name in ("dtype", "label_dtype") and isinstance(value, (str, type)) and value is not _NO_DEFAULT:
            return np.dtype(value).name
        if name == "encoding" and isinstance(value, str):
            return codec_name(value)
    return normalise(value)


def _check_hashable(value: Any) -> None:
    if isinstance(value, Iterator):
        raise DataError(f"{value!r} cannot be a job's argument; pass a list")
    function = value.func if isinstance(value, functools.partial) else value
    if inspect.isfunction(function) and not _is_importable(function):
        raise DataError(
            f"the function {function.__qualname__} cannot be a job's argument; "
            "define it at the top level of an importable module"
        )


def _is_importable(function: Any) -> bool:
    found = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function and function.__module__ != "__main__"
