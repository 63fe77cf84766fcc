"""A dataset whose derived keys are computed when a sequence is loaded, and kept until it is passed."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np
from returnn.datasets.basic import DatasetSeq
from returnn.util.basic import NumbersDict

from ..derivation import Derivation
from ..errors import DataError
from .base import KeyReader, RandomAccessDataset
from .steps import AudioStep, DelayStep, Step, make_step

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

    _links: Sequence[_Link] = ()
    _offered: Sequence[str] = ()
    """The keys that come from the links and are not hidden."""
    _equal_lengths: Sequence[Sequence[str]] = ()
    """Groups of keys whose lengths must be compared for each sequence."""

    def _add_derived_keys(
        self,
        derivations: Iterable[tuple[Derivation, bool]],
        stored: Mapping[str, KeyReader],
        sample_reader: Callable[[str], Callable[[int], np.ndarray] | None],
    ) -> None:
        """Offer the keys, which come as ``in_order`` gives them. ``sample_reader`` is as that of a ``Side``."""
        links: dict[str, _Link] = {}
        self._offered = offered = []
        for derivation, is_chained in derivations:
            name, source = derivation.name, derivation.source
            if is_chained:
                before = links[source].step
                step = make_step(derivation, before.stream, before.vocabulary, self._tags.tag)
                read = None
            else:
                step = make_step(derivation, stored[source].stream, None, self._tags.tag)
                read = stored[source].read
                if isinstance(step, AudioStep):
                    read = sample_reader(source) or read
            links[name] = _Link(name, step, source, read)
            if derivation.hidden:
                continue
            if isinstance(step, DelayStep) and read:  # This is not random, and has known lengths.
                self._add_key(name, KeyReader(step.stream, stored[source].lengths, _applied(step, read)))
                continue
            if name == "data" and self.window > 1:
                raise derivation.fault("window does not apply to it; use a function, or join_frames for audio")
            self._declare(name, step.stream)
            offered.append(name)

        needed = set(offered)
        for link in reversed(list(links.values())):
            if link.name in needed and link.read is None:
                needed.add(link.source)
        self._links = [link for link in links.values() if link.name in needed]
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
        if start == 0 < self._loaded_from:  # A second pass over the epoch gives what the first gave.
            self._start_drawing()
        self._loaded_from = start
        held = self._held
        while held and (oldest := next(iter(held))) < start:
            del held[oldest]
        self._ahead_bytes = 0
        for seq_idx in range(start, min(end, len(self._order))):
            if seq_idx not in held:
                held[seq_idx] = self._derive_at(self._order[seq_idx])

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

    def get_corpus_seq(self, corpus_seq_idx: int) -> DatasetSeq:
        sequence = super().get_corpus_seq(corpus_seq_idx)
        sequence.features.update(self._derive_at(corpus_seq_idx))
        return sequence

    def _read_at(self, position: int, key: str) -> np.ndarray:
        return self._derive_at(position)[key] if key in self._offered else super()._read_at(position, key)

    def _start_drawing(self) -> None:
        self._held: dict[int, dict[str, np.ndarray]] = {}
        self._loaded_from = self._ahead_bytes = 0
        for link in self._links:
            link.step.start_epoch(self._get_random_seed_for_epoch(self.epoch), self._order[0] if self._order else 0)

    def _values(self, seq_idx: int) -> dict[str, np.ndarray]:
        values = self._held.get(seq_idx)
        if values is None:
            if self._ahead_bytes > _MAX_AHEAD_BYTES:
                del self._held[next(iter(self._held))]
            values = self._held[seq_idx] = self._derive_at(self._order[seq_idx])
            self._ahead_bytes += _BYTES_PER_SEQUENCE + sum(value.nbytes for value in values.values())
        return values

    def _derive_at(self, position: int) -> dict[str, np.ndarray]:
        values: dict[str, Any] = {}
        for name, step, source, read in self._links:
            value = read(position) if read else values[source]
            try:
                values[name] = step(value, position)
            except Exception as error:
                fault = str(error) if isinstance(error, DataError) else repr(error)
                tag = self._tags.tag(position)
                raise DataError(f"{self._origin}: the derived key {name!r}, sequence {tag!r}: {fault}") from error
        for group in self._equal_lengths:
            lengths = [len(values[name]) if name in self._offered else self._lengths[name][position] for name in group]
            if len(set(lengths)) > 1:
                raise self._unequal_lengths(position, group, lengths)
        return {name: np.asarray(values[name]) for name in self._offered}

    def _check_equal_lengths(self, groups: Iterable[Sequence[str]]) -> None:
        """Compare the lengths of stored keys now, and those of derived ones whenever they are computed."""
        self._equal_lengths = later = []
        for group in groups:
            stored = [name for name in group if name in self._lengths]
            for name in stored[1:]:
                first, other = self._lengths[stored[0]], self._lengths[name]
                if first is not other and (differs := first != other).any():
                    position = int(differs.argmax())
                    raise self._unequal_lengths(position, [stored[0], name], [first[position], other[position]])
            if len(stored) < len(group):
                later.append([*stored[:1], *(name for name in group if name not in stored)])

    def _unequal_lengths(self, position: int, names: Sequence[str], lengths: Sequence[int]) -> DataError:
        return DataError(
            f"{self._origin}, sequence {self._tags.tag(position)!r}: the keys {list(names)} share one time dim in "
            f"extern_data, but have the lengths {[int(length) for length in lengths]}; correct the data, take them "
            "out of same_time, or pass infer_same_time=False to extern_data"
        )


def _applied(step: Step, read: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
    return lambda position: step(read(position), position)
