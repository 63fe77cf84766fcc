"""A language model's input from a dump, beside LmDataset on the same text."""

from __future__ import annotations

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import i6_hdf_recipes as hdf
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.datasets.batching import fast_batching

from .measure import compare
from .training import loader_epoch
from .training_start import compare_starts

NUM_WORDS = 10_000
DISTINCT_LINES = 20_000


def lm_start(folder: Path, counts: dict[str, int]) -> None:
    """Order one of 20 sub-epochs of ten million lines. They are short, which leaves the peer the least to scan."""
    count = 100 * counts["tiny"]
    ours, peer = _datasets(folder, count, max_words=5, seq_ordering="laplace:.1000", partition_epoch=20)
    compare_starts(folder, "LM text", ours, peer, count)


def lm_epoch(folder: Path, counts: dict[str, int]) -> None:
    """Load lines of about 20 words, each with ``data`` and ``delayed``."""
    if importlib.util.find_spec("torch") is None:
        print("The group 'lm_epoch' is skipped, since it needs torch.", file=sys.stderr)
        return
    count = counts["align"]
    ours, peer = _datasets(folder, count, max_words=40, seq_ordering="laplace:.1000")
    compare(
        folder,
        "an LM epoch in the torch loader, with `fast_batching` and `delayed`",
        loader_epoch(ours, count, batch_size=5_000, torch_batching=fast_batching),
        "`LmDataset`",
        loader_epoch(peer, count, batch_size=5_000),
    )


def _datasets(folder: Path, count: int, max_words: int, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Write a text and dump it. Return our dataset dict, and the peer's."""
    random = np.random.default_rng(0)
    words = [f"w{number}" for number in range(NUM_WORDS)]
    lines = [
        " ".join(words[n] for n in random.integers(NUM_WORDS, size=length)) + "\n"
        for length in random.integers(1, max_words + 1, min(count, DISTINCT_LINES))
    ]
    text, vocab, symbols = folder / "text", folder / "vocab.json", folder / "symbols"
    text.write_text("".join(lines) * (count // len(lines)) + "".join(lines[: count % len(lines)]))
    ids = {word: number for number, word in enumerate(["</s>", "<s>", "<unk>", *words])}
    vocab.write_text(json.dumps(ids))
    symbols.write_text("".join(f"{word} {number}\n" for word, number in ids.items()))

    source = hdf.TextSource([hdf.Tokens("data", text, vocab, end="</s>")], skip_empty=True)
    files = hdf.dump_hdf(source, folder / "dump", num_shards=4, layout="flat").files
    derive = {"delayed": {"from": "data", "delay": "<s>"}}
    ours = {"class": FastHDFDataset, "files": list(map(str, files)), "derive": derive}
    peer = {
        "class": "LmDataset",
        "corpus_file": str(text),
        "orth_symbols_map_file": str(symbols),
        "word_based": True,
        "seq_end_symbol": "</s>",
        "unknown_symbol": "<unk>",
        "add_delayed_seq_data": True,
        "delayed_seq_data_start_symbol": "<s>",
    }
    return {**ours, **options}, {**peer, **options}
