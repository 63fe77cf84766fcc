"""Every example runs, and gives what it says."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import validate
from tests.environments import clone, other_python
from tests.graphs import (
    config_of,
    copy_examples,
    find_minireturnn,
    find_sisyphus,
    losses_in,
    manage,
    needs_i6_core,
    needs_minireturnn,
    needs_sisyphus,
    python,
)
from tests.helpers import LABELS, ROOT, TAGS, assert_same, epoch_of, fed_corpus, read, values_of

EXAMPLES = [
    "conversions",
    "factored_hybrid",
    "first_training",
    "hybrid",
    "joined",
    "model_outputs",  # This one and the next are run by the tests of their subjects.
    "network_priors",
    "sms_wsj",
    "training",
    "translation",
]


@pytest.fixture
def run_example(tmp_path):
    def run(name, **variables):
        os.chdir(copy_examples(tmp_path))
        manage(f"config/{name}.py", **variables)
        for report in Path("output").glob("**/report.json"):
            assert validate(report.parent) == []
        return Path("output", name)

    return run


def test_all_examples_are_listed():
    assert sorted(path.stem for path in (ROOT / "example_configs/config").glob("*.py")) == sorted(
        [*EXAMPLES, "__init__", "common"]
    )


def test_the_demo_without_sisyphus(tmp_path):
    output = python(copy_examples(tmp_path) / "demo.py", PYTHONPATH="", PATH="", SISYPHUS_ROOT="")
    assert output.count("read 12 sequences, 831 frames, 16 features, 57 classes") >= 2
    assert_same(read("demo_output"), fed_corpus())


@needs_sisyphus
def test_the_demo_with_sisyphus(tmp_path):
    output = python(copy_examples(tmp_path) / "demo.py")
    assert output.count("read 12 sequences, 831 frames, 16 features, 57 classes") == 4


def assert_hybrid(output):
    assert_same(read(output), fed_corpus())
    frames = np.concatenate([data["features"] for data in fed_corpus().values()])
    np.testing.assert_allclose(np.loadtxt(output / "mean.txt"), frames.mean(0, np.float64))
    assert 'size="57"' in (output / "prior.xml").read_text()


@needs_sisyphus
def test_hybrid(run_example):
    assert_hybrid(run_example("hybrid"))


@needs_sisyphus
@pytest.mark.slurm
@pytest.mark.skipif(
    not os.environ.get("TEST_SLURM") or not shutil.which("sbatch"),
    reason="submits to Slurm: set TEST_SLURM=1 where sbatch works",
)
def test_hybrid_on_slurm(run_example):
    assert_hybrid(run_example("hybrid", SIS_GLOBAL_SETTINGS_FILE="settings.py:settings_slurm.py"))
    (job,) = Path("work/i6_hdf_recipes/jobs/rasr").iterdir()
    assert len(list(job.glob("engine/*.write.*[0-9]"))) == 3  # Slurm's log of each array task


@needs_sisyphus
def test_factored_hybrid(run_example):
    output = run_example("factored_hybrid")
    assert values_of(read(output), "pastLabel") == [LABELS[tag]["left"] for tag in TAGS]
    assert 'nRows="384" nColumns="8"' in (output / "right.xml").read_text()


@needs_sisyphus
def test_translation(run_example):
    sequences = read(run_example("translation"))
    assert values_of(sequences, "pos") == [[0, 1, 2, 3], [0, 1, 2, 3], [], [0, 2, 3]]
    assert values_of(sequences, "weight") == [1, 0.5, 0, 2.25]


@needs_sisyphus
def test_joined(run_example):
    output = run_example("joined")
    sequences = read(output)
    assert values_of(sequences, "classes") == [LABELS[tag]["tied"]["monophone"] for tag in TAGS]
    assert [len(data["audio"]) for data in sequences.values()] == [80 * LABELS[tag]["frames"] for tag in TAGS]
    assert values_of(sequences, "speaker") == values_of(read(output / "speakers"), "speaker") == [0, 0, 1, 1, 2, 2] * 2
    assert values_of(sequences, "words")[0] == values_of(read(output / "words"), "words")[0] == [8, 3, 8, 2]
    assert [list(read(output / name)) for name in ("audio", "phonemes", "embeddings")] == [TAGS] * 3
    table = (output / "speakers/report.json").resolve().with_name("speakers.json")
    assert json.loads(table.read_text()) == {"speaker0": 0, "speaker1": 1, "speaker2": 2}


@needs_sisyphus
def test_conversions(run_example):
    output, expected = run_example("conversions"), fed_corpus()
    assert_same(read(output / "merged"), {tag.replace("train", "all"): data for tag, data in expected.items()})
    assert_same(read(output / "sorted"), sorted(expected.items(), key=lambda item: len(item[1]["classes"])))
    assert [np.repeat(*data["durations"].T).tolist() for data in read(output / "durations").values()] == [
        data["classes"] for data in expected.values()
    ]
    silence = sum(data["classes"].count(56) for data in expected.values()) / 831
    log_priors = (output / "speech/prior.xml").read_text().splitlines()[2].split()
    np.testing.assert_allclose(np.exp(np.array(log_priors, float)), [silence, 1 - silence])


@needs_i6_core
def test_sms_wsj(run_example):
    output = run_example("sms_wsj")
    mixed, dumped = (config_of(output / f"{name}.config") for name in ("on_the_fly", "dumped"))
    assert_same(epoch_of(dumped["train"]), epoch_of(mixed["train"]))
    assert mixed["extern_data"]["target_classes"] == {"dim": 41, "shape": (None, 2), "dtype": "int32", "sparse": True}


@needs_i6_core
def test_training_configs(run_example):
    output = run_example("training")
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
def test_the_loss_falls(run_example):
    output = run_example("training", SIS_HDF_FILE_CACHING="returnn")
    cache = {"cache_directory": os.path.abspath("cache"), "cleanup_disk_usage_wanted_free_ratio": 0}
    for name, workers in (("single", 0), ("one_file", 0), ("separate_files", 1), ("curriculum", 0)):
        extra = f"\nfile_cache_opts = {cache}\ntorch_dataloader_opts = {{'num_workers': {workers}}}\n"
        Path("returnn.config").write_text((output / f"{name}.config").read_text() + extra)
        python("-m", "returnn", "returnn.config")
        losses = losses_in(output / f"{name}.scores", "train_loss_classes")
        assert len(losses) == 6
        assert losses[-1] < losses[0] - 0.5
    assert list(Path("cache").glob("**/data.hdf.0"))


@needs_i6_core
@pytest.mark.training
@pytest.mark.parametrize("name", ["returnn", pytest.param("MiniReturnn", marks=needs_minireturnn)])
def test_from_a_clone_to_a_falling_loss(tmp_path, name):
    """Neither the Python of Sisyphus nor that of the trainer, with its spawned workers, has this package."""
    os.chdir(copy_examples(tmp_path))
    # One run has the clone in recipe/, as a setup does. The other runs the examples inside the clone.
    Path("recipe").mkdir()
    clone(tmp_path if name == "MiniReturnn" else "recipe/i6_hdf_recipes")
    if name == "MiniReturnn":
        Path("recipe", name).symlink_to(find_minireturnn())
    else:  # RETURNN's wheel lacks the script that a clone has.
        Path("recipe", name).mkdir()
        Path("recipe", name, "rnn.py").write_text("import runpy\nrunpy.run_module('returnn', None, __name__)\n")
    bare = {"executable": other_python("env"), "PYTHONPATH": str(find_sisyphus())}
    manage(f"config/first_training.with_{name.lower()}", **bare)
    losses = losses_in(f"output/first_training/{name}.scores", "dev_loss_ce")
    assert len(losses) == 6
    assert losses[-1] < losses[0] - 0.5
