"""The errors, warnings and log that users see."""

from __future__ import annotations

import contextlib
import importlib
import logging
import unicodedata
from typing import Any, Callable, Collection, Container, Iterator

logger = logging.getLogger("i6_hdf_recipes")


class DataError(ValueError):
    """Bad data or a bad option. The message says where the fault is and what to do about it."""


class MissingFileError(DataError, FileNotFoundError):
    """An input file does not exist."""


class MissingDependencyError(ImportError):
    """An optional dependency is not installed. The message holds the install command."""


class DataWarning(UserWarning):
    """Data that can be used, but is probably not what was meant."""


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Put a place in front of the message of a :class:`DataError`. Loops over tiny sequences use a quicker ``try``."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{where}: {error}") from None


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        hint = accents_hint(str(value), list(map(str, choices)))
        raise DataError(f"{option} is {value!r}{hint}; use one of {', '.join(map(repr, choices))}")


def accents_hint(name: str, known: Container[str] | Callable[[str], object]) -> str:
    """
    Return what a message adds after "is not in ..." if only the composition of the accents differs, and else "".

    The two spellings of a letter such as "ä" look alike, so the message would seem false without it.
    ``known`` holds the names that exist, or is a function that says whether one does.
    """
    exists = known if callable(known) else known.__contains__
    for form, how in (("NFC", "composed"), ("NFD", "decomposed")):
        other = unicodedata.normalize(form, name)  # type: ignore[arg-type]
        if other != name and exists(other):
            return f" (it is there with {how} accents, in Unicode's form {form}: bring both into one form)"
    return ""


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingDependencyError(
            f"cannot import {module} ({error}). It comes with the extra {extra!r}: "
            f'run pip install ".[{extra}]" in a clone of i6_hdf_recipes'
        ) from error
