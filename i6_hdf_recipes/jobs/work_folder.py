"""What the tasks of a dump job hand each other through its work folder, which is their working directory."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import shutil
from typing import IO, Any

from ..dump.plan import Plan, Shard
from ..support.atomic import explain_full_disk, write_text

SOURCES = "sources"
"""The folder for the sources' temporary files."""
REMARKS = "plan"
"""The plan's remarks, under the name and in the form that release 1.0 used too. It is written last."""
_SHARDS = "shards"


class _ShardPickler(pickle.Pickler):
    """Writes a number in place of each value that all shards share, so that a large tying is stored only once."""

    def __init__(self, file: IO[bytes], shared: list[object]) -> None:
        super().__init__(file, protocol=4)
        self._numbers = {id(value): number for number, value in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))


class _ShardUnpickler(pickle.Unpickler):
    @functools.cached_property
    def _shared(self) -> Any:
        return _load(os.path.join(_SHARDS, "shared"))

    def persistent_load(self, number: int) -> Any:
        return self._shared[number]


def save_plan(plan: Plan) -> None:
    """
    Store a plan, and forget which shards an earlier one has written.

    :param plan: each of its shards gets a file, so that a task loads only its own
    """
    shutil.rmtree(_SHARDS, ignore_errors=True)
    os.mkdir(_SHARDS)
    shared = [value for index in plan.shards[0].indices for value in index.shared_values()]
    with explain_full_disk(os.getcwd()):
        _save(os.path.join(_SHARDS, "shared"), shared)
        for shard in plan.shards:
            with open(os.path.join(_SHARDS, f"plan.{shard.number}"), "wb") as file:
                _ShardPickler(file, shared).dump(shard)
        _save(REMARKS, plan.remarks.as_json())


def is_planned_by_first_release() -> bool:
    """Say whether release 1.0 has run the plan task. Its shards cannot be loaded, and its inputs have no seals."""
    return os.path.exists(REMARKS) and not os.path.exists(_SHARDS)


def load_shard(number: int) -> Shard:
    """
    Return one shard of the stored plan.

    :param number: of the shard
    """
    with open(os.path.join(_SHARDS, f"plan.{number}"), "rb") as file:
        shard: Shard = _ShardUnpickler(file).load()
    return shard


def load_remarks() -> dict[str, Any]:
    """Return the exclusions, counts and warnings of the stored plan."""
    return dict(_load(REMARKS))


def save_checksum(number: int, checksum: str) -> None:
    """
    Record that a shard of the stored plan is written.

    :param number: of the shard
    :param checksum: of its file
    """
    write_text(os.path.join(_SHARDS, f"checksum.{number}"), [checksum])


def load_checksum(number: int) -> str | None:
    """
    Return what :func:`save_checksum` has recorded, or None if the shard is not written yet.

    :param number: of the shard
    """
    with contextlib.suppress(FileNotFoundError), open(os.path.join(_SHARDS, f"checksum.{number}")) as file:
        return file.read()
    return None


def _save(path: str, value: object) -> None:
    with open(path, "wb") as file:
        pickle.dump(value, file, protocol=4)


def _load(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)
