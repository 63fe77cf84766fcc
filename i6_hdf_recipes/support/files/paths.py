"""Paths, and lists of them, in the forms that Python, Sisyphus and i6_core give them."""

from __future__ import annotations

__all__ = ["AnyPath", "Paths", "as_list", "files_below", "find_beside", "path_of"]

import os
from typing import Any, Iterator, Sequence, Union

from ...errors import DataError, MissingFileError

AnyPath = Union[str, "os.PathLike[str]"]
"""A string, a ``pathlib.Path`` or a Sisyphus path."""
Paths = Union[AnyPath, Sequence[AnyPath]]


def path_of(path: AnyPath) -> str:
    """The name to open. For a cached Sisyphus path, ``os.fspath`` would give a shell command instead."""
    if hasattr(path, "get_path"):
        return str(path.get_path())
    if not isinstance(path, (str, os.PathLike)):
        raise DataError(f"expected a path, got {path!r}")
    return os.fspath(path)


def as_list(value: Any) -> list[Any]:
    """One thing, a list or tuple of them, or i6_core's ``MultiPath``, as a list."""
    if hasattr(value, "hidden_paths"):
        return [path for _, path in sorted(value.hidden_paths.items())]
    if isinstance(value, (set, frozenset, Iterator)):
        raise DataError(f"a {type(value).__name__} has no lasting order; pass a list")
    return list(value) if isinstance(value, (list, tuple, range)) else [value]


def files_below(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """The files in a folder and its subfolders, also in linked ones, in no order."""
    if (real := os.path.realpath(folder)) not in parents:
        for entry in list(os.scandir(folder)):
            yield from files_below(entry.path, (*parents, real)) if entry.is_dir() else [entry.path]


def find_beside(name: str, listed_in: str, *, cwd_first: bool = False) -> str:
    """Resolve a path that a file mentions: in that file's folder, or else in the working directory."""
    beside = [os.path.dirname(os.path.abspath(listed_in)), os.path.dirname(os.path.realpath(listed_in))]
    for folder in [os.getcwd(), *beside] if cwd_first else [*beside, os.getcwd()]:
        if os.path.exists(os.path.join(folder, name)):
            return os.path.join(folder, name)
    raise MissingFileError(f"{listed_in} names {name!r}, which does not exist; correct the path or restore the file")
