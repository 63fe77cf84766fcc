"""SMS-WSJ mixtures, read or mixed one at a time in any order."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from ..errors import DataError, located
from ..sources.sms_wsj.corpus import Mixture
from ..sources.sms_wsj.labels import Alignments
from ..sources.sms_wsj.signals import Signals
from ..sources.text.subwords import ReturnnVocabulary
from ..support.tags import pack_tags
from .base import KeyReader, RandomAccessDataset, local_path, local_paths


class SmsWsjMixtureEarlyDataset(RandomAccessDataset):
    """Gives ``data``, the observation as (T, channels), and ``target_signals``, the K early images as (T, K)."""

    def __init__(
        self,
        dataset_name: str,
        json_path: Any,
        corpus_root: Any = None,
        zip_cache: Any = None,
        zip_prefix: str = "",
        channels: int | Sequence[int] = 0,
        precomputed: bool | None = None,
        **kwargs: Any,
    ) -> None:
        """The arguments are those of :class:`SmsWsjSource`, and in ``kwargs`` those of every RETURNN dataset."""
        super().__init__(**kwargs)
        self._dataset_name = dataset_name
        self._json_path = local_path(json_path)
        self._corpus_root = None if corpus_root is None else local_path(corpus_root)
        self._zip_cache = None if zip_cache is None else local_path(zip_cache)
        self._zip_prefix = zip_prefix
        self._channels = channels
        self._precomputed = precomputed

        signals = Signals(
            dataset_name, self._json_path, self._corpus_root, self._zip_cache, zip_prefix, channels, precomputed
        )
        self._mixtures = signals.mixtures
        lengths = np.array([mixture.num_samples for mixture in self._mixtures])
        self._set_corpus(self._json_path, pack_tags(mixture.id for mixture in self._mixtures), lengths)
        read = functools.lru_cache(maxsize=1)(signals.read)  # Both keys come from one mixing.
        for stream in signals.streams:
            self._add_key(stream.name, KeyReader(stream, lengths, functools.partial(_copy_of, read, stream.name)))


class SmsWsjMixtureEarlyAlignmentDataset(SmsWsjMixtureEarlyDataset):
    """Adds ``target_classes``: each speaker's alignment, shifted and padded, as sparse (frames, K)."""

    def __init__(
        self,
        dataset_name: str,
        json_path: Any,
        rasr_classes_hdf: Any,
        rasr_num_outputs: int | None = None,
        segment_to_rasr: Callable[[str], Sequence[str]] | None = None,
        pad_label: int | None = None,
        hdf_data_key: str | None = None,
        frame_shift: int | None = 80,
        **kwargs: Any,
    ) -> None:
        """The arguments are those of :class:`SmsWsjSource`, and in ``kwargs`` those of the base class."""
        super().__init__(dataset_name, json_path, **kwargs)
        self._rasr_classes_hdf = local_paths(rasr_classes_hdf)
        self._rasr_num_outputs = rasr_num_outputs
        self._segment_to_rasr = segment_to_rasr
        self._pad_label = pad_label
        self._hdf_data_key = hdf_data_key
        self._frame_shift = frame_shift

        files = self._rasr_classes_hdf
        alignments = Alignments(
            self._mixtures, dataset_name, files, hdf_data_key, rasr_num_outputs, segment_to_rasr, pad_label, frame_shift
        )
        self._add_key(alignments.stream.name, KeyReader(alignments.stream, alignments.lengths, alignments.read))


class SmsWsjMixtureEarlyBpeDataset(SmsWsjMixtureEarlyDataset):
    """Adds ``target_bpe_0``, ``target_bpe_1``, ...: each speaker's transcription, as sparse (L,)."""

    def __init__(
        self,
        dataset_name: str,
        json_path: Any,
        bpe: Mapping[str, Any],
        text_proc: Callable[[str], str] | None = None,
        **kwargs: Any,
    ) -> None:
        """
        :param dataset_name: the split, such as "train_si284"
        :param json_path: a JSON of the corpus that has each speaker's ``kaldi_transcription``
        :param bpe: the options of RETURNN's ``BytePairEncoding``, or with "class" those of another vocabulary
        :param text_proc: is applied to each transcription first
        :param kwargs: the options of :class:`SmsWsjMixtureEarlyDataset`
        """
        super().__init__(dataset_name, json_path, **kwargs)
        files = {name: local_path(path) for name, path in bpe.items() if name.endswith("_file") and path}
        self._bpe = {**bpe, **files}
        self._text_proc = text_proc

        vocab = ReturnnVocabulary(self._bpe)
        encoded = [self._encode(mixture, vocab) for mixture in self._mixtures]
        for name in encoded[0]:
            lengths = np.array([len(targets[name]) for targets in encoded])
            read = functools.partial(_copy_of, encoded.__getitem__, name)
            self._add_key(name, KeyReader(vocab.stream(name), lengths, read))

    def _encode(self, mixture: Mixture, vocab: ReturnnVocabulary) -> dict[str, np.ndarray]:
        where = f"{self._json_path}, mixture {mixture.id!r}"
        if mixture.transcriptions is None or len(mixture.transcriptions) != len(mixture.offsets):
            raise DataError(f"{where} lacks a kaldi_transcription; pass a JSON with one for each speaker")
        texts = list(mixture.transcriptions)
        if self._text_proc is not None:
            texts = [self._text_proc(text) for text in texts]
        with located(where):
            return {f"target_bpe_{n}": np.array(vocab.get_seq(text), np.int32) for n, text in enumerate(texts)}


def _copy_of(read: Callable[[int], Mapping[str, np.ndarray]], name: str, position: int) -> np.ndarray:
    """Return one key of a sequence that is kept for later calls, so that the caller is free to change it."""
    return read(position)[name].copy()
