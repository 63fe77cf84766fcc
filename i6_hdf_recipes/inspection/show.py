"""One sequence as text."""

from __future__ import annotations

__all__ = ["find_sequence", "format_sequence", "label_runs"]

import difflib
import itertools
import sys

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..streams import SegmentAlignmentStream, Stream


def find_sequence(reader: HDFReader, tag: str) -> dict[str, np.ndarray]:
    if tag not in reader:
        sample = list(itertools.islice(reader, 10000))
        similar = difflib.get_close_matches(tag, sample) or sample[:3]
        raise DataError(f"{reader.files[0].path} has no sequence {tag!r}; try one of {similar}")
    return reader[tag]


def label_runs(stream: Stream, values: np.ndarray) -> list[tuple[str, int]]:
    """The name and duration of each segment, or of each stretch of equal labels."""
    if isinstance(stream, SegmentAlignmentStream):
        return [(_name(stream, label), duration) for label, duration in values.tolist()]
    frames = values.reshape(-1, int(np.prod(stream.shape))).tolist()
    return [("|".join(_name(stream, label) for label in row), len(list(run))) for row, run in itertools.groupby(frames)]


def format_sequence(reader: HDFReader, tag: str, full: bool = False) -> str:
    """:param full: print large arrays whole"""
    lines = [tag]
    for name, values in find_sequence(reader, tag).items():
        stream = reader.streams[name]
        lines += ["", f"{name}: {values.dtype} {values.shape}"]
        lines.append(np.array2string(values, max_line_width=120, threshold=sys.maxsize if full else 1000))
        if stream.labels is not None:
            runs = label_runs(stream, values)
            lines.append("labels: " + " ".join(label if count == 1 else f"{label}*{count}" for label, count in runs))
    return "\n".join(lines)


def _name(stream: Stream, label: int) -> str:
    return (stream.labels[label] if stream.labels and 0 <= label < len(stream.labels) else "") or str(label)
