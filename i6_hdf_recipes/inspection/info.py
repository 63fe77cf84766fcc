"""A summary of HDF files, from their indices alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..hdf.read.file import HDFFile
from ..hdf.read.reader import HDFReader
from ..support.files import Paths, first_of
from .stock import stock_reader_problems

_MEASURES: dict[str, Any] = {"min": np.min, "mean": np.mean, "median": np.median, "max": np.max}
_HEADINGS = ["stream", "kind", "shape", "dtype", "classes", "rows", *_MEASURES]


def info(files: Paths) -> dict[str, Any]:
    """
    Return the streams, counts and length statistics of files, and which stock readers open each.

    :param files: HDF files with the same streams, or the folders of dumps
    """
    with HDFReader(files, allow_repeated_tags=True, restore_shapes=True) as reader:
        described = [_file_summary(file) for file in reader.files]
        return {
            "num_sequences": len(reader),
            "first_tag": next(iter(reader), None),
            "streams": {name: _stream_summary(reader, name) for name in reader.streams},
            "readers": {name: all(file["readers"][name] for file in described) for name in described[0]["readers"]},
            "files": described,
        }


def format_info(summary: dict[str, Any]) -> str:
    files = summary["files"]
    versions = {file["format_version"] for file in files}
    origins = sorted("from another writer" if version is None else f"format version {version}" for version in versions)
    megabytes = sum(file["bytes"] for file in files) / 1e6
    lines = [
        first_of([file["path"] for file in files]),
        f"{summary['num_sequences']} sequences, {megabytes:.1f} MB, {' or '.join(origins)}",
        f"first tag: {summary['first_tag']}",
        "",
    ]
    table = [_HEADINGS, *(_table_row(stream, None in versions) for stream in summary["streams"].values())]
    widths = [max(map(len, column)) for column in zip(*table)]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines.append("")
    for name, stream in summary["streams"].items():
        if "sample_rate" in stream:
            encoding = f", encoded as {stream['codec']}" if "codec" in stream else ""
            lines.append(f"{name}: audio at {stream['sample_rate']} Hz{encoding}")
    for reader in summary["readers"]:
        problems = [file["reader_problems"][reader] for file in files if not file["readers"][reader]]
        lines.append(f"{reader}: cannot open it ({problems[0]})" if problems else f"{reader}: opens it")
    return "\n".join(lines)


def _stream_summary(reader: HDFReader, name: str) -> dict[str, Any]:
    stream, lengths = reader.streams[name], reader.lengths(name, compact=True)
    return {
        **stream.describe(),
        "dim": stream.dim,
        "sparse": stream.sparse,
        "has_labels": stream.labels is not None,
        "rows": int(lengths.sum()),
        "lengths": {key: measure(lengths).item() for key, measure in _MEASURES.items()} if len(lengths) else None,
    }


def _file_summary(file: HDFFile) -> dict[str, Any]:
    problems = stock_reader_problems(file)
    return {
        "path": file.path,
        "bytes": file.handle.size,
        "num_sequences": len(file),
        "format_version": file.description["format_version"] if file.description else None,
        "readers": {name: problem is None for name, problem in problems.items()},
        "reader_problems": {name: problem for name, problem in problems.items() if problem},
    }


def _table_row(stream: dict[str, Any], has_other_writer: bool) -> list[str]:
    axes = ["T"] if stream["time_axis"] else []
    axes += [str(size or "any") for size in stream["shape"]]
    classes = stream["num_classes"] or "-"
    if classes == 1 and has_other_writer:  # Other writers declare 1 class if they do not know the number.
        classes = "undeclared"
    lengths = ["-"] * len(_MEASURES)
    if (stream["time_axis"] or stream["kind"] == "string") and stream["lengths"]:
        lengths = [f"{round(value, 1):.12g}" for value in stream["lengths"].values()]
    shape = f"({', '.join(axes)})"
    return [stream["name"], stream["kind"], shape, stream["dtype"], str(classes), str(stream["rows"]), *lengths]
