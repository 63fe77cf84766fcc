"""The audio of a split's mixtures, read or mixed on demand."""

from __future__ import annotations

__all__ = ["Signals"]

from typing import Sequence

import numpy as np

from ...errors import DataError
from ...streams import DenseStream, Stream
from ...support.files import AnyPath, as_list, path_of
from .corpus import Mixture, read_mixtures
from .mixing import Levels, mix
from .store import AudioStore

_KINDS = {True: ("observation", "early"), False: ("source", "rir")}


class Signals:
    """See :class:`SmsWsjMixtureEarlyDataset` for the arguments."""

    def __init__(
        self,
        dataset_name: str,
        json_path: AnyPath,
        corpus_root: AnyPath | None,
        zip_cache: AnyPath | None,
        zip_prefix: str,
        channels: int | Sequence[int],
        precomputed: bool | None,
    ) -> None:
        self.path = path_of(json_path)
        self.mixtures = read_mixtures(self.path, dataset_name)
        root, archive = (None if path is None else path_of(path) for path in (corpus_root, zip_cache))
        self.store = AudioStore(self.path, root, archive, zip_prefix)
        self._levels: list[Levels | None] = [None] * len(self.mixtures)  # kept for later epochs
        first = self.mixtures[0]
        self.precomputed = self._missing(first, True) is None if precomputed is None else bool(precomputed)
        if missing := self._missing(first, self.precomputed):
            raise DataError(f"{self.path}, mixture {first.id!r}: {missing}")
        self.channels: list[int] = as_list(channels)
        microphones = self.store.read(first.paths["observation" if self.precomputed else "rir"][0], "float32").shape[1]
        if not self.channels or len(set(self.channels) & set(range(microphones))) != len(self.channels):
            raise DataError(f"channels is {channels!r}; choose different ones from 0..{microphones - 1}")
        self.streams: list[Stream] = [
            DenseStream("data", len(self.channels)),
            DenseStream("target_signals", len(first.offsets)),
        ]

    def read(self, number: int) -> dict[str, np.ndarray]:
        mixture = self.mixtures[number]
        try:
            if self.precomputed:
                lengths = [mixture.num_samples] * len(mixture.offsets)
                data = self._read(mixture, "observation", lengths, "float32")[0].take(self.channels, axis=1)
                early = np.stack([x[:, self.channels[0]] for x in self._read(mixture, "early", lengths, "float32")], 1)
            else:
                sources = [x[:, 0] for x in self._read(mixture, "source", mixture.source_lengths, "float64")]
                rirs = [x.T.copy() for x in self._read(mixture, "rir", None, "float64")]
                if any(rir.shape != rirs[0].shape or not rir.size for rir in rirs):
                    raise DataError(f"the responses {mixture.paths['rir']} differ in shape; restore the one cut short")
                data, early, self._levels[number] = mix(mixture, sources, rirs, self.channels, self._levels[number])
        except DataError as error:
            raise DataError(f"{self.path}, mixture {mixture.id!r}: {error}") from None
        return {"data": data, "target_signals": early}

    def _missing(self, mixture: Mixture, precomputed: bool) -> str | None:
        for kind in _KINDS[precomputed]:
            if kind not in mixture.paths:
                return f"the JSON names no {kind} file; leave the option precomputed unset, or pass another JSON"
            for path in mixture.paths[kind]:
                if self.store.find(path) is None:
                    return f"{path} is {self.store.where}"
        return None

    def _read(self, mixture: Mixture, kind: str, lengths: Sequence[int] | None, dtype: str) -> list[np.ndarray]:
        if kind not in mixture.paths:
            raise DataError(f"the JSON names no {kind} file; restore the JSON")
        signals = [self.store.read(path, dtype) for path in mixture.paths[kind]]
        for speaker, (path, signal) in enumerate(zip(mixture.paths[kind], signals)):
            if lengths is not None and len(signal) != lengths[speaker]:
                raise DataError(f"{path} has {len(signal)} samples, not {lengths[speaker]}; restore the file")
            if kind != "source" and signal.shape[1] <= max(self.channels):
                raise DataError(f"{path} has only {signal.shape[1]} channels; restore the file")
        return signals
