"""Jobs for statistics over HDF files."""

from __future__ import annotations

import os
import tempfile
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from .. import statistics
from .._sisyphus import Task, gs
from ..dump.recipe import Sources
from ..errors import MissingDependencyError, logger
from ..statistics.posteriors import sources_among
from ..statistics.priors import derive_from_xml
from ..support.files import Paths, as_list, path_of
from ..support.hashing import resolved
from .base import StableJob

_reported_paths: set[str] = set()
"""The manager asks for an output again and again, and should hear only once why it is missing."""


class _StatisticsJob(StableJob):
    def __init__(self, files: Paths | Sources) -> None:
        self.files = as_list(files)
        self.rqmt: dict[str, Any] = {"cpu": 1, "mem": 2, "time": 4}

    def tasks(self) -> Iterator[Task]:
        yield Task("run", resume="run", rqmt=self.rqmt)


class PriorFilesJob(_StatisticsJob):
    """The base of the jobs that put out each table of priors as RASR's XML, as i6_core's text, and as a picture."""

    def path_available(self, path: Any) -> bool:
        """
        Say whether an output is there. The manager asks this only for outputs that the graph uses.

        A finished job may have only its XML: a worker without matplotlib, for one, leaves out the pictures. Sisyphus
        never runs a finished job again, so such a file is made here from the XML.
        """
        if not super().path_available(path):
            return False
        name = path_of(path)
        if name.endswith((".txt", ".png")) and os.path.exists(f"{name[:-4]}.xml") and not os.path.exists(name):
            try:
                derive_from_xml(name)
            except (MissingDependencyError, OSError) as error:
                if name not in _reported_paths:
                    _reported_paths.add(name)
                    logger.error("%s is missing, and cannot be made from the XML beside it: %s", name, error)
                return False
        return True

    def _output_paths(self, table: str) -> list[Any]:
        return [self.output_path(f"{table}.{extension}") for extension in ("xml", "txt", "png")]

    def _save(self, beside: Any, tables: Mapping[str, np.ndarray]) -> None:
        statistics.save_priors(os.path.dirname(path_of(beside)), tables)


class MeanVarianceJob(_StatisticsJob):
    """Computes the mean and variance of a dense stream, as RETURNN's ``norm_mean`` and ``norm_std_dev`` take them."""

    def __init__(self, files: Paths, stream: str = "features") -> None:
        """
        :param files: HDF files of any writer
        :param stream: the name of the dense stream
        """
        super().__init__(files)
        self.stream = stream

        self.out_mean = self.output_path("mean.txt")
        self.out_variance = self.output_path("variance.txt")
        self.out_std_dev = self.output_path("std_dev.txt")

    def run(self) -> None:
        statistics.mean_variance(self.files, self.stream).save(self.out_mean, self.out_variance, self.out_std_dev)


class LabelPriorsJob(PriorFilesJob):
    """Computes the relative frequency of each class."""

    def __init__(
        self, files: Paths, stream: str = "classes", *, floor: float = statistics.FLOOR, num_classes: int | None = None
    ) -> None:
        """
        :param files: HDF files of any writer
        :param stream: the name of the labels
        :param floor: smaller probabilities are raised to this, and not normalised again
        :param num_classes: for files that do not declare it
        """
        super().__init__(files)
        self.stream = stream
        self.floor = floor
        self.num_classes = num_classes

        self.out_prior, self.out_prior_txt_file, self.out_prior_png_file = self._output_paths("prior")
        self.out_prior_xml_file = self.out_prior  # as i6_core calls it

    def run(self) -> None:
        num_classes = resolved(self.num_classes)
        priors = statistics.label_priors(self.files, self.stream, floor=self.floor, num_classes=num_classes)
        self._save(self.out_prior, {"prior": priors})


class ContextPriorsJob(PriorFilesJob):
    """Counts p(left), p(centre | left) and p(right | left, centre) for a factored hybrid model."""

    def __init__(
        self, files: Paths, streams: Sequence[str] = statistics.CONTEXT_STREAMS, *, floor: float = statistics.FLOOR
    ) -> None:
        """
        :param files: HDF files of any writer
        :param streams: the names of the left context, the centre state and the right context
        :param floor: smaller probabilities are raised to this, and not normalised again
        """
        super().__init__(files)
        self.streams = streams
        self.floor = floor

        self.out_left_prior, self.out_left_txt_file, self.out_left_png_file = self._output_paths("left")
        self.out_center_prior, self.out_center_txt_file, self.out_center_png_file = self._output_paths("center")
        self.out_right_prior, self.out_right_txt_file, self.out_right_png_file = self._output_paths("right")

    def run(self) -> None:
        priors = statistics.context_priors(self.files, self.streams, floor=self.floor)
        self._save(self.out_left_prior, priors.tables())


class PosteriorPriorsJob(PriorFilesJob):
    """Computes the frame average of a stream of posteriors, from files or straight from a forward pass."""

    def __init__(
        self, files: Paths | Sources, stream: str = "data", *, log_input: bool = False, floor: float = statistics.FLOOR
    ) -> None:
        """
        :param files: HDF files of any writer; or a source, such as a ``ReturnnForwardSource``, which is read without
            a dump. What the source needs, such as a GPU, is asked for on top of ``rqmt``.
        :param stream: the name of the posteriors
        :param log_input: the stream holds their natural logarithms
        :param floor: smaller probabilities are raised to this, and not normalised again
        """
        super().__init__(files)
        sources_among(self.files)  # It refuses a mix of both kinds while the graph is built.
        self.stream = stream
        self.log_input = log_input
        self.floor = floor

        self.out_prior, self.out_prior_txt_file, self.out_prior_png_file = self._output_paths("prior")
        self.out_prior_xml_file = self.out_prior  # as i6_core calls it

    def tasks(self) -> Iterator[Task]:
        rqmt = dict(self.rqmt)
        for source in sources_among(self.files):
            rqmt = {**source.write_task_rqmt(), **rqmt}
        yield Task("run", resume="run", rqmt=rqmt)

    def run(self) -> None:
        if sources_among(self.files):  # Their temporary files belong on the node's own disk, as in a dump job.
            self.use_requested_cpus()
            tempfile.tempdir = os.path.abspath(os.path.dirname(gs.TMP_PREFIX))
            os.makedirs(tempfile.tempdir, exist_ok=True)
        priors = statistics.posterior_priors(self.files, self.stream, log_input=self.log_input, floor=self.floor)
        self._save(self.out_prior, {"prior": priors})
