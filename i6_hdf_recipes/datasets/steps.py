"""The four kinds of derived key, each as a step from one sequence's value to another."""

from __future__ import annotations

import contextlib
import zlib
from typing import Any, Callable, Mapping

import numpy as np
from returnn.datasets.util.feature_extraction import ExtractAudioFeatures

from ..audio.speed import SpeedPerturbation
from ..derivation import Derivation
from ..errors import DataError, accents_hint, located
from ..sources.text.subwords import ReturnnVocabulary
from ..streams import EncodedAudioStream, SparseStream, Stream, StringStream
from ..support.arrays import as_array
from .base import KeyReader


class Step:
    """Computes one derived key. Each has a generator of its own, so no key changes what another draws."""

    stream: Stream
    vocabulary: Any = None
    """The one that the labels come from, if a step has made them."""

    def __call__(self, value: Any, position: int) -> Any:
        """Return a new array or a string, and leave ``value`` as it is."""
        raise NotImplementedError

    def reader(self, source: KeyReader) -> Callable[[int], Any]:
        """Return what gives the values of a stored source."""
        return source.read

    def start_epoch(self, seed: int, first_position: int) -> None:
        """Seed the generator, if there is one."""


class AudioStep(Step):
    """RETURNN's ``ExtractAudioFeatures``, as ``OggZipDataset`` calls it."""

    def __init__(self, derivation: Derivation, source: Stream, tag_of: Callable[[int], str]) -> None:
        self.stream = derivation.describe(source)
        options = dict(derivation.option)
        self._rate, self._tag_of = derivation.sample_rate(source), tag_of
        self._random = np.random.RandomState(1)
        self._is_mono = source.dim == 1
        # For raw samples, RETURNN's float64 costs more than reading them. So its first two steps are done here.
        # But a user's function gets the very samples that OggZipDataset would give it, and may rely on that.
        is_plain = not options.get("pre_process") or isinstance(options["pre_process"], SpeedPerturbation)
        is_raw = options.get("features") == "raw" and not options.get("random_permute")
        self._in_float32 = is_plain and is_raw and self._is_mono
        if self._in_float32:
            self._preemphasis = np.float32(options.get("preemphasis") or 0)
            self._normalises = options.get("peak_normalization", True)
            options.update(preemphasis=None, peak_normalization=False)
        if not callable(options.get("features")):
            # RETURNN looks at most options only when it extracts, so try them now, without the user's functions.
            trial = {**options, "pre_process": None, "post_process": None}
            noise = self._random.uniform(-1, 1, self._rate if self._is_mono else (self._rate, source.dim))
            ExtractAudioFeatures(random_state=self._random, **trial).get_audio_features(noise, self._rate)
        self._extractor = ExtractAudioFeatures(random_state=self._random, **options)

    def reader(self, source: KeyReader) -> Callable[[int], Any]:
        """Decode straight to floats, since int16 would round."""
        stream, read_encoded = source.stream, source.read_encoded
        if not read_encoded or not isinstance(stream, EncodedAudioStream):
            return source.read
        if self._in_float32:
            return lambda position: stream.float_samples(read_encoded(position))
        # The logarithm of a quiet band would magnify the little by which the quick decoder differs from RETURNN's.
        exact = EncodedAudioStream(stream.name, stream.dim, "float64", codec=stream.codec, sample_rate=self._rate)
        return lambda position: exact.unpack(read_encoded(position))

    def __call__(self, value: np.ndarray, position: int) -> np.ndarray:
        samples: np.ndarray = value.astype(np.float32 if self._in_float32 else np.float64)
        if self._is_mono:
            samples = samples.reshape(-1)
        scale = 2.0 ** (1 - 8 * value.itemsize) if value.dtype.kind == "i" else 1.0  # to floats from -1 to 1
        if self._in_float32 and len(samples):
            if self._preemphasis:
                samples[1:] -= self._preemphasis * samples[:-1]
            if self._normalises and (peak := max(samples.max(), -samples.min())):
                scale = 1 / float(peak)
        if scale != 1:
            samples *= scale
        tag = self._tag_of(position) if self._extractor.post_process else None
        return np.asarray(self._extractor.get_audio_features(samples, self._rate, tag), np.float32)

    def start_epoch(self, seed: int, first_position: int) -> None:
        self._random.seed(seed)


class VocabStep(Step):
    def __init__(self, derivation: Derivation, source: Stream) -> None:
        option = derivation.option
        self.vocabulary = ReturnnVocabulary(option) if isinstance(option, Mapping) else option
        size, labels = derivation.describe(source, self.vocabulary.num_labels).dim, self.vocabulary.labels
        self.stream = SparseStream(derivation.name, size, labels=labels if len(labels) == size else None)
        postfix = option.get("seq_postfix") if isinstance(option, Mapping) else None
        # RETURNN appends these unchecked.
        if postfix and not (isinstance(postfix, list) and all(label in range(size) for label in postfix)):
            raise derivation.fault(f"seq_postfix is {postfix!r}; pass a list of ids in 0..{size - 1}")
        if isinstance(option, Mapping):  # RETURNN looks at some options only when it splits a word.
            trial_word = max(filter(None, labels), key=len, default="").strip("@\u2581")  # without subword marks
            with contextlib.suppress(DataError):  # That the word is unknown says nothing of the options.
                self.vocabulary.get_seq(trial_word)
        self._prepare = derivation.targets_post_process
        if self._prepare and not callable(self._prepare):
            from returnn.datasets.lm import get_post_processor_function

            self._prepare = get_post_processor_function(self._prepare)

    def __call__(self, value: str, position: int) -> np.ndarray:
        text = self._prepare(value) if self._prepare else value
        return np.array(self.vocabulary.get_seq(text), np.int32)

    def start_epoch(self, seed: int, first_position: int) -> None:
        self.vocabulary.set_random_seed(seed)


class DelayStep(Step):
    """As ``delayed`` of ``LmDataset``: the start label, and then all labels but the last."""

    def __init__(self, derivation: Derivation, source: Stream, vocabulary: Any) -> None:
        self.stream = derivation.describe(source)
        self.vocabulary = vocabulary
        start = name = derivation.option
        if isinstance(name, str):
            labels = source.labels or ()
            try:  # A vocabulary also knows a second name of an id, as where <s> and </s> share one.
                start = vocabulary.label_to_id(name) if vocabulary else labels.index(name)
            except (KeyError, ValueError):
                raise derivation.fault(
                    f"{source.name!r} has no label named {name!r}{accents_hint(name, labels)}; pass the id as delay"
                ) from None
        self._start = np.array([start], source.dtype)

    def __call__(self, value: np.ndarray, position: int) -> np.ndarray:
        return np.concatenate((self._start, value))[:-1]


class FunctionStep(Step):
    def __init__(self, derivation: Derivation, source: Stream) -> None:
        self.stream = derivation.describe(source)
        self._function = derivation.option
        self._random = np.random.RandomState(1)

    def __call__(self, value: Any, position: int) -> Any:
        result = self._function(value if isinstance(value, str) else value.copy(), self._random)
        if result is None:
            raise DataError("the function has returned None; return the new value")
        with located(f"the result does not fit {self.stream}, so pass its stream as stream="):
            if isinstance(self.stream, StringStream):
                return self.stream.unpack(self.stream.pack(result))
            # The copy keeps the sequence apart from a buffer that the function uses again.
            return self.stream.unpack(self.stream.pack(as_array(result))).copy()

    def start_epoch(self, seed: int, first_position: int) -> None:
        # Sub-epochs, shards and workers all get the same seed, and would add the same noise to their n-th sequences.
        self._random.seed([seed, first_position, zlib.crc32(self.stream.name.encode())])


def make_step(derivation: Derivation, source: Step | KeyReader, tag_of: Callable[[int], str]) -> Step:
    derivation.check_functions(callable)
    try:
        if derivation.kind == "audio":
            return AudioStep(derivation, source.stream, tag_of)
        if derivation.kind == "vocab":
            return VocabStep(derivation, source.stream)
        if derivation.kind == "delay":
            return DelayStep(derivation, source.stream, source.vocabulary if isinstance(source, Step) else None)
        return FunctionStep(derivation, source.stream)
    except ImportError:
        raise
    except DataError as error:
        if str(error).startswith("the derived key"):
            raise
        raise derivation.fault(str(error)) from error
    except Exception as error:  # RETURNN checks options by assertions of all kinds.
        raise derivation.fault(f"{error!r:.300}; check the options {derivation.option!r:.500}") from error
