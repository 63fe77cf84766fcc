"""The work of a dump job's three tasks. Each runs in the job's work folder, and is safe to repeat."""

from __future__ import annotations

import os
import shutil
import tempfile

from ..dump.plan import make_plan
from ..dump.recipe import Recipe
from ..dump.report import log_report, write_report
from ..dump.shard import write_shard
from ..errors import DataError
from ..hdf.read.handle import shard_checksum
from ..hdf.shards import shard_path
from . import work_folder


def run_plan(recipe: Recipe) -> None:
    """
    Index the sources, and store each shard's part.

    :param recipe: of the job
    """
    shutil.rmtree(work_folder.SOURCES, ignore_errors=True)
    work_folder.save_plan(make_plan(recipe, work_folder.SOURCES))


def run_write(recipe: Recipe, number: int, folder: str, scratch: str) -> None:
    """
    Write one shard.

    :param recipe: of the job
    :param number: of the shard
    :param folder: the job's output folder
    :param scratch: a folder on the node's own disk
    """
    os.makedirs(scratch, exist_ok=True)
    tempfile.tempdir = os.path.abspath(scratch)  # The sources' temporary files belong there too.
    if work_folder.is_planned_by_first_release():
        _write_from_new_plan(recipe, number, folder)
        return
    shard = work_folder.load_shard(number)
    checksum = write_shard(recipe, shard, folder, known_checksum=work_folder.load_checksum(number))
    work_folder.save_checksum(number, checksum)


def run_report(recipe: Recipe, folder: str) -> None:
    """
    Check the shards, and write the lists and the report.

    :param recipe: of the job
    :param folder: the job's output folder
    """
    checksums = {}
    for number in range(recipe.num_shards):
        if work_folder.is_planned_by_first_release():
            checksum = shard_checksum(shard_path(folder, number))
        else:
            checksum = work_folder.load_checksum(number)
        if checksum is None:
            raise DataError(
                f"{shard_path(folder, number)} was not written from the job's present plan; "
                "delete the files finished.write.* in the job's folder, so that the missing shards are written"
            )
        checksums[number] = checksum
    log_report(folder, write_report(recipe, folder, checksums, work_folder.load_remarks()))
    shutil.rmtree(work_folder.SOURCES, ignore_errors=True)


def _write_from_new_plan(recipe: Recipe, number: int, folder: str) -> None:
    """Go on with a job that release 1.0 has planned. The same inputs give the same plan, so each task makes it anew."""
    planned_ns = os.stat(work_folder.REMARKS).st_mtime_ns
    with tempfile.TemporaryDirectory() as workdir:
        plan = make_plan(recipe, workdir)
        for path, seal in plan.inputs.items():
            if seal.modified_ns > planned_ns:
                raise DataError(f"{path} was changed after the dump was planned; delete the job's folder to plan again")
        write_shard(recipe, plan.shards[number], folder)
