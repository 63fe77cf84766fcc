"""Configs for two corpora of shards that differ in size, and the mistakes with them."""

from config.graph_tools import message_of, own_file, result
from i6_core.returnn import ReturnnConfig, ReturnnConfigV2
from sisyphus import gs
from sisyphus.tools import sis_hash

from i6_hdf_recipes import ConvertHDFJob, HDFData

MODEL = """
import os

import returnn.frontend as rf
import torch


def get_model(**_):
    return torch.nn.Embedding(9, 1)


def train_step(*, model, extern_data, **_):
    with open(f"train.{os.environ['RANK']}", "a") as file:
        print(*extern_data["seq_tag"].raw_tensor, file=file)
    rf.get_run_ctx().mark_as_loss(model(extern_data["delayed"].raw_tensor).sum(), "sum")
"""


def files(*names):
    return HDFData([own_file(f"{name}.hdf") for name in names])


def write(name, entries, kind=ReturnnConfig, **options):
    kind(entries, black_formatting=False, **options).write(f"{name}.config")


a, b = files("a0", "a1"), files("b0", "b1")
both = a.concat(b)
delayed = both.derive("delayed", "x", delay=0).select("x", "delayed")
spread = {"distribute": True, "partition_epoch": 2}
in_process, no_preload = {**spread, "use_worker_proc": False}, {**spread, "preload_next_n_sub_epochs": 0}

training = {
    "backend": "torch",
    "device": "cpu",
    "torch_distributed": {"backend": "gloo", "reduce_type": "param", "param_sync_step": 1},
    "train": delayed.dataset(**no_preload),
    "batching": "laplace:.1000",
    "extern_data": delayed.extern_data(),
    "batch_size": 100,
    "max_seqs": 1,
    "optimizer": {"class": "sgd"},
    "num_epochs": 2,
    "model": "models/epoch",
    "torch_dataloader_opts": {"num_workers": 0},
}
write("loader", training)
# In today's RETURNN, the worker of each sub-epoch and rank would import PyTorch.
write("training", {**training, "train": delayed.dataset(**in_process)}, python_epilog=MODEL)

paired, whole = files("y_a0", "y_a1", "y_b0", "y_b1"), files("y_all")
configs = {
    "plain": both.dataset(),
    "stock": both.dataset("hdf"),
    "renamed": a.rename({"x": "z"}).select("z").concat(b.select("x").rename({"x": "z"})).dataset(),
    "joins": a.join(files("y_a0", "y_a1")).concat(b.join(files("y_b0", "y_b1"))).dataset(),
    "random": delayed.dataset(**in_process, seq_ordering="random"),
    "paired": both.join(paired).dataset(**in_process),
    "whole": both.join(whole).dataset(**in_process),
    "few": both.join(paired).dataset(**in_process, segment_file=own_file("few")),
    "in_order": both.dataset(**in_process),
    "filtered": both.dataset(**in_process, segment_file=own_file("segments")),
}
write("datasets", configs)
write("v2", {"train": both.dataset(**in_process)}, ReturnnConfigV2)
uncached = sis_hash(both.dataset(**spread))
gs.HDF_FILE_CACHING = "returnn"
assert sis_hash(both.dataset(**spread)) == uncached
write("cached", {"train": both.join(paired).dataset(**no_preload), "file_cache_opts": {"cache_directory": "cache"}})

lines = files("lines0", "lines1").join(files("y_lines"))
mistakes = {
    "job": lambda: a.concat(ConvertHDFJob(own_file("b0.hdf"))),
    "twice": lambda: both.concat(a),
    "streams": lambda: a.select("x").concat(b.select("zeros")),
    "joins": lambda: a.concat(b.join(whole)),
    "late streams": a.concat(whole).extern_data().get,
    "stored names": a.select("x").concat(whole.rename({"y": "x"})).dataset()["streams"].get,
    "classes": a.concat(files("other_classes")).dataset(**spread)["files"].get,
    "few shards": lambda: HDFData(ConvertHDFJob(own_file("b0.hdf"))).dataset(**spread),
    "few files": files("a0").dataset(**spread)["files"].get,
    "reader": lambda: both.dataset("hdf", **spread),
    "subset": lambda: both.dataset(**spread, fixed_random_subset=2),
    "twice, by a link": lambda: both.concat(files("link")),
    "too few listed": both.dataset(distribute=True, partition_epoch=3, segment_file=own_file("few"))["files"].get,
    "other filter": lambda: both.dataset(**spread, seq_list_filter_file=own_file("few")),
    "side lacks tags": both.join(files("y_a0")).dataset(**spread)["files"].get,
    "same tags": a.concat(files("like_a0")).join(whole).dataset(**spread)["files"].get,
    "line numbers": lines.dataset(**spread)["join"][0]["paired"].get,
}
result({case: message_of(mistake) for case, mistake in mistakes.items()})
