"""The corpus JSON, in its intermediate, final and old form."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ...errors import DataError
from ...support.files import AnyPath, path_of, read_text


class Mixture(NamedTuple):
    """One mixture as the JSON describes it. Each list has one entry per speaker, and lengths are in samples."""

    id: str
    num_samples: int
    source_ids: list[str]
    source_lengths: list[int]
    offsets: list[int]
    log_weights: list[float]
    transcriptions: list[str] | None
    paths: dict[str, list[str]]
    """The files of each kind that the JSON has: "source", "rir", "early", and the one "observation"."""


def read_mixtures(json_path: AnyPath, split: str) -> list[Mixture]:
    path, text = path_of(json_path), read_text(json_path)
    try:
        splits = dict(json.loads(text)["datasets"])
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is not an SMS-WSJ JSON file, or is cut short ({error!r}); restore it") from error
    if not splits.get(split):
        raise DataError(f"{path} has no mixtures in {split!r}; choose dataset_name from {list(splits)}")
    mixtures: list[Mixture] = []
    for name, example in splits[split].items():
        try:
            mixtures.append(_mixture(name, example))
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(f"{path}, mixture {name!r}: the entry is not valid ({error!r}); restore it") from error
        if len(mixtures[-1].offsets) != len(mixtures[0].offsets):
            raise DataError(f"{path}, mixture {name!r}: the number of speakers changes; make one split for each")
    return mixtures


def _mixture(name: str, example: dict[str, Any]) -> Mixture:
    audio, sizes = example["audio_path"], example["num_samples"]
    # The old form has the unshifted source under speech_source, which later came to mean the shifted one.
    source = "original_source" if "original_source" in sizes else "speech_source"
    keys = {"source": source, "rir": "rir", "early": "speech_reverberation_early"}
    paths = {kind: list(audio[key]) for kind, key in keys.items() if key in audio}
    mixture = Mixture(
        name,
        int(sizes["observation"]),
        list(example["source_id"]),
        [int(size) for size in sizes[source]],
        [int(offset) for offset in example["offset"]],
        [float(weight) for weight in example["log_weights"]],
        example.get("kaldi_transcription"),
        paths,
    )
    per_speaker: list[list[Any]] = [mixture.source_ids, mixture.source_lengths, mixture.log_weights, *paths.values()]
    if any(len(values) != len(mixture.offsets) for values in per_speaker):
        raise ValueError("its lists differ in length")
    if not 0 < mixture.num_samples <= sum(mixture.source_lengths) + max(mixture.offsets):
        raise ValueError(f"its sources cannot fill {mixture.num_samples} samples")
    if "observation" in audio:  # It is added last, since it is the one kind that has no file per speaker.
        paths["observation"] = [audio["observation"]]
    return mixture
