"""The files for a small forward pass, and its outputs as numpy computes them. All values are small whole numbers."""

import os
from pathlib import Path

import numpy as np
import pytest
import returnn

from i6_hdf_recipes import DenseStream, ReturnnForwardSource, ScalarStream, SparseStream, VectorStream
from tests.graphs import older_returnn, python
from tests.helpers import write
from tests.warm import warm_python

WEIGHTS = np.array([[1, 0, 2], [0, 3, -1], [-2, 1, 1], [1, 1, -3]], np.float32)
_random = np.random.default_rng(0)
FEATURES = {
    f"c/{name}": _random.integers(-9, 10, (length, 3)).astype(np.float32)
    for name, length in zip("gbeafdc", [3, 5, 1, 4, 7, 2, 6])
}
SORTED = sorted(FEATURES, key=lambda tag: -len(FEATURES[tag]))
"""The order of RETURNN's own forward pass."""
STREAMS = [
    DenseStream("states", 4),
    SparseStream("labels", 4),
    ScalarStream("length", "int32"),
    VectorStream("first", 4),
    DenseStream("durations", (), "int64"),
    DenseStream("attention", (None,)),
    SparseStream("n_best", 4),
    DenseStream("n_best_lengths", (), "int32"),
]


def outputs_of(features):
    states = features @ WEIGHTS.T
    labels, length = states.argmax(-1), len(states)
    return {
        "states": states,
        "labels": labels,
        "length": length,
        "first": states[0],
        "durations": labels[::2] + 1,
        "attention": states @ states[::2].T,
        "n_best": np.concatenate([labels, 3 - labels[: length // 2]]),
        "n_best_lengths": [length, length // 2],
    }


def expected(tags=FEATURES, names=None):
    outputs = {tag: outputs_of(FEATURES[tag]) for tag in tags}
    return {tag: {name: data[name] for name in names or data} for tag, data in outputs.items()}


def write_features(**options):
    """Returns the dict of the dataset."""
    write("features.hdf", [DenseStream("features", 3)], {tag: {"features": f} for tag, f in FEATURES.items()})
    return {"class": "FastHDFDataset", "files": [os.path.abspath("features.hdf")], **options}


def write_checkpoint(name="model.pt", factor=1):
    import torch

    torch.save({"model": {"weight": torch.tensor(factor * WEIGHTS)}, "epoch": 3, "step": 1}, name)
    return os.path.abspath(name)


def write_config(name, *lines):
    """One of the folder ``configs``, with more lines."""
    text = (Path(__file__).parent / "configs" / f"{name}_config.py").read_text()
    Path("model.config").write_text("\n".join(["#!rnn.py", text, *lines, ""]))
    return "model.config"


def source_of(*lines, dataset=None, engine="returnn", **options):
    options = {"checkpoint": write_checkpoint(), "returnn_python_exe": warm_python("forward"), **options}
    return ReturnnForwardSource(write_config(engine, *lines), dataset or write_features(), device="cpu", **options)


BOTH_RETURNNS = pytest.mark.parametrize("month", [None, "2024_08"])
"""The older one hands padded outputs to a callback."""


def root_of(month):
    return older_returnn(month) if month else Path(returnn.__file__).parents[1]


def run_script(root, code):
    """Run code that imports this RETURNN. Returns what it printed."""
    Path("script.py").write_text(f"import sys\nsys.path.insert(0, {str(root)!r})\n{code}")
    return python(os.path.abspath("script.py"), executable=warm_python("forward"))
