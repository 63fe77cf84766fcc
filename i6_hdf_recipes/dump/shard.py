"""Writes one shard."""

from __future__ import annotations

__all__ = ["write_shard"]

import contextlib
import logging
import os
import tempfile
from collections import Counter
from typing import Callable

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..hdf.shards import shard_path
from ..hdf.write.builder import FileBuilder
from ..support.atomic import explain_full_disk, remove_leftovers
from ..support.tags import find_tags, pack_tags
from .join import join_blocks
from .lengths import apply_matches
from .plan import Shard
from .recipe import Recipe

_logger = logging.getLogger("i6_hdf_recipes")


def write_shard(
    recipe: Recipe,
    shard: Shard,
    folder: str,
    scratch: str | None = None,
    progress: Callable[[int], object] | None = None,
) -> None:
    """
    Write a shard unless it is there and intact. It carries its own part of the report, so it is either done or absent.

    :param scratch: the local folder to build it in; by default the system's temporary one
    :param progress: is called with numbers of finished sequences
    """
    path = shard_path(folder, shard.number)
    remove_leftovers(folder, os.path.basename(path))
    if os.path.exists(path) and _is_intact(path, shard):
        if progress:
            progress(len(shard.tags))
        return
    scratch = scratch or tempfile.gettempdir()
    streams = [stream for index in shard.indices for stream in index.streams]
    layout, compression = recipe.layout, recipe.compression
    with explain_full_disk(path, scratch), FileBuilder(path, streams, layout, compression, scratch) as builder:
        _fill(builder, recipe, shard, progress)


def _is_intact(path: str, shard: Shard) -> bool:
    with contextlib.suppress(DataError), HDFReader(path, allow_repeated_tags=True) as reader:
        reader.verify()
        excluded = pack_tags(reader.files[0].notes.get("excluded", ()))
        if np.array_equal(reader.packed_tags, shard.tags[find_tags(shard.tags, excluded) < 0]):
            _logger.info("%s is kept from an earlier run", path)
            return True
    _logger.warning("%s is damaged, and is written again", path)
    return False


def _fill(builder: FileBuilder, recipe: Recipe, shard: Shard, progress: Callable[[int], object] | None) -> None:
    is_kept, done = np.ones(len(shard.tags), bool), 0
    excluded: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for tags, block in join_blocks(recipe.sources, shard.indices):
        try:
            apply_matches(shard.match_lengths, block, tags)
        except DataError as error:
            raise DataError(f"{' with '.join(index.origin for index in shard.indices)}, {error}") from None
        keep = is_kept[done : done + len(tags)]
        for position, reason in sorted(block.excluded.items()):
            keep[position] = False
            excluded[tags[position].decode()] = reason
        builder.add(block)
        counts.update(block.notes)
        done += len(tags)
        if progress:
            progress(len(tags))
    if not is_kept.any():
        tag, reason = next(iter(excluded.items()))
        raise DataError(
            f"all {len(excluded)} sequences of {builder.path} are excluded, such as {tag!r} ({reason}), and RETURNN "
            "cannot open an empty file; check the input or lower num_shards"
        )
    notes = {"excluded": excluded, "counts": dict(sorted((+counts).items()))}
    builder.finish(shard.tags[is_kept] if excluded else shard.tags, notes if any(notes.values()) else None)
