"""A dataset whose derived keys are computed when a sequence is loaded, and kept until it is passed."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np
from returnn.util.basic import NumbersDict

from ..derivation import Derivation
from ..errors import DataError
from .base import KeyReader, RandomAccessDataset
from .steps import DelayStep, Step, make_step

_MAX_AHEAD_BYTES = 2**28
"""So much is kept for a caller who asks for sequences that it has not loaded, as ``MetaDataset`` does to sort."""
_BYTES_PER_SEQUENCE = 500


class _Link(NamedTuple):
    name: str
    step: Step
    source: str
    read: Callable[[int], Any] | None
    """Gives the stored source. None if that is derived too."""


class DerivingDataset(RandomAccessDataset):
    """
    A derived value may be random, even in its length, so it is computed once and serves every question.

    As in ``OggZipDataset``, the generators are seeded for each epoch, and the draws follow the order of reading.
    """

    def _add_derived_keys(
        self, derivations: Sequence[tuple[Derivation, bool]], stored: Mapping[str, KeyReader]
    ) -> None:
        """Offer the keys, which come as ``sources_first`` gives them."""
        self._links: list[_Link] = []
        self._offered: list[str] = []  # the keys that come from the links, and are not hidden
        needed = {derivation.source for derivation, is_chained in derivations if is_chained}
        steps: dict[str, Step] = {}
        for derivation, is_chained in derivations:
            name, source = derivation.name, derivation.source
            step = steps[name] = make_step(derivation, steps[source] if is_chained else stored[source], self._tag)
            read = None if is_chained else step.reader(stored[source])
            if derivation.hidden:
                pass
            elif isinstance(step, DelayStep) and read:  # This is not random and has known lengths, so nothing is held.
                self._add_key(name, KeyReader(step.stream, stored[source].lengths, _applied(step, read)))
            elif name == "data" and self.window > 1:
                raise derivation.fault("window does not apply to it; use a function, or join_frames for audio")
            else:
                self._declare(name, step.stream)
                self._offered.append(name)
            if name in needed or name in self._offered:
                self._links.append(_Link(name, step, source, read))
        self._start_drawing()

    def init_seq_order(
        self, epoch: int | None = None, seq_list: Sequence[str] | None = None, seq_order: Sequence[int] | None = None
    ) -> bool:
        super().init_seq_order(epoch=epoch, seq_list=seq_list, seq_order=seq_order)
        self._start_drawing()
        return True

    def load_seqs(self, start: int, end: int) -> None:
        if not self._links:
            return
        held = self._held
        while held and (oldest := next(iter(held))) < start:
            del held[oldest]
        for seq_idx in range(start, min(end, len(self._order))):
            if seq_idx not in held:
                self._hold(seq_idx)
        self._ahead_bytes = 0

    def get_data(self, seq_idx: int, key: str) -> np.ndarray:
        read = self._readers.get(key)
        if read is not None:
            return read(self._order[seq_idx])
        if key not in self._offered:
            raise self._no_such_key(key)
        return self._values(seq_idx)[key]

    def get_seq_length(self, seq_idx: int) -> NumbersDict:
        lengths = super().get_seq_length(seq_idx)
        if self._links:
            for name, value in self._values(seq_idx).items():
                lengths[name] = len(value) if value.ndim else 1
        return lengths

    def _start_drawing(self) -> None:
        self._held: dict[int, dict[str, np.ndarray]] = {}
        self._ahead_bytes = 0
        self._has_drawn_first = False
        for link in self._links:
            link.step.start_epoch(self._get_random_seed_for_epoch(self.epoch), self._order[0] if self._order else 0)

    def _values(self, seq_idx: int) -> dict[str, np.ndarray]:
        values = self._held.get(seq_idx)
        if values is None:
            if self._ahead_bytes > _MAX_AHEAD_BYTES:
                del self._held[next(iter(self._held))]
            values = self._hold(seq_idx)
            self._ahead_bytes += _BYTES_PER_SEQUENCE + sum(value.nbytes for value in values.values())
        return values

    def _hold(self, seq_idx: int) -> dict[str, np.ndarray]:
        if seq_idx == 0:
            if self._has_drawn_first:  # A second pass over the epoch must give what the first gave.
                self._start_drawing()
            self._has_drawn_first = True
        values = self._held[seq_idx] = self._derive_at(self._order[seq_idx])
        return values

    def _derive_at(self, position: int) -> dict[str, np.ndarray]:
        values: dict[str, Any] = {}
        for name, step, source, read in self._links:
            try:
                values[name] = step(read(position) if read else values[source], position)
            except Exception as error:
                fault = str(error) if isinstance(error, DataError) else repr(error)
                tag = self._tag(position)
                raise DataError(f"{self._origin}: the derived key {name!r}, sequence {tag!r}: {fault}") from error
        for group in self._equal_lengths:
            lengths = [len(values[name]) if name in self._offered else self._lengths[name][position] for name in group]
            if len(set(lengths)) > 1:
                raise self._unequal_lengths(position, group, lengths)
        return {name: np.asarray(values[name]) for name in self._offered}

    def _check_equal_lengths(self, groups: Iterable[Sequence[str]]) -> None:
        """Compare the lengths of stored keys now, and those of derived ones whenever they are computed."""
        self._equal_lengths: list[list[str]] = []
        for group in groups:
            stored = [name for name in group if name in self._lengths]
            for name in stored[1:]:
                first, other = self._lengths[stored[0]], self._lengths[name]
                if first is not other and (differs := first != other).any():
                    position = int(differs.argmax())
                    raise self._unequal_lengths(position, [stored[0], name], [first[position], other[position]])
            if len(stored) < len(group):
                self._equal_lengths.append([*stored[:1], *(name for name in group if name not in stored)])

    def _unequal_lengths(self, position: int, names: Sequence[str], lengths: Sequence[int]) -> DataError:
        return DataError(
            f"{self._origin}, sequence {self._tag(position)!r}: the keys {list(names)} share one time dim in "
            f"extern_data, but have the lengths {[int(length) for length in lengths]}; correct the data, take them "
            "out of same_time, or pass infer_same_time=False to extern_data"
        )


def _applied(step: Step, read: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
    return lambda position: step(read(position), position)
