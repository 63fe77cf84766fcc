"""Opening a file and reading one shuffled epoch."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from returnn.datasets import init_dataset

from i6_hdf_recipes import HDFWriter, NextGenHDFWriter
from i6_hdf_recipes.datasets import FastHDFDataset

from . import data, peers
from .measure import Work, compare
from .writing import write


def read_epoch(dataset: Any, epoch: int = 1) -> None:
    """Of a dataset, or shuffled from its dict, with the calls of RETURNN's PyTorch engine."""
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


def compare_readers(folder: Path, what: str, peer: str, target: str, count: int, path: Path, **options: Any) -> None:
    ours, theirs = ({"class": name, "files": [str(path)], **options} for name in (FastHDFDataset, peer))
    works = Work(lambda _: read_epoch(ours), count), Work(lambda _: read_epoch(theirs), count)
    compare(folder, f"`FastHDFDataset`, {what}", works[0], f"`{peer}`", works[1], target)


def readers(folder: Path, counts: dict[str, int]) -> None:
    for shape, target in (("tiny", "10x, 40x"), ("align", "15x, 40x"), ("feat", "3x, 6x")):
        path = write(HDFWriter, shape, data.corpus(shape, counts[shape]), folder)
        compare_readers(folder, shape, "HDFDataset", target, counts[shape], path)
        if shape != "feat":  # as for a corpus too large for the cache
            compare_readers(folder, f"{shape}, no cache", "HDFDataset", "", counts[shape], path, cache_byte_size=0)
    path = write(NextGenHDFWriter, "align", data.corpus("align", counts["align"]), folder)
    compare_readers(
        folder, "align", "NextGenHDFDataset", "40x, 200x", counts["align"], path, input_stream_name="classes"
    )


def old_files(folder: Path, counts: dict[str, int]) -> None:
    for shape, target in (("tiny", "5x, 12x"), ("align", "5x, 15x"), ("feat", "2x, 4x")):
        count = min(counts[shape], 20_000)  # The peer takes minutes to write more.
        peers.simple_hdf_writer(folder / f"{shape}.hdf", data.STREAMS[shape], data.corpus(shape, count))
        compare_readers(folder, f"{shape} from `SimpleHDFWriter`", "HDFDataset", target, count, folder / f"{shape}.hdf")
