"""A summary of HDF files, from their indices alone."""

from __future__ import annotations

__all__ = ["format_info", "info"]

from typing import Any

import numpy as np

from ..hdf.read.reader import HDFReader
from ..support.files import Paths
from .stock import stock_reader_problems


def info(files: Paths) -> dict[str, Any]:
    """Streams, counts and length statistics of files with the same streams, and which stock readers open each."""
    with HDFReader(files, allow_repeated_tags=True) as reader:
        streams = {}
        for name, stream in reader.streams.items():
            lengths = reader.lengths(name)
            measures: dict[str, Any] = {"min": np.min, "mean": np.mean, "median": np.median, "max": np.max}
            streams[name] = {
                **stream.describe(),
                "dim": stream.dim,
                "sparse": stream.sparse,
                "has_labels": stream.labels is not None,
                "rows": int(lengths.sum()),
                "lengths": {key: of(lengths).item() for key, of in measures.items()} if len(lengths) else None,
            }
        described: list[dict[str, Any]] = []
        for file in reader.files:
            problems = stock_reader_problems(file)
            described.append(
                {
                    "path": file.path,
                    "bytes": file.handle.size,
                    "num_sequences": len(file.tags),
                    "format_version": file.description["format_version"] if file.description else None,
                    "readers": {name: problem is None for name, problem in problems.items()},
                    "reader_problems": {name: problem for name, problem in problems.items() if problem},
                }
            )
        readers = {name: all(file["readers"][name] for file in described) for name in described[0]["readers"]}
        first_tag = next(iter(reader), None)
        return {
            "num_sequences": len(reader),
            "first_tag": first_tag,
            "streams": streams,
            "readers": readers,
            "files": described,
        }


def format_info(summary: dict[str, Any]) -> str:
    files = summary["files"]
    versions = {file["format_version"] for file in files}
    lines = [
        files[0]["path"] + (f" and {len(files) - 1} more files" if len(files) > 1 else ""),
        f"{summary['num_sequences']} sequences, {sum(file['bytes'] for file in files) / 1e6:.1f} MB, "
        + " or ".join(sorted("from another writer" if v is None else f"format version {v}" for v in versions)),
        f"first tag: {summary['first_tag']}",
        "",
    ]
    table = [["stream", "kind", "shape", "dtype", "classes", "rows", "min", "mean", "median", "max"]]
    for name, stream in summary["streams"].items():
        shape = ", ".join(["T"] * stream["time_axis"] + [str(size) for size in stream["shape"]])
        lengths = [f"{round(value, 1):.12g}" for value in (stream["lengths"] or {}).values()]
        classes = "undeclared" if stream["num_classes"] == 1 and None in versions else stream["num_classes"] or "-"
        row = [name, stream["kind"], f"({shape})", stream["dtype"], classes, stream["rows"]]
        table.append([*map(str, row), *(lengths if stream["time_axis"] and lengths else "----")])
    widths = [max(map(len, column)) for column in zip(*table)]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table] + [""]
    for reader in summary["readers"]:
        problem = next((file["reader_problems"][reader] for file in files if not file["readers"][reader]), None)
        lines.append(f"{reader}: " + ("opens it" if problem is None else f"cannot open it ({problem})"))
    return "\n".join(lines)
