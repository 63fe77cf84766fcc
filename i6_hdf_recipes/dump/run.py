"""A whole dump in one call, without Sisyphus."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from typing import Any, Generator, Sequence

from ..errors import DataError
from ..hdf.read.handle import shard_checksum
from ..hdf.shards import read_report, shard_numbers, shard_path
from ..support.atomic import replace_synced
from ..support.files import AnyPath, path_of
from .comparison import have_same_content, is_sound
from .fingerprint import Fingerprint
from .folder import OutputFolder
from .parallel import run_in_processes
from .plan import make_plan
from .progress import Progress, no_progress, progress_bar
from .recipe import LengthMatches, Recipe, Segments, Sources
from .report import log_report, write_report
from .shard import write_shard


@dataclass(frozen=True)
class DumpResult:
    """What :func:`dump_hdf` has written."""

    files: list[str]
    """The HDF files."""
    report: dict[str, Any]
    """The content of ``report.json``."""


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

    :param sources: one source, or a list of sources whose streams are joined by tag
    :param folder: gets the shards, the segment lists and the report
    :param segments: a file of the wanted tags, in order, or one file per shard; by default the first source's tags
    :param num_shards: by default the number of segment files, or else of caches in a list, or else 1
    :param layout: "nextgen" for both of RETURNN's readers, "flat" for ``HDFDataset`` alone, or "nextgen-h5py2"
    :param compression: None or "gzip"
    :param on_missing: "error" or "exclude", for a wanted tag that a source lacks
    :param match_lengths: for streams whose lengths must agree
    :param jobs: how many shards to write at a time
    :param force: replace the dump that is in the folder, whichever it is, once the new one is whole
    :param progress: show a progress bar if stderr is a terminal
    """
    recipe = Recipe(sources, segments, num_shards, layout, compression, on_missing, match_lengths)
    if jobs < 1:
        raise DataError(f"jobs is {jobs}; pass at least 1")
    out = os.path.abspath(path_of(folder))
    with OutputFolder(out) as output:
        report = _Run(recipe, output, jobs, progress).finish(force)
    log_report(out, report)
    return DumpResult([shard_path(out, number) for number in range(recipe.num_shards)], report)


class _Run:
    """One call of :func:`dump_hdf`, which has to decide what becomes of the files that it finds in the folder."""

    def __init__(self, recipe: Recipe, output: OutputFolder, jobs: int, show_progress: bool) -> None:
        self._recipe = recipe
        self._output = output
        self._jobs = jobs
        self._show_progress = show_progress
        self._plan = make_plan(recipe, output.workdir)
        self._fingerprint = Fingerprint(recipe, self._plan)

    def finish(self, force: bool) -> dict[str, Any]:
        output, numbers = self._output, range(self._recipe.num_shards)
        output.check_holds_no_input(self._plan.inputs)
        if force and output.outputs():
            report = self._report(output.staging, dict(self._write(output.staging, numbers, {})))
            output.adopt_staged_dump()
            return report
        checksums = self._shards_to_keep()
        output.claim(self._fingerprint.digest, checksums)
        for number, checksum in self._write(output.path, numbers, dict(checksums)):
            output.record(number, checksum)
            checksums[number] = checksum
        return self._report(output.path, checksums)

    def _shards_to_keep(self) -> dict[int, str]:
        """Return the checksums of the shards that are known to be this dump's. Refuse the folder of another dump."""
        if not self._output.outputs():
            return {}
        owner, checksums = self._output.owner()
        if owner == self._fingerprint.digest and self._fingerprint.is_complete:
            return checksums
        is_same = self._fingerprint.has_same_inputs(owner)
        report = read_report(self._output.path)
        if is_same and report is None:
            return {}  # The code may have changed since, and half a dump is not worth protecting.
        is_comparable = is_same or (owner is not None and not self._fingerprint.is_complete)
        if report is not None and is_comparable and list(checksums) == list(range(self._recipe.num_shards)):
            return self._shards_that_come_out_the_same(checksums)
        raise self._refusal(f"such as {self._output.outputs()[0]}")

    def _shards_that_come_out_the_same(self, checksums: dict[int, str]) -> dict[int, str]:
        """
        Where fingerprints cannot tell whether the folder holds this dump, compute its shards again and compare.

        Each is checked against the old file if that is sound, and otherwise against its checksum in the report.
        """
        folder, staging = self._output.path, self._output.staging
        present = shard_numbers(folder)
        if not set(present) <= set(checksums):
            raise self._refusal(f"such as {shard_path('', present[-1])}")
        sound = {number for number in present if is_sound(shard_path(folder, number), checksums[number])}
        confirmed = {}
        # Closing the generator stops the other processes if a shard differs.
        with contextlib.closing(self._write(staging, list(checksums), {})) as computed:
            for number, checksum in computed:
                old, new = shard_path(folder, number), shard_path(staging, number)
                if number in sound and have_same_content(old, new):
                    os.remove(new)
                elif number not in sound and checksum == checksums[number]:
                    replace_synced(new, old)
                else:
                    raise self._refusal(f"since {os.path.basename(old)} comes out differently now")
                confirmed[number] = str(shard_checksum(old))
        return confirmed

    def _write(
        self, folder: str, numbers: Sequence[int], known: dict[int, str]
    ) -> Generator[tuple[int, str], None, None]:
        """Write some shards into a folder, and yield the number and checksum of each as it is finished."""
        os.makedirs(folder, exist_ok=True)
        shards = self._plan.shards

        def write(number: int, progress: Progress = no_progress) -> str:
            return write_shard(self._recipe, shards[number], folder, progress, known.get(number))

        with progress_bar(sum(len(shards[number].tags) for number in numbers), self._show_progress) as advance:
            jobs = min(self._jobs, len(numbers))
            if jobs <= 1:
                for number in numbers:
                    yield number, write(number, advance)
            else:
                for number, checksum in run_in_processes(write, numbers, jobs):
                    advance(len(shards[number].tags))
                    yield number, checksum

    def _report(self, folder: str, checksums: dict[int, str]) -> dict[str, Any]:
        self._plan.shards.clear()  # This frees the tags before the report loads them again.
        return write_report(self._recipe, folder, checksums, self._plan.remarks.as_json(), self._fingerprint.digest)

    def _refusal(self, detail: str) -> DataError:
        return DataError(
            f"{self._output.path} holds files from other inputs, options or code, {detail}; "
            "choose another folder, or replace them with --force (force=True)"
        )
