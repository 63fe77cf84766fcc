"""How the jobs of this package get their ids."""

from __future__ import annotations

import inspect
import os
from typing import Any, ClassVar

from .._sisyphus import Job
from ..support.files import as_list, stands_for_list
from ..support.hashing import changed_arguments, inherited_defaults, normalise


class StableJob(Job):
    """A job whose id depends on what its arguments mean: not on their spelling, defaults or resources."""

    one_or_many: ClassVar[tuple[str, ...]] = ("files",)
    """Parameters for which a list of one item means that item."""
    rqmt: dict[str, Any]

    def use_requested_cpus(self) -> None:
        """Let the processes that a task starts use all its CPUs, as i6_core does. Sisyphus would allow one thread."""
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(max(1, int(self.rqmt.get("cpu", 1))))

    @classmethod
    def hash(cls, parsed_args: dict[str, Any]) -> str:
        """Return the hash of the arguments that differ from their defaults."""
        arguments = dict(parsed_args)
        # An option that is passed on through ``**options`` counts as if it were a parameter.
        if forwarded := inspect.getfullargspec(cls.__init__).varkw:
            arguments.update(arguments.pop(forwarded))
        given = cls._spelling(normalise(arguments, for_job=True))
        defaults = cls._spelling(normalise(cls._defaults()))
        return str(super().hash(changed_arguments(given, defaults)))

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return inherited_defaults(cls)

    @classmethod
    def _spelling(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        result = dict(arguments)
        for name in result.keys() & set(cls.one_or_many):
            # A user's job, or ours under the prefix "recipe", has its id from the hash of such objects themselves.
            if cls.__module__.startswith("i6_hdf_recipes."):
                result[name] = _as_lists(result[name])
            result[name] = _unwrapped(result[name])
        return result


def _as_lists(value: Any) -> Any:
    """Replace i6_core's stand-ins for a list of files by that list, also in a dict by stream name."""
    if stands_for_list(value) or (isinstance(value, dict) and value and all(isinstance(key, int) for key in value)):
        return as_list(value)
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return value


def _unwrapped(value: Any) -> Any:
    """Replace a list of one item by that item, also in a dict by stream name."""
    if isinstance(value, dict):
        return {key: _unwrapped(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    return value
