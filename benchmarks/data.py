"""Seeded synthetic corpora in the shapes of real ones."""

from __future__ import annotations

from pathlib import Path
from typing import Dict, List, Tuple

import numpy as np

from i6_hdf_recipes import DenseStream, SparseStream, Stream
from tests import rasr_writer

Corpus = List[Tuple[str, Dict[str, np.ndarray]]]

COUNTS = {"tiny": 100_000, "align": 20_000, "feat": 3_000}
STREAMS: dict[str, list[Stream]] = {
    "tiny": [SparseStream("source", 32_000), SparseStream("target", 32_000)],
    "align": [SparseStream("classes", 12_001)],
    "feat": [DenseStream("features", 50), SparseStream("classes", 12_001)],
}


def tag(number: int) -> str:
    return f"train-other-960/{number // 100}-{number % 977}-{number % 100:04d}/{number}"


def corpus(shape: str, count: int) -> Corpus:
    """Sequences of about 25 tokens ("tiny") or about 1,200 frames."""
    random = np.random.default_rng(0)
    low, high = (10, 41) if shape == "tiny" else (600, 1801)

    def sequence(stream: Stream, length: int) -> np.ndarray:
        if stream.sparse:
            return random.integers(stream.dim, size=length, dtype=np.int32)
        return random.random((length, stream.dim), np.float32)

    lengths = random.integers(low, high, count)
    return [(tag(n), {s.name: sequence(s, length) for s in STREAMS[shape]}) for n, length in enumerate(lengths)]


def alignment_caches(folder: Path, count: int, caches: int = 1) -> tuple[Path, Path, Path]:
    """A bundle of alignments with alphabets over 20,000 allophones, its state tying and its allophone file."""
    random = np.random.default_rng(0)
    phonemes = [a + b for a in "AEIOUBK" for b in "HYWRNS"]
    triphones = [f"{c}{{{left}+{right}}}" for c in phonemes for left in phonemes for right in phonemes]
    allophones = [triphones[n] + random.choice(["", "@i", "@f"]) for n in random.permutation(len(triphones))[:20_000]]
    names = {state << 26 | n: f"{name}.{state}" for n, name in enumerate(allophones) for state in range(3)}
    (folder / "allophones").write_text("".join(f"{name}\n" for name in allophones))
    (folder / "tying").write_text("".join(f"{name} {n % 12_001}\n" for n, name in enumerate(names.values())))

    def entry() -> bytes:  # A state lasts 3 frames on average.
        phones = random.integers(len(allophones), size=random.integers(67, 200))
        states = (phones[:, None] | np.arange(3) << 26).ravel()
        return rasr_writer.alignment_entry(
            np.repeat(states, random.geometric(1 / 3, len(states))).tolist(), name_of=names.get
        )

    distinct = [entry() for _ in range(min(count, 2_000))]
    members = [
        rasr_writer.write_archive(
            folder / f"alignment.cache.{n}", ((tag(i), distinct[i % len(distinct)]) for i in part)
        )
        for n, part in enumerate(np.array_split(np.arange(count), caches), start=1)
    ]
    (folder / "alignment.cache.bundle").write_text("".join(f"{member}\n" for member in members))
    return folder / "alignment.cache.bundle", folder / "tying", folder / "allophones"


def feature_cache(folder: Path, count: int) -> str:
    entries = ((name, rasr_writer.feature_entry(data["features"])) for name, data in corpus("feat", count))
    return rasr_writer.write_archive(folder / "features.cache", entries)
