"""Dumping an Ogg zip, and speed perturbation. Utterances last about 12 s at 16 kHz."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import numpy as np
import soundfile

from i6_hdf_recipes import OggZipSource, SpeedPerturbation, dump_hdf

from . import data
from .measure import Work, compare

RATE = 16_000


def utterances(count: int) -> list[np.ndarray]:
    """Voiced sounds with pauses, which Vorbis encodes at about the bit rate of speech."""
    random, sounds = np.random.default_rng(0), []
    for length in np.linspace(9 * RATE, 15 * RATE, count, dtype=int):
        time = np.arange(length) / RATE
        phase = 2 * np.pi * np.cumsum(140 + 40 * np.sin(3 * time)) / RATE
        voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
        sounds.append(0.1 * voice * np.sin(5 * time).clip(0) + random.normal(0, 0.002, length))
    return sounds


def zip_dump(folder: Path, counts: dict[str, int]) -> None:
    count, members = counts["feat"], []
    for sound in utterances(5):  # These few are repeated, since encoding is slow.
        soundfile.write(encoded := io.BytesIO(), sound, RATE, format="ogg")
        members.append(encoded.getvalue())
    entries = [{"text": "some words " * 16, "file": f"{n}.ogg", "seq_name": data.tag(n)} for n in range(count)]
    path = folder / "out.ogg.zip"

    def read_members(_: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                archive.read(name)

    dump = Work(lambda out: dump_hdf(OggZipSource(path), out, layout="flat"), count)
    for what, compression in (("as i6_core makes it", zipfile.ZIP_DEFLATED), ("uncompressed", zipfile.ZIP_STORED)):
        with zipfile.ZipFile(path, "w", compression) as archive:
            archive.writestr("out.ogg.txt", "[\n" + "".join(f"{entry},\n" for entry in entries) + "]\n")
            for number in range(count):
                archive.writestr(f"out.ogg/{number}.ogg", members[number % len(members)])
        compare(folder, f"Dumping a zip, {what}", dump, "reading its members with `zipfile`", Work(read_members, count))


def speed(folder: Path, counts: dict[str, int]) -> None:
    import librosa

    def by_librosa(audio: np.ndarray, sample_rate: int, random_state: np.random.RandomState) -> np.ndarray:
        new_rate = int(sample_rate * (1 + random_state.randint(-1, 2) * 0.1))
        return librosa.resample(audio, orig_sr=sample_rate, target_sr=new_rate, res_type="kaiser_fast")

    sounds = utterances(max(counts["feat"] // 50, 3))

    def work(function) -> Work:
        def run(_: Path) -> None:
            random = np.random.RandomState(0)
            for sound in sounds:
                function(sound, RATE, random)

        return Work(run, len(sounds))

    compare(folder, "`SpeedPerturbation` alone", work(SpeedPerturbation()), "librosa's `kaiser_fast`", work(by_librosa))
