"""Writes a config for a training on several ranks, with a DistributeFilesDataset as docs/setup.md has it."""

from config.graph_tools import own_file, result
from i6_core.returnn import CodeWrapper, ReturnnConfig

from i6_hdf_recipes import HDFData, LoadPackage

MODEL = """
import os

import returnn.frontend as rf
import torch


def get_model(**_):
    return torch.nn.Embedding(3, 1)


def train_step(*, model, extern_data, **_):
    with open(f"seen.{os.environ['RANK']}", "a") as file:
        print(*extern_data["seq_tag"].raw_tensor, file=file)
    rf.get_run_ctx().mark_as_loss(model(extern_data["x"].raw_tensor).sum(), "sum")
"""


def get_sub_epoch_dataset(files):
    from i6_hdf_recipes.datasets import FastHDFDataset

    return {"class": FastHDFDataset, "files": files, "seq_ordering": "laplace:.1000"}


files = [own_file(f"{number}.hdf") for number in range(4)]
options = {
    "backend": "torch",
    "device": "cpu",
    "torch_distributed": {"backend": "gloo", "reduce_type": "param", "param_sync_step": 1},
    "train": {
        "class": "DistributeFilesDataset",
        "files": files,
        "get_sub_epoch_dataset": CodeWrapper("get_sub_epoch_dataset"),
        "partition_epoch": 2,
        "distrib_shard_files": True,
        "sharding_fix": True,
    },
    "extern_data": HDFData(files).extern_data(),
    "batch_size": 100,
    "optimizer": {"class": "sgd"},
    "num_epochs": 2,
    "model": "models/epoch",
}
prolog = [LoadPackage(), get_sub_epoch_dataset]
ReturnnConfig(options, python_prolog=prolog, python_epilog=MODEL, black_formatting=False).write("ranks.config")
result(None)
