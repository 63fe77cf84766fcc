"""Writes one shard."""

from __future__ import annotations

import contextlib
import os
import tempfile
from typing import Sequence

import numpy as np

from ..errors import DataError, logger
from ..hdf.read.handle import shard_checksum
from ..hdf.shards import shard_path
from ..hdf.write.builder import FileBuilder
from ..support.atomic import explain_full_disk, remove_leftovers, replace_synced
from ..support.inputs import first_changed
from .comparison import have_same_content, is_sound
from .join import JoinedSources
from .lengths import LengthMatch, apply_matches
from .plan import Shard, empty_shard_error
from .progress import Progress, no_progress
from .recipe import Recipe
from .remarks import Remarks


def write_shard(
    recipe: Recipe, shard: Shard, folder: str, progress: Progress = no_progress, known_checksum: str | None = None
) -> str:
    """
    Make sure that the folder holds this shard, and return its checksum.

    A file that still has the ``known_checksum`` from an earlier run of the same plan is kept. Any other is trusted only
    if computing the shard again gives the same content.
    """
    path = shard_path(folder, shard.number)
    name = os.path.basename(path)
    remove_leftovers(folder, name)
    if not os.path.exists(path):
        _build(recipe, shard, path, progress)
    elif known_checksum is not None and is_sound(path, known_checksum):
        _check_inputs(shard)
        logger.info("%s is kept from an earlier run", path)
        progress(len(shard.tags))
    else:
        candidate = os.path.join(folder, f".{name}.partial-new")  # After a kill, this name counts as a leftover.
        _build(recipe, shard, candidate, progress)
        if have_same_content(path, candidate):
            os.remove(candidate)
            logger.info("%s is kept from an earlier run", path)
        else:
            replace_synced(candidate, path)
            logger.warning("%s is damaged or from another run, and was written again", path)
    return str(shard_checksum(path))


def _build(recipe: Recipe, shard: Shard, path: str, progress: Progress) -> None:
    """Compute a shard on the local disk. It carries its own part of the report, and appears whole or not at all."""
    scratch = tempfile.gettempdir()
    remarks = Remarks()
    _check_inputs(shard)
    with explain_full_disk(path, scratch), contextlib.ExitStack() as stack:
        try:
            with remarks.recording_warnings():
                joined = stack.enter_context(contextlib.closing(JoinedSources(recipe.sources, shard.indices)))
                streams, matches = recipe.check_streams(joined.streams())
                builder = stack.enter_context(FileBuilder(path, streams, recipe.layout, recipe.compression, scratch))
                kept_tags = _fill(builder, joined, matches, shard, remarks, progress)
        except Exception:
            _check_inputs(shard)  # A changed file can cause any error, and is the one that the user must hear of.
            raise
        _check_inputs(shard)
        if not len(kept_tags):
            fault = f"all {len(shard.tags)} sequences of shard {shard.number} are excluded"
            raise empty_shard_error(fault, remarks, "check the input or lower num_shards")
        builder.finish(kept_tags, remarks.as_json())


def _fill(
    builder: FileBuilder,
    joined: JoinedSources,
    matches: Sequence[LengthMatch],
    shard: Shard,
    remarks: Remarks,
    progress: Progress,
) -> np.ndarray:
    """Move all sequences into the builder, and return the tags of those that were not excluded."""
    excluded_positions, done = [], 0
    for tags, block in joined:
        try:
            apply_matches(matches, block, tags)
        except DataError as error:
            raise DataError(f"{' with '.join(index.origin for index in shard.indices)}, {error}") from None
        builder.add(block)
        for position, reason in sorted(block.excluded.items()):
            excluded_positions.append(done + position)
            remarks.excluded[tags[position].decode()] = reason
        remarks.counts.update(block.notes)
        done += len(tags)
        progress(len(tags))
    return np.delete(shard.tags, excluded_positions) if excluded_positions else shard.tags


def _check_inputs(shard: Shard) -> None:
    if changed := first_changed(shard.inputs):
        raise DataError(
            f"{changed} was changed or removed after the dump was planned, so the shards would not fit together. "
            "Plan again: under Sisyphus, delete the job's folder; otherwise run the dump again with force=True"
        )
