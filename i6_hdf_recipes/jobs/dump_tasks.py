"""
The work of a dump job's three tasks, each of which is safe to repeat.

They run in the job's work folder, and hand each other the plan and the checksums through it.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

from ..dump.plan import make_plan
from ..dump.recipe import Recipe
from ..dump.report import log_report, write_report
from ..dump.shard import write_shard
from ..errors import DataError
from ..hdf.shards import shard_path
from ..support.atomic import open_whole, write_text
from ..version import __version__

_PLAN = "plan.json"
"""Is written last, and vouches for the two folders."""
_SHARDS = "shards"
_SOURCES = "sources"
"""For the sources' temporary files, such as an unpacked text."""
_PROTOCOL = 5
"""Unlike earlier ones, it copies no array on its way to or from the file."""


def run_plan(recipe: Recipe) -> None:
    """Index the sources, and store each shard's part in a file of its own, so that a task loads only that."""
    Path(_PLAN).unlink(missing_ok=True)
    for folder in (_SHARDS, _SOURCES):
        shutil.rmtree(folder, ignore_errors=True)
    plan = make_plan(recipe, _SOURCES)
    os.mkdir(_SHARDS)
    shared = [value for index in plan.shards[0].indices for value in index.shared_values()]
    with open_whole(f"{_SHARDS}/shared") as file:
        pickle.dump(shared, file, _PROTOCOL)
    for shard in plan.shards:
        with open_whole(f"{_SHARDS}/plan.{shard.number}") as file:
            _ShardPickler(file, shared).dump(shard)
    temporary = [str(path) for path in Path(_SOURCES).rglob("*") if path.is_file()]
    for path in temporary:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
    write_text(_PLAN, [json.dumps({"version": __version__, "temporary": temporary, "remarks": plan.remarks.as_json()})])


def run_write(recipe: Recipe, number: int, folder: str, scratch: str) -> None:
    """Write one shard into the output folder. It is built in ``scratch``, on the node's own disk."""
    if not all(map(os.path.exists, [*_stored_plan()["temporary"], f"{_SHARDS}/plan.{number}"])):
        raise _plan_again("the plan's temporary files are gone, as they are once the report task has run")
    os.makedirs(scratch, exist_ok=True)
    tempfile.tempdir = os.path.abspath(scratch)  # The sources' temporary files belong there too.
    with open(f"{_SHARDS}/plan.{number}", "rb") as file, open(f"{_SHARDS}/shared", "rb") as shared:
        shard = _ShardUnpickler(file, pickle.load(shared)).load()
    checksum = write_shard(recipe, shard, folder, known_checksum=_stored_checksum(number))
    write_text(f"{_SHARDS}/checksum.{number}", [checksum])


def run_report(recipe: Recipe, folder: str) -> None:
    plan, checksums = _stored_plan(), {}
    for number in range(recipe.num_shards):
        if (checksum := _stored_checksum(number)) is None:
            raise DataError(
                f"{shard_path(folder, number)} was not written from the job's present plan; "
                "delete the files finished.write.* in the job's folder, so that the missing shards are written"
            )
        checksums[number] = checksum
    log_report(folder, write_report(recipe, folder, checksums, plan["remarks"]))
    for path in plan["temporary"]:  # The folders stay, since a shard that is written again may work in them.
        Path(path).unlink(missing_ok=True)


def _stored_plan() -> dict[str, Any]:
    """Return what the plan task has noted. Another version may mean other things by it, and by the pickles."""
    with contextlib.suppress(FileNotFoundError):
        plan = dict(json.loads(Path(_PLAN).read_bytes()))
        if plan["version"] == __version__:
            return plan
    raise _plan_again(f"the job's plan is gone, or is from another version of i6_hdf_recipes than {__version__}")


def _plan_again(cause: str) -> DataError:
    return DataError(f"{cause}. To plan again, delete the job's folder, {os.path.dirname(os.getcwd())}")


def _stored_checksum(number: int) -> str | None:
    with contextlib.suppress(FileNotFoundError):
        return Path(f"{_SHARDS}/checksum.{number}").read_text()
    return None


class _ShardPickler(pickle.Pickler):
    """Writes a number in place of each value that all shards share, so that a large tying is stored only once."""

    def __init__(self, file: IO[bytes], shared: list[object]) -> None:
        super().__init__(file, _PROTOCOL)
        self._numbers = {id(value): number for number, value in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))


class _ShardUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], shared: list[object]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, number: int) -> object:
        return self._shared[number]
