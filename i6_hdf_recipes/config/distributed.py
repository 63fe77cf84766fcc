"""
Builds the dataset dict for ``distribute=True``.

A sub-epoch sees only some files, and may come after days. So what needs all files is checked as the config is written.
"""

from __future__ import annotations

import functools
import re
from typing import Any, Mapping

import numpy as np

from ..caching import caching_mode
from ..errors import DataError
from ..support.hashing import resolved
from ..support.joining import joined_positions
from .dataset_dicts import fast_options
from .delayed import FromView
from .files import header_of, open_side, paths_of
from .imports import OurSubclass
from .views import View


def distributed_dataset_of(view: View, reader: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if reader != "fast":
        raise DataError("only the fast reader can distribute files; use that, or leave out distribute")
    for name in ("fixed_random_subset", "epoch_wise_filter", "unique_seq_tags", "repeat_epoch"):
        if options.get(name):
            raise DataError(f"{name} needs the whole corpus, which distribute never opens; leave out one of the two")
    if options.get("seq_list_filter_file"):
        raise DataError("with distribute, seq_list_filter_file may empty a sub-epoch; list the tags in segment_file")
    if all(files.report is not None for files in view.sides()[0]):  # Then this shows before the dumps have run.
        _check_enough_files(sum(len(files.paths) for files in view.sides()[0]), options.get("partition_epoch"))
    paths = FromView("shards", _paths, view, options.get("partition_epoch"), options.get("segment_file"))
    dataset = fast_options(view, options, [paths[side] for side in range(len(view.sides()))])
    for entry in dataset.get("join", ()):
        entry["paired"] = FromView("paired", _is_paired, view, entry["files"].b)
    dataset.setdefault("random_seed_offset", None)  # Or an outer dataset would pass on its own, which differs by rank.
    return {"class": OurSubclass("DistributeFilesDataset"), **dataset, "caching": FromView("caching", _caching, view)}


def _check_enough_files(count: int, partition_epoch: object, which: str = "") -> None:
    if isinstance(partition_epoch, int) and count < partition_epoch:
        raise DataError(
            f"{count} file(s){which} cannot be distributed over {partition_epoch} sub-epochs; dump with more "
            "num_shards, lower partition_epoch, or leave out distribute"
        )


@functools.lru_cache(maxsize=32)  # The entry of each side asks for this, and it may read all tags.
def _paths(view: View, partition_epoch: object, segment_file: Any) -> list[list[str]]:
    """Return the files of each side, without those of which the segment file keeps nothing."""
    sides = view.sides()
    for side in sides:
        header_of(side)  # It refuses corpora that do not go together, which may never meet in a sub-epoch.
    paths = [paths_of(side) for side in sides]
    whole = [number for number in range(1, len(sides)) if not _is_paired(view, number)]
    if whole or segment_file:
        with open_side(sides[0]) as leader:
            kept = leader.listed_in(resolved(segment_file)) if segment_file else np.arange(len(leader))
            for number in whole:
                with open_side(sides[number]) as reader:
                    joined_positions(leader.origin, leader.packed_tags[kept], reader.origin, reader.packed_tags)
            # A file is used if the count of kept sequences grows from its start to that of the next.
            used = np.flatnonzero(np.diff(kept.searchsorted(leader.tags.file_starts)))
        paths = [own if number in whole else [own[file] for file in used] for number, own in enumerate(paths)]
    _check_enough_files(len(paths[0]), partition_epoch, " with sequences of the segment_file" if segment_file else "")
    return paths


@functools.lru_cache(maxsize=32)  # Both _paths and the side's own entry ask for this.
def _is_paired(view: View, number: int) -> bool:
    """Say whether each file of a joined side has the tags of one of the first, so a sub-epoch needs no others."""
    first, side = view.sides()[0], view.sides()[number]
    first_paths, paths = paths_of(first), paths_of(side)

    def has_same_tags(first_path: str, path: str) -> bool:
        with open_side(first, [first_path]) as leader, open_side(side, [path]) as reader:
            return np.array_equal(leader.packed_tags, reader.packed_tags)

    if len(paths) == len(first_paths) and all(map(has_same_tags, first_paths, paths)):
        return True
    with open_side(side, paths[:1]) as reader:  # A sub-epoch could not tell whether two numberings agree.
        if len(reader) and re.fullmatch(r"(line|seq)-\d+", reader.tag(0)):
            raise DataError(
                f"the tags of {paths[0]} only count, so to distribute the join, its shards must match those of "
                f"{first_paths[0]}; dump it with segments=first_job.out_shard_segments"
            )
    return False


def _caching(_: View) -> str | None:
    """The setting is read by the worker that writes the config, and is in no hash."""
    return caching_mode()
