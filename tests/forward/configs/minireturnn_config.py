"""The same model and outputs as in returnn_config.py, for MiniReturnn."""

import torch

from i6_hdf_recipes.forward import dump_batch

task = "forward"
device = "cpu"
log_verbosity = 2
batch_size = 12
num_workers_per_gpu = 0


def get_model(**_):
    return torch.nn.Linear(3, 4, bias=False)


def forward_step(*, model, data, run_ctx, **_):
    # The longest first, as for a packed LSTM, so the tags do not leave in the order in which they came.
    lengths, order = data["features:size1"].sort(descending=True)
    with torch.enable_grad():
        states = model(data["features"][order])
    labels = states.argmax(-1)
    half = (lengths + 1) // 2
    outputs = {
        "states": states.bfloat16(),
        "labels": labels,
        "length": lengths.int(),
        "first": states[:, 0],
        "durations": labels[:, ::2] + 1,
        "attention": states @ states[:, ::2].transpose(1, 2),
        "n_best": torch.stack([labels, 3 - labels], 1),
    }
    sizes = {
        "states": lengths,
        "labels": lengths,
        "first": None,
        "durations": half,
        "attention": (lengths, half),
        "n_best": torch.stack([lengths, lengths // 2], 1),
    }
    dump_batch(run_ctx, [data["seq_tag"][number] for number in order], outputs, sizes)
