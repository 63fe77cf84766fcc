"""A dump's folder: the names of its files, and the report that seals its shards."""

from __future__ import annotations

import itertools
import json
import os
import re
from typing import Any, Iterable, Sequence

from ..errors import DataError
from ..support.files import Paths, as_list, path_of
from .read.handle import shard_checksum

REPORT = "report.json"
SEGMENTS = "segments"
EXCLUDED = "excluded_segments"
SEQ_LENS = "seq_lens.py"
UNFINISHED = ".i6-hdf-unfinished"
"""Marks the folder of a dump that is being written outside Sisyphus."""


def shard_path(folder: str, number: int) -> str:
    return os.path.join(folder, f"data.hdf.{number}")


def output_names(num_shards: int) -> list[str]:
    """Return the names of all files of a finished dump, the report last."""
    shards = [shard_path("", number) for number in range(num_shards)]
    lists = [f"{SEGMENTS}.{number}" for number in range(num_shards)]
    return [*shards, *lists, SEGMENTS, EXCLUDED, SEQ_LENS, REPORT]


def shard_numbers(folder: str) -> list[int]:
    matches = (re.fullmatch(r"data\.hdf\.(0|[1-9]\d*)", name) for name in os.listdir(folder))
    return sorted(int(match[1]) for match in matches if match)


def expand_folders(paths: Paths) -> list[str]:
    """Return the paths, with each folder replaced by its shards, which must be the whole of one dump."""
    files = []
    for path in map(path_of, as_list(paths)):
        files += _whole_dump(path) if os.path.isdir(path) else [path]
    return files


def _whole_dump(folder: str) -> list[str]:
    remedy = "run the dump again, or name the files that you mean"
    numbers, report = shard_numbers(folder), read_report(folder)
    paths = [shard_path(folder, number) for number in numbers]
    if report is None and os.path.exists(os.path.join(folder, UNFINISHED)):
        raise DataError(f"the dump in {folder} is unfinished; run it again, or name the files that you mean")
    if not paths:
        raise DataError(f"{folder} holds no data.hdf.* files; pass a dump's folder, or the HDF files themselves")
    if report is None and any(map(shard_checksum, paths)):  # Other writers' folders have no report.
        state = "damaged" if os.path.exists(os.path.join(folder, REPORT)) else "missing"
        raise DataError(
            f"{os.path.join(folder, REPORT)} is {state}, so these shards may be only a part of their dump; "
            "wait until it has finished, copy all of it, or name the files that you mean"
        )
    count = len(numbers) if report is None else len(report["shards"])
    if missing := set(range(count)) - set(numbers):
        raise DataError(f"{shard_path(folder, min(missing))} is missing; {remedy}")
    if len(paths) > count:
        raise DataError(f"{paths[count]} is not of this dump, whose report lists {count} shard(s); remove it")
    for number, checksum in reported_checksums(report).items():
        if (found := shard_checksum(paths[number])) is None:
            raise DataError(f"{paths[number]} is cut short, corrupt or from another writer; {remedy}")
        if found != checksum:
            raise DataError(f"{paths[number]} is not of this dump: its checksum differs from the report; {remedy}")
    return paths


def read_report(folder: str) -> dict[str, Any] | None:
    """Return the report of a finished dump, or None if the folder has none that can be read."""
    try:
        with open(os.path.join(folder, REPORT), encoding="utf-8") as file:
            report = dict(json.load(file))
        report["shards"] = [dict(shard) for shard in report["shards"]]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return report


def reports_of(paths: Sequence[str], trust_unsealed: bool = False) -> list[dict[str, Any]]:
    """Return the reports of the dumps that the files are shards of, with an empty one for any other file."""
    reports = []
    for folder, shards in itertools.groupby(map(os.path.realpath, paths), os.path.dirname):
        report = read_report(folder) or {"shards": []}
        checksums = set(reported_checksums(report).values())
        is_theirs = all(shard_checksum(path) in checksums for path in shards) if checksums else trust_unsealed
        reports.append(report if is_theirs else {})
    return reports


def common_groups(names: Iterable[str], groups_by_dump: Iterable[Sequence[Sequence[str]]]) -> list[set[str]]:
    """Return the groups among these streams whose lengths are equal in every dump."""
    groups = [set(names)]
    for own in groups_by_dump:
        groups = [group & set(other) for group in groups for other in own if group & set(other)]
    return groups


def reported_checksums(report: dict[str, Any] | None) -> dict[int, str]:
    """Return each shard's checksum by its number. A report of format version 1 may have none."""
    if report is None:
        return {}
    return {number: shard["checksum"] for number, shard in enumerate(report["shards"]) if "checksum" in shard}
