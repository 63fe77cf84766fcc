"""Jobs for statistics over HDF files. Priors are written as natural logarithms, in the XML that RASR reads."""

from __future__ import annotations

__all__ = ["ContextPriorsJob", "LabelPriorsJob", "MeanVarianceJob", "PosteriorPriorsJob"]

from typing import Iterator, Sequence

from .. import statistics
from .._sisyphus import Task
from ..support.files import Paths, as_list
from ..support.hashing import resolved
from .base import StableJob


class _StatisticsJob(StableJob):
    def __init__(self, files: Paths) -> None:
        self.files = as_list(files)
        self.rqmt = {"cpu": 1, "mem": 2, "time": 4}

    def tasks(self) -> Iterator[Task]:
        yield Task("run", resume="run", rqmt=self.rqmt)


class MeanVarianceJob(_StatisticsJob):
    """Of a dense stream. The text files are those that RETURNN's ``norm_mean`` and ``norm_std_dev`` take."""

    def __init__(self, files: Paths, stream: str = "features") -> None:
        super().__init__(files)
        self.stream = stream

        self.out_mean = self.output_path("mean.txt")
        self.out_variance = self.output_path("variance.txt")
        self.out_std_dev = self.output_path("std_dev.txt")

    def run(self) -> None:
        statistics.mean_variance(self.files, self.stream).save(self.out_mean, self.out_variance, self.out_std_dev)


class LabelPriorsJob(_StatisticsJob):
    """The relative frequency of each class."""

    def __init__(
        self, files: Paths, stream: str = "classes", *, floor: float = statistics.FLOOR, num_classes: int | None = None
    ) -> None:
        """See :func:`label_priors`."""
        super().__init__(files)
        self.stream = stream
        self.floor = floor
        self.num_classes = num_classes

        self.out_prior = self.output_path("prior.xml")

    def run(self) -> None:
        priors = statistics.label_priors(
            self.files, self.stream, floor=self.floor, num_classes=resolved(self.num_classes)
        )
        statistics.write_log_priors(self.out_prior, priors)


class ContextPriorsJob(_StatisticsJob):
    """p(left), p(centre | left) and p(right | left, centre) for a factored hybrid model."""

    def __init__(
        self, files: Paths, streams: Sequence[str] = statistics.CONTEXT_STREAMS, *, floor: float = statistics.FLOOR
    ) -> None:
        """See :func:`context_priors`."""
        super().__init__(files)
        self.streams = streams
        self.floor = floor

        self.out_left_prior = self.output_path("left.xml")
        self.out_center_prior = self.output_path("center.xml")
        self.out_right_prior = self.output_path("right.xml")

    def run(self) -> None:
        priors = statistics.context_priors(self.files, self.streams, floor=self.floor)
        for path, table in zip((self.out_left_prior, self.out_center_prior, self.out_right_prior), priors):
            statistics.write_log_priors(path, table)


class PosteriorPriorsJob(_StatisticsJob):
    """The frame average of a stream of posteriors, such as the output of a forward job."""

    def __init__(
        self, files: Paths, stream: str = "data", *, log_input: bool = False, floor: float = statistics.FLOOR
    ) -> None:
        """See :func:`posterior_priors`."""
        super().__init__(files)
        self.stream = stream
        self.log_input = log_input
        self.floor = floor

        self.out_prior = self.output_path("prior.xml")

    def run(self) -> None:
        priors = statistics.posterior_priors(self.files, self.stream, log_input=self.log_input, floor=self.floor)
        statistics.write_log_priors(self.out_prior, priors)
