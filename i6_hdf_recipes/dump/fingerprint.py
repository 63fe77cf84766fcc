"""Tells whether two dumps have the same inputs and options, without Sisyphus."""

from __future__ import annotations

import hashlib
import numbers
import os
from typing import Any

from ..sources.base import BlockSource
from ..support.files import TextFile
from ..support.hashing import HashedByArguments, is_our_class, normalise, resolved
from ..version import __version__
from .plan import Plan
from .recipe import Recipe


class Fingerprint:
    """
    A digest of a recipe's arguments and of the seals of its input files.

    Users' functions and classes enter by name only, since nothing can tell all that their results depend on.
    """

    def __init__(self, recipe: Recipe, plan: Plan) -> None:
        self.is_complete = True
        """False if outside code has a say in the values, so that an equal digest proves nothing."""
        self._declared_names = plan.declared_names
        inputs = sorted((os.path.realpath(path), *seal) for path, seal in plan.inputs.items())
        self._hash = hashlib.sha256(ascii([self._plain(recipe), inputs]).encode()).hexdigest()[:32]
        self.digest = f"{__version__}:{self._hash}"

    def has_same_inputs(self, digest: str | None) -> bool:
        """Say whether another digest is of these inputs and options. Its version may have made other values of them."""
        return digest is not None and digest.endswith(f":{self._hash}")

    def _plain(self, value: Any) -> Any:
        """Return an argument as lists of strings and numbers, spelled the same in every process."""
        if isinstance(value, HashedByArguments) and is_our_class(type(value)):
            if isinstance(value, BlockSource) and value.runs_outside_code():
                self.is_complete = False
            return [type(value).__qualname__, self._plain(value.arguments())]
        if isinstance(value, TextFile):
            return [self._plain(value.path), value.encoding]
        if isinstance(value, dict):
            return [[ascii(key), self._plain(value[key])] for key in sorted(value, key=ascii)]
        if isinstance(value, (list, tuple)):
            return [self._plain(item) for item in value]
        value = normalise(resolved(value))
        if isinstance(value, (dict, list)):
            return self._plain(value)
        if isinstance(value, str) and value in self._declared_names:
            return os.path.realpath(value)  # A relative and an absolute path mean the same input.
        if value is None or isinstance(value, (str, bytes, numbers.Number)):
            return value
        self.is_complete = False
        return getattr(value, "__qualname__", type(value).__qualname__)
