"""Pictures of one sequence, and histograms of whole files."""

from __future__ import annotations

import zlib
from collections import Counter
from typing import Any

import numpy as np

from ..errors import DataError, require
from ..hdf.read.reader import HDFReader
from ..streams import Stream
from ..support.atomic import check_output_path, open_whole
from .show import find_sequence, label_runs

_MAX_NAMED_LABELS = 80
_CHARACTERS_ACROSS = 120


def plot_sequence(reader: HDFReader, tag: str, path: str) -> None:
    """Draw one sequence: features and matrices as images, samples as a waveform, and the labels under them."""
    _check_path(path)
    data = find_sequence(reader, tag)
    numeric = [stream for stream in reader.streams.values() if stream.dtype.kind in "biufc"]
    in_time = [stream for stream in numeric if stream.has_time_axis]
    streams = sorted(in_time, key=_is_drawn_as_labels) or numeric
    figure, axes = _figure([1 if _is_drawn_as_labels(stream) else 3 for stream in streams], 1)
    figure.suptitle(_plain(tag))
    for stream, (axis,) in zip(streams, axes):
        values = data[stream.name]
        axis.set_title(_plain(stream.name), loc="left", fontsize="medium")
        if not values.size:
            axis.text(0.5, 0.5, "empty", ha="center")
        elif _is_drawn_as_labels(stream):
            _draw_labels(axis, label_runs(stream, values))
        elif None in stream.shape:
            _draw_matrix(axis, values)
        else:
            _draw_frames(axis, np.atleast_1d(values))
    _save(figure, path)


def plot_histograms(reader: HDFReader, path: str) -> None:
    _check_path(path)
    figure, axes = _figure([2.5] * len(reader.streams), 2)
    for (name, stream), (left, right) in zip(reader.streams.items(), axes):
        left.hist(reader.lengths(name), bins=40)
        left.set(title=_plain(f"{name}: lengths"), ylabel="sequences")
        counts = _count_labels(reader, stream) if _has_classes(stream) else None
        if not counts:
            right.set_axis_off()
            continue
        size = max(stream.dim, max(counts) + 1)
        right.hist(list(counts), min(size, 500), (-0.5, size - 0.5), weights=list(counts.values()), log=True)
        right.set(title=_plain(f"{name}: labels"), ylabel="count")
        if stream.labels and size == stream.dim <= _MAX_NAMED_LABELS // 2:
            right.set_xticks(range(size), map(_plain, stream.labels), rotation=90, fontsize="x-small")
    _save(figure, path)


def _count_labels(reader: HDFReader, stream: Stream) -> Counter[int]:
    counts: Counter[int] = Counter()
    for _, data in reader.blocks(streams=[stream.name]):
        labels, times = np.unique(stream.labels_in(data[stream.name].values), return_counts=True)
        counts.update(dict(zip(labels.tolist(), times.tolist())))
    return counts


def _has_classes(stream: Stream) -> bool:
    return (stream.num_classes or 1) > 1  # Other writers declare 1 class for audio.


def _is_drawn_as_labels(stream: Stream) -> bool:
    return _has_classes(stream) and None not in stream.shape


def _draw_frames(axis: Any, values: np.ndarray) -> None:
    """Draw time from left to right: one or two values per frame as curves, and more as an image."""
    frames = _as_rows(values)
    if frames.shape[1] <= 2:
        axis.plot(frames, linewidth=0.6)
    else:
        axis.imshow(frames.T, aspect="auto", origin="lower", extent=(0, len(frames), 0, frames.shape[1]))
    axis.set_xlim(0, len(frames))


def _draw_matrix(axis: Any, values: np.ndarray) -> None:
    """Draw two variable axes as a matrix is printed, so that a picture is upright. (A, B, D) gives D side by side."""
    axis.imshow(_as_rows(np.moveaxis(values, 1, -1)), aspect="auto")


def _as_rows(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "c":
        values = np.abs(values)
    return np.ma.masked_invalid(values.astype(np.float64).reshape(len(values), -1))


def _draw_labels(axis: Any, runs: list[tuple[str, int]]) -> None:
    """Draw a bar for each run. A label's colour follows from its name, so it is the same in every picture."""
    palette = require("matplotlib", "plot").colormaps["tab20"]
    edges = np.cumsum([0] + [duration for _, duration in runs])
    colors = [palette(zlib.crc32(name.encode()) % palette.N, alpha=0.6) for name, _ in runs]
    axis.broken_barh(list(zip(edges, np.diff(edges))), (0, 1), facecolors=colors, edgecolor="white", linewidth=0.5)
    for (name, duration), start in zip(runs, edges):
        if duration * 2 * _MAX_NAMED_LABELS >= edges[-1]:  # A narrower bar has no room for a name.
            rotation = 90 if len(name) * edges[-1] > _CHARACTERS_ACROSS * duration else 0
            axis.text(start + duration / 2, 0.5, _plain(name), ha="center", va="center", rotation=rotation, size=8)
    axis.set(xlim=(0, edges[-1]), ylim=(0, 1), yticks=[])


def _figure(heights: list[Any], columns: int) -> tuple[Any, Any]:
    if not heights:
        raise DataError("there is no numeric stream to plot; choose another")
    figure = require("matplotlib.figure", "plot").Figure((11, 0.5 + 0.9 * sum(heights)), layout="constrained")
    return figure, figure.subplots(len(heights), columns, squeeze=False, height_ratios=heights)


def _plain(text: str) -> str:
    """Keep matplotlib from reading text between dollar signs as a formula."""
    return text.replace("$", r"\$")


def _check_path(path: str) -> None:
    if not path.lower().endswith((".png", ".pdf", ".svg")):
        raise DataError(f"cannot save a picture as {path}; end its name in .png, .pdf or .svg")
    check_output_path(path)


def _save(figure: Any, path: str) -> None:
    with open_whole(path) as file:
        figure.savefig(file, format=path[-3:].lower())
