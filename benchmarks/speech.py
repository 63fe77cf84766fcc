"""A speech training's input from a dump, beside OggZipDataset on the same corpus."""

from __future__ import annotations

import importlib.util
import io
import sys
import zipfile
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import soundfile
from returnn.datasets import init_dataset

import i6_hdf_recipes as hdf
from i6_hdf_recipes.audio.files import read_audio
from i6_hdf_recipes.datasets import FastHDFDataset

from . import data
from .measure import Work, compare
from .training_start import compare_starts

RATE = 16_000
RAW = {"features": "raw", "peak_normalization": True, "preemphasis": 0.97}
_TEXT = Path(__file__).parents[1] / "sample_data" / "text"
BPE = {"bpe_file": str(_TEXT / "bpe.codes"), "vocab_file": str(_TEXT / "bpe.vocab"), "unknown_label": "<unk>"}
WORDS = ["the", "house", "houses", "is", "are", "small", "large", "that"]


def speech_epochs(folder: Path, counts: dict[str, int]) -> None:
    """Read utterances of about 12 s, with normalisation and BPE."""
    count = max(counts["feat"] // 30, 3)
    random = np.random.default_rng(0)
    recordings = [_like_speech(random, seconds) for seconds in (10, 12, 14)]
    zips, dumps = {}, {}
    for codec in ("ogg", "flac", "wav"):
        members = [_encoded(samples, codec) for samples in recordings]
        zips[codec] = _write_zip(folder / f"{codec}.zip", members, [len(x) for x in recordings], count)
        dumps[codec] = hdf.dump_hdf(hdf.OggZipSource(zips[codec]), folder / codec, layout="flat").files

    ours, peer = _epoch(_ours(dumps["ogg"], RAW), count), _epoch(_stock(zips["ogg"], RAW), count)
    compare(folder, "a speech epoch from Ogg, without perturbation", ours, "`OggZipDataset`", peer)
    if not all(map(importlib.util.find_spec, ("librosa", "resampy"))):
        print("The rows with perturbation are skipped, since their peer needs librosa and resampy.", file=sys.stderr)
        return
    _with_librosa(np.zeros(100), RATE, np.random.RandomState(0))  # The first call compiles the resampler.
    peer = _epoch(_stock(zips["ogg"], {**RAW, "pre_process": _with_librosa}), count)
    for codec, name in (("ogg", "Ogg"), ("flac", "FLAC"), ("wav", "PCM")):
        ours = _epoch(_ours(dumps[codec], {**RAW, "pre_process": hdf.SpeedPerturbation()}), count)
        what = f"a speech epoch from {name}, with speed perturbation"
        compare(folder, what, ours, "`OggZipDataset` on Ogg, with librosa", peer)


def speech_start(folder: Path, counts: dict[str, int]) -> None:
    """Open a corpus of LibriSpeech's size. Its recordings are a few samples long, since only the first is read."""
    count = counts["tiny"] * 14 // 5
    recordings = [np.full(length, 0.5) for length in range(8, 16)]
    members = [_encoded(samples, "flac") for samples in recordings]
    path = _write_zip(folder / "corpus.zip", members, [len(x) for x in recordings], count)
    streams = [hdf.EncodedAudioStream("audio", codec="flac", sample_rate=RATE), hdf.StringStream("text")]
    files = list(map(read_audio, members))  # Dumping the zip would check each member anew.
    with hdf.HDFWriter(folder / "corpus.hdf", streams) as writer:
        for number, text in enumerate(_texts(count)):
            writer.add(data.tag(number), {"audio": files[number % len(files)], "text": text})
    audio, order = {"features": "raw"}, {"seq_ordering": "laplace:.1000", "partition_epoch": 20}
    ours, peer = {**_ours([folder / "corpus.hdf"], audio), **order}, {**_stock(path, audio), **order}
    compare_starts(folder, "speech", ours, peer, count)


def _with_librosa(audio: np.ndarray, sample_rate: int, random_state: np.random.RandomState) -> np.ndarray:
    import librosa

    rate = int(sample_rate * (0.9, 1.0, 1.1)[random_state.randint(3)])
    return librosa.resample(audio, orig_sr=sample_rate, target_sr=rate, res_type="kaiser_fast")


def _ours(files: Sequence[Any], audio: dict[str, Any]) -> dict[str, Any]:
    derive = {"data": {"from": "audio", "audio": audio}, "classes": {"from": "text", "vocab": BPE}}
    return {"class": FastHDFDataset, "files": list(map(str, files)), "streams": ["text"], "derive": derive}


def _stock(path: str, audio: dict[str, Any]) -> dict[str, Any]:
    return {"class": "OggZipDataset", "path": path, "audio": audio, "targets": BPE}


def _epoch(options: dict[str, Any], count: int) -> Work:
    def run(_: Path) -> None:
        dataset = init_dataset({**options, "seq_ordering": "random"})
        dataset.init_seq_order(epoch=1)
        keys = dataset.get_data_keys()
        for number in range(count):
            dataset.load_seqs(number, number + 1)
            dataset.get_tag(number)
            for key in keys:
                dataset.get_data(number, key)

    return Work(run, count)


def _like_speech(random: np.random.Generator, seconds: int) -> np.ndarray:
    """Noise whose spectrum falls and whose level swings, so that codecs spend about as many bytes as on speech."""
    count = seconds * RATE
    spectrum = np.fft.rfft(random.normal(size=count)) / (1 + np.fft.rfftfreq(count, 1 / RATE) / 300)
    samples = np.fft.irfft(spectrum, count) * np.sin(np.arange(count) * 12 / RATE) ** 2
    return 0.5 * samples / np.abs(samples).max()


def _encoded(samples: np.ndarray, codec: str) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, format=codec)
    return file.getvalue()


def _texts(count: int) -> list[str]:
    distinct = [" ".join(words) for words in np.random.default_rng(0).choice(WORDS, (100, 33))]
    return [distinct[number % len(distinct)] for number in range(count)]


def _write_zip(path: Path, members: Sequence[bytes], lengths: Sequence[int], count: int) -> str:
    """A few recordings are repeated, since encoding is slow."""
    entries = []
    with zipfile.ZipFile(path, "w") as archive:
        for number, text in enumerate(_texts(count)):
            archive.writestr(f"{path.stem}/{number}", members[number % len(members)])
            duration = lengths[number % len(members)] / RATE
            entries.append({"seq_name": data.tag(number), "file": str(number), "text": text, "duration": duration})
        archive.writestr(f"{path.stem}.txt", repr(entries))
    return str(path)
