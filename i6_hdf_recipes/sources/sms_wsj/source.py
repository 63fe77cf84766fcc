"""A split of SMS-WSJ as a source."""

from __future__ import annotations

__all__ = ["SmsWsjSource"]

import contextlib
from typing import Callable, Iterator, Sequence

import numpy as np

from ...streams.block import Block
from ...support.files import AnyPath, Paths, as_list
from ...support.hashing import resolved
from ...support.tags import pack_tags
from ..base import BlockSource
from ..gather import blocks_from_sequences
from ..index import Scan
from ..untyped import UntypedIndex as Index
from .labels import Alignments
from .signals import Signals


class SmsWsjSource(BlockSource):
    """The streams and options of ``SmsWsjMixtureEarlyDataset``, or with alignments those of its subclass."""

    def __init__(
        self,
        dataset_name: str,
        json_path: AnyPath,
        *,
        corpus_root: AnyPath | None = None,
        zip_cache: AnyPath | None = None,
        zip_prefix: str = "",
        channels: int | Sequence[int] = (0,),
        precomputed: bool | None = None,
        rasr_classes_hdf: Paths | None = None,
        rasr_num_outputs: int | None = None,
        segment_to_rasr: Callable[[str], Sequence[str]] | None = None,
        pad_label: int | None = None,
        hdf_data_key: str | None = None,
        frame_shift: int | None = 80,
    ) -> None:
        self.dataset_name = dataset_name
        self.json_path = json_path
        self.corpus_root = corpus_root
        self.zip_cache = zip_cache
        self.zip_prefix = zip_prefix
        self.channels = as_list(channels)
        self.precomputed = precomputed
        self.rasr_classes_hdf = None if rasr_classes_hdf is None else as_list(rasr_classes_hdf)
        self.rasr_num_outputs = rasr_num_outputs
        self.segment_to_rasr = segment_to_rasr
        self.pad_label = pad_label
        self.hdf_data_key = hdf_data_key
        self.frame_shift = frame_shift

    def stream_names(self) -> list[str]:
        return ["data", "target_signals"] + (["target_classes"] if self.rasr_classes_hdf else [])

    def index(self, scan: Scan) -> Index:
        with self._opened() as (signals, alignments):
            streams = signals.streams + ([alignments.stream] if alignments else [])
            tags = pack_tags(mixture.id for mixture in signals.mixtures)
            return Index(signals.path, streams, tags, np.arange(len(tags)))

    def blocks(self, index: Index) -> Iterator[Block]:
        with self._opened() as (signals, alignments):

            def sequences() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
                for number in index.locations.tolist():
                    labels = {alignments.stream.name: alignments.read(number)} if alignments else {}
                    yield signals.mixtures[number].id, {**signals.read(number), **labels}

            yield from blocks_from_sequences(index.origin, index.streams, sequences())

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Signals, Alignments | None]]:
        place = self.json_path, self.corpus_root, self.zip_cache, self.zip_prefix
        signals = Signals(self.dataset_name, *place, self.channels, self.precomputed)
        with contextlib.closing(signals.store):
            if not self.rasr_classes_hdf:
                yield signals, None
                return
            alignments = Alignments(
                signals.mixtures,
                self.dataset_name,
                self.rasr_classes_hdf,
                self.hdf_data_key,
                resolved(self.rasr_num_outputs),
                self.segment_to_rasr,
                resolved(self.pad_label),
                self.frame_shift,
            )
            with alignments.reader:
                yield signals, alignments
