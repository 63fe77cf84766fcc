"""Decides which tags are written, and to which shard."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

import numpy as np

from ..errors import DataError
from ..hdf.layout import check_nextgen_tags, has_nextgen_tree
from ..sources.index import Index, Scan
from ..support.arrays import offsets_of
from ..support.atomic import explain_full_disk
from ..support.files import path_of
from ..support.inputs import Seal, seal_of
from ..support.numbering import check_numbering
from ..support.tag_search import find_tags, first_repeat, may_repeat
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
    with explain_full_disk(workdir), plan.remarks.recording_warnings():
        _Planner(recipe, workdir, plan).run()
    return plan


class _Planner:
    """
    Fills in a plan, step by step.

    An array of positions that would only count up is None, and the indices are then cut by slices. So the usual dump
    of one whole source copies nothing, which at a hundred million sequences saves gigabytes.
    """

    def __init__(self, recipe: Recipe, workdir: str, plan: Plan) -> None:
        self._recipe = recipe
        self._workdir = workdir
        self._plan = plan
        self._scans: list[Scan] = []
        self._indices: list[Index] = []

    def run(self) -> None:
        own_scan = Scan(self._workdir)
        if self._recipe.segments:
            segment_lists = SegmentLists(self._recipe.segments, own_scan)
            self._index_sources(segment_lists.candidates())
            lists = segment_lists.resolve([index.tags for index in self._indices], own_scan.notes)
            wanted, asking = join_tags(lists), segment_lists.origin
        else:
            self._index_sources(None)
            check_numbering([(index.origin, index.tags) for index in self._indices], "list the wanted ones in segments")
            wanted, asking = self._indices[0].tags, self._indices[0].origin
            lists = [wanted]
        if not len(wanted):
            raise DataError(f"{asking} lists no sequences, and RETURNN cannot open an empty file; check the input")
        for scan in [own_scan, *self._scans]:
            self._plan.inputs.update(scan.inputs)
            self._plan.declared_names |= scan.declared_names
            self._plan.remarks.counts += scan.notes
        self._plan.remarks.models = [scan.model for scan in self._scans if scan.model is not None]
        if all(index.streams is not None for index in self._indices):
            self._recipe.check_streams([stream for index in self._indices for stream in index.streams or ()])

        rows = [None if np.array_equal(wanted, one.tags) else find_tags(wanted, one.tags) for one in self._indices]
        excluded = self._exclude(wanted, asking, rows)
        bounds = self._shard_bounds(lists, excluded)
        kept = np.delete(np.arange(len(wanted)), excluded) if len(excluded) else None
        self._cut([part if kept is None else kept[part] for part in map(slice, bounds, bounds[1:])], rows)

    def _index_sources(self, wanted: np.ndarray | None) -> None:
        for number, source in enumerate(self._recipe.sources):
            scan = Scan(os.path.join(self._workdir, f"source.{number}"), wanted)
            os.makedirs(scan.workdir, exist_ok=True)
            index = source.index(scan)
            _check_unique(index, wanted)
            if wanted is None:
                wanted = index.tags
            self._scans.append(scan)
            self._indices.append(index)

    def _exclude(self, wanted: np.ndarray, asking: str, rows: list[np.ndarray | None]) -> np.ndarray:
        """Note each wanted tag that a source cannot supply, and return their positions in order."""
        reasons: dict[int, str] = {}
        for index, scan, found in zip(self._indices, self._scans, rows):
            own = exclusions_of(index, scan.excluded, wanted, found, asking, self._recipe.on_missing)
            reasons = {**own, **reasons}  # The first source's reason counts.
        positions = sorted(reasons)
        self._plan.remarks.excluded = {wanted[position].decode(): reasons[position] for position in positions}
        return np.array(positions, np.int64)

    def _shard_bounds(self, lists: list[np.ndarray], excluded: np.ndarray) -> list[int]:
        """Return where each shard starts among the kept tags, and the last ends: by the user's lists, or evenly."""
        bounds = offsets_of(np.array([len(tags) for tags in lists]))
        bounds -= excluded.searchsorted(bounds)
        if len(lists) > 1:
            for path, size in zip(self._recipe.segments, np.diff(bounds)):
                if not size:
                    raise self._empty_shard(f"no sequence of {path_of(path)} is left", "leave out that file")
            return list(bounds.tolist())
        count, num_shards = int(bounds[-1]), self._recipe.num_shards
        if count < num_shards:
            remedy = "lower num_shards" if count else "check the input"
            raise self._empty_shard(f"{count} sequences cannot fill {num_shards} shards", remedy)
        size, num_larger = divmod(count, num_shards)
        return [number * size + min(number, num_larger) for number in range(num_shards + 1)]

    def _cut(self, parts: list[np.ndarray | slice], rows: list[np.ndarray | None]) -> None:
        """Give each shard its part of every index, and the seals of the files that it depends on."""
        inputs = self._plan.inputs
        per_sequence = {path for index in self._indices for path in index.sequence_files()}
        common = {path: seal for path, seal in inputs.items() if path not in per_sequence}
        for number, part in enumerate(parts):
            indices = [index[part if found is None else found[part]] for index, found in zip(self._indices, rows)]
            shard = Shard(number, indices, dict(common))
            if has_nextgen_tree(self._recipe.layout):
                check_nextgen_tags(shard.tags)
            for index in indices:
                for path in index.sequence_files():
                    if seal := inputs.get(path) or seal_of(path):  # The source itself reports a missing file.
                        shard.inputs[path] = inputs[path] = seal
            self._plan.shards.append(shard)

    def _empty_shard(self, fault: str, remedy: str) -> DataError:
        excluded = self._plan.remarks.excluded
        detail = f"{len(excluded)} are excluded"
        if excluded:
            tag, reason = next(iter(excluded.items()))
            detail += f", such as {tag!r} ({reason})"
        return DataError(f"{fault} ({detail}), and RETURNN cannot open an empty file; {remedy}")


def _check_unique(index: Index, wanted: np.ndarray | None) -> None:
    """Refuse a tag that a source has twice, unless it is not wanted. Sources with ``on_repeated`` do so themselves."""
    tags = index.tags
    if not may_repeat([tags], len(tags)):
        return
    if wanted is not None:
        tags = tags[find_tags(tags, wanted) >= 0]
    if repeat := first_repeat(tags):
        raise DataError(
            f"{index.origin}: the tag {tags[repeat[0]].decode()!r} occurs twice; remove or rename one, "
            "since this source has no on_repeated"
        )
