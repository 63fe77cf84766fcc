"""Opening files, and then reading one shuffled epoch or one sequence."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from returnn.datasets import init_dataset

from i6_hdf_recipes import HDFReader, HDFWriter, NextGenHDFWriter, ScalarStream
from i6_hdf_recipes.datasets import FastHDFDataset

from . import data, peers
from .measure import Work, compare
from .writing import write

LOOKUP_SCALE = 20
"""The look-up is among this many times the tiny sequences: 2 million at full size."""


def read_epoch(dataset: Any, epoch: int = 1) -> None:
    """Read one epoch with the calls of RETURNN's PyTorch engine. A dataset given as a dict is opened and shuffled."""
    if isinstance(dataset, dict):
        dataset = init_dataset({"seq_ordering": "random", **dataset})
    dataset.init_seq_order(epoch=epoch)
    keys, number = dataset.get_data_keys(), 0
    while dataset.is_less_than_num_seqs(number):
        dataset.load_seqs(number, number + 1)
        for key in keys:
            dataset.get_data(number, key)
        dataset.get_tag(number)
        number += 1


def epoch_work(dataset: dict[str, Any], count: int) -> Work:
    """Return the work of opening a dataset of so many sequences and reading one shuffled epoch."""
    return Work(lambda _: read_epoch(dataset), count)


def compare_readers(folder: Path, what: str, peer: str, count: int, path: Path, **options: Any) -> None:
    """Print the row for FastHDFDataset and a stock reader on the same file, with the same options."""
    ours = epoch_work({"class": FastHDFDataset, "files": [str(path)], **options}, count)
    theirs = epoch_work({"class": peer, "files": [str(path)], **options}, count)
    compare(folder, f"`FastHDFDataset`, {what}", ours, f"`{peer}`", theirs)


def readers(folder: Path, counts: dict[str, int]) -> None:
    """Read files of our writers."""
    for shape in ("tiny", "align", "feat"):
        path = write(HDFWriter, shape, data.corpus(shape, counts[shape]), folder)
        compare_readers(folder, shape, "HDFDataset", counts[shape], path)
        if shape != "feat":  # as for a corpus too large for the cache
            compare_readers(folder, f"{shape}, no cache", "HDFDataset", counts[shape], path, cache_byte_size=0)
    path = write(NextGenHDFWriter, "align", data.corpus("align", counts["align"]), folder)
    compare_readers(folder, "align", "NextGenHDFDataset", counts["align"], path, input_stream_name="classes")


def old_files(folder: Path, counts: dict[str, int]) -> None:
    """Read files of SimpleHDFWriter."""
    for shape in ("tiny", "align", "feat"):
        count = min(counts[shape], 20_000)  # The peer takes minutes to write more.
        peers.simple_hdf_writer(folder / f"{shape}.hdf", data.STREAMS[shape], data.corpus(shape, count))
        compare_readers(folder, f"{shape} from `SimpleHDFWriter`", "HDFDataset", count, folder / f"{shape}.hdf")


def joins(folder: Path, counts: dict[str, int]) -> None:
    """Read two files with one stream each. Their tags are in different orders, which is the harder case for us."""
    count = counts["tiny"]
    corpus = data.corpus("tiny", count)
    shuffled = [corpus[n] for n in np.random.default_rng(0).permutation(count)]
    files = {}
    for stream, sequences in zip(data.STREAMS["tiny"], (corpus, shuffled)):
        files[stream.name] = [str(folder / f"{stream.name}.hdf")]
        with HDFWriter(files[stream.name][0], [stream]) as writer:
            for tag, arrays in sequences:
                writer.add(tag, {stream.name: arrays[stream.name]})

    ours = epoch_work({"class": FastHDFDataset, "files": files["source"], "join": [{"files": files["target"]}]}, count)
    for peer, peer_name in ((FastHDFDataset, "FastHDFDataset"), ("HDFDataset", "HDFDataset")):
        meta = {
            "class": "MetaDataset",
            "datasets": {name: {"class": peer, "files": files[name], "seq_ordering": "random"} for name in files},
            "data_map": {name: (name, name) for name in files},
            "seq_order_control_dataset": "source",
        }
        theirs = epoch_work(meta, count)
        compare(folder, "`FastHDFDataset`, tiny, two joined files", ours, f"`MetaDataset` of `{peer_name}`s", theirs)


def lookups(folder: Path, counts: dict[str, int]) -> None:
    """Open a file of very many sequences and fetch one by its tag, beside only opening it."""
    count, path = LOOKUP_SCALE * counts["tiny"], str(folder / "many.hdf")
    with HDFWriter(path, [ScalarStream("score")]) as writer:
        for start in range(0, count, 10_000):
            tags = [data.tag(number) for number in range(start, min(start + 10_000, count))]
            writer.add_batch(tags, {"score": np.zeros(len(tags), np.float32)})
    tag = data.tag(count // 2)

    ours = Work(lambda _: HDFReader(path)[tag], count)
    compare(folder, "`HDFReader`, opening and a first look-up", ours, "opening", Work(lambda _: HDFReader(path), count))
    ours = Work(lambda _: FastHDFDataset(path).get_data_by_seq_tag(tag, "score"), count)
    opening = Work(lambda _: FastHDFDataset(path), count)
    compare(folder, "`FastHDFDataset`, opening and a first look-up", ours, "opening", opening)
