"""How arguments enter a Sisyphus hash. Any change here can change job ids."""

from __future__ import annotations

__all__ = ["HashedByArguments", "changed_arguments", "defaults_of", "inherited_defaults", "normalise", "resolved"]

import contextlib
import functools
import inspect
import os
import pathlib
import sys
from typing import Any, Iterator, Mapping

import numpy as np

from ..errors import DataError
from .files import as_list, codec_name, path_of

_SMALL_ARRAY = 64  # may stand for a list of options, not for data
_NO_DEFAULT = inspect.Parameter.empty


class HashedByArguments:
    """Hashes as its class name and those attributes that differ from the defaults of its constructor."""

    def arguments(self) -> dict[str, Any]:
        """What identifies this object: its attributes, less the private ones if each argument has a public one."""
        attributes = vars(self)
        if attributes.keys() >= defaults_of(type(self)).keys():
            attributes = {name: value for name, value in attributes.items() if not name.startswith("_")}
        return changed_arguments(attributes, inherited_defaults(type(self)))

    def _sis_hash(self) -> bytes:
        from sisyphus.hash import sis_hash_helper

        return bytes(sis_hash_helper((type(self).__qualname__, normalise(self.arguments(), for_job=True))))


def defaults_of(cls: type[Any]) -> dict[str, Any]:
    """The parameters of a constructor, each with its default or ``inspect.Parameter.empty``."""
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
    return {parameter.name: parameter.default for parameter in parameters}


def inherited_defaults(cls: type[Any]) -> dict[str, Any]:
    """Also those of the parents, to which a constructor may pass options on."""
    return {name: default for parent in reversed(cls.__mro__) for name, default in defaults_of(parent).items()}


def changed_arguments(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The normalised arguments that are not at their default, so that options can be added later."""
    changed = {}
    for name, given in arguments.items():
        value, default = _by_name(name, given), _by_name(name, defaults.get(name, _NO_DEFAULT))
        if type(value) is not type(default) or value != default:
            changed[name] = value
    return changed


def normalise(value: Any, for_job: bool = False) -> Any:
    """
    One spelling for values that mean the same.

    :param for_job: refuse what Sisyphus cannot hash or send to a worker
    """
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if isinstance(value, (np.generic, np.ndarray)) and (for_job or value.size <= _SMALL_ARRAY):
        return normalise(value.tolist())
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, pathlib.PurePath):
        return str(value)
    if hasattr(value, "hidden_paths"):
        return as_list(value)
    if isinstance(value, (list, tuple, range)):
        return [normalise(item, for_job) for item in value]
    if isinstance(value, dict):
        return {key: normalise(item, for_job) for key, item in value.items()}
    if for_job:
        _check_hashable(value)
    return value


def resolved(option: Any) -> Any:
    """An option with each path as a string, and each delayed value, such as a job's output variable, as its value."""
    if isinstance(option, Mapping):
        return {key: resolved(item) for key, item in option.items()}
    if type(option) in (list, tuple):
        return type(option)(map(resolved, option))
    if isinstance(option, os.PathLike):
        return path_of(option)
    return resolved(option.get()) if hasattr(type(option), "is_set") and hasattr(option, "get") else option


def _by_name(name: str, value: Any) -> Any:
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
