"""
From RASR caches to a trained frame classifier, as docs/setup.md explains. Needs i6_core and PyTorch.

    sis m -r config/first_training.with_returnn        # with a clone of RETURNN at recipe/returnn
    sis m -r config/first_training.with_minireturnn    # with one of MiniReturnn at recipe/MiniReturnn

The trainer's Python is RETURNN_PYTHON_EXE of settings.py, by default that of Sisyphus. It need not have this package.
"""

from i6_hdf_recipes import HDFData

from .common import train
from .hybrid import dump_hybrid

# Both models take their dims from extern_data, which the dump fills in.
RETURNN_MODEL = """
import returnn.frontend as rf


def get_model(**_):
    num_classes = rf.Dim(extern_data["classes"]["dim"], name="classes")
    return rf.Linear(extern_data["features"]["dim_tags"][-1], num_classes)


def train_step(*, model, extern_data, **_):
    classes = extern_data["classes"].copy()
    classes.sparse_dim = model.out_dim
    # This needs the features and the labels to share their time dim.
    loss = rf.cross_entropy(
        estimated=model(extern_data["features"]), target=classes, axis=model.out_dim, estimated_type="logits"
    )
    loss.mark_as_loss("ce")
"""
MINIRETURNN_MODEL = """
import torch


def get_model(**_):
    return torch.nn.Linear(extern_data["features"]["dim"], extern_data["classes"]["dim"])


def train_step(*, model, data, run_ctx, **_):
    lengths = data["classes:size1"]
    is_frame = torch.arange(data["classes"].shape[1], device=lengths.device) < lengths[:, None]
    logits, classes = model(data["features"])[is_frame], data["classes"][is_frame].long()
    loss = torch.nn.functional.cross_entropy(logits, classes, reduction="sum")
    run_ctx.mark_as_loss(loss, "ce", inv_norm_factor=lengths.sum())
"""


def options():
    data = HDFData(dump_hybrid())
    return {
        "train": data.dataset(seq_ordering="random"),
        "dev": data.dataset(),
        "extern_data": data.extern_data(),
        "batch_size": 400,
        "learning_rate": 0.03,
    }


def with_returnn():
    train("first_training", "returnn", options(), RETURNN_MODEL)


def with_minireturnn():
    train("first_training", "MiniReturnn", options(), MINIRETURNN_MODEL)
