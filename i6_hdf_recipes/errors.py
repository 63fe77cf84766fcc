"""The errors and warnings that users see."""

from __future__ import annotations

import importlib
from typing import Any, Collection


class DataError(ValueError):
    """Bad data or a bad option. The message says where the fault is and what to do about it."""


class MissingFileError(DataError, FileNotFoundError):
    """An input file does not exist."""


class MissingDependencyError(ImportError):
    """An optional dependency is not installed. The message holds the install command."""


class DataWarning(UserWarning):
    """Data that can be used, but is probably not what was meant."""


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """
    Refuse a value that is not one of the choices.

    :param option: its name, for the message
    :param value: what was given
    :param choices: what is allowed
    """
    if value not in list(choices):
        raise DataError(f"{option} is {value!r}; use one of {', '.join(map(repr, choices))}")


def require(module: str, extra: str) -> Any:
    """
    Import an optional dependency, or name the extra that brings it.

    :param module: its full name
    :param extra: the extra of this package that installs it
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingDependencyError(
            f"cannot import {module} ({error}). It comes with the extra {extra!r}: "
            f'run pip install ".[{extra}]" in a clone of i6_hdf_recipes'
        ) from error
