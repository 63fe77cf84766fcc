"""Decides which tags are written, and to which shard."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field
from typing import Iterator

import numpy as np

from ..errors import DataError
from ..hdf.layout import check_nextgen_tags, has_nextgen_tree
from ..sources.index import Index, Scan
from ..sources.repeats import first_wanted_repeat
from ..support.arrays import offsets_of
from ..support.atomic import explain_full_disk
from ..support.files import path_of
from ..support.inputs import Seal, seal_of
from ..support.joining import check_numbering
from ..support.tag_search import find_tags
from ..support.tags import join_tags
from .missing import exclusions_of
from .recipe import Recipe
from .remarks import Remarks
from .segments import SegmentLists


@dataclass
class Shard:
    """All that is needed to write one file, beside the recipe."""

    number: int
    indices: list[Index]
    """The shard's part of each source's index. All have the same tags."""
    inputs: dict[str, Seal]
    """The files that its values depend on, as the plan found them."""

    @property
    def tags(self) -> np.ndarray:
        return self.indices[0].tags


@dataclass
class Plan:
    """The shards of a dump, and what came to light in deciding on them."""

    shards: list[Shard] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)
    """Its exclusions are the wanted tags that are in no shard."""
    inputs: dict[str, Seal] = field(default_factory=dict)
    declared_names: set[str] = field(default_factory=set)
    """The input files and folders as the user spelled them."""


def make_plan(recipe: Recipe, workdir: str) -> Plan:
    """
    Index all sources and cut them into shards. Errors that do not depend on the values show here.

    The sources' temporary files go to ``workdir``, which must last until all shards are written.
    """
    plan, workdir = Plan(), os.path.abspath(workdir)
    with explain_full_disk(workdir), _explain_full_memory(recipe), plan.remarks.recording_warnings():
        own_scan = Scan(workdir)
        listed = SegmentLists(recipe.segments, own_scan) if recipe.segments else None
        scans, indices = _index_sources(recipe, workdir, listed.candidates() if listed else None)
        if listed:
            lists, asking = listed.resolve([index.tags for index in indices], own_scan.notes), listed.origin
        else:
            check_numbering([(index.origin, index.tags) for index in indices], "list the wanted ones in segments")
            lists, asking = [indices[0].tags], indices[0].origin
        wanted = join_tags(lists)
        if not len(wanted):
            raise DataError(f"{asking} lists no sequences, and RETURNN cannot open an empty file; check the input")
        for scan in [own_scan, *scans]:
            plan.inputs.update(scan.inputs)
            plan.declared_names |= scan.declared_names
            plan.remarks.counts += scan.notes
            plan.remarks.same_length += scan.same_length
        plan.remarks.models = [scan.model for scan in scans if scan.model is not None]
        if all(index.streams is not None for index in indices):
            recipe.check_streams([stream for index in indices for stream in index.streams or ()])

        # An array of positions that would only count up is None, and the indices are then cut by slices. So the usual
        # dump of one whole source copies nothing, which at a hundred million sequences saves gigabytes.
        rows = [None if np.array_equal(wanted, index.tags) else find_tags(wanted, index.tags) for index in indices]
        reasons: dict[int, str] = {}
        for index, scan, found in zip(indices, scans, rows):  # The first source's reason counts.
            reasons = {**exclusions_of(index, scan.excluded, wanted, found, asking, recipe.on_missing), **reasons}
        excluded = sorted(reasons)
        plan.remarks.excluded = {wanted[position].decode(): reasons[position] for position in excluded}
        bounds = _shard_bounds(recipe, lists, excluded, plan.remarks)
        kept = np.delete(np.arange(len(wanted)), excluded) if excluded else None
        _cut(plan, indices, rows, [part if kept is None else kept[part] for part in map(slice, bounds, bounds[1:])])
        if has_nextgen_tree(recipe.layout):
            for shard in plan.shards:
                check_nextgen_tags(shard.tags)
    return plan


@contextlib.contextmanager
def _explain_full_memory(recipe: Recipe) -> Iterator[None]:
    """A list that could still be read may be too large to be searched."""
    try:
        yield
    except MemoryError:
        owner = path_of(recipe.segments[0]) if recipe.segments else "the sources"
        raise DataError(
            f"the tags of {owner} are too many for the memory of this process; check the inputs, or allow more"
        ) from None


def _index_sources(recipe: Recipe, workdir: str, wanted: np.ndarray | None) -> tuple[list[Scan], list[Index]]:
    """Scan each source. Without a list, the first one tells the others which tags are wanted."""
    scans, indices = [], []
    for number, source in enumerate(recipe.sources):
        scan = Scan(os.path.join(workdir, f"source.{number}"), wanted, bool(recipe.segments))
        os.makedirs(scan.workdir, exist_ok=True)
        index = source.index(scan)
        if repeat := first_wanted_repeat(index.tags, wanted):  # A source with on_repeated has refused it itself.
            raise DataError(
                f"{index.origin}: the tag {index.tags[repeat[0]].decode()!r} occurs twice; remove or rename one, "
                "since this source has no on_repeated"
            )
        if wanted is None:
            wanted = index.tags
        scans.append(scan)
        indices.append(index)
    return scans, indices


def _shard_bounds(recipe: Recipe, lists: list[np.ndarray], excluded: list[int], remarks: Remarks) -> list[int]:
    """Return where each shard starts among the kept tags, and the last ends: by the user's lists, or evenly."""
    bounds = offsets_of(np.array([len(tags) for tags in lists]))
    bounds -= np.searchsorted(excluded, bounds)
    if len(lists) > 1:
        for path, size in zip(recipe.segments, np.diff(bounds)):
            if not size:
                raise empty_shard_error(f"no sequence of {path_of(path)} is left", remarks, "leave out that file")
        return list(bounds.tolist())
    count, num_shards = int(bounds[-1]), recipe.num_shards
    if count < num_shards:
        remedy = "lower num_shards" if count else "check the input"
        raise empty_shard_error(f"{count} sequences cannot fill {num_shards} shards", remarks, remedy)
    size, num_larger = divmod(count, num_shards)
    return [number * size + min(number, num_larger) for number in range(num_shards + 1)]


def _cut(plan: Plan, indices: list[Index], rows: list[np.ndarray | None], parts: list[np.ndarray | slice]) -> None:
    """Give each shard its part of every index, and the seals of the files that it depends on."""
    per_sequence = {path for index in indices for path in index.sequence_files()}
    common = {path: seal for path, seal in plan.inputs.items() if path not in per_sequence}
    for number, part in enumerate(parts):
        own = [index[part if found is None else found[part]] for index, found in zip(indices, rows)]
        shard = Shard(number, own, dict(common))
        for path in (path for index in own for path in index.sequence_files()):
            if seal := plan.inputs.get(path) or seal_of(path):  # The source itself reports a missing file.
                shard.inputs[path] = plan.inputs[path] = seal
        plan.shards.append(shard)


def empty_shard_error(fault: str, remarks: Remarks, remedy: str) -> DataError:
    if remarks.excluded:
        tag, reason = next(iter(remarks.excluded.items()))
        fault += f" ({len(remarks.excluded)} are excluded, such as {tag!r}: {reason})"
    return DataError(f"{fault}, and RETURNN cannot open an empty file; {remedy}")
