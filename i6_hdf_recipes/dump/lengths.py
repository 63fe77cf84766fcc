"""Makes frame-synchronous streams agree in length."""

from __future__ import annotations

import numbers
from fractions import Fraction
from typing import Iterable, Sequence

import numpy as np

from ..errors import DataError, check_choice, located
from ..streams import Stream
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
        write_reference: bool = True,
    ) -> None:
        """
        :param streams: the names of the streams to fit
        :param reference: the name of the stream that they must fit
        :param factor: frames per frame of the reference: 3 for features against labels that are subsampled by 3,
            and 1 / 3 the other way round
        :param tolerance: by how many of its own frames a stream may differ
        :param fix: for a stream that is too short: "cut" the reference, "repeat" the last frame, or "pad" with
            ``pad_value``. A stream that is too long always loses its end.
        :param pad_value: for the fix "pad"
        :param on_mismatch: for a difference beyond the tolerance: "error", or "exclude" the sequence
        :param write_reference: False leaves the reference out of the dump, as for features that you already have.
            It then cannot be cut, so a stream that is too short needs the fix "repeat" or "pad".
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
        self.write_reference: bool = write_reference

    def for_streams(self, streams: Sequence[Stream]) -> LengthMatch | None:
        """Check that the match fits the streams of a dump. Return the match to apply to them, or None for none."""
        usable = {stream.name: stream for stream in streams if stream.has_frames}
        for name in [self.reference, *self.streams]:
            if name not in usable:
                raise DataError(
                    f"cannot match the length of {name!r}; choose from the streams with frames, {list(usable)}"
                )
        if self.fix == "pad":
            for name in self.streams:
                with located(f"pad_value does not fit stream {name!r}"):
                    usable[name].checked(np.full((1, *usable[name].shape), self.pad_value))
        return self

    def names_of_equal_length(self, streams: Sequence[Stream]) -> list[str]:
        """Return the streams to which this match gives one and the same length."""
        if self.factor == 1:
            return [self.reference, *self.streams]
        return self.streams

    def apply(self, block: Block, tags: np.ndarray) -> None:
        """Mend the sequences of a block that are within the tolerance, and refuse or exclude the others."""
        reference = block.data[self.reference].lengths
        expected = self._scaled(reference)
        for name in self.streams:
            lengths = block.data[name].lengths
            is_bad = np.abs(lengths - expected) > self.tolerance
            if self.fix == "repeat":
                is_bad |= (lengths == 0) & (expected > 0)  # There is no frame to repeat.
            for position in np.flatnonzero(is_bad).tolist():
                counts = f"{name!r} has {lengths[position]} frames and {self.reference!r} has {reference[position]}"
                if self.factor != 1:
                    counts += f", which calls for {expected[position]}"
                remedy = f"check that the inputs belong together, or raise the tolerance, which is {self.tolerance}"
                self.mismatch(block, tags, position, counts, remedy)
        self.fit(block, cut_reference=self.fix == "cut")

    def fit(self, block: Block, cut_reference: bool) -> bool:
        """
        Make the lengths agree, however much they differ. Return whether any did.

        ``cut_reference`` shortens the reference to what the shortest stream can fill, instead of adding frames.
        """
        reference, factor = block.data[self.reference].lengths, self._fraction()
        if cut_reference:
            for name in self.streams:
                reference = np.minimum(reference, block.data[name].lengths * factor.denominator // factor.numerator)
        targets = {self.reference: reference, **dict.fromkeys(self.streams, self._scaled(reference))}
        was_resized = [self._resize(block, name, target) for name, target in targets.items()]
        return any(was_resized)

    def mismatch(self, block: Block, tags: np.ndarray, position: int, counts: str, remedy: str) -> None:
        """Refuse or exclude a sequence whose lengths cannot be mended, unless it is excluded already."""
        if position in block.excluded:
            return
        if self.on_mismatch == "error":
            raise DataError(f"sequence {tags[position].decode()!r}: stream {counts}; {remedy}")
        block.excluded[position] = f"lengths differ: {counts}"

    def _fraction(self) -> Fraction:
        # As a float, 1 / 3 would round some lengths up by a frame.
        return Fraction(self.factor).limit_denominator(10**5)

    def _scaled(self, lengths: np.ndarray) -> np.ndarray:
        """Return ceil(factor * length) for each length, in integers."""
        factor = self._fraction()
        return (lengths * factor.numerator + factor.denominator - 1) // factor.denominator

    def _resize(self, block: Block, name: str, target: np.ndarray) -> bool:
        """Cut or extend each sequence of a stream to its target length, and count that. Return whether any changed."""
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
    """Apply the matches in turn. Where a later one undoes an earlier one, cut the streams until all hold."""
    unwritten = [match for match in matches if not match.write_reference]
    while True:
        trial = Block(dict(block.data), block.excluded, block.notes.copy())
        for match in matches:
            match.apply(trial, tags)
        while len(matches) > 1 and any(match.fit(trial, cut_reference=True) for match in matches):
            pass
        # A reference that is not written keeps its length in the user's own files. A sequence that would change it
        # is a mismatch. If that excludes it, the block is done again, so that the counts hold only real changes.
        was_changed = [_refuse_changed_reference(match, block, trial, tags) for match in unwritten]
        if not any(was_changed):
            block.data, block.notes = trial.data, trial.notes
            return


def equal_length_groups(groups: Iterable[Iterable[str]]) -> list[set[str]]:
    """Merge groups of streams that overlap: if a equals b, and b equals c, then all three are equal."""
    merged: list[set[str]] = []
    for group in map(set, groups):
        overlapping = [other for other in merged if other & group]
        merged = [other for other in merged if not other & group]
        merged.append(group.union(*overlapping))
    return merged


def _refuse_changed_reference(match: LengthMatch, before: Block, after: Block, tags: np.ndarray) -> bool:
    """Treat each sequence whose reference has changed as a mismatch. Return whether there was one."""
    old, new = before.data[match.reference].lengths, after.data[match.reference].lengths
    positions = np.flatnonzero(old != new).tolist()
    for position in positions:
        counts = f"{match.reference!r} has {old[position]} frames, but the other streams fit {new[position]}"
        match.mismatch(before, tags, position, counts, "it is not written, so choose the fix 'repeat' or 'pad'")
    return bool(positions)
