"""The targets of a factored hybrid model."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...errors import DataError, check_choice
from ...streams import SparseStream, Stream
from ...streams.block import Block
from ...support.files import AnyPath, Paths
from ..bliss.lexicon import read_lexicon
from ..index import current_scan
from ..locations import Locations
from .alignment import is_empty_alignment
from .allophones import read_allophones, read_state_tying
from .base import CacheSource
from .dense import STATE_CLASSES, DenseTying
from .labeler import Labeler
from .labels import alignment_blocks


class FactoredHybridSource(CacheSource):
    """Reads RASR's alignment caches as ``pastLabel``, ``centerState`` and ``futureLabel``, as in its dense tyings."""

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
        :param caches: an alignment cache or bundle, a list of them, or a ``MultiPath``
        :param lexicon: a Bliss lexicon, whose phoneme inventory numbers the contexts
        :param state_classes: "word-end", "boundary" or "none": the places in a word that the centre state tells apart
        :param allophones: the allophone file; not needed if the alignments embed their alphabet
        :param states_per_phone: the number of HMM states of a phoneme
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
        names = ["pastLabel", "centerState", "futureLabel"]
        if self.center_phoneme:
            names.append("centerPhoneme")
        if self.cart_tying is not None:
            names.append("cartLabel")
        return names

    def tags(self) -> Locations:
        scan = current_scan()
        phonemes = read_lexicon(scan.declare(self.lexicon)).phonemes
        dense = DenseTying(phonemes, self.state_classes, self.states_per_phone)
        places = self._locate(is_empty_alignment)
        allophones = read_allophones(self.allophones, scan)
        streams: list[Stream] = [
            SparseStream("pastLabel", labels=dense.contexts),
            SparseStream("centerState", labels=dense.center_states()),
            SparseStream("futureLabel", labels=dense.contexts),
        ]
        if self.center_phoneme:
            streams.append(SparseStream("centerPhoneme", labels=dense.contexts))
        cart = None
        if self.cart_tying is not None:
            cart = read_state_tying(self.cart_tying, scan)
            streams.append(SparseStream("cartLabel", cart.num_classes))
        scan.same_length.append(self.stream_names())
        places.streams, places.shared = streams, (allophones, dense, cart)
        return places

    def read(self, tags: Locations) -> Iterator[Block]:
        allophones, dense, cart = tags.shared

        # The decoder gives one number per label, so the CART class is put before the dense class as one more digit.
        def of_state(state: str) -> int:
            number: int = dense.class_of(state)
            if cart is not None:
                number += cart.class_of(state) * dense.num_classes
            return number

        def split(numbers: np.ndarray) -> dict[str, np.ndarray]:
            cart_classes, dense_classes = np.divmod(numbers, dense.num_classes)
            center_states, left, right = dense.factors(dense_classes)
            return {
                "pastLabel": left,
                "centerState": center_states,
                "futureLabel": right,
                "centerPhoneme": center_states // dense.center_states_per_phoneme,
                "cartLabel": cart_classes,
            }

        return alignment_blocks(tags, self.encoding, Labeler(of_state, _refuse_emission, allophones), split)


def _refuse_emission(label: int) -> int:
    raise DataError("it holds emission ids, which have no phoneme contexts; pass an alignment of allophone states")
