"""The generic dump job."""

from __future__ import annotations

import contextlib
import os
from typing import Any, ClassVar, Iterator, TypedDict

from .._sisyphus import Task, gs
from ..config.data import DataOfJob
from ..dump.recipe import LengthMatches, Recipe, Segments, Sources
from ..errors import DataError
from ..hdf.shards import EXCLUDED, REPORT, SEGMENTS, SEQ_LENS, shard_path
from ..support.atomic import write_text
from .base import StableJob
from .dump_tasks import run_plan, run_report, run_write

_REPORT_RQMT = {"cpu": 1, "mem": 1, "time": 1}
"""The engine for mini tasks is small, and would wait for ever with a task that asks for more than it has."""


class DumpOptions(TypedDict, total=False):
    """The options that every dump job passes on to :class:`DumpNextGenHDFJob`."""

    segments: Segments
    num_shards: int | None
    layout: str | None
    compression: str | None
    on_missing: str
    match_lengths: LengthMatches
    parallel: int | None


class DumpNextGenHDFJob(StableJob):
    """Joins sources by tag and writes them as HDF shards. A subclass only chooses sources."""

    default_layout: ClassVar[str] = "nextgen"
    one_or_many: ClassVar[tuple[str, ...]] = (
        *("sources", "segments", "match_lengths"),
        *("alignments", "features", "columns", "files", "streams"),  # those of the subclasses
    )

    def __init__(
        self,
        sources: Sources,
        *,
        segments: Segments = None,
        num_shards: int | None = None,
        layout: str | None = None,
        compression: str | None = None,
        on_missing: str = "error",
        match_lengths: LengthMatches = None,
        parallel: int | None = None,
    ) -> None:
        """
        :param sources: one source, or a list of sources whose streams are joined by tag
        :param segments: a file of the wanted tags, in order, or one file per shard; by default the first source's tags
        :param num_shards: by default the number of segment files, or else of caches in a list, or else 1
        :param layout: "nextgen" for both of RETURNN's readers, "flat" for ``HDFDataset`` alone, or "nextgen-h5py2"
        :param compression: None or "gzip"
        :param on_missing: "error" or "exclude", for a wanted tag that a source lacks
        :param match_lengths: for streams whose lengths must agree
        :param parallel: at most this many shards are written at a time; not part of the hash
        """
        if parallel is not None and parallel < 1:
            raise DataError(f"parallel is {parallel}; pass at least 1, or None for no limit")
        layout = self.default_layout if layout is None else layout
        self.recipe = Recipe(sources, segments, num_shards, layout, compression, on_missing, match_lengths)
        self.parallel = parallel

        shards = range(self.recipe.num_shards)
        self.out_hdf_files = [self.output_path(shard_path("", number)) for number in shards]
        self.out_shard_segments = [self.output_path(f"{SEGMENTS}.{number}") for number in shards]
        self.out_segments = self.output_path(SEGMENTS)
        self.out_excluded_segments = self.output_path(EXCLUDED)
        self.out_seq_lens = self.output_path(SEQ_LENS)
        self.out_report = self.output_path(REPORT)

        self.rqmt = {"cpu": 1, "mem": 2, "time": 2}
        for source in self.recipe.sources:
            for key, amount in source.default_rqmt().items():
                self.rqmt[key] = max(self.rqmt[key], amount)

    def tasks(self) -> Iterator[Task]:
        write_rqmt = dict(self.rqmt)
        for source in self.recipe.sources:
            write_rqmt = {**source.write_task_rqmt(), **write_rqmt}
        shards = list(range(self.recipe.num_shards))
        yield Task("plan", resume="plan", rqmt=self.rqmt)
        yield Task("write", resume="write", rqmt=write_rqmt, args=shards, parallel=self._num_write_tasks())
        yield Task("report", resume="report", rqmt=_REPORT_RQMT, mini_task=True)

    def plan(self) -> None:
        self.use_requested_cpus()
        run_plan(self.recipe)

    def write(self, number: int) -> None:
        self.use_requested_cpus()
        run_write(self.recipe, number, self._folder(), scratch=os.path.dirname(gs.TMP_PREFIX) or ".")

    def report(self) -> None:
        run_report(self.recipe, self._folder())

    def dataset(self, reader: str = "fast", **options: Any) -> dict[str, Any]:
        """Short for :meth:`HDFData.dataset` of this job, with the same arguments."""
        return DataOfJob(self).dataset(reader, **options)

    def extern_data(self, reader: str = "fast", **options: Any) -> Any:
        """Short for :meth:`HDFData.extern_data` of this job, with the same arguments."""
        return DataOfJob(self).extern_data(reader, **options)

    def _num_write_tasks(self) -> int:
        """
        Return among how many tasks the shards are divided.

        Sisyphus knows a finished task only by its number. If the division changed while the job runs, some shards
        would never be written. So the first one that is used in the job's folder is noted there, and stays.
        """
        note = self._sis_path(os.path.join(gs.JOB_WORK_DIR, "num_write_tasks"), abspath=True)
        with contextlib.suppress(FileNotFoundError), open(note) as file:
            return int(file.read())
        count = min(self.parallel or self.recipe.num_shards, self.recipe.num_shards)
        with contextlib.suppress(OSError):  # The job is not set up yet, or is another user's.
            write_text(note, [str(count)])
        return count

    def _folder(self) -> str:
        return os.path.dirname(str(self.out_report.get_path()))

    @classmethod
    def _spelling(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Also leave out ``parallel``, and give the options of every dump one spelling."""
        arguments = dict(arguments)
        if isinstance(arguments.get("parallel"), (int, type(None))):  # A subclass may mean a parallel corpus by it.
            arguments.pop("parallel", None)
        if arguments.get("match_lengths") == []:
            arguments["match_lengths"] = None
        if arguments.get("layout") == cls.default_layout:
            arguments["layout"] = None
        if isinstance(segments := arguments.get("segments"), dict) and all(isinstance(key, int) for key in segments):
            arguments["segments"] = [segments[key] for key in sorted(segments)]
        return super()._spelling(arguments)


class DumpHDFJob(DumpNextGenHDFJob):
    """The same job with the flat layout as its default, which suits millions of short sequences."""

    default_layout = "flat"
