"""Priors from counting the labels of an alignment."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..streams import SparseStream, Stream
from ..support.files import Paths
from .priors import FLOOR, MAX_TABLE_CELLS, ContextPriors, check_floor
from .rows import checked_blocks

CONTEXT_STREAMS = ("pastLabel", "centerState", "futureLabel")


def label_counts(files: Paths, stream: str = "classes", *, num_classes: int | None = None) -> np.ndarray:
    """
    Return how many frames each class has.

    :param files: HDF files of any writer, or a dump's folder
    :param stream: the name of the labels; segments count with their durations
    :param num_classes: for files that do not declare it, such as those of ``RasrAlignmentDumpHDFJob``
    """
    with HDFReader(files, [stream]) as reader:
        stored = reader.streams[stream]
        counts = np.zeros(_num_classes(reader, stream, num_classes, "pass num_classes"), np.int64)
        counted = SparseStream(stream, len(counts), "int64")

        def checked(_: Stream, rows: np.ndarray) -> np.ndarray:
            counted.checked(stored.labels_in(rows).ravel())
            return rows.astype(np.int64)

        for (rows,) in checked_blocks(reader, checked):
            labels = stored.labels_in(rows).ravel()
            counts += np.bincount(labels, stored.durations_in(rows), len(counts)).astype(np.int64)
    return counts


def label_priors(
    files: Paths, stream: str = "classes", *, floor: float = FLOOR, num_classes: int | None = None
) -> np.ndarray:
    """
    Return the relative frequency of each class.

    :param files: HDF files of any writer, or a dump's folder
    :param stream: the name of the labels
    :param floor: smaller probabilities are raised to this, and not normalised again
    :param num_classes: for files that do not declare it
    """
    check_floor(floor)
    return _relative(label_counts(files, stream, num_classes=num_classes), floor)


def context_priors(files: Paths, streams: Sequence[str] = CONTEXT_STREAMS, *, floor: float = FLOOR) -> ContextPriors:
    """
    Return relative frequencies for a factored hybrid model. A condition that never occurs gets a uniform distribution.

    :param files: HDF files of any writer, or a dump's folder
    :param streams: the names of the left context, the centre state and the right context
    :param floor: smaller probabilities are raised to this, and not normalised again
    """
    check_floor(floor)
    if len(set(streams)) != 3:
        raise DataError(f"streams is {streams!r}; name the left context, the centre state and the right context")
    with HDFReader(files, streams) as reader:
        shape = tuple(_num_classes(reader, name, None, "convert the files with num_classes") for name in streams)
        if np.prod(shape, dtype=float) > MAX_TABLE_CELLS:
            raise DataError(f"{streams} have {shape} classes, too many for a table; check the stream names")
        for name in streams:
            if not (stream := reader.streams[name]).has_frames:
                raise DataError(f"{reader.files[0].path}: {stream} has no labels per frame; choose an alignment")
            differs = np.flatnonzero(reader.lengths(name, compact=True) != reader.lengths(streams[0], compact=True))
            if differs.size:
                where = reader.where(name, differs[0])
                raise DataError(f"{where}: its length differs from {streams[0]!r}; dump them together")
        counts = np.zeros(shape, np.int64)  # by left context, centre state and right context
        for labels in checked_blocks(reader, Stream.checked):
            cells = np.ravel_multi_index(tuple(labels), shape).ravel()
            counts += np.bincount(cells, minlength=counts.size).reshape(shape)
    return ContextPriors(
        left=_relative(counts.sum((1, 2)), floor),
        center=_relative(counts.sum(2), floor),
        right=_relative(counts.reshape(-1, shape[2]), floor),
    )


def _num_classes(reader: HDFReader, name: str, given: int | None, remedy: str) -> int:
    stream = reader.streams[name]
    # Other writers may store labels as plain integers.
    if not stream.num_classes and not (stream.has_time_axis and stream.dtype.kind in "iu"):
        raise DataError(f"{reader.files[0].path}: {stream} has no usable classes; choose a stream of labels")
    if given is None and not reader.declares_classes(name):
        raise reader.undeclared_classes(name, remedy)
    num_classes = stream.dim if given is None else given
    if not 0 < num_classes <= MAX_TABLE_CELLS:
        raise DataError(f"{reader.files[0].path}: no table can have {num_classes} classes; correct num_classes")
    return num_classes


def _relative(counts: np.ndarray, floor: float) -> np.ndarray:
    """Divide each row by its sum. A row without counts becomes uniform."""
    totals = counts.sum(-1, keepdims=True)
    shares = np.where(totals > 0, counts / np.maximum(totals, 1), 1 / counts.shape[-1])
    return np.asarray(np.maximum(shares, floor))
