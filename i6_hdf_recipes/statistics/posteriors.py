"""Priors as the frame average of a network's posteriors, from files or straight from a source."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections import Counter
from typing import Any, Callable, Generator

import numpy as np

from ..dump.join import JoinedSources
from ..dump.plan import make_plan
from ..dump.recipe import Recipe, Sources
from ..errors import DataError, logger
from ..hdf.read.reader import HDFReader
from ..sources.base import BlockSource
from ..streams import Stream
from ..support.files import Paths, as_list
from ..support.inputs import first_changed
from .priors import FLOOR, check_floor
from .rows import checked_blocks, require_dense

_Prepare = Callable[[np.ndarray], np.ndarray]
_MAX_PROBABILITY = 1.01
"""It leaves room for logarithms that were rounded to half precision."""


def posterior_priors(
    files: Paths | Sources, stream: str = "data", *, log_input: bool = False, floor: float = FLOOR
) -> np.ndarray:
    """
    Return the frame average of a stream of posteriors.

    :param files: HDF files of any writer or a dump's folder; or a source, such as a ``ReturnnForwardSource``, which
        is read without a dump
    :param stream: the name of the posteriors
    :param log_input: the stream holds their natural logarithms
    :param floor: smaller probabilities are raised to this, and not normalised again
    """

    def probabilities(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # The check refuses the resulting infinity.
            values = np.exp(rows, dtype=np.float64) if log_input else rows
        if not ((values >= 0) & (values <= _MAX_PROBABILITY)).all():
            expected = "log probabilities" if log_input else "probabilities"
            raise DataError(f"its values are not {expected}; check the stream and log_input")
        return values

    check_floor(floor)
    inputs = as_list(files)
    read = _source_rows if sources_among(inputs) else _file_rows
    total, frames = np.zeros(()), 0
    with contextlib.closing(read(inputs, stream, probabilities)) as blocks:
        for rows in blocks:
            total = total + rows.sum(0, dtype=np.float64)
            frames += len(rows)
    return np.asarray(np.maximum(total / frames, floor))


def sources_among(inputs: list[Any]) -> list[BlockSource[Any]]:
    sources = [item for item in inputs if isinstance(item, BlockSource)]
    if sources and len(sources) < len(inputs):
        raise DataError("both files and sources were given; pass only one kind, or wrap the files in an HDFSource")
    return sources


def _file_rows(files: list[Any], name: str, prepare: _Prepare) -> Generator[np.ndarray, None, None]:
    with HDFReader(files, [name]) as reader:
        _require_posteriors(reader.files[0].path, reader.streams[name])
        for (rows,) in checked_blocks(reader, lambda _, rows: prepare(rows)):
            yield rows


def _source_rows(sources: list[Any], name: str, prepare: _Prepare) -> Generator[np.ndarray, None, None]:
    """Yield the rows that a dump of the sources into one shard would write. Log what its report would count."""
    recipe = Recipe(sources, None, num_shards=1, layout="flat", compression=None, on_missing="error", match_lengths=())
    with tempfile.TemporaryDirectory() as workdir:
        plan = make_plan(recipe, workdir)
        (shard,) = plan.shards
        origin = shard.indices[0].origin
        counts: Counter[str] = plan.remarks.counts + Counter({"sequences left out": len(plan.remarks.excluded)})
        frames = 0
        with contextlib.closing(JoinedSources(recipe.sources, shard.indices)) as joined:
            streams = {stream.name: stream for stream in joined.streams()}
            if name not in streams:
                raise DataError(f"{origin} has no stream {name!r}; choose from {list(streams)}")
            _require_posteriors(origin, streams[name])
            for tags, block in joined:
                is_kept = np.ones(len(tags), bool)
                is_kept[list(block.excluded)] = False
                rows, kept = block.data[name].keep(is_kept), tags[is_kept]
                counts += block.notes + Counter({"sequences left out": len(block.excluded)})
                frames += len(rows.values)
                yield rows.apply(prepare, functools.partial(_where, origin, name, kept))
    if changed := first_changed(shard.inputs):
        raise DataError(f"{changed} was changed while it was read; compute the priors again")
    if not frames:
        raise DataError(f"{origin}: stream {name!r} has no frames; choose another")
    for note, count in counts.items():
        logger.warning("%s: %s: %d", origin, note, count)


def _where(origin: str, name: str, tags: np.ndarray, number: int) -> str:
    return f"{origin}: stream {name!r}, sequence {tags[number].decode()!r}"


def _require_posteriors(origin: str, stream: Stream) -> None:
    require_dense(origin, stream)
    if stream.is_packed:
        raise DataError(f"{origin}: {stream} has no fixed number of classes per frame; choose the posteriors")
