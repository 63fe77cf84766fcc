"""
The entries of ``derive``, and the streams that they give.

A dataset and a written ``extern_data`` must agree on these rules, and a config may be written where RETURNN cannot be
imported. So they are kept apart from ``datasets/steps.py``, which computes the values.
"""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from typing import Any, Callable, Collection, Mapping

from .errors import DataError, check_choice, require
from .sources.text.subwords import ReturnnVocabulary
from .sources.text.vocabulary import read_vocabulary
from .streams import DenseStream, EncodedAudioStream, SparseStream, Stream, StringStream
from .support.files import path_of, read_bytes
from .support.hashing import resolved

_EXTRA_OPTIONS = {"audio": (), "vocab": ("targets_post_process",), "delay": (), "function": ("stream",)}
_AUDIO_OPTIONS = (
    *("features", "num_feature_filters", "feature_options", "window_len", "step_len", "with_delta", "join_frames"),
    *("norm_mean", "norm_std_dev", "peak_normalization", "preemphasis", "random_permute", "pre_process"),
    *("post_process", "sample_rate", "num_channels", "raw_ogg_opts"),
)
"""Those of RETURNN's ``ExtractAudioFeatures``."""
_PATH_OPTIONS = ("_file", "_dir", "norm_mean", "norm_std_dev")
"""How the names of options end that may hold a path."""


@dataclass(frozen=True)
class Derivation:
    """One key that is computed from another whenever a sequence is read."""

    name: str
    source: str
    kind: str
    option: Any
    """What the entry has under the name of its kind."""
    stream: Stream | None = None
    targets_post_process: Any = None
    hidden: bool = False

    @classmethod
    def parse(cls, name: str, entry: Any) -> Derivation:
        """Check an entry as far as that needs no file. Paths and delayed values stay as they are."""
        if not name or not isinstance(name, str):
            raise DataError(f"a derived key cannot be named {name!r}; pass a str")
        where = f"the derived key {name!r}"
        if not isinstance(entry, Mapping) or not isinstance(entry.get("from"), str):
            raise DataError(f"{where} names no stream to derive it from; write it as {{'from': 'text', 'vocab': ...}}")
        given = {key: value for key, value in entry.items() if value is not None}
        kinds = [kind for kind in _EXTRA_OPTIONS if kind in given]
        if len(kinds) != 1:
            raise DataError(f"{where} has the options {list(given)}; give exactly one of {list(_EXTRA_OPTIONS)}")
        (kind,) = kinds
        for key in given:
            check_choice(f"an option of {where}", key, ("from", kind, *_EXTRA_OPTIONS[kind], "hidden"))
        derivation = cls(name, given.pop("from"), kind, given.pop(kind), **given)
        derivation._check_option()
        # In a graph, another object may stand for a function, such as i6_core's CodeWrapper.
        derivation.check_functions(lambda value: not isinstance(value, (str, numbers.Number, list, tuple, dict)))
        return derivation

    def entry(self) -> dict[str, Any]:
        """Return what :meth:`parse` takes."""
        extras = {key: value for key in (*_EXTRA_OPTIONS[self.kind], "hidden") if (value := getattr(self, key))}
        return {"from": self.source, self.kind: self.option, **extras}

    def with_plain_paths(self) -> Derivation:
        """Return the same with each path as a string, also one that a callable gives, and no delayed value."""
        option = resolved(self.option)
        if isinstance(option, dict):
            for key, value in option.items():
                if key.endswith(_PATH_OPTIONS) and callable(value):
                    option[key] = path_of(value())
        return replace(self, option=option)

    def describe(self, source: Stream, num_labels: int | None = None) -> Stream:
        """
        Return the stream of the key, and refuse a source that does not suit it.

        :param source: the stream that it is derived from
        :param num_labels: the size of the vocabulary, if the caller has loaded it
        """
        if self.kind == "audio":
            return self._describe_audio(source)
        if self.kind == "vocab":
            if not isinstance(source, StringStream):
                raise self.fault(f"a vocabulary takes strings, but got {source}; store the text as a StringStream")
            return SparseStream(self.name, num_labels or _count_labels(self.with_plain_paths().option))
        if self.kind == "delay":
            if not source.sparse or source.sequence_shape != (None,):
                raise self.fault(f"delay takes one label per step, but got {source}; derive it from such a stream")
            if isinstance(self.option, numbers.Integral) and not 0 <= int(self.option) < source.dim:
                raise self.fault(f"the start label {self.option} is not in 0..{source.dim - 1}; correct delay")
        if self.stream is None and isinstance(source, EncodedAudioStream):  # A function gets and gives samples.
            return DenseStream(self.name, source.shape, source.dtype, sample_rate=source.sample_rate)
        return (self.stream or source).renamed(self.name)

    def sample_rate(self, source: Stream) -> int:
        """Return the rate of the samples from which an ``audio`` key is derived."""
        stated = resolved(self.option.get("sample_rate"))
        if source.sample_rate and stated and stated != source.sample_rate:
            raise self.fault(f"{source.name!r} has {source.sample_rate} Hz, not {stated}; dump it with that rate")
        if not source.sample_rate and not stated:
            raise self.fault(f"{source.name!r} has no sample rate; if it is audio, put sample_rate into the audio dict")
        return int(source.sample_rate or stated)

    def check_functions(self, is_function: Callable[[Any], bool]) -> None:
        options = self.option if self.kind == "audio" else {self.kind: self.option}
        for key in ("function", "pre_process", "post_process"):
            if isinstance(options.get(key), type):
                raise self.fault(f"{key} is a class; pass an instance, such as {options[key].__name__}()")
            if options.get(key) not in (None, False) and not is_function(options[key]):
                raise self.fault(f"{key} is {options[key]!r}; pass a function")

    def fault(self, message: str) -> DataError:
        return DataError(f"the derived key {self.name!r}: {message}")

    def _check_option(self) -> None:
        option = self.option
        if self.kind == "audio":
            if not isinstance(option, Mapping):
                raise self.fault(f"audio is {option!r}; pass OggZipDataset's dict of that name")
            for key in option:
                check_choice(f"an audio option of the derived key {self.name!r}", key, _AUDIO_OPTIONS)
            if option.get("features") == "raw_ogg":
                raise self.fault("the features 'raw_ogg' do not come from samples; choose others")
        elif self.kind == "vocab" and isinstance(option, Mapping):
            for key, code in option.items():
                if key.endswith(_PATH_OPTIONS) and type(code).__name__ == "CodeWrapper":
                    raise self.fault(f"{key} is the code {code!r}, but the file is read for extern_data; pass its path")
        elif self.kind == "vocab":  # A value that a job gives later has `get`.
            if not hasattr(option, "get_seq") and not hasattr(option, "get"):
                raise self.fault(f"vocab is {option!r}; pass OggZipDataset's dict targets")
        elif self.kind == "delay":
            is_label = isinstance(option, (str, numbers.Integral)) and not isinstance(option, bool)
            if not is_label and not hasattr(option, "is_set"):
                raise self.fault(f"delay is {option!r}; pass the name or the id of the start label")
        if self.stream is not None and (not isinstance(self.stream, Stream) or self.stream.kind == "encoded_audio"):
            raise self.fault(f"stream is {self.stream}; pass one such as DenseStream({self.name!r}, 40)")

    def _describe_audio(self, source: Stream) -> Stream:
        if source.sparse or source.sequence_shape[:1] != (None,) or source.shape[1:] or None in source.shape:
            raise self.fault(f"audio takes samples, but got {source}; derive it from an audio stream")
        if source.dtype.kind != "f" and source.dtype.name not in ("int16", "int32"):
            raise self.fault(f"{source.dtype} is no type of samples; dump the audio as int16, float32 or encoded")
        options, rate = resolved(self.option), self.sample_rate(source)
        channels, is_raw = options.get("num_channels"), options.get("features") == "raw"
        if (channels or 1) != source.dim or (channels and not is_raw):
            raise self.fault(
                f"{source.name!r} has {source.dim} channels, and num_channels is {channels}; several need "
                "num_channels and the features 'raw', and all other features need one channel and no num_channels"
            )
        filters = options.get("num_feature_filters") or (1 if is_raw else 40)
        if is_raw and filters != 1:
            raise self.fault("the features 'raw' have no filters; leave out num_feature_filters")
        dim = filters * (1 + int(options.get("with_delta") or 0)) * (options.get("join_frames") or 1)
        shape = (channels, dim) if channels else (dim,)
        return DenseStream(self.name, shape, sample_rate=rate if is_raw and shape == (1,) else None)


def sources_first(derivations: Collection[Derivation]) -> list[tuple[Derivation, bool]]:
    """
    Put each derivation after the one that it needs, and say whether its source is derived too.

    A source is another derived key if there is one of that name, and else a stored stream. So the order of a dict
    does not matter, which a written config does not keep.
    """
    waiting = {derivation.name: derivation for derivation in derivations}
    ordered: dict[str, tuple[Derivation, bool]] = {}
    while waiting:
        ready = [item for name, item in waiting.items() if item.source == name or item.source not in waiting]
        if not ready:
            raise DataError(f"the derived keys {list(waiting)} need each other; derive one from a stored stream")
        ordered[ready[0].name] = ready[0], ready[0].source in ordered
        del waiting[ready[0].name]
    return list(ordered.values())


def _count_labels(options: Any) -> int:
    """Return the size of one of RETURNN's vocabularies. Only the rarer ones need RETURNN for that."""
    if not isinstance(options, Mapping):
        return int(options.num_labels)
    if options.get("class") == "Utf8ByteTargets":
        return 256
    if isinstance(options.get("labels"), (list, tuple)):
        return len(options["labels"])
    if options.get("vocab_file"):
        return len(read_vocabulary(options["vocab_file"]).labels())
    if options.get("model_file"):
        model = bytes(read_bytes(options["model_file"]))
        return int(require("sentencepiece", "returnn").SentencePieceProcessor(model_proto=model).vocab_size())
    return ReturnnVocabulary(options).num_labels
