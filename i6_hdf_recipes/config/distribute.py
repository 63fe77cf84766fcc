"""Builds the dict of a ``DistributeFilesDataset`` over the shards of a view."""

from __future__ import annotations

import re
from typing import Any, Mapping

import numpy as np

from ..caching import caching_mode
from ..errors import DataError
from .dataset_dicts import fast_options
from .delayed import FromView
from .files import open_side, paths_of, read_header
from .imports import OurSubclass
from .views import View

_WHOLE_CORPUS_OPTIONS = ("fixed_random_subset", "epoch_wise_filter", "unique_seq_tags", "repeat_epoch")


def distributed_dataset_of(view: View, reader: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if reader != "fast":
        raise DataError("only the fast reader can distribute files; use that, or leave out distribute")
    for name in _WHOLE_CORPUS_OPTIONS:
        if options.get(name):
            raise DataError(f"{name} needs the whole corpus, which distribute never opens; leave out one of the two")
    count = sum(len(files.paths) for files in view.sides()[0])
    if all(files.report is not None for files in view.sides()[0]):
        _check_enough_files(count, options.get("partition_epoch"))
    paths = FromView("shards", _paths, view, options.get("partition_epoch"))
    dataset = fast_options(view, options, [paths[side] for side in range(len(view.sides()))])
    for entry in dataset.get("join", ()):
        entry["paired"] = FromView("paired", _is_paired, view, entry["files"].b)
    dataset.setdefault("random_seed_offset", None)  # Or an outer dataset would pass on its own, which differs by rank.
    return {"class": OurSubclass("DistributeFilesDataset"), **dataset, "caching": FromView("caching", _caching, view)}


def _check_enough_files(count: int, partition_epoch: object) -> None:
    if isinstance(partition_epoch, int) and count < partition_epoch:
        raise DataError(
            f"{count} file(s) cannot be distributed over {partition_epoch} sub-epochs; dump with more num_shards, "
            "lower partition_epoch, or leave out distribute"
        )


def _paths(view: View, partition_epoch: object) -> list[list[str]]:
    for side in view.sides():
        read_header(side)  # It refuses corpora that do not go together, which may never meet in a sub-epoch.
    paths = [paths_of(side) for side in view.sides()]
    _check_enough_files(len(paths[0]), partition_epoch)
    return paths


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
