"""Every example runs, and gives what it says."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from example_configs.checkouts import find_i6_core, find_minireturnn, find_sisyphus
from i6_hdf_recipes import validate
from tests.environments import clone
from tests.graphs import (
    config_of,
    copy_examples,
    in_new_folder,
    losses_in,
    manage,
    needs_i6_core,
    needs_minireturnn,
    needs_sisyphus,
    python,
)
from tests.helpers import LABELS, ROOT, SAMPLES, TAGS, assert_same, epoch_of, fed_corpus, read, values_of
from tests.warm import warm_python, warm_workers

EXAMPLES = [
    "conversions",
    "factored_hybrid",
    "first_training",
    "hybrid",
    "joined",
    "model_outputs",  # This one and the next are run by the tests of their subjects.
    "network_priors",
    "sms_wsj",
    "speech_training",
    "training",
    "translation",
]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The output folder after the demo and one manager for all examples without a model, which share jobs."""
    with in_new_folder(tmp_path_factory):
        os.chdir(copy_examples(Path.cwd()))
        Path("settings.py").write_text(Path("settings.py").read_text() + warm_workers())
        Path("demo.log").write_text(python("demo.py"))
        names = ["conversions", "factored_hybrid", "hybrid", "joined", "translation"]
        names += ["sms_wsj", "training"] if find_i6_core() else []
        manage(*(f"config/{name}.py" for name in names))
        return Path("output").absolute()


def test_all_examples_are_listed():
    assert sorted(path.stem for path in (ROOT / "example_configs/config").glob("*.py")) == sorted(
        [*EXAMPLES, "__init__", "common"]
    )


def test_the_demo_without_sisyphus(tmp_path):
    output = python(copy_examples(tmp_path) / "demo.py", PYTHONPATH="", PATH="", SISYPHUS_ROOT="")
    assert output.count("read 12 sequences, 831 frames, 16 features, 57 classes") >= 2
    assert_same(read("demo_output"), fed_corpus())


@needs_sisyphus
def test_the_demo_with_sisyphus(examples):
    output = examples.with_name("demo.log").read_text()
    assert output.count("read 12 sequences, 831 frames, 16 features, 57 classes") == 4


@needs_sisyphus
def test_all_dumps_are_valid(examples):
    reports = list(examples.glob("**/report.json"))
    assert len(reports) >= 13
    assert [fault for report in reports for fault in validate(report.parent)] == []


def assert_hybrid(output):
    assert_same(read(output), fed_corpus())
    frames = np.concatenate([data["features"] for data in fed_corpus().values()])
    np.testing.assert_allclose(np.loadtxt(output / "mean.txt"), frames.mean(0, np.float64))
    assert 'size="57"' in (output / "prior.xml").read_text()


@needs_sisyphus
def test_hybrid(examples):
    assert_hybrid(examples / "hybrid")


@needs_sisyphus
@pytest.mark.slurm
@pytest.mark.skipif(
    not os.environ.get("TEST_SLURM") or not shutil.which("sbatch"),
    reason="submits to Slurm: set TEST_SLURM=1 where sbatch works",
)
def test_hybrid_on_slurm(tmp_path):
    os.chdir(copy_examples(tmp_path))
    manage("config/hybrid.py", SIS_GLOBAL_SETTINGS_FILE="settings.py:settings_slurm.py")
    assert_hybrid(Path("output/hybrid"))
    (job,) = Path("work/i6_hdf_recipes/jobs/rasr").iterdir()
    assert len(list(job.glob("engine/*.write.*[0-9]"))) == 3  # Slurm's log of each array task


@needs_sisyphus
def test_factored_hybrid(examples):
    output = examples / "factored_hybrid"
    assert values_of(read(output), "pastLabel") == [LABELS[tag]["left"] for tag in TAGS]
    assert 'nRows="384" nColumns="8"' in (output / "right.xml").read_text()


@needs_sisyphus
def test_translation(examples):
    sequences = read(examples / "translation")
    assert values_of(sequences, "pos") == [[0, 1, 2, 3], [0, 1, 2, 3], [], [0, 2, 3]]
    assert values_of(sequences, "weight") == [1, 0.5, 0, 2.25]


@needs_sisyphus
def test_joined(examples):
    output = examples / "joined"
    sequences = read(output)
    assert values_of(sequences, "classes") == [LABELS[tag]["tied"]["monophone"] for tag in TAGS]
    assert [len(data["audio"]) for data in sequences.values()] == [80 * LABELS[tag]["frames"] for tag in TAGS]
    assert values_of(sequences, "speaker") == values_of(read(output / "speakers"), "speaker") == [0, 0, 1, 1, 2, 2] * 2
    assert values_of(sequences, "words")[0] == values_of(read(output / "words"), "words")[0] == [8, 3, 8, 2]
    assert [list(read(output / name)) for name in ("audio", "phonemes", "embeddings")] == [TAGS] * 3
    table = (output / "speakers/report.json").resolve().with_name("speakers.json")
    assert json.loads(table.read_text()) == {"speaker0": 0, "speaker1": 1, "speaker2": 2}


@needs_sisyphus
def test_conversions(examples):
    output, expected = examples / "conversions", fed_corpus()
    assert_same(read(output / "merged"), {tag.replace("train", "all"): data for tag, data in expected.items()})
    assert_same(read(output / "sorted"), sorted(expected.items(), key=lambda item: len(item[1]["classes"])))
    assert [np.repeat(*data["durations"].T).tolist() for data in read(output / "durations").values()] == [
        data["classes"] for data in expected.values()
    ]
    silence = sum(data["classes"].count(56) for data in expected.values()) / 831
    log_priors = (output / "speech/prior.xml").read_text().splitlines()[2].split()
    np.testing.assert_allclose(np.exp(np.array(log_priors, float)), [silence, 1 - silence])


@needs_i6_core
def test_sms_wsj(examples):
    output = examples / "sms_wsj"
    mixed, dumped = (config_of(output / f"{name}.config") for name in ("on_the_fly", "dumped"))
    assert_same(epoch_of(dumped["train"]), epoch_of(mixed["train"]))
    assert mixed["extern_data"]["target_classes"] == {"dim": 41, "shape": (None, 2), "dtype": "int32", "sparse": True}


@needs_i6_core
def test_training_configs(examples):
    output = examples / "training"
    configs = {}
    for path in output.glob("*.config"):  # without the model, which needs PyTorch
        exec(path.read_text().split("import torch")[0], configs.setdefault(path.stem, {}))
    classes_dims, features_dims = (data.pop("dim_tags") for data in configs["single"]["extern_data"].values())
    assert classes_dims[1] is features_dims[1]
    assert configs["single"]["extern_data"] == {
        "classes": {"dim": 57, "shape": (None,), "dtype": "int32", "sparse": True},
        "features": {"dim": 16, "shape": (None, 16), "dtype": "float32", "sparse": False},
    }
    expected = {tag: {**data, "monophones": LABELS[tag]["tied"]["monophone"]} for tag, data in fed_corpus().items()}
    for name in ("one_file", "separate_files"):
        assert_same(sorted(epoch_of(configs[name]["train"])), expected)
        assert configs[name]["extern_data"]["monophones"]["dim"] == 19
    lengths = [[len(data["classes"]) for _, data in epoch_of(configs["curriculum"]["train"], n)] for n in (1, 2, 3)]
    assert [each == sorted(each) for each in lengths] == [True, True, False]


@needs_i6_core
@pytest.mark.training
def test_the_loss_falls(examples):
    for name in ("single", "one_file", "separate_files", "curriculum"):
        python("-m", "returnn", examples / f"training/{name}.config", executable=warm_python("training"))
        assert_falls(f"output/training/{name}.scores", "train_loss_classes")


def assert_falls(scores, key):
    losses = losses_in(scores, key)
    assert len(losses) == 6
    assert losses[-1] < losses[0] - 0.5
    return losses


def train_in_a_clone(*configs, **variables):
    """Neither the Python of Sisyphus nor that of the trainer, or of its spawned workers, has this package."""
    Path("recipe/returnn").mkdir(parents=True)  # RETURNN's wheel lacks the script that a clone has.
    Path("recipe/returnn/rnn.py").write_text("import runpy\nrunpy.run_module('returnn', None, __name__)\n")
    bare = warm_python("training")
    with open("settings.py", "a") as file:
        file.write(f"SIS_COMMAND = {[bare, '-m', 'sisyphus']!r}\nRETURNN_PYTHON_EXE = {bare!r}\n")
    manage(*configs, executable=bare, PYTHONPATH=str(find_sisyphus()), **variables)


@needs_i6_core
@pytest.mark.training
def test_the_first_training_of_the_manual():
    (code,) = re.findall("^```python\n(.*?)^```", (ROOT / "docs/setup.md").read_text(), re.M | re.S)
    assert code.split('"""')[1] in (ROOT / "example_configs/config/first_training.py").read_text()
    Path("config").mkdir()
    Path("config/first.py").write_text(code)
    shutil.copy(ROOT / "example_configs/settings.py", ".")
    (clone("recipe/i6_hdf_recipes") / "sample_data").symlink_to(SAMPLES)
    with tempfile.TemporaryDirectory() as node:  # RETURNN makes a socket there, whose path must be short.
        train_in_a_clone("config/first.py", SIS_HDF_FILE_CACHING="returnn", TMPDIR=node)
        assert list(Path(node).glob("**/file_cache/**/data.hdf.0"))
    assert_falls("output/returnn.scores", "train_loss_ce")


@needs_i6_core
@needs_minireturnn
@pytest.mark.training
def test_the_trainings_among_the_examples(tmp_path):
    """They lie inside the package's clone."""
    os.chdir(copy_examples(clone(tmp_path)))
    Path("recipe").mkdir()
    Path("recipe/MiniReturnn").symlink_to(find_minireturnn())
    runs = ["speech_training.with_returnn", "speech_training.with_minireturnn", "first_training.with_minireturnn"]
    train_in_a_clone(*(f"config/{run}" for run in runs))
    losses = assert_falls("output/speech_training/returnn.scores", "train_loss_ctc")
    # Both trainers get the same perturbed samples and sampled subwords.
    assert losses_in("output/speech_training/MiniReturnn.scores", "ctc") == pytest.approx(losses, rel=0.01)
    assert_falls("output/first_training/MiniReturnn.scores", "dev_loss_ce")
