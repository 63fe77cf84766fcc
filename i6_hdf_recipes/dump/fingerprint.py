"""Tells whether two dumps have the same inputs and options, without Sisyphus."""

from __future__ import annotations

__all__ = ["Fingerprint"]

import functools
import hashlib
import inspect
import numbers
import os
from typing import Any, Iterable

import numpy as np

from ..support.files import files_below
from ..support.hashing import HashedByArguments, normalise, resolved
from .recipe import Recipe

_NEVER_PATHS = {"name", "names", "stream", "streams", "reference", "labels", "layout", "compression", "on_missing"}
"""Arguments of our own classes that stay the same if a file of that name appears."""
_PLAIN_DATA = (numbers.Number, str, bytes, list, tuple, dict, set, frozenset, np.ndarray, np.generic)


class Fingerprint:
    """A digest of a recipe's arguments, and of the size and modification time of each input file."""

    def __init__(self, recipe: Recipe, files: Iterable[str], folder: str) -> None:
        """
        :param files: inputs that the arguments do not name
        :param folder: the output folder, which is no input even if an argument happens to name it
        """
        self.files: set[str] = set()
        self._folder = os.path.realpath(folder)
        self._digest = hashlib.sha256()
        self._seen: list[object] = []
        self._add([recipe, list(files)], True)

    def __str__(self) -> str:
        return self._digest.hexdigest()[:32]

    def _add(self, value: Any, may_be_path: bool) -> None:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return self._update((value.dtype.name, value.shape, hashlib.sha256(value.tobytes()).hexdigest()))
        if isinstance(value, dict):
            for key in sorted(value, key=repr):
                self._update(key)
                self._add(value[key], may_be_path)
        elif isinstance(value, (list, tuple)):
            self._update(len(value))
            for item in value:
                self._add(item, may_be_path)
        elif isinstance(value := normalise(resolved(value)), str):
            self._add_path(value) if may_be_path and self._is_input(value) else self._update(value)
        elif isinstance(value, (dict, list)):
            self._add(value, may_be_path)
        elif isinstance(value, (set, frozenset)):
            self._add(sorted(value, key=repr), may_be_path)
        elif not any(value is parent for parent in self._seen):
            self._seen.append(value)
            self._add_object(value, may_be_path)
            self._seen.pop()

    def _add_object(self, value: Any, may_be_path: bool) -> None:
        self._update(getattr(value, "__qualname__", type(value).__qualname__))
        if isinstance(value, HashedByArguments):
            is_ours = type(value).__module__.startswith("i6_hdf_recipes.")
            for name, argument in sorted(value.arguments().items()):
                self._update(name)
                self._add(argument, may_be_path and not (is_ours and name in _NEVER_PATHS))
        elif inspect.ismethod(value):
            self._add([value.__func__, value.__self__], may_be_path)
        elif isinstance(value, functools.partial):
            self._add([value.func, value.args, value.keywords], may_be_path)
        elif inspect.isfunction(value):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            self._add([value.__code__, value.__defaults__, value.__kwdefaults__, cells, _globals_of(value)], False)
        elif inspect.iscode(value):
            self._add([value.co_code, value.co_consts, value.co_names], False)
        elif hasattr(value, "__dict__") and not inspect.isclass(value) and not inspect.ismodule(value):
            self._add(vars(value), may_be_path)
        else:
            self._update(value)

    def _is_input(self, text: str) -> bool:
        if os.path.isdir(text):
            return os.path.commonpath([os.path.realpath(text), self._folder]) != os.path.realpath(text)
        return os.path.isfile(text)

    def _add_path(self, path: str) -> None:
        path = os.path.realpath(path)
        for file in filter(os.path.isfile, sorted(files_below(path)) if os.path.isdir(path) else [path]):
            status = os.stat(file)
            self._update((file, status.st_size, status.st_mtime_ns))
            self.files.add(file)

    def _update(self, value: object) -> None:
        self._digest.update(ascii(value).encode() + b"\n")


def _globals_of(function: Any) -> dict[str, Any]:
    """The plain data, and the functions of its own module, that a function refers to."""
    codes, used = [function.__code__], {}
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        used.update({name: function.__globals__[name] for name in code.co_names if name in function.__globals__})
    return {
        name: value
        for name, value in used.items()
        if isinstance(value, _PLAIN_DATA) or getattr(value, "__globals__", None) is function.__globals__
    }
