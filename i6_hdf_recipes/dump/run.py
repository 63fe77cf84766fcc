"""A whole dump in one call, without Sisyphus."""

from __future__ import annotations

__all__ = ["DumpResult", "dump_hdf"]

import os
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from ..errors import DataError
from ..hdf.shards import shard_path
from ..support.files import AnyPath, path_of
from .fingerprint import Fingerprint
from .folder import OutputFolder
from .parallel import run_in_processes
from .plan import make_plan
from .recipe import LengthMatches, Recipe, Segments, Sources
from .report import write_report
from .shard import write_shard


@dataclass(frozen=True)
class DumpResult:
    files: list[str]
    """The HDF files."""
    report: dict[str, Any]
    """The content of ``report.json``."""


class _ProgressBar(tqdm):
    monitor_interval = 0  # no thread, since the process may fork


def dump_hdf(
    sources: Sources,
    folder: AnyPath,
    *,
    segments: Segments = None,
    num_shards: int | None = None,
    layout: str = "nextgen",
    compression: str | None = None,
    on_missing: str = "error",
    match_lengths: LengthMatches = None,
    jobs: int = 1,
    force: bool = False,
    progress: bool = False,
) -> DumpResult:
    """
    Join sources by tag and write the files that a job would put out. The same call again finishes what is missing.

    :param segments: a file of the wanted tags, in order, or one file per shard; by default the first source's tags
    :param num_shards: by default the number of segment files, or else of caches in a list, or else 1
    :param layout: "nextgen" for both of RETURNN's readers, or "flat" for ``HDFDataset`` alone
    :param compression: None or "gzip"
    :param on_missing: "error" or "exclude", for a wanted tag that a source lacks
    :param match_lengths: for streams whose lengths must agree
    :param jobs: how many shards to write at a time
    :param force: replace the files that are in the folder, even those of another dump
    :param progress: show a progress bar if stderr is a terminal
    """
    recipe = Recipe(sources, segments, num_shards, layout, compression, on_missing, match_lengths)
    if jobs < 1:
        raise DataError(f"jobs is {jobs}; pass at least 1")
    out = os.path.abspath(path_of(folder))
    with OutputFolder(out) as output:
        plan = make_plan(recipe, output.workdir)
        fingerprint = Fingerprint(recipe, plan.files, out)
        output.claim(fingerprint, force)
        shards = plan.shards
        total = sum(len(shard.tags) for shard in shards)
        with _ProgressBar(total=total, unit="seq", disable=None if progress else True) as bar:
            if min(jobs, len(shards)) == 1:
                for number in range(len(shards)):
                    write_shard(recipe, shards[number], out, progress=bar.update)
            else:
                for number in run_in_processes(lambda n: write_shard(recipe, shards[n], out), range(len(shards)), jobs):
                    bar.update(len(shards[number].tags))
        shards.clear()  # frees the tags before the report loads them again
        planned = {"fingerprint": str(fingerprint), "warnings": plan.warnings, "excluded": plan.excluded}
        report = write_report(out, recipe.num_shards, planned)
    return DumpResult([shard_path(out, number) for number in range(recipe.num_shards)], report)
