"""Paths that a RETURNN config copies to the local disk, with the hash of the bare path."""

from __future__ import annotations

import copy
import os
from typing import Any, TypeVar

from ._sisyphus import DelayedBase, DelayedFormat, gs, sis_hash_helper, tk
from .errors import DataError, check_choice

_T = TypeVar("_T")

# The templates of the code in a config. Each imports what it needs, since a prolog would change the hash.
_CF = "__import__('returnn.util.basic', fromlist=['cf']).cf({!r})"
_FILE_CACHE = "__import__('returnn.util.file_cache', fromlist=['CachedFile'])"
_AS_OPTION = {"cf": _CF, "returnn": _FILE_CACHE + ".CachedFile({!r})"}
"""By mode, the code for a dataset's option."""
_AS_STRING = {"cf": _CF, "returnn": _FILE_CACHE + ".get_instance().get_file({!r})"}
"""By mode, code that gives the path of the copy as a string."""
_NOT_INPUT_FILES = ("dir", "directory", "folder", "prefix", "root", "exe", "execpath", "configstr", "json_path")
"""How the names of options end whose paths must not be cached."""


class Code(str):
    """A string that i6_core's config writers put down as code. Anywhere else it is its plain value."""

    code: str
    stands_for: Any = None
    """The object that the code gives, for those who use a dataset dict without writing it."""

    def __new__(cls, value: str, code: str) -> Code:
        self = super().__new__(cls, value)
        self.code = code
        return self

    def __getnewargs__(self) -> Any:
        return str(self), self.code

    def __repr__(self) -> str:
        return self.code


class DelayedCachedFile(tk.Path):
    """
    A path that is written into a config as ``HDF_FILE_CACHING`` in ``settings.py`` says: as it is if that is unset,
    through the i6 cache manager for "cf", or through RETURNN's file cache for "returnn".

    It equals its path and has the same hash and dependencies, so it never changes a job id.
    """

    def __init__(self, path: tk.Path | str, *, lazy: bool = False) -> None:
        """
        :param path: the file to cache. A string stands for its ``tk.Path``, also in the hash
        :param lazy: write a callable, so that loading the config copies nothing; only for options that take one
        """
        if isinstance(path, str):  # Inside a partial, ReturnnConfigV2 writes this call.
            path = tk.Path(path)
        if not isinstance(path, tk.Path):
            raise DataError(f"DelayedCachedFile takes a tk.Path, not a {type(path).__name__}; wrap it in tk.Path")
        self.__setstate__(path.__sis_state__())
        self.lazy = lazy

    def get(self) -> str:
        """Return the plain path, which a config writer puts down as the code that caches it."""
        path, mode = str(super().get()), caching_mode()
        if mode is None or os.path.isdir(path):
            return path
        if self._is_lazy(mode):
            return Code(path, _deferred(_AS_STRING[mode].format(path)))
        return Code(path, _AS_OPTION[mode].format(path))

    def copy(self) -> DelayedCachedFile:
        """Return a copy that is cached too. The parent's method would give a plain path."""
        return type(self)(self, lazy=self.lazy)

    def _is_lazy(self, mode: str) -> bool:
        return self.lazy

    def __eq__(self, other: object) -> bool:
        # Paths of different classes are unequal in Sisyphus, so __sis_hash_exclude__ would miss a wrapped default.
        if not isinstance(other, tk.Path):
            return False
        return all(vars(self).get(name) == vars(other).get(name) for name in ("creator", "path"))

    __hash__ = tk.Path.__hash__


class FileOfOurDataset(DelayedCachedFile):
    """A file for a dataset of this package, which takes callables. In no mode does loading the config copy it."""

    def _is_lazy(self, mode: str) -> bool:
        # RETURNN's CachedFile waits for the dataset by itself, and lets the cache free the copy afterwards.
        return self.lazy or mode == "cf"


class DelayedCachedFormat(DelayedFormat):
    """
    ``DelayedFormat(template, *args)``, with the same hash, as a callable that caches the paths among the arguments.

    It is for the elements of ``sprintConfigStr``. With caching off it is the plain string.
    """

    def __init__(self, template: str, *args: Any) -> None:
        """
        :param template: a string for ``str.format``
        :param args: the values to fill in; each may be a path or another delayed value
        """
        super().__init__(template, *args)

    def get(self) -> str:
        """Return the plain string, which a config writer puts down as a callable that caches the paths."""
        values = [arg.get() if isinstance(arg, DelayedBase) else arg for arg in self.args]
        text, mode = str(self.string.format(*values)), caching_mode()
        if mode is None:
            return text
        arguments = []
        for arg, value in zip(self.args, values):
            if isinstance(arg, tk.Path) and not os.path.isdir(value):
                arguments.append(_AS_STRING[mode].format(str(value)))
            else:
                arguments.append(repr(value))
        return Code(text, _deferred(f"{self.string!r}.format({', '.join(arguments)})"))

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(DelayedFormat(self.string, *self.args)))


def cache_dataset_files(dataset: _T) -> _T:
    """
    Return a copy of a dataset dict, with the same hash, in which every file path is a :class:`DelayedCachedFile`.

    Left alone are folders, executables, ``sprintConfigStr``, a ``json_path`` (beside which its corpus is looked for),
    and the ``files`` of a ``DistributeFilesDataset``, which caches them one sub-epoch at a time.

    :param dataset: a dataset dict, which may have others inside
    """
    result: Any = dataset
    if type(dataset) is tk.Path:
        result = DelayedCachedFile(dataset)
    elif isinstance(dataset, dict):
        result = copy.copy(dataset)  # This keeps the type, which is part of the hash.
        distributes = "get_sub_epoch_dataset" in dataset
        for key, value in dataset.items():
            if not str(key).lower().endswith(_NOT_INPUT_FILES) and not (distributes and key == "files"):
                result[key] = cache_dataset_files(value)
    elif isinstance(dataset, (list, tuple)):
        rebuild = getattr(dataset, "_make", type(dataset))  # A named tuple is built from an iterable by _make.
        result = rebuild(map(cache_dataset_files, dataset))
    return result


def caching_mode() -> str | None:
    mode = getattr(gs, "HDF_FILE_CACHING", None)
    check_choice("HDF_FILE_CACHING in settings.py", mode, (None, *_AS_OPTION))
    return mode


def _deferred(expression: str) -> str:
    # Unlike a lambda, this can be pickled with its dataset, as PyTorch's data loader requires.
    return f"__import__('functools').partial(eval, {expression!r})"
