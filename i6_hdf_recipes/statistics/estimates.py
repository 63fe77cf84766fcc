"""Statistics over HDF files of any size, computed a block at a time."""

from __future__ import annotations

__all__ = [
    "ContextPriors",
    "MeanVariance",
    "context_priors",
    "label_counts",
    "label_priors",
    "mean_variance",
    "posterior_priors",
    "write_log_priors",
]

import functools
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..streams import DenseStream, SegmentAlignmentStream, Stream
from ..support.atomic import write_text
from ..support.files import AnyPath, Paths, path_of

FLOOR = 1e-8
CONTEXT_STREAMS = ("pastLabel", "centerState", "futureLabel")
MAX_TABLE_CELLS = 2**28


class MeanVariance(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    """Divided by the number of frames, not by one less."""
    frames: int

    def save(self, mean: AnyPath, variance: AnyPath, std_dev: AnyPath) -> None:
        """Write three text files with one number per line."""
        for path, values in ((mean, self.mean), (variance, self.variance), (std_dev, np.sqrt(self.variance))):
            write_text(path_of(path), (f"{value!r}\n" for value in np.ravel(values).tolist()))


class ContextPriors(NamedTuple):
    """For L contexts and C centre states, laid out as RASR reads them."""

    left: np.ndarray
    """(L,): p(left)"""
    center: np.ndarray
    """(L, C): p(centre | left)"""
    right: np.ndarray
    """(L * C, L): p(right | left, centre), in row left * C + centre"""


def mean_variance(files: Paths, stream: str = "features") -> MeanVariance:
    """Of a dense stream, over all frames."""
    frames, mean, squares = 0, np.zeros(()), np.zeros(())
    with HDFReader(files, [stream]) as reader:
        _require_dense(reader, stream)
        for (rows,) in _rows(reader, _check_finite):  # merges blocks by Chan's formula, which cancels no digits
            values = rows.astype(np.float64)
            block_mean, total = values.mean(0), frames + len(rows)
            values -= block_mean
            shift = block_mean - mean
            squares = squares + np.einsum("i...,i...->...", values, values) + shift**2 * (frames * len(rows) / total)
            frames, mean = total, mean + shift * (len(rows) / total)
    return MeanVariance(mean, squares / frames, frames)


def label_counts(files: Paths, stream: str = "classes", *, num_classes: int | None = None) -> np.ndarray:
    """
    How many frames each class has.

    :param num_classes: for files that do not declare it, such as those of ``RasrAlignmentDumpHDFJob``
    """
    with HDFReader(files, [stream]) as reader:
        counts = np.zeros(_num_classes(reader, stream, num_classes), np.int64)
        is_segmental = isinstance(reader.streams[stream], SegmentAlignmentStream)
        checker = Stream(stream, (), "int64", len(counts))

        def labels_of(rows: np.ndarray) -> np.ndarray:
            return checker.checked(rows[:, 0] if is_segmental else rows.ravel())

        for (rows,) in _rows(reader, lambda _, rows: labels_of(rows)):
            counts += np.bincount(labels_of(rows), rows[:, 1] if is_segmental else None, len(counts)).astype(np.int64)
    return counts


def label_priors(
    files: Paths, stream: str = "classes", *, floor: float = FLOOR, num_classes: int | None = None
) -> np.ndarray:
    """The relative frequency of each class, raised to at least ``floor`` and not normalised again."""
    _check_floor(floor)
    return _relative(label_counts(files, stream, num_classes=num_classes), floor)


def context_priors(files: Paths, streams: Sequence[str] = CONTEXT_STREAMS, *, floor: float = FLOOR) -> ContextPriors:
    """
    Relative frequencies for a factored hybrid model. A condition that never occurs gets a uniform distribution.

    :param streams: of the left context, the centre state and the right context
    """
    _check_floor(floor)
    if len(set(streams)) != 3:
        raise DataError(f"streams is {streams!r}; name the left context, the centre state and the right context")
    with HDFReader(files, streams) as reader:
        shape = tuple(_num_classes(reader, name, None) for name in streams)
        if np.prod(shape, dtype=float) > MAX_TABLE_CELLS:
            raise DataError(f"{streams} have {shape} classes, too many for a table; check the stream names")
        for name in streams[1:]:
            if (differs := np.flatnonzero(reader.lengths(name) != reader.lengths(streams[0]))).size:
                raise _error_at(reader, name, differs[0], f"its length differs from {streams[0]!r}; dump them together")
        counts = np.zeros(shape, np.int64)
        for labels in _rows(reader, lambda stream, rows: stream.check(rows)):
            counts += np.bincount(np.ravel_multi_index(labels, shape).ravel(), None, counts.size).reshape(shape)
    tables = counts.sum((1, 2)), counts.sum(2), counts.reshape(-1, shape[2])
    return ContextPriors(*(_relative(table, floor) for table in tables))


def posterior_priors(
    files: Paths, stream: str = "data", *, log_input: bool = False, floor: float = FLOOR
) -> np.ndarray:
    """
    The frame average of a stream of posteriors.

    :param log_input: the stream holds their natural logarithms
    """

    def probabilities(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(rows, dtype=np.float64) if log_input else rows

    def check(_: Stream, rows: np.ndarray) -> None:
        values = probabilities(rows)
        if not ((values >= 0) & (values <= 1.01)).all():
            raise DataError(f"its values are not {'log ' * log_input}probabilities; check the stream and log_input")

    _check_floor(floor)
    with HDFReader(files, [stream]) as reader:
        _require_dense(reader, stream)
        total = sum(probabilities(rows).sum(0, dtype=np.float64) for (rows,) in _rows(reader, check))
        return np.asarray(np.maximum(total / reader.lengths(stream).sum(), floor))


def write_log_priors(path: AnyPath, priors: np.ndarray) -> None:
    """Write the natural logarithms of a vector or matrix of priors as the XML that RASR reads."""
    if priors.ndim not in (1, 2):
        raise DataError(f"cannot write shape {priors.shape} to {path_of(path)}; RASR reads vectors and matrices")
    write_array(path_of(path), np.log(priors))


def _rows(reader: HDFReader, check: Callable[[Stream, np.ndarray], object]) -> Iterator[tuple[np.ndarray, ...]]:
    """The rows of each stream in blocks that are not empty, once checksums and values are found good."""
    first = next(iter(reader.streams))
    if not reader.lengths(first).any():
        raise DataError(f"{reader.files[0].path}: stream {first!r} has no frames; choose another")
    reader.verify()
    for positions, data in reader.blocks():
        for name, stream in reader.streams.items():
            if fault := data[name].first_fault(functools.partial(check, stream)):
                raise _error_at(reader, name, positions[fault[0]], fault[1])
        if len(data[first].values):
            yield tuple(rows.values for rows in data.values())


def _error_at(reader: HDFReader, stream: str, position: int, problem: object) -> DataError:
    return DataError(
        f"{reader.file_of(position).path}: stream {stream!r}, sequence {reader.tag(position)!r}: {problem}"
    )


def _check_finite(_: Stream, rows: np.ndarray) -> None:
    if not np.isfinite(rows).all():
        raise DataError("it holds NaN or infinity; leave the sequence out with i6-hdf convert --segments")


def _check_floor(floor: float) -> None:
    if not 0 < floor < 1:
        raise DataError(f"floor is {floor}; pass a probability between 0 and 1, such as {FLOOR}")


def _require_dense(reader: HDFReader, name: str) -> None:
    stream = reader.streams[name]
    if (stream.num_classes or 1) > 1 or stream.dtype.kind not in "biuf":
        raise DataError(f"{reader.files[0].path}: {stream!r} does not hold real numbers; choose a dense stream")


def _num_classes(reader: HDFReader, name: str, given: int | None) -> int:
    stream = reader.streams[name]
    holds_labels = stream.num_classes or (isinstance(stream, DenseStream) and stream.dtype.kind in "iu" and given)
    if not holds_labels or not 0 < (given or stream.dim) <= MAX_TABLE_CELLS:
        raise DataError(f"{reader.files[0].path}: {stream!r} has no usable classes; choose labels or pass num_classes")
    return given or stream.dim


def _relative(counts: np.ndarray, floor: float) -> np.ndarray:
    totals = counts.sum(-1, keepdims=True)
    return np.asarray(np.maximum(np.where(totals, counts / np.maximum(totals, 1), 1 / counts.shape[-1]), floor))


def write_array(path: str, array: np.ndarray) -> None:
    """Write a ``vector-f32`` or ``matrix-f32``."""
    if array.ndim == 1:
        element, size = "vector-f32", f'size="{len(array)}"'
    else:
        element, size = "matrix-f32", f'nRows="{array.shape[0]}" nColumns="{array.shape[1]}"'
    rows = (" ".join(f"{value:.20e}" for value in row) + "\n" for row in np.atleast_2d(array).tolist())
    write_text(path, ['<?xml version="1.0" encoding="UTF-8"?>\n', f"<{element} {size}>\n", *rows, f"</{element}>\n"])
