"""RASR's alignment caches as a source, and the reading of their labels, which the factored-hybrid source shares."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import DTypeLike

from ...errors import DataError
from ...streams import SparseStream
from ...streams.block import Block
from ...support.arrays import Ragged
from ...support.files import AnyPath, Paths
from ...support.hashing import resolved
from ..index import current_scan
from ..locations import Locations
from .alignment import Runs, is_empty_alignment
from .allophones import Allophones, read_allophones, read_state_tying
from .base import EMPTY, CacheSource
from .caches import batches, read_segments
from .labeler import Labeler
from .lockstep import decode_alignments

_BATCH_BYTES = 2**23
"""Alignments are decoded side by side, which pays only for hundreds of them. That is why these sources give blocks."""
_BLOCK_FRAMES = 2**21


class RasrAlignmentSource(CacheSource):
    """Reads RASR's alignment caches as one class per frame: (T,)."""

    def __init__(
        self,
        caches: Paths,
        state_tying: AnyPath | None = None,
        allophones: AnyPath | None = None,
        *,
        name: str = "classes",
        num_classes: int | None = None,
        dtype: DTypeLike = "int32",
        encoding: str = "utf-8",
    ) -> None:
        """
        :param caches: a cache or bundle, a list of them, or a ``MultiPath``
        :param state_tying: a dumped state tying; not needed for emission ids, which pass through
        :param allophones: the allophone file; not needed if the alignments embed their alphabet, which outranks it
        :param name: of the stream
        :param num_classes: by default the tying's largest class plus 1; without a tying it must be given
        :param dtype: of the stream
        :param encoding: of the segment names
        """
        super().__init__(caches, encoding)
        self.state_tying = state_tying
        self.allophones = allophones
        self.name = name
        self.num_classes = num_classes
        self.dtype = dtype

    def stream_names(self) -> list[str]:
        return [self.name]

    def tags(self) -> Locations:
        places = self._locate(is_empty_alignment)
        allophones = read_allophones(self.allophones, current_scan())
        num_classes = resolved(self.num_classes)
        tying = None
        if self.state_tying is not None:
            tying = read_state_tying(self.state_tying, current_scan())
            if num_classes is None:
                num_classes = tying.num_classes
            elif num_classes < tying.num_classes:
                raise DataError(f"num_classes is {num_classes}, but {tying.path} has {tying.num_classes}; raise it")
        elif num_classes is None:
            raise _undeclared_classes(places, self.encoding, allophones)
        places.streams = [SparseStream(self.name, num_classes, self.dtype)]
        places.shared = allophones, tying, num_classes
        return places

    def read(self, tags: Locations) -> Iterator[Block]:
        allophones, tying, num_classes = tags.shared

        def of_emission(label: int) -> int:
            if label >= num_classes:
                raise DataError(
                    f"it has the emission id {label}, but there are {num_classes} classes; raise num_classes"
                )
            return label

        labeler = Labeler(_refuse_state if tying is None else tying.class_of, of_emission, allophones)
        return alignment_blocks(tags, self.encoding, labeler, lambda labels: {self.name: labels})


def alignment_blocks(
    places: Locations, encoding: str, labeler: Labeler, split: Callable[[np.ndarray], Mapping[str, np.ndarray]]
) -> Iterator[Block]:
    """Decode alignments into a label per frame. ``split`` turns the labeler's numbers into those of each stream."""
    streams = places.streams or []
    note = f"stream {streams[0].name!r}: weighted frames reduced to their heaviest label"
    for runs in _runs(places, encoding, labeler):
        labels = split(runs.labels)
        data = {}
        for stream in streams:
            frames = np.repeat(labels[stream.name].astype(stream.dtype), runs.repeats)
            data[stream.name] = Ragged(frames, runs.lengths)
        excluded = dict.fromkeys(np.flatnonzero(runs.lengths == 0).tolist(), EMPTY)
        yield Block(data, excluded, Counter({note: runs.ambiguous_frames}))


def _runs(places: Locations, encoding: str, labeler: Labeler) -> Iterator[Runs]:
    for segments in batches(read_segments(places.items(), encoding), _BATCH_BYTES):
        yield from decode_alignments(segments, labeler).split(_BLOCK_FRAMES)


def _undeclared_classes(places: Locations, encoding: str, allophones: Allophones) -> DataError:
    """The largest id is only a hint, since train and dev need not both have the last class."""
    labeler = Labeler(_refuse_state, int, allophones)
    largest = max((int(runs.labels.max(initial=0)) for runs in _runs(places, encoding, labeler)), default=0)
    return DataError(
        f"{places.origin}: nothing says how many classes its emission ids have, and the largest is {largest}; "
        "pass the model's number as num_classes, or its state_tying"
    )


def _refuse_state(state: str) -> int:
    raise DataError(f"it holds allophone states such as {state!r}; pass a state tying to turn them into classes")
