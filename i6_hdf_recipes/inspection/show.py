"""One sequence as text."""

from __future__ import annotations

import difflib
import itertools
import sys
from typing import Any

import numpy as np

from ..errors import DataError, accents_hint
from ..hdf.read.reader import HDFReader
from ..streams import Stream

_TAGS_TO_SUGGEST_FROM = 10_000


def find_sequence(reader: HDFReader, tag: str) -> dict[str, Any]:
    """Return the arrays of a sequence, or raise a :class:`DataError` that suggests similar tags."""
    if tag not in reader:
        sample = list(itertools.islice(reader, _TAGS_TO_SUGGEST_FROM))
        similar = difflib.get_close_matches(tag, sample) or sample[:3]
        hint = accents_hint(tag, reader)
        raise DataError(f"{reader.files[0].path} has no sequence {tag!r}{hint}; try one of {similar}")
    return reader[tag]


def label_runs(stream: Stream, values: np.ndarray) -> list[tuple[str, int]]:
    """Return the name and duration of each segment, or of each stretch of frames with equal labels."""
    durations = stream.durations_in(values)
    if durations is not None:
        names = [_name(stream, label) for label in stream.labels_in(values).tolist()]
        return list(zip(names, durations.tolist()))
    frames = [np.ravel(frame).tolist() for frame in np.atleast_1d(values)]
    return [("|".join(_name(stream, label) for label in row), len(list(run))) for row, run in itertools.groupby(frames)]


def format_sequence(reader: HDFReader, tag: str, full: bool = False) -> str:
    lines = [tag]
    for name, values in find_sequence(reader, tag).items():
        stream = reader.streams[name]
        if isinstance(values, str):
            lines += ["", f"{name}: string", repr(values)]
            continue
        if values.dtype.kind in "OS":  # another writer's strings
            values = np.char.decode(values.astype(bytes), "utf-8", "backslashreplace")
        lines += ["", f"{name}: {values.dtype} {values.shape}"]
        lines.append(np.array2string(values, max_line_width=120, threshold=sys.maxsize if full else 1000))
        if stream.labels is not None:
            runs = label_runs(stream, values)
            lines.append("labels: " + " ".join(label if count == 1 else f"{label}*{count}" for label, count in runs))
    return "\n".join(lines)


def _name(stream: Stream, label: int) -> str:
    """Return the name of a class, or its number if it has none or an empty one."""
    if stream.labels and 0 <= label < len(stream.labels) and stream.labels[label]:
        return stream.labels[label]
    return str(label)
