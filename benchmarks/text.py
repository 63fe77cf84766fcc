"""The dump of parallel text, beside a plain pyarrow script and beside RETURNN's own tool."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import i6_hdf_recipes as hdf

from . import peers
from .measure import PEER_SHARE, Work, compare

NUM_WORDS = 30_000


def text(folder: Path, counts: dict[str, int]) -> None:
    """Dump two files of about 25 tokens a line."""
    count = 3 * counts["tiny"]
    few = max(counts["tiny"] // PEER_SHARE, 1)
    files, vocab = parallel_text(folder / "all", count)
    few_files, _ = parallel_text(folder / "few", few)

    columns = [hdf.Tokens(name, path, vocab) for name, path in files.items()]
    ours = Work(lambda out: hdf.dump_hdf(hdf.TextSource(columns), out, layout="flat"), count)
    peer = Work(lambda out: pyarrow_script(out / "peer.hdf", files, vocab), count)
    compare(folder, "parallel text to flat HDF", ours, "pyarrow + h5py, with no checks", peer)
    peer = Work(lambda out: peers.hdf_dump(out / "peer.hdf", lm_datasets(few_files, vocab)), few)
    compare(folder, "parallel text to flat HDF", ours, "`hdf_dump` of two `LmDataset`s", peer)


def parallel_text(folder: Path, count: int) -> tuple[dict[str, Path], Path]:
    """Write two files of words, drawn by Zipf's law, and return them by name with their vocabulary."""
    folder.mkdir()
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyzäöü"))
    distinct: dict[str, None] = {}
    while len(distinct) < NUM_WORDS:  # As in a real language, the rarer words are longer.
        size = 1 + random.poisson(np.log(len(distinct) + 2) * 0.7)
        distinct["".join(random.choice(letters, size))] = None
    words = np.array(list(distinct), object)
    (folder / "vocab.json").write_text(json.dumps({word: number for number, word in enumerate(words)}))
    weights = 1 / np.arange(1, len(words) + 1)
    files = {name: folder / f"{name}.txt" for name in ("source", "target")}
    for path in files.values():
        lengths = random.integers(10, 41, count)
        drawn = np.split(random.choice(words, lengths.sum(), p=weights / weights.sum()), lengths.cumsum()[:-1])
        path.write_text("".join(" ".join(line) + "\n" for line in drawn), encoding="utf-8")
    return files, folder / "vocab.json"


def pyarrow_script(path: Path, files: dict[str, Path], vocab: Path) -> None:
    """Write the ids, lengths and tags with pyarrow on one thread, and check nothing."""
    import pyarrow as pa
    from pyarrow import compute, csv

    pa.set_cpu_count(1)
    words = pa.array(list(json.loads(vocab.read_text())))
    options = {
        "read_options": csv.ReadOptions(use_threads=False, column_names=["line"]),
        "parse_options": csv.ParseOptions(delimiter="\x01", quote_char=False),
    }
    with h5py.File(path, "w") as file:
        lengths = []
        for name, text_file in files.items():
            tokens = compute.ascii_split_whitespace(csv.read_csv(text_file, **options)["line"])
            file[f"targets/data/{name}"] = compute.index_in(compute.list_flatten(tokens), words).to_numpy()
            lengths.append(compute.list_value_length(tokens).to_numpy())
        file["seqLengths"] = np.stack(lengths, axis=1)
        file["seqTags"] = np.array([b"line-%d" % number for number in range(len(lengths[0]))])


def lm_datasets(files: dict[str, Path], vocab: Path) -> dict[str, Any]:
    """Return the dataset with which RETURNN reads the same text."""
    orth_vocab = {"vocab_file": str(vocab), "unknown_label": None}
    options = {"class": "LmDataset", "orth_vocab": orth_vocab, "seq_end_symbol": None}
    return {
        "class": "MetaDataset",
        "datasets": {name: {**options, "corpus_file": str(path)} for name, path in files.items()},
        "data_map": {"data": ("source", "data"), "classes": ("target", "data")},
        "seq_order_control_dataset": "source",
    }
