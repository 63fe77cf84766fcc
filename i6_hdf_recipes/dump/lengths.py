"""Makes frame-synchronous streams agree in length."""

from __future__ import annotations

__all__ = ["LengthMatch", "apply_matches"]

import numbers
from fractions import Fraction
from typing import Sequence

import numpy as np

from ..errors import DataError, check_choice
from ..streams import SegmentAlignmentStream, Stream
from ..streams.block import Block
from ..support.arrays import Ragged
from ..support.files import as_list
from ..support.hashing import HashedByArguments


class LengthMatch(HashedByArguments):
    """Requires streams to have ceil(factor * T) frames where the reference has T, and mends small differences."""

    FIXES = ("cut", "repeat", "pad")
    ON_MISMATCH = ("error", "exclude")

    def __init__(
        self,
        streams: str | Sequence[str],
        reference: str,
        *,
        factor: float = 1,
        tolerance: int = 0,
        fix: str = "cut",
        pad_value: float = 0,
        on_mismatch: str = "error",
    ) -> None:
        """
        :param factor: frames per frame of the reference: 3 for features against labels that are subsampled by 3,
            and 1 / 3 the other way round
        :param tolerance: by how many of its own frames a stream may differ
        :param fix: for a stream that is too short: "cut" the reference, "repeat" the last frame, or "pad" with
            ``pad_value``. A stream that is too long always loses its end.
        :param on_mismatch: for a difference beyond the tolerance: "error", or "exclude" the sequence
        """
        check_choice("fix", fix, self.FIXES)
        check_choice("on_mismatch", on_mismatch, self.ON_MISMATCH)
        if not 1e-5 < factor < 1e5 or not isinstance(tolerance, numbers.Integral) or tolerance < 0:
            raise DataError(f"factor is {factor} and tolerance {tolerance}; pass a positive number and a frame count")
        if reference in as_list(streams):
            raise DataError(f"stream {reference!r} is matched to itself; name another reference")
        if pad_value and fix != "pad":
            raise DataError(f"pad_value is {pad_value}, but fix is {fix!r}; choose the fix 'pad', or leave it out")
        self.streams: list[str] = as_list(streams)
        self.reference: str = reference
        self.factor: float = float(factor)
        self.tolerance: int = tolerance
        self.fix: str = fix
        self.pad_value: float = pad_value
        self.on_mismatch: str = on_mismatch

    def for_streams(self, streams: Sequence[Stream]) -> LengthMatch | None:
        """Check that the match fits these streams. Returns what is to be applied to them."""
        usable = {s.name: s for s in streams if s.has_time_axis and not isinstance(s, SegmentAlignmentStream)}
        for name in [self.reference, *self.streams]:
            if name not in usable:
                raise DataError(
                    f"cannot match the length of {name!r}; choose from the streams with frames, {list(usable)}"
                )
        for name in self.streams if self.fix == "pad" else ():
            try:
                usable[name].checked(np.full((1, *usable[name].shape), self.pad_value))
            except DataError as error:
                raise DataError(f"pad_value does not fit stream {name!r}: {error}") from None
        return self

    def apply(self, block: Block, tags: np.ndarray) -> None:
        """Mend the block. Its sequences have these tags."""
        expected = self._scaled(block.data[self.reference].lengths)
        for name in self.streams:
            lengths = block.data[name].lengths
            bad = np.abs(lengths - expected) > self.tolerance
            if self.fix == "repeat":
                bad |= (lengths == 0) & (expected > 0)  # There is no frame to repeat.
            for position in np.flatnonzero(bad).tolist():
                if position not in block.excluded:
                    block.excluded[position] = self._mismatch(name, block, position, expected[position], tags)
        self.fit(block, cut_reference=self.fix == "cut")

    def fit(self, block: Block, cut_reference: bool) -> bool:
        """Make the lengths agree, however much they differ. Returns whether any did."""
        reference, factor = block.data[self.reference].lengths, self._fraction()
        for name in self.streams if cut_reference else ():
            reference = np.minimum(reference, block.data[name].lengths * factor.denominator // factor.numerator)
        targets = {self.reference: reference, **dict.fromkeys(self.streams, self._scaled(reference))}
        return sum(self._resize(block, name, target) for name, target in targets.items()) > 0

    def _fraction(self) -> Fraction:
        return Fraction(self.factor).limit_denominator(10**5)

    def _scaled(self, lengths: np.ndarray) -> np.ndarray:
        factor = self._fraction()
        return -(-lengths * factor.numerator // factor.denominator)

    def _mismatch(self, name: str, block: Block, position: int, expected: int, tags: np.ndarray) -> str:
        counts = f"{name!r} has {block.data[name].lengths[position]} frames"
        counts += f" and {self.reference!r} has {block.data[self.reference].lengths[position]}"
        if self.factor != 1:
            counts += f", which calls for {expected}"
        if self.on_mismatch == "exclude":
            return f"lengths differ: {counts}"
        raise DataError(
            f"sequence {tags[position].decode()!r}: stream {counts}; check that the inputs belong together, "
            f"or raise the tolerance, which is {self.tolerance}"
        )

    def _resize(self, block: Block, name: str, target: np.ndarray) -> bool:
        values, lengths = block.data[name]
        change = target - lengths
        change[list(block.excluded)] = 0
        if not change.any():
            return False
        target = lengths + change
        added = "repeated" if self.fix == "repeat" else "padded"
        block.notes[f"stream {name!r}: sequences whose length was changed"] += int(np.count_nonzero(change))
        block.notes[f"stream {name!r}: frames cut"] -= int(change[change < 0].sum())
        block.notes[f"stream {name!r}: frames {added}"] += int(change[change > 0].sum())
        result = np.empty((target.sum(), *values.shape[1:]), values.dtype)
        for old, new in zip(Ragged(values, lengths).split(), Ragged(result, target).split()):
            new[: len(old)] = old[: len(new)]
            if len(new) > len(old):
                new[len(old) :] = old[-1] if self.fix == "repeat" else self.pad_value
        block.data[name] = Ragged(result, target)
        return True


def apply_matches(matches: Sequence[LengthMatch], block: Block, tags: np.ndarray) -> None:
    """Apply them in turn. Where a later one undoes an earlier one, cut the streams until all hold."""
    for match in matches:
        match.apply(block, tags)
    while len(matches) > 1 and any(match.fit(block, cut_reference=True) for match in matches):
        pass
