"""A RETURNN config that trains on a.hdf for one epoch, and appends what each step gets to steps.pickle."""

import pickle

import returnn.frontend as rf
import torch
from returnn.tensor import Dim, batch_dim

from i6_hdf_recipes import HDFReader
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.datasets.batching import fast_batching

backend, task, device = "torch", "train", "cpu"
model, num_epochs, optimizer, learning_rate = "models/epoch", 1, {"class": "sgd"}, 0.1
batch_size, max_seqs = 10_000, 3
torch_batching, torch_dataloader_opts = fast_batching, {"num_workers": 0}
train = {"class": FastHDFDataset, "files": ["a.hdf"]}

extern_data = {name: stream.template("fast") for name, stream in HDFReader("a.hdf").streams.items()}
extern_data["attention_sizes"] = {"shape": (2,), "dtype": "int32"}
# The second axis of n_best is as long as durations. With one Dim for both, RETURNN knows its lengths.
_tokens = Dim(None, name="tokens")
extern_data["durations"] = {"dim_tags": [batch_dim, _tokens], "dtype": "int32"}
extern_data["n_best"] = {
    "dim_tags": [batch_dim, Dim(None, name="beam"), _tokens],
    "dtype": "int32",
    "sparse_dim": Dim(9),
}


def get_model(**_):
    return torch.nn.Linear(1, 1)


def train_step(*, model, extern_data, **_):
    seen = {name: tensor.raw_tensor.tolist() for name, tensor in extern_data.data.items()}
    n_best = extern_data["n_best"]
    seen["sum_of_ones"] = rf.reduce_sum(rf.ones(n_best.dims), axis=n_best.dims[1:]).raw_tensor.tolist()
    with open("steps.pickle", "ab") as file:
        pickle.dump(seen, file)
    rf.get_run_ctx().mark_as_loss(model(extern_data["attention"].raw_tensor[..., None]).square().mean(), "loss")
