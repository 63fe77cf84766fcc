import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from example_configs.checkouts import find_sisyphus
from i6_hdf_recipes import DenseStream
from i6_hdf_recipes.statistics import network_priors
from tests.graphs import assert_messages, copy_examples, evaluate, manage, needs_sisyphus, run_graph
from tests.helpers import fed_corpus, write
from tests.statistics import support
from tests.statistics.support import Diphone, Triphone, priors_by_formula, probabilities, random_features, softmax
from tests.warm import warm_python, warm_workers

pytestmark = needs_sisyphus
GRAPHS = Path(__file__).with_name("graph_files")
FEATURES = random_features([3, 200, 1, 9, 30, 2])


@pytest.fixture
def setup():
    write("a.hdf", [DenseStream("x", 2)], {tag: {"x": frames} for tag, frames in FEATURES.items()})
    os.mkdir("config")
    shutil.copy(support.__file__, "config/model.py")


def test_shards_are_merged_by_their_frames(setup):
    folders = {name: Path(folder) for name, folder in run_graph(GRAPHS / "network_priors.py", warm_workers()).items()}
    for name, expected in zip(("left", "center", "right"), priors_by_formula(Triphone(7), FEATURES.values())):
        np.testing.assert_allclose(probabilities(folders["triphone"] / f"{name}.xml"), expected, rtol=1e-12)
    shards = [np.load(folders["triphone"].parent / f"work/positions.{number}.npy").tolist() for number in range(3)]
    assert shards == [[0, 1], [], [2, 3, 4, 5]]

    in_one_go = network_priors("a.hdf", "x", Diphone(), share=0.5, seed=3)
    np.testing.assert_allclose(np.loadtxt("output/diphone"), np.log(in_one_go.center), rtol=1e-12)
    assert sorted(path.name for path in folders["diphone"].glob("*.xml")) == ["center.xml", "left.xml"]


def test_ids_requirements_and_refusals():
    found = evaluate(GRAPHS / "network_priors_arguments.py")
    assert len(set(found["same"])) == 1
    assert len({*found["same"], *found["others"]}) == 6
    assert found["gpus"] == {"plan": 0, "accumulate": 1, "merge": 0}
    options = {name: f"DataError: {name} is" for name in ("model_args", "context", "share", "num_shards")}
    assert_messages(found["refusals"], {"lambda": "cannot be a job's argument", "path": "make_model is", **options})


def test_a_checkpoint_that_changes_and_a_model_without_a_right_context(setup):
    unchanged, changed, diphone, plain_string, other_model, threads = evaluate(GRAPHS / "network_priors_tasks.py")
    assert unchanged is None
    assert "model.pt was changed after the job was planned" in changed
    assert "pass context='diphone'" in diphone
    assert "model.pt was changed after the job was planned" in plain_string
    assert "the models of shards 0 and 1 give different posteriors" in other_model
    assert threads == "3"


@pytest.mark.training
def test_the_example_with_a_torch_model(tmp_path):
    import torch

    os.chdir(copy_examples(tmp_path))
    manage("config/network_priors.py", SIS_SIS_COMMAND=repr([warm_python("forward"), str(find_sisyphus() / "sis")]))
    saved = {name: value.double().numpy() for name, value in torch.load("output/network_priors/model.pt").items()}

    def linear(name, inputs):
        return inputs @ saved[f"{name}.weight"].T + saved[f"{name}.bias"]

    encoded = np.tanh(linear("encoder.0", np.concatenate([data["features"] for data in fed_corpus().values()])))
    with_left = encoded + saved["left_embedding.weight"][5]
    with_center = with_left + saved["center_embedding.weight"][17]
    left, center, right = (probabilities(f"output/network_priors/{name}.xml") for name in ("left", "center", "right"))
    assert right.shape == (8 * 48, 8)
    np.testing.assert_allclose(left, softmax(linear("left_head", encoded)).mean(0), rtol=1e-4)
    np.testing.assert_allclose(center[5], softmax(linear("center_head", with_left)).mean(0), rtol=1e-4)
    np.testing.assert_allclose(right[5 * 48 + 17], softmax(linear("right_head", with_center)).mean(0), rtol=1e-4)
