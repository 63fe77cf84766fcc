"""Decides which tags are written, and to which shard."""

from __future__ import annotations

__all__ = ["Plan", "Shard", "make_plan"]

import os
import warnings
from dataclasses import dataclass

import numpy as np

from ..errors import DataError, DataWarning, MissingFileError
from ..hdf.layout import check_nextgen_tags, check_streams
from ..sources.index import Index, Scan
from ..streams import Stream
from ..support.arrays import offsets_of
from ..support.atomic import explain_full_disk
from ..support.files import path_of
from ..support.tags import find_tags, first_repeat, pack_tags, read_tags, unpack_tags
from .lengths import LengthMatch
from .recipe import Recipe


@dataclass
class Shard:
    """All that is needed to write one file."""

    number: int
    tags: np.ndarray
    indices: list[Index]
    """One per source."""
    match_lengths: list[LengthMatch]


@dataclass
class Plan:
    shards: list[Shard]
    excluded: dict[str, str]
    """Wanted tags that are in no shard, with the reason."""
    warnings: list[str]
    files: list[str]
    """Input files that the recipe does not name."""


def make_plan(recipe: Recipe, workdir: str) -> Plan:
    """Index all sources. Errors that do not depend on the values show here, before anything is written."""
    with explain_full_disk(os.path.abspath(workdir)), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        plan = _make_plan(recipe, workdir)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)
    plan.warnings = [str(warning.message) for warning in caught if warning.category is DataWarning]
    return plan


def _make_plan(recipe: Recipe, workdir: str) -> Plan:
    for path in map(path_of, recipe.segments):
        if not os.path.exists(path):
            raise MissingFileError(f"the segment list {path} does not exist; pass files with one tag per line")
    lists = [read_tags(path) for path in recipe.segments]
    wanted = np.concatenate(lists) if lists else None
    asking = ", ".join(map(path_of, recipe.segments[:3])) + (", ..." if len(lists) > 3 else "")
    if wanted is not None:
        _check_unique(wanted, asking)
    indices, scans = [], []
    for number, source in enumerate(recipe.sources):
        folder = os.path.join(os.path.abspath(workdir), f"source.{number}")
        os.makedirs(folder, exist_ok=True)
        scan = Scan(folder, wanted)
        index = source.index(scan)
        scan.excluded.update(getattr(index, "excluded", {}))
        scans.append(scan)
        _check_unique(index.tags, index.origin, wanted)
        if wanted is None:
            wanted, asking = index.tags, index.origin
        indices.append(index)
    if wanted is None or not len(wanted):
        raise DataError(f"{asking} lists no sequences, and RETURNN cannot open an empty file; check the input")
    streams: list[Stream] = [stream for index in indices for stream in index.streams]
    check_streams(streams, recipe.layout)
    matches = [match for given in recipe.match_lengths if (match := given.for_streams(streams))]

    rows = [find_tags(wanted, index.tags) for index in indices]
    reasons: dict[int, str] = {}
    for index, scan, found in zip(indices, scans, rows):
        reasons = {**_exclusions(wanted, asking, index, scan, found, recipe.on_missing), **reasons}
    is_kept = np.ones(len(wanted), bool)
    is_kept[list(reasons)] = False
    kept = np.flatnonzero(is_kept)
    excluded = {wanted[position].decode(): reasons[position] for position in sorted(reasons)}

    if len(lists) > 1:
        parts = np.split(kept, kept.searchsorted(offsets_of(np.array([len(tags) for tags in lists]))[1:-1]))
    else:
        parts = np.array_split(kept, min(recipe.num_shards, len(kept) + 1))
    shards = []
    for number, part in enumerate(parts):
        if not len(part):
            raise _empty_shard(recipe, number, len(kept), excluded)
        tags = wanted[part]
        if recipe.layout == "nextgen":
            check_nextgen_tags(tags)
        shards.append(Shard(number, tags, [i[found[part]] for i, found in zip(indices, rows)], matches))
    return Plan(shards, excluded, [], [file for index in indices for file in index.sequence_files()])


def _check_unique(tags: np.ndarray, origin: str, wanted: np.ndarray | None = None) -> None:
    if not (repeat := first_repeat(tags)):
        return
    if wanted is None:
        raise DataError(f"{origin}: the tag {tags[repeat[0]].decode()!r} occurs twice; remove or rename one")
    _check_unique(tags[find_tags(tags, wanted) >= 0], origin)  # A tag that is not wanted may repeat.


def _exclusions(
    wanted: np.ndarray, asking: str, index: Index, scan: Scan, found: np.ndarray, on_missing: str
) -> dict[int, str]:
    """By position among the wanted tags, why this source cannot supply one."""
    names = ", ".join(repr(stream.name) for stream in index.streams)
    missing = np.flatnonzero(found < 0)
    if missing.size and (on_missing == "error" or missing.size == len(wanted)):
        unasked = np.ones(len(index.tags), bool)
        unasked[found[found >= 0]] = False
        example = next(unpack_tags(index.tags[unasked] if unasked.any() else index.tags), None)
        raise DataError(
            f"{missing.size} of the {len(wanted)} tags of {asking}, such as {wanted[missing[0]].decode()!r}, are "
            f"missing from {index.origin} (stream {names}), which has "
            f"{'none' if example is None else f'tags such as {example!r}'}. Make the tags agree"
            + ("" if missing.size == len(wanted) else ", or leave these out with on_missing='exclude'")
        )
    reasons = dict.fromkeys(missing.tolist(), f"missing from stream {names}")
    for position, reason in zip(
        find_tags(pack_tags(scan.excluded), wanted).tolist() if scan.excluded else (), scan.excluded.values()
    ):
        if position >= 0:
            reasons[position] = f"{reason} in stream {names}"
    return reasons


def _empty_shard(recipe: Recipe, number: int, kept: int, excluded: dict[str, str]) -> DataError:
    example = "".join(f", such as {tag!r} ({reason})" for tag, reason in list(excluded.items())[:1])
    if len(recipe.segments) > 1:
        fault, remedy = f"no sequence of {path_of(recipe.segments[number])} is left", "leave out that file"
    else:
        fault, remedy = (
            f"{kept} sequences cannot fill {recipe.num_shards} shards",
            "lower num_shards" if kept else "check the input",
        )
    return DataError(
        f"{fault} ({len(excluded)} are excluded{example}), and RETURNN cannot open an empty file; {remedy}"
    )
