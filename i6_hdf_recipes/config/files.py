"""What a config must know about some files: from a dump's report, or from the files of any writer."""

from __future__ import annotations

import functools
import itertools
import json
import numbers
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Sequence, Tuple

from .._sisyphus import tk
from ..dump.rasr import holds_samples
from ..errors import DataError, check_choice
from ..hdf.read.reader import HDFReader
from ..hdf.shards import common_groups, expand_folders, reports_of
from ..streams import Stream
from ..streams.base import READERS
from ..streams.describe import stream_from_description
from ..support.hashing import resolved


@dataclass(frozen=True, eq=False)
class Files:
    """Files that hold the same streams: a dump job's shards, or the files of any writer."""

    paths: tuple[tk.Path, ...]
    report: tk.Path | None = None
    """Only a dump job has this, and the next two."""
    layout: str | None = None
    names: tuple[str, ...] | None = None
    planned_groups: Sequence[Sequence[str]] = ()
    """The streams that the job's recipe holds to equal lengths."""
    dims: dict[str, Any] = field(default_factory=dict)
    restore_shapes: bool = False
    chosen: tuple[str, ...] | None = None

    def known_names(self) -> tuple[str, ...] | None:
        return self.chosen or self.names

    def described_by(self) -> tuple[tk.Path, ...]:
        return self.paths if self.report is None else (self.report,)


Side = Tuple[Files, ...]
"""One side of a join: the files of each corpus of a concat."""


class Header(NamedTuple):
    side: Side
    path: str
    """The report or the first file, for messages."""
    streams: dict[str, Stream]
    """The chosen ones, in the order of the files."""
    stored_names: list[str]
    foreign: bool = False
    readers: Sequence[str] = READERS
    """Those that can open the files."""

    def template(self, name: str, reader: str) -> dict[str, Any]:
        """Return a stream's entry of ``extern_data``, with the user's number of classes."""
        if reader not in self.readers:
            raise DataError(f"{self.path} lacks the layout that the reader {reader!r} needs; use the reader 'fast'")
        stream = self.streams[name]
        template = stream.template(reader)
        dims = {resolved(files.dims[name]) for files in self.side if name in files.dims}
        if not dims:
            if self.foreign and stream.sparse and stream.num_classes == 1:  # SimpleHDFWriter's way to declare none
                remedy = f"pass HDFData(files, dims={{{name!r}: number}}), with None if its values are no classes"
                with open_side(self.side) as files:
                    raise files.undeclared_classes(name, remedy)
            return template
        dim = dims.pop()
        if dims:
            raise DataError(f"the corpora of a concat have different dims for stream {name!r}; give both the same")
        if dim is None:
            return {**template, "dim": template["shape"][-1] if template["shape"] else None, "sparse": False}
        if not isinstance(dim, numbers.Integral) or dim < 1:
            raise DataError(f"dims gives {dim!r} for stream {name!r}; pass a number of classes, or None")
        if stream.dtype.kind not in "iu":
            if dim == template["dim"]:
                return template
            raise DataError(
                f"{self.path}: stream {name!r} holds {stream.dtype} of shape {template['shape']}, "
                f"which does not fit the dim {dim}; leave it out of dims"
            )
        if stream.sparse and dim < template["dim"]:
            raise DataError(
                f"{self.path} declares {template['dim']} classes for stream {name!r}, more than the {dim} "
                "in dims; check that these are the right files"
            )
        return {**template, "dim": int(dim), "sparse": True}


def paths_of(side: Side) -> list[str]:
    return expand_folders([path for files in side for path in files.paths])


def open_side(side: Side, paths: Sequence[str] | None = None) -> HDFReader:
    """Open the chosen streams of all files, or of those given. The reader refuses files that do not go together."""
    chosen = next((files.chosen for files in side if files.chosen), None)
    return HDFReader(paths or paths_of(side), chosen, allow_repeated_tags=True, restore_shapes=side[0].restore_shapes)


def header_of(side: Side, with_labels: bool = False) -> Header:
    """Describe the streams without reading their values. A report lacks the names of classes."""
    paths = [path for files in side for path in files.described_by()]
    for path in paths:
        if not path.available():
            raise DataError(
                f"{path.get_path()} is not written yet; check the path, or use this value in a job, such as a training"
            )
    stamps = tuple((stat.st_size, stat.st_mtime_ns) for stat in (os.stat(path.get_path()) for path in paths))
    return _header_of(side, with_labels, stamps)


@functools.lru_cache(maxsize=32)
def _header_of(side: Side, with_labels: bool, _stamps: object) -> Header:
    """Read once for the many delayed values of a config. The stamps keep a changed file out of the cache."""
    first = side[0]
    if len(side) == 1 and first.report is not None and not with_labels:
        path = first.report.get_path()
        described = _load(path)["streams"]
        for name in first.chosen or ():
            check_choice(f"{path}: the stream", name, described)
        streams = {name: described[name] for name in described if name in (first.chosen or described)}
        return Header(side, path, {name: stream_from_description(streams[name]) for name in streams}, list(described))

    # A dump has checked that its shards agree, so one stands for all.
    paths = [path for files in side for path in paths_of((files,))[: None if files.report is None else 1]]
    with open_side(side, paths) as reader:
        for name in itertools.chain(*(files.dims for files in side)):
            check_choice(f"{paths[0]}: the stream in dims", name, reader.files[0].streams)
        stored_names = list(reader.files[0].streams)
        readers = ["fast"]
        if all(file.has_flat_layout for file in reader.files):
            readers.append("hdf")
        if all(file.has_nextgen_layout for file in reader.files):
            readers.append("nextgen")
        streams = {name: reader.streams[name] for name in stored_names if name in reader.streams}
        return Header(side, paths[0], streams, stored_names, reader.files[0].description is None, readers)


@functools.lru_cache(maxsize=32)
def checked_groups(side: Side) -> list[set[str]]:
    """Return the groups of streams whose lengths were checked to be equal by the dump of each file."""
    groups = []
    for files in side:
        if files.report is None:
            reports = reports_of(paths_of((files,)), trust_unsealed=bool(files.planned_groups))
        else:
            reports = [_load(files.report.get_path())]
        for report in reports:
            stated = report.get("same_length")
            groups.append(
                _groups_by_rows(files.planned_groups, report.get("streams", {})) if stated is None else stated
            )
    return common_groups(header_of(side).stored_names, groups)


def _groups_by_rows(planned_groups: Sequence[Sequence[str]], described: dict[str, Any]) -> list[list[str]]:
    """
    Work out the groups for a report of format version 1, which does not list them.

    A RASR dump exempts 16-bit samples from its check, which its recipe cannot know. Two streams that the recipe links
    only through such samples can differ too, so the streams of a group must also have the same number of rows in all.
    """
    groups: dict[tuple[int, int], list[str]] = {}
    for number, names in enumerate(planned_groups):
        for name in names:
            if name in described and not holds_samples(stream_from_description(described[name])):
                groups.setdefault((number, described[name]["rows"]), []).append(name)
    return list(groups.values())


def _load(report: str) -> Any:
    with open(report, encoding="utf-8") as file:
        return json.load(file)
