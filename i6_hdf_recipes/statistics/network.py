"""
The priors of a factored hybrid model, taken from the network itself.

Each context is forced in turn on all N frames, and the posteriors are averaged::

    p(l)        = 1/N * sum over t of p(l | x_t)
    p(c | l)    = 1/N * sum over t of p(c | l, x_t)
    p(r | l, c) = 1/N * sum over t of p(r | l, c, x_t)

The mean is plain. It is not weighted by how likely a context is, and no alignment enters it. Only the sums are kept:
with 42 contexts and 252 centre states, the posteriors themselves would take 1.8 MB for each frame.
"""

from __future__ import annotations

import hashlib
import numbers
from dataclasses import dataclass
from typing import Any, Iterable

import numpy as np

from ..errors import DataError, logger
from ..hdf.read.reader import HDFReader
from ..support.arrays import as_array
from ..support.atomic import open_whole
from ..support.files import Paths
from .priors import FLOOR, MAX_TABLE_CELLS, ContextPriors, check_floor
from .rows import check_finite, verify_files

_SUM_TOLERANCE = 0.02
"""How far a frame's probabilities may be from adding up to 1. Rounding to bfloat16 moves the sum by up to 0.4%."""


def network_priors(
    files: Paths, stream: str, model: Any, *, share: float = 1, seed: int = 0, floor: float = FLOOR
) -> ContextPriors:
    """
    Return the priors of a diphone or triphone network. For a diphone network, ``right`` is None.

    :param files: HDF files of any writer, or a dump's folder
    :param stream: the name of the features
    :param model: an object of any framework. Its ``encode(features)`` takes one sequence as a NumPy array. Then
        ``left(encoded)``, ``center(encoded, left)`` and, for a triphone model, ``right(encoded, left, center)`` give
        (T, classes) probabilities as arrays or tensors. The contexts are ints, and T is the encoder's frame count.
    :param share: of the sequences to use, above 0 and at most 1
    :param seed: chooses those sequences
    :param floor: smaller probabilities are raised to this, and not normalised again
    """
    check_options(share, seed, floor)
    triphone = getattr(model, "right", None) is not None
    with HDFReader(files, [stream]) as reader:
        positions = choose_sequences(reader, stream, share, seed)
        return sum_posteriors(reader, stream, positions, model, triphone).priors(floor)


def check_options(share: float, seed: int, floor: float) -> None:
    check_floor(floor)
    if not 0 < share <= 1:
        raise DataError(f"share is {share}; pass a number above 0 and at most 1, such as 0.3")
    if not isinstance(seed, numbers.Integral):
        raise DataError(f"seed is {seed!r}; pass an integer")


def choose_sequences(reader: HDFReader, stream: str, share: float, seed: int) -> np.ndarray:
    """
    Verify the files, and return the positions of a share of the sequences that have frames, in the files' order.

    The sequences are ranked by a hash of seed and tag. So the choice depends neither on how the data is ordered or
    split into files nor on NumPy's version, and a larger share contains a smaller one.
    """
    verify_files(reader)
    positions = np.flatnonzero(reader.lengths(stream))
    if len(positions) < len(reader):
        logger.warning("%d sequences have no frames, and are left out", len(reader) - len(positions))
    count = max(1, round(share * len(positions)))
    logger.info("the priors are taken over %d of %d sequences", count, len(positions))
    if count == len(positions):
        return positions
    ranks = [hashlib.sha256(b"%d %s" % (seed, tag)).digest()[:8] for tag in reader.packed_tags[positions].tolist()]
    return np.sort(positions[np.argsort(np.array(ranks), kind="stable")[:count]])


@dataclass
class PosteriorSums:
    """The posteriors of some frames, added up in float64. Parts of the data are merged by adding their sums."""

    frames: int
    tables: dict[str, np.ndarray]
    """By the names and in the shapes of :class:`ContextPriors`. It is empty until the model has seen a sequence."""

    def add(self, other: PosteriorSums) -> None:
        for name, table in other.tables.items():
            own = self.tables.setdefault(name, np.zeros_like(table))
            if own.shape != table.shape:
                raise DataError(
                    f"the model's classes change: its {name} priors had the shape {own.shape}, and now have "
                    f"{table.shape}; give the same classes for every sequence, on the last axis"
                )
            own += table
        self.frames += other.frames

    def differs_from(self, other: PosteriorSums) -> bool:
        """Say whether the sums over one and the same sequence are further apart than another device can explain."""
        return self.frames != other.frames or any(
            table.shape != other.tables[name].shape
            or np.abs(table - other.tables[name]).sum(-1).max() > _SUM_TOLERANCE * self.frames
            for name, table in self.tables.items()
        )

    def priors(self, floor: float) -> ContextPriors:
        if not self.frames:
            raise DataError("the model gave no frames for any sequence; check its encoder")
        means = {name: np.maximum(table / self.frames, floor) for name, table in self.tables.items()}
        return ContextPriors(means["left"], means["center"], means.get("right"))

    def save(self, path: str) -> None:
        arrays: dict[str, Any] = {"frames": self.frames, **self.tables}
        with open_whole(path) as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: str) -> PosteriorSums:
        with np.load(path) as saved:
            tables = dict(saved)
        return cls(int(tables.pop("frames")), tables)


def sum_posteriors(
    reader: HDFReader, stream: str, positions: Iterable[int], model: Any, triphone: bool
) -> PosteriorSums:
    """Run a model over some sequences, each on its own, so that the result does not depend on how they are grouped."""
    needed = ["encode", "left", "center", "right"] if triphone else ["encode", "left", "center"]
    for method in needed:
        if not callable(getattr(model, method, None)):
            raise DataError(f"the model, a {type(model).__name__}, has no method {method}(); it needs {needed}")
    sums = PosteriorSums(0, {})
    read = reader.reader_of(stream)
    for position in map(int, positions):
        features = read(position)
        try:
            check_finite(features)
            sums.add(_sums_of_sequence(model, model.encode(features), triphone))
        except DataError as error:
            raise DataError(f"{reader.where(stream, position)}: {error}") from None
        except Exception:
            logger.error("the model failed on the sequence %r", reader.tag(position))
            raise
    return sums


def _sums_of_sequence(model: Any, encoded: Any, triphone: bool) -> PosteriorSums:
    """Force each context in turn. Only one (T, classes) output exists at a time."""
    posteriors = _probabilities(model.left(encoded), "left(encoded)", None, None)
    frames, num_contexts = posteriors.shape
    tables = {"left": posteriors.sum(0)}

    num_states = None  # The first output tells, and all others must agree.
    rows = []
    for left in range(num_contexts):
        posteriors = _probabilities(model.center(encoded, left), f"center(encoded, {left})", frames, num_states)
        num_states = posteriors.shape[1]
        rows.append(posteriors.sum(0))
        cells = num_contexts * num_states * (num_contexts if triphone else 1)
        if cells > MAX_TABLE_CELLS:
            raise DataError(
                f"the model has {num_contexts} contexts and {num_states} centre states, too many for a table; "
                "check that left() gives the contexts, and center() the centre states"
            )
    tables["center"] = np.array(rows)

    if triphone:
        tables["right"] = np.empty((tables["center"].size, num_contexts))
        for row, (left, center) in enumerate(np.ndindex(tables["center"].shape)):
            output, call = model.right(encoded, left, center), f"right(encoded, {left}, {center})"
            tables["right"][row] = _probabilities(output, call, frames, num_contexts).sum(0)
    return PosteriorSums(frames, tables)


def _probabilities(output: Any, call: str, frames: int | None, classes: int | None) -> np.ndarray:
    """Return an output of the model as float64, once it is found to be a distribution over the classes per frame."""
    try:
        values = as_array(output).astype(np.float64, casting="same_kind")
    except (DataError, TypeError):
        raise DataError(f"the model's {call} gave {output!r:.80}; return an array or tensor of probabilities") from None
    if values.ndim != 2 or frames not in (None, len(values)) or classes not in (None, values.shape[1]):
        expected = f"({'T' if frames is None else frames}, {classes or 'classes'})"
        raise DataError(
            f"the model's {call} gave the shape {values.shape}, not {expected}; return one row per frame, "
            "without a batch axis"
        )
    totals = values.sum(1)
    # NaN fails both comparisons.
    is_good = (values.min(1, initial=0) >= 0) & (np.abs(totals - 1) <= _SUM_TOLERANCE)
    if not is_good.all():
        frame = int(is_good.argmin())
        raise DataError(
            f"the model's {call} gave no probabilities: in frame {frame}, the values add up to {totals[frame]:.4g}, "
            f"and the smallest is {values[frame].min(initial=np.inf):.4g}; return a softmax over the last axis, not "
            "logits or logarithms"
        )
    return values
