"""
A TensorFlow net dict trains on a NextGen file with ``target="classes"`` and no squeeze.

These tests run only if TEST_TENSORFLOW_PYTHON names a Python with tensorflow, tf-keras, returnn and dm-tree.
"""

import os
from pathlib import Path

import pytest

from tests.graphs import in_new_folder, losses_in, needs_i6_core, python, run_graph

PYTHON = os.environ.get("TEST_TENSORFLOW_PYTHON")
pytestmark = [
    needs_i6_core,
    pytest.mark.tensorflow,
    pytest.mark.skipif(not PYTHON, reason="trains with TensorFlow: set TEST_TENSORFLOW_PYTHON to a Python that has it"),
]


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    with in_new_folder(tmp_path_factory):
        return run_graph(Path(__file__).parent / "graph_files" / "net_dict.py")


@pytest.mark.parametrize("name", ["job_nextgen", "job_hdf", "job_fast", "shared_time_nextgen"])
def test_the_loss_falls(configs, name):
    python("-m", "returnn", configs[name], executable=PYTHON, PYTHONPATH="", TF_USE_LEGACY_KERAS="1")
    losses = losses_in("scores", "train_score")
    assert len(losses) == 6
    assert losses[-1] < losses[0] - 0.5
