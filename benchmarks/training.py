"""What a training sees: one epoch through the loader of RETURNN's PyTorch engine, with batching and collation."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

from returnn.config import Config, global_config_ctx
from returnn.datasets import init_dataset

from i6_hdf_recipes import HDFWriter
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.datasets.batching import fast_batching

from . import data
from .measure import Work, compare
from .writing import write

BATCH_SIZES = {"tiny": 5_000, "align": 20_000, "feat": 20_000}
MAX_SEQS = 200
MAX_COUNT = 20_000
"""The peer takes minutes for more sequences."""


def loader(folder: Path, counts: dict[str, int]) -> None:
    """Compare the loaders of FastHDFDataset, without and with fast_batching, to that of HDFDataset."""
    if importlib.util.find_spec("torch") is None:
        print("The group 'loader' is skipped, since it needs torch.", file=sys.stderr)
        return
    for shape, batch_size in BATCH_SIZES.items():
        count = min(counts[shape], MAX_COUNT)
        path = write(HDFWriter, shape, data.corpus(shape, count), folder)
        dataset = {"class": FastHDFDataset, "files": [str(path)], "seq_ordering": "laplace:.1000"}
        peer = loader_epoch({**dataset, "class": "HDFDataset"}, count, batch_size=batch_size)
        for suffix, batching in (("", None), (" and `fast_batching`", fast_batching)):
            ours = loader_epoch(dataset, count, batch_size=batch_size, torch_batching=batching)
            compare(folder, f"torch loader with `FastHDFDataset`{suffix}, {shape}", ours, "`HDFDataset`", peer)


def loader_epoch(dataset: dict[str, Any], count: int, **options: Any) -> Work:
    """Return the work of opening a dataset and loading one epoch, in this process so that its CPU time counts."""
    import torch
    from returnn.torch.data import pipeline
    from returnn.torch.data.returnn_dataset_wrapper import ReturnnDatasetIterDataPipe

    torch.set_num_threads(1)  # as in a loader's worker
    config = Config({"max_seqs": MAX_SEQS, **options})

    def run(_: Path) -> None:
        with global_config_ctx(config):  # These are the steps by which the engine makes its loader.
            sequences = ReturnnDatasetIterDataPipe(init_dataset(dataset))
            batches = pipeline.get_batching_iterable_dataset_from_config(dataset=sequences, config=config, train=True)
            for _batch in pipeline.create_data_loader_from_batches(batches, {"num_workers": 0}):
                pass

    return Work(run, count)
