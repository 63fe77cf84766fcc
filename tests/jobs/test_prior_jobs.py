"""The jobs that count or average priors, under the real Sisyphus."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, SparseStream
from tests.graphs import manage, needs_sisyphus, prepare, python, run_graph
from tests.helpers import write
from tests.warm import warm_workers

pytestmark = needs_sisyphus
GRAPHS = Path(__file__).with_name("graph_files")
WITHOUT_MATPLOTLIB = "\nsys.modules['matplotlib'] = None\n"


@pytest.fixture(autouse=True)
def data(in_tmp_path):
    streams = [*(SparseStream(name, 2) for name in "lcr"), DenseStream("p", 2)]
    write("a.hdf", streams, {"s": {"l": [0, 1, 1, 1], "c": [0] * 4, "r": [0, 0, 1, 1], "p": [[1, 0], [0.25, 0.75]]}})


def assert_outputs():
    np.testing.assert_allclose(np.loadtxt("output/labels.txt"), np.log([0.25, 0.75]))
    np.testing.assert_allclose(np.loadtxt("output/posteriors.txt"), np.log([0.625, 0.375]))
    np.testing.assert_allclose(
        np.loadtxt("output/right.txt"), np.log([[1, 1e-8], [0.5, 0.5], [1 / 3, 2 / 3], [0.5, 0.5]])
    )


def test_text_and_picture_also_for_jobs_that_finished_without_them():
    assert run_graph(GRAPHS / "priors.py", warm_workers()) == [0, 1]  # Only a source's GPU is asked for.
    assert_outputs()
    picture = Path("output/labels.png").read_bytes()
    assert picture.startswith(b"\x89PNG")

    added = [path for path in Path("work").glob("**/output/*") if path.suffix != ".xml"]
    assert len(added) == 10
    for path in added:
        path.unlink()
    shutil.rmtree("output")
    (posteriors,) = Path("work").glob("**/PosteriorPriorsJob.*")
    shutil.rmtree(posteriors)  # The manager links no outputs if it has nothing to run.
    manage("config/graph.py")
    assert_outputs()
    assert Path("output/labels.png").read_bytes() == picture


def test_without_matplotlib_only_the_picture_is_missing():
    prepare(GRAPHS / "priors.py", WITHOUT_MATPLOTLIB + warm_workers())
    log = python("-m", "sisyphus", "m", "-r", "config/graph.py")
    assert_outputs()
    assert not os.path.lexists("output/labels.png")
    assert log.count("prior.png is missing, and cannot be made") == 1
    assert "the extra 'plot'" in log
