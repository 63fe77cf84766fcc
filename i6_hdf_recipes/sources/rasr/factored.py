"""The targets of a factored hybrid model."""

from __future__ import annotations

__all__ = ["FactoredHybridSource"]

import numpy as np

from ...errors import DataError, check_choice
from ...streams import SparseStream, Stream
from ...support.files import AnyPath, Paths
from ..bliss.lexicon import read_lexicon
from ..index import Scan
from ..untyped import UntypedIndex as Index
from .allophones import Labeler, StateTying
from .dense import STATE_CLASSES, DenseTying
from .sources import AlignmentCacheSource


class FactoredHybridSource(AlignmentCacheSource):
    """``pastLabel``, ``centerState`` and ``futureLabel`` per frame, as in RASR's dense tyings."""

    def __init__(
        self,
        caches: Paths,
        lexicon: AnyPath,
        state_classes: str,
        *,
        allophones: AnyPath | None = None,
        states_per_phone: int = 3,
        center_phoneme: bool = False,
        cart_tying: AnyPath | None = None,
        encoding: str = "utf-8",
    ) -> None:
        """
        :param caches: of the alignment
        :param lexicon: a Bliss lexicon, whose phoneme inventory numbers the contexts
        :param state_classes: "word-end", "boundary" or "none"
        :param allophones: not needed if the alignments embed their alphabet
        :param center_phoneme: add the stream ``centerPhoneme``, numbered like the contexts
        :param cart_tying: a dumped state tying, for the added stream ``cartLabel``
        :param encoding: of the segment names
        """
        super().__init__(caches, encoding)
        check_choice("state_classes", state_classes, STATE_CLASSES)
        self.lexicon = lexicon
        self.state_classes = state_classes
        self.allophones = allophones
        self.states_per_phone = states_per_phone
        self.center_phoneme = center_phoneme
        self.cart_tying = cart_tying

    def stream_names(self) -> list[str]:
        optional = {"centerPhoneme": self.center_phoneme, "cartLabel": self.cart_tying is not None}
        return ["pastLabel", "centerState", "futureLabel", *(name for name in optional if optional[name])]

    def index(self, scan: Scan) -> Index:
        dense, index = self._dense_tying(), self._list()
        for name in self.stream_names():
            if name == "cartLabel" and self.cart_tying is not None:
                index.streams.append(SparseStream(name, StateTying(self.cart_tying).num_classes))
            else:
                labels = dense.center_states() if name == "centerState" else dense.contexts
                index.streams.append(SparseStream(name, labels=labels))
        return index

    def _dense_tying(self) -> DenseTying:
        return DenseTying(read_lexicon(self.lexicon).phonemes, self.state_classes, self.states_per_phone)

    def _labeler(self, streams: list[Stream]) -> Labeler:
        dense = self._dense_tying()
        cart = None if self.cart_tying is None else StateTying(self.cart_tying)

        def of_state(state: str) -> int:  # The CART label rides along as the most significant digit.
            return dense.class_of(state) + (cart.class_of(state) * _num_dense_classes(streams) if cart else 0)

        return Labeler(of_state, _refuse_emission, self.allophones)

    def _split(self, labels: np.ndarray, streams: list[Stream]) -> list[np.ndarray]:
        contexts, center_states = streams[0].dim, streams[1].dim
        cart, dense = np.divmod(labels, _num_dense_classes(streams))
        center_state, left, right = np.unravel_index(dense, (center_states, contexts, contexts))
        optional = {"centerPhoneme": center_state // (center_states // contexts), "cartLabel": cart}
        return [left, center_state, right, *(optional[stream.name] for stream in streams[3:])]


def _num_dense_classes(streams: list[Stream]) -> int:
    return streams[0].dim * streams[1].dim * streams[2].dim


def _refuse_emission(label: int) -> int:
    raise DataError("it holds emission ids, which have no phoneme contexts; pass an alignment of allophone states")
