"""The audio of a split's mixtures, read or mixed on demand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Dict, List, Sequence

import numpy as np

from ...errors import DataError, located
from ...streams import DenseStream, Stream
from ...support.files import AnyPath, as_list, path_of
from .corpus import Mixture, read_mixtures
from .mixing import Levels, mix
from .store import AudioStore, WavFile

MixtureFiles = Dict[str, List[WavFile]]
"""The files that one mixture is made from, by their kind, as in :attr:`Mixture.paths`."""

_WRITTEN_KINDS = ("observation", "early")
_MIXING_KINDS = ("source", "rir")


@dataclass(frozen=True)
class SignalReader:
    """Makes the audio of any mixture whose files were found. It is small, so that each shard can be given it."""

    json_path: str
    channels: list[int]
    precomputed: bool
    sample_rate: int
    """That of the split's first file, which all others must share."""

    def read(
        self, mixture: Mixture, files: MixtureFiles, levels: Levels | None = None
    ) -> tuple[dict[str, np.ndarray], Levels | None]:
        """Return the arrays of both streams, and any levels, which spare a later call most of the mixing."""
        with located(f"{self.json_path}, mixture {mixture.id!r}"):
            if self.precomputed:
                lengths = [mixture.num_samples] * len(mixture.offsets)
                data = self._read_kind(files, "observation", lengths, "float32")[0].take(self.channels, axis=1)
                images = self._read_kind(files, "early", lengths, "float32")
                early = np.stack([image[:, self.channels[0]] for image in images], axis=1)
            else:
                sources = self._read_kind(files, "source", mixture.source_lengths, "float64")
                rirs = [signal.T.copy() for signal in self._read_kind(files, "rir", None, "float64")]
                if any(rir.shape != rirs[0].shape or not rir.size for rir in rirs):
                    raise DataError(f"the responses {mixture.paths['rir']} differ in shape; restore the one cut short")
                data, early, levels = mix(mixture, [source[:, 0] for source in sources], rirs, self.channels, levels)
        return {"data": data, "target_signals": early}, levels

    def _read_kind(self, files: MixtureFiles, kind: str, lengths: Sequence[int] | None, dtype: str) -> list[np.ndarray]:
        """Read and check all files of one kind, each as (samples, channels)."""
        if kind not in files:
            raise DataError(f"the JSON names no {kind} file; restore the JSON")
        signals = []
        for speaker, file in enumerate(files[kind]):
            signal, sample_rate = file.read(dtype)
            if sample_rate != self.sample_rate:
                raise DataError(
                    f"{file.name} is sampled at {sample_rate} Hz, but the split's first file at {self.sample_rate} Hz; "
                    "restore the file"
                )
            if lengths is not None and len(signal) != lengths[speaker]:
                raise DataError(f"{file.name} has {len(signal)} samples, not {lengths[speaker]}; restore the file")
            if kind != "source" and signal.shape[1] <= max(self.channels):
                raise DataError(f"{file.name} has only {signal.shape[1]} channels; restore the file")
            signals.append(signal)
        return signals


class Signals:
    """The mixtures of one split, with their audio. The first mixture is checked at once, and describes the streams."""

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
        self.mixtures = read_mixtures(json_path, dataset_name)
        root, archive = (None if path is None else path_of(path) for path in (corpus_root, zip_cache))
        self._store = AudioStore(self.path, root, archive, zip_prefix)
        self._levels: list[Levels | None] = [None] * len(self.mixtures)  # They are kept for later epochs.

        first = self.mixtures[0]
        if precomputed is None:
            precomputed = self._missing_file(first, _WRITTEN_KINDS) is None
        self._kinds = _WRITTEN_KINDS if precomputed else _MIXING_KINDS
        if missing := self._missing_file(first, self._kinds):
            raise DataError(f"{self.path}, mixture {first.id!r}: {missing}")

        kind_with_all_microphones = "observation" if precomputed else "rir"
        signal, sample_rate = self.files_of(first)[kind_with_all_microphones][0].read("float32")
        microphones, chosen = range(signal.shape[1]), as_list(channels)
        if not chosen or len(set(chosen) & set(microphones)) != len(chosen):
            raise DataError(f"channels is {channels!r}; choose different ones from 0..{microphones[-1]}")
        self.reader = SignalReader(self.path, chosen, bool(precomputed), sample_rate)
        self.streams: list[Stream] = [
            DenseStream("data", len(chosen), sample_rate=sample_rate),
            DenseStream("target_signals", len(first.offsets), sample_rate=sample_rate),
        ]

    def files_of(self, mixture: Mixture) -> MixtureFiles:
        """Look for the files that a mixture is read or mixed from. One that is missing is an error once it is read."""
        kinds = [kind for kind in self._kinds if kind in mixture.paths]
        return {kind: [self._store.find(path) for path in mixture.paths[kind]] for kind in kinds}

    def read(self, number: int) -> dict[str, np.ndarray]:
        mixture = self.mixtures[number]
        arrays, self._levels[number] = self.reader.read(mixture, self.files_of(mixture), self._levels[number])
        return arrays

    def _missing_file(self, mixture: Mixture, kinds: Sequence[str]) -> str | None:
        """Describe the first file of these kinds that a mixture lacks, if there is one."""
        for kind in kinds:
            if kind not in mixture.paths:
                return f"the JSON names no {kind} file; leave the option precomputed unset, or pass another JSON"
            for path in mixture.paths[kind]:
                if fault := self._store.find(path).fault:
                    return fault
        return None
