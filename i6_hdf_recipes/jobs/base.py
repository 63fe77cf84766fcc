"""How the jobs of this package get their ids."""

from __future__ import annotations

__all__ = ["StableJob"]

import inspect
from typing import Any, ClassVar

from .._sisyphus import Job
from ..support.hashing import changed_arguments, inherited_defaults, normalise


class StableJob(Job):
    """A job whose id depends on what its arguments mean: not on their spelling, defaults or resources."""

    one_or_many: ClassVar[tuple[str, ...]] = ("files",)
    """Parameters for which a list of one item means that item."""

    @classmethod
    def hash(cls, parsed_args: dict[str, Any]) -> str:
        arguments = dict(parsed_args)
        if forwarded := inspect.getfullargspec(cls.__init__).varkw:
            arguments.update(arguments.pop(forwarded))
        given, defaults = cls._spelling(normalise(arguments, for_job=True)), cls._spelling(normalise(cls._defaults()))
        return str(super().hash(changed_arguments(given, defaults)))

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return inherited_defaults(cls)

    @classmethod
    def _spelling(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: _unwrapped(value) if name in cls.one_or_many else value for name, value in arguments.items()}


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unwrapped(item) for key, item in value.items()}
    return value[0] if isinstance(value, list) and len(value) == 1 else value
