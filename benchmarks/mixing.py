"""SMS-WSJ: six microphones, 8 s, responses of 8,192 taps."""

from __future__ import annotations

from pathlib import Path

from returnn.datasets import init_dataset

from i6_hdf_recipes.datasets import SmsWsjMixtureEarlyDataset
from tests.sms_wsj_recipe import mix_directly, read_wav, write_corpus

from .measure import Work, compare
from .reading import read_epoch


def sms_wsj(folder: Path, counts: dict[str, int]) -> None:
    count = max(counts["feat"] // 50, 2)
    json_path, examples = write_corpus(folder, count, lambda random: int(random.integers(58_000, 67_000)), 8192)
    peer = Work(lambda _: sum(len(mix_directly(example, read_wav)) for example in examples.values()), count)
    options = {"class": SmsWsjMixtureEarlyDataset, "dataset_name": "train", "json_path": str(json_path)}
    mixed = Work(lambda _: read_epoch({**options, "precomputed": False}), count)
    compare(folder, "SMS-WSJ, mixing", mixed, "the recipe with `fftconvolve`", peer)
    dataset = init_dataset({**options, "precomputed": False})
    read_epoch(dataset)
    again = Work(lambda _: read_epoch(dataset, 2), count)
    compare(folder, "SMS-WSJ, mixing in later epochs", again, "the recipe with `fftconvolve`", peer)
    precomputed = Work(lambda _: read_epoch({**options, "precomputed": True}), count)
    compare(folder, "SMS-WSJ, precomputed files", precomputed, "the recipe with `fftconvolve`", peer)
