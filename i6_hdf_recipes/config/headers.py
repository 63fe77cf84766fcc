"""Reads what a config must know about streams, from a dump's report or from the files of any writer."""

from __future__ import annotations

import functools
import json
import numbers
import os
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from ..dump.rasr import holds_samples
from ..errors import DataError, check_choice
from ..hdf.read.reader import HDFReader
from ..streams import Stream
from ..streams.base import READERS
from ..streams.describe import stream_from_description
from ..support.hashing import resolved

FIELDS = ("dim", "shape", "dtype", "sparse")
"""The keys of an entry of ``extern_data``."""


@dataclass(frozen=True)
class Header:
    """The streams of one set of files."""

    path: str
    """The report or the first file, for messages."""
    streams: dict[str, Stream]
    equal_lengths: Sequence[Sequence[str]] = ()
    """The groups of streams whose lengths a dump has checked to be equal."""
    dims: Mapping[str, int | None] = field(default_factory=dict)
    """The user's numbers of classes."""
    foreign: bool = False
    """Whether another writer made the files."""
    readers: Sequence[str] = READERS
    """The readers that can open the files."""

    def template(self, name: str, reader: str) -> dict[str, Any]:
        """
        Return a stream's entry of ``extern_data``.

        :param name: the stream's name in the files
        :param reader: the reader, on which the shape depends
        """
        if reader not in self.readers:
            raise DataError(f"{self.path} lacks the layout that the reader {reader!r} needs; use the reader 'fast'")
        stream = self.streams[name]
        template = stream.template(reader)
        if name in self.dims:
            return self._with_given_dim(stream, template, self.dims[name])
        # SimpleHDFWriter declares the dim 1 when it was given none.
        if self.foreign and stream.sparse and stream.num_classes == 1:
            raise DataError(
                f"{self.path} does not declare how many classes stream {name!r} has; pass "
                f"HDFData(files, dims={{{name!r}: number}}), with None if its values are no classes"
            )
        return template

    def _with_given_dim(self, stream: Stream, template: dict[str, Any], dim: int | None) -> dict[str, Any]:
        if dim is None:
            last_axis = template["shape"][-1] if template["shape"] else None
            return {**template, "dim": last_axis, "sparse": False}
        if not isinstance(dim, numbers.Integral) or dim < 1:
            raise DataError(f"dims gives {dim!r} for stream {stream.name!r}; pass a number of classes, or None")
        if stream.dtype.kind not in "iu":
            if dim == template["dim"]:
                return template
            raise DataError(
                f"{self.path}: stream {stream.name!r} holds {stream.dtype} of shape {template['shape']}, "
                f"which does not fit the dim {dim}; leave it out of dims"
            )
        if stream.sparse and dim < template["dim"]:
            raise DataError(
                f"{self.path} declares {template['dim']} classes for stream {stream.name!r}, more than the {dim} "
                "in dims; check that these are the right files"
            )
        return {**template, "dim": int(dim), "sparse": True}


def read_report(path: str, chosen: Sequence[str] | None, planned_groups: Sequence[Sequence[str]]) -> Header:
    """
    Describe the streams of a finished dump.

    :param path: its ``report.json``
    :param chosen: the streams to describe, or None for all. They keep the order of the report.
    :param planned_groups: the streams that the dump's recipe holds to equal lengths
    """
    with open(path, encoding="utf-8") as file:
        report = json.load(file)
    streams = {name: stream_from_description(description) for name, description in report["streams"].items()}
    groups = report.get("same_length")
    if groups is None:
        groups = _groups_of_release_1(planned_groups, report["streams"], streams)
    return Header(path, _only(chosen, streams, path), groups)


def read_file_headers(
    paths: Sequence[str], chosen: tuple[str, ...] | None, dims: Mapping[str, Any], restore_shapes: bool
) -> Header:
    """
    Describe the streams of any HDF files, without reading their values.

    :param paths: files with the same streams
    :param chosen: the streams to describe, or None for all. They keep the order of the files.
    :param dims: numbers of classes by stream; each may be a delayed value
    :param restore_shapes: as in ``HDFReader``
    """
    stamps = tuple((stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths))
    streams, stored_names, foreign, readers = _open(tuple(paths), stamps, chosen, restore_shapes)
    for name in dims:
        check_choice(f"{paths[0]}: the stream in dims", name, stored_names)
    return Header(paths[0], streams, dims=resolved(dims), foreign=foreign, readers=readers)


@functools.lru_cache(maxsize=32)
def _open(
    paths: tuple[str, ...], _stamps: object, chosen: tuple[str, ...] | None, restore_shapes: bool
) -> tuple[dict[str, Stream], list[str], bool, list[str]]:
    """Open the files once for the many delayed values of a config. The stamps keep a changed file out of the cache."""
    with HDFReader(paths, chosen, allow_repeated_tags=True, restore_shapes=restore_shapes) as reader:
        stored_names = list(reader.files[0].streams)
        streams = {name: reader.streams[name] for name in stored_names if name in reader.streams}
        readers = ["fast"]
        if all(file.has_flat_layout for file in reader.files):
            readers.append("hdf")
        if all(file.has_nextgen_layout for file in reader.files):
            readers.append("nextgen")
        return streams, stored_names, reader.files[0].description is None, readers


def _only(chosen: Sequence[str] | None, streams: dict[str, Stream], path: str) -> dict[str, Stream]:
    if chosen is None:
        return streams
    for name in chosen:
        check_choice(f"{path}: the stream", name, streams)
    return {name: stream for name, stream in streams.items() if name in chosen}


def _groups_of_release_1(
    planned_groups: Sequence[Sequence[str]], described: Mapping[str, Any], streams: Mapping[str, Stream]
) -> list[list[str]]:
    """
    Work out the groups of equal length for a report that does not list them.

    A RASR dump exempts 16-bit samples from its check, which its recipe cannot know. Two streams that the recipe links
    only through such samples can differ too, so the streams of a group must also have the same number of rows in all.
    """
    groups: dict[tuple[int, int], list[str]] = {}
    for number, names in enumerate(planned_groups):
        for name in names:
            if not holds_samples(streams[name]):
                groups.setdefault((number, described[name]["rows"]), []).append(name)
    return list(groups.values())
