"""The mean and variance of a dense stream."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..hdf.read.reader import HDFReader
from ..support.atomic import write_text
from ..support.files import AnyPath, Paths, path_of
from .rows import check_finite, checked_blocks, require_dense


class MeanVariance(NamedTuple):
    """The mean and variance of each value of a frame, and the number of frames that they were taken over."""

    mean: np.ndarray
    variance: np.ndarray
    """It is divided by the number of frames, not by one less."""
    frames: int

    def save(self, mean: AnyPath, variance: AnyPath, std_dev: AnyPath) -> None:
        """
        Write three text files with one number per line.

        :param mean: the file for RETURNN's ``norm_mean``
        :param variance: the file for the variance
        :param std_dev: the file for its square root, RETURNN's ``norm_std_dev``
        """
        for path, values in ((mean, self.mean), (variance, self.variance), (std_dev, np.sqrt(self.variance))):
            write_text(path_of(path), (f"{value!r}\n" for value in np.ravel(values).tolist()))


def mean_variance(files: Paths, stream: str = "features") -> MeanVariance:
    """
    Return the mean and variance of a dense stream over all frames.

    :param files: HDF files of any writer, or a dump's folder
    :param stream: its name
    """
    frames, mean = 0, np.zeros(())
    squares = np.zeros(())  # the sum of the squared distances from the mean
    with HDFReader(files, [stream]) as reader:
        require_dense(reader.files[0].path, reader.streams[stream])
        for (rows,) in checked_blocks(reader, lambda _, rows: check_finite(rows)):
            # Each block is centred on its own mean, and merged by Chan's formula. Summing x and x * x instead
            # would lose all digits of a small variance around a large mean.
            values = rows.astype(np.float64)
            block_mean = values.mean(0)
            values -= block_mean
            total, shift = frames + len(rows), block_mean - mean
            squares = squares + np.einsum("i...,i...->...", values, values) + shift**2 * (frames * len(rows) / total)
            mean = mean + shift * (len(rows) / total)
            frames = total
    return MeanVariance(mean, squares / frames, frames)
