"""RASR's alignment caches as a source, and the reading of their labels, which the factored-hybrid source shares."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable, Iterator, Mapping

import numpy as np

from ...errors import DataError
from ...streams import SparseStream
from ...streams.block import Block
from ...support.arrays import Ragged
from ...support.files import AnyPath, Paths
from ...support.hashing import resolved
from ..index import Scan
from .alignment import Runs, is_empty_alignment
from .allophones import Allophones, StateTying, read_allophones, read_state_tying
from .base import EMPTY, CacheSource, batches
from .caches import CacheIndex
from .labeler import Labeler
from .lockstep import decode_alignments

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_BATCH_BYTES = 2**23
"""Alignments are decoded side by side, which pays only if a batch has hundreds of them."""
_BLOCK_FRAMES = 2**21


@dataclass(frozen=True)
class AlignmentIndex(CacheIndex):
    """Adds what turns the labels of an alignment into classes."""

    allophones: Allophones
    tying: StateTying | None
    num_classes: int


class RasrAlignmentSource(CacheSource[AlignmentIndex]):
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
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> AlignmentIndex:
        """
        List the segments, and read the tying and the allophones.

        :param scan: takes all those files as inputs
        """
        listed = self._list(scan)
        allophones = read_allophones(self.allophones, scan)
        num_classes = resolved(self.num_classes)
        tying = None
        if self.state_tying is not None:
            tying = read_state_tying(self.state_tying, scan)
            if num_classes is None:
                num_classes = tying.num_classes
            elif num_classes < tying.num_classes:
                raise DataError(f"num_classes is {num_classes}, but {tying.path} has {tying.num_classes}; raise it")
        elif num_classes is None:
            raise _undeclared_classes(listed, allophones)
        stream = SparseStream(self.name, num_classes, self.dtype)
        return AlignmentIndex(**listed.fields([stream]), allophones=allophones, tying=tying, num_classes=num_classes)

    def blocks(self, index: AlignmentIndex) -> Iterator[Block]:
        """
        Read the alignments of one shard.

        :param index: says where its segments lie, and holds the tying
        """

        def of_emission(label: int) -> int:
            if label >= index.num_classes:
                raise DataError(
                    f"it has the emission id {label}, but there are {index.num_classes} classes; raise num_classes"
                )
            return label

        of_state = _refuse_state if index.tying is None else index.tying.class_of
        labeler = Labeler(of_state, of_emission, index.allophones)
        return alignment_blocks(index, labeler, lambda labels: {self.name: labels})

    def _is_empty(self, content: memoryview) -> bool:
        return is_empty_alignment(content)


def alignment_blocks(
    index: CacheIndex, labeler: Labeler, split: Callable[[np.ndarray], Mapping[str, np.ndarray]]
) -> Iterator[Block]:
    """
    Decode the alignments of one shard into a label per frame for each stream.

    :param index: says where the segments lie, and which streams to give
    :param labeler: turns each label of an alignment into a number
    :param split: turns an array of those numbers into the labels of each stream, by its name
    """
    streams = index.streams or []
    note = f"stream {streams[0].name!r}: weighted frames reduced to their heaviest label"
    for runs in _runs(index, labeler):
        labels = split(runs.labels)
        data = {}
        for stream in streams:
            frames = np.repeat(labels[stream.name].astype(stream.dtype), runs.repeats)
            data[stream.name] = Ragged(frames, runs.lengths)
        excluded = dict.fromkeys(np.flatnonzero(runs.lengths == 0).tolist(), EMPTY)
        yield Block(data, excluded, Counter({note: runs.ambiguous_frames}))


def _runs(index: CacheIndex, labeler: Labeler) -> Iterator[Runs]:
    for segments in batches(index.segments(), _BATCH_BYTES):
        yield from decode_alignments(segments, labeler).split(_BLOCK_FRAMES)


def _undeclared_classes(index: CacheIndex, allophones: Allophones) -> DataError:
    """The largest id is only a hint, since train and dev need not both have the last class."""
    labeler = Labeler(_refuse_state, int, allophones)
    largest = max((int(runs.labels.max(initial=0)) for runs in _runs(index, labeler)), default=0)
    return DataError(
        f"{index.origin}: nothing says how many classes its emission ids have, and the largest is {largest}; "
        "pass the model's number as num_classes, or its state_tying"
    )


def _refuse_state(state: str) -> int:
    raise DataError(f"it holds allophone states such as {state!r}; pass a state tying to turn them into classes")
