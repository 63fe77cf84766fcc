"""A RETURNN config whose outputs the tests can work out by themselves. They append their own lines to it."""

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, batch_dim

backend = "torch"
task = "forward"
device = "cpu"
log_verbosity = 2
batch_size = 12
torch_dataloader_opts = {"num_workers": 0}
extern_data = {"features": {"dim": 3}}


def get_model(**_):
    import torch  # A plan is much quicker without it.

    return torch.nn.Linear(3, 4, bias=False)


def forward_step(*, model, extern_data, **_):
    import torch

    mark = rf.get_run_ctx().mark_as_output
    features = extern_data["features"]
    time, classes, beam = features.dims[1], Dim(4, name="classes"), Dim(2, name="beam")
    lengths = time.dyn_size_ext.raw_tensor
    states = model(features.raw_tensor)
    labels = states.argmax(-1)

    mark(states.transpose(1, 2), "states", dims=[batch_dim, classes, time])
    mark(rf.convert_to_tensor(labels, dims=[batch_dim, time], sparse_dim=classes), "labels")
    mark(lengths, "length")
    mark(states[:, 0], "first", dims=[batch_dim, classes])
    half = time.ceildiv_right(2)
    half.get_size_tensor()
    mark(labels[:, ::2] + 1, "durations", dims=[batch_dim, half])
    mark(states @ states[:, ::2].transpose(1, 2), "attention", dims=[batch_dim, time, half])
    sizes = torch.stack([lengths, lengths // 2], 1).int()
    hypothesis = Dim(Tensor("sizes", [batch_dim, beam], "int32", raw_tensor=sizes))
    best = torch.stack([labels, 3 - labels], 1)
    mark(rf.convert_to_tensor(best, dims=[batch_dim, beam, hypothesis], sparse_dim=classes), "n_best")
