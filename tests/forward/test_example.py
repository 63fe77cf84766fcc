"""The example of model outputs."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import validate
from tests.graphs import copy_examples, manage, needs_i6_core
from tests.helpers import TAGS, fed_corpus, read
from tests.warm import warm_python


def collapsed(labels):
    return [label for label, _ in itertools.groupby(np.asarray(labels).tolist())]


@pytest.mark.training
@needs_i6_core
def test_alignments_pseudo_labels_states_and_priors(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_examples(tmp_path))
    manage("config/model_outputs.py", SIS_RETURNN_PYTHON_EXE=warm_python("forward"))
    output = Path("output/model_outputs")
    assert validate(output) == []
    sequences = read(output)
    assert list(sequences) == TAGS
    for tag, given in fed_corpus().items():
        data, frames = sequences[tag], np.arange(len(given["features"]))
        assert (data["states"].shape, data["states"].dtype) == ((len(frames), 32), np.float16)
        assert data["pseudo_labels"].tolist() == collapsed(data["log_probs"].argmax(1))
        assert collapsed(data["alignment"]) == collapsed(given["classes"])
        assert data["log_probs"][frames, data["alignment"]].sum() >= data["log_probs"][frames, given["classes"]].sum()
    posteriors = np.exp(np.concatenate([data["log_probs"] for data in sequences.values()]), dtype=np.float64)
    np.testing.assert_allclose(np.exp(np.loadtxt(output / "prior.txt")), posteriors.mean(0), rtol=1e-5)
