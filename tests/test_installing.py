"""A clone in recipe/ is an installation, and a trainer's Python needs none."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from example_configs.checkouts import find_sisyphus
from i6_hdf_recipes import SparseStream
from tests.environments import clone, other_python
from tests.graphs import evaluate, in_new_folder, manage, needs_i6_core, needs_sisyphus, prepare, python
from tests.helpers import DUMP_RASR, ROOT, assert_same, fed_corpus, read, write

GRAPHS = Path(__file__).parent / "graph_files"


@needs_sisyphus
def test_a_clone_in_recipe_runs_the_jobs_of_a_pip_install_with_numpy_and_h5py_alone():
    installed = evaluate(GRAPHS / "in_a_clone.py")
    folder = clone("recipe/i6_hdf_recipes")
    bare = {"executable": other_python("env", ["numpy", "h5py", "psutil"]), "PYTHONPATH": str(find_sisyphus())}
    manage("config/graph.py", **bare)  # Sisyphus itself needs psutil.
    cloned = json.loads(Path("result.json").read_text())
    assert cloned["package"] == str(folder / "i6_hdf_recipes" / "__init__.py")
    assert cloned["hashes"] == installed["hashes"]
    assert_same(read(cloned["files"]), fed_corpus())
    assert 'size="57"' in Path("output/prior.xml").read_text()

    prepare(GRAPHS / "legacy_import.py")
    python("-c", "import sisyphus, config.graph", **bare)
    assert json.loads(Path("result.json").read_text()) == installed["hashes"][0]


def test_the_command_line_of_a_clone_with_numpy_and_h5py_alone():
    clone("recipe/i6_hdf_recipes")
    bare = {"executable": other_python("env", ["numpy", "h5py"]), "PYTHONPATH": "recipe"}
    python("-m", "i6_hdf_recipes", "dump-rasr", "out", *DUMP_RASR, "--num-shards", 2, "--jobs", 2, **bare)
    python("-m", "i6_hdf_recipes", "validate", "out", **bare)
    assert_same(read("out"), fed_corpus())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["i6_hdf_recipes", "i6-hdf-recipes", "statistics_2"])
def test_the_tests_run_in_a_clone_of_any_name(name):
    folder = clone(name, with_tests=True)
    (folder / "tests" / "test_probe.py").write_text(
        "import i6_hdf_recipes\n"
        "def test_names():\n"
        "    assert __name__ == 'tests.test_probe'\n"
        f"    assert i6_hdf_recipes.__file__ == {str(folder / 'i6_hdf_recipes' / '__init__.py')!r}\n"
    )
    command = [sys.executable, "-m", "pytest", "tests/test_probe.py", "--basetemp", Path("temp").absolute()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    """A folder with the configs of for_another_python.py, and a Python without this package in env/."""
    with in_new_folder(tmp_path_factory):
        write("a.hdf", [SparseStream("x", 3)], {"s": {"x": [2, 1]}})
        evaluate(GRAPHS / "for_another_python.py")
        other_python("env")
        return Path.cwd()


BOTH_STREAMS = {"x": [2, 1], "y": [2, 1]}


@needs_i6_core
@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("datasets.config", dict.fromkeys(["direct", "spawned", "multi_proc"], BOTH_STREAMS)),
        ("v2.config", dict.fromkeys(["direct", "spawned"], BOTH_STREAMS)),
        ("imports.config", {"dtype": "float16", "callback": "HDFForwardCallback"}),
    ],
)
def test_a_config_loads_the_package_and_only_it_into_another_python(setup, config, expected):
    python(GRAPHS / "trainer.py", setup / config, executable=setup / "env/bin/python", PYTHONPATH="")
    facts = json.loads(Path("facts.json").read_text())
    assert Path(facts.pop("package")).samefile(ROOT / "i6_hdf_recipes" / "__init__.py")
    assert facts == {**expected, "neighbours": []}
