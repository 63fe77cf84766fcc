"""Dump jobs for RASR's caches."""

from __future__ import annotations

from typing import TYPE_CHECKING, Mapping

from numpy.typing import DTypeLike

from ..dump.rasr import NamedCaches, feature_sources, frame_match, rasr_sources
from ..sources.rasr.factored import FactoredHybridSource
from ..support.files import AnyPath, Paths
from .dump import DumpNextGenHDFJob, DumpOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class RasrDumpNextGenHDFJob(DumpNextGenHDFJob):
    """Dumps alignments, features or both, joined by tag however the caches were split."""

    def __init__(
        self,
        alignments: NamedCaches = None,
        features: NamedCaches = None,
        state_tying: AnyPath | Mapping[str, AnyPath] | None = None,
        allophones: AnyPath | Mapping[str, AnyPath] | None = None,
        *,
        num_classes: int | Mapping[str, int] | None = None,
        label_dtype: DTypeLike = "int32",
        frame_tolerance: int | None = 0,
        encoding: str = "utf-8",
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        :param alignments: a cache, bundle, list or ``MultiPath`` for the stream "classes", or a dict of them by name
        :param features: likewise, for the stream "features"
        :param state_tying: a dumped state tying, for all alignments or by name; not needed for emission ids
        :param allophones: for all alignments or by name; not needed if they embed their alphabet
        :param num_classes: for all alignments or by name; by default the tying's largest class plus 1
        :param label_dtype: of the alignments' streams
        :param frame_tolerance: streams that differ by up to this many frames are cut to the shortest, and more is an
            error. None lets them differ freely. Streams of 16-bit samples, or named in ``match_lengths``, are exempt.
        :param encoding: of the segment names
        :param options: see :class:`DumpNextGenHDFJob`
        """
        sources = rasr_sources(alignments, features, state_tying, allophones, num_classes, label_dtype, encoding)
        options["match_lengths"] = frame_match(sources, frame_tolerance, options.get("match_lengths"))
        super().__init__(sources, **options)


class FactoredHybridDumpNextGenHDFJob(DumpNextGenHDFJob):
    """Dumps ``pastLabel``, ``centerState`` and ``futureLabel``, and features if given."""

    def __init__(
        self,
        alignments: Paths,
        lexicon: AnyPath,
        state_classes: str,
        *,
        features: NamedCaches = None,
        allophones: AnyPath | None = None,
        states_per_phone: int = 3,
        center_phoneme: bool = False,
        cart_tying: AnyPath | None = None,
        frame_tolerance: int | None = 0,
        encoding: str = "utf-8",
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        :param alignments: a cache, bundle, list or ``MultiPath``
        :param lexicon: a Bliss lexicon, whose phoneme inventory numbers the contexts
        :param state_classes: "word-end", "boundary" or "none": the places in a word that the centre state tells apart
        :param features: caches for the stream "features", or a dict of them by stream name
        :param allophones: the allophone file; not needed if the alignments embed their alphabet
        :param states_per_phone: the number of HMM states of a phoneme
        :param center_phoneme: add the stream ``centerPhoneme``, numbered like the contexts
        :param cart_tying: a dumped state tying, for the added stream ``cartLabel``
        :param frame_tolerance: streams that differ by up to this many frames are cut to the shortest, and more is an
            error. None lets them differ freely.
        :param encoding: of the segment names
        :param options: see :class:`DumpNextGenHDFJob`
        """
        labels = FactoredHybridSource(
            alignments,
            lexicon,
            state_classes,
            allophones=allophones,
            states_per_phone=states_per_phone,
            center_phoneme=center_phoneme,
            cart_tying=cart_tying,
            encoding=encoding,
        )
        sources = [labels, *feature_sources(features, encoding)]
        options["match_lengths"] = frame_match(sources, frame_tolerance, options.get("match_lengths"))
        super().__init__(sources, **options)
