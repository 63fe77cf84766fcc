"""Paths that a config caches."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from i6_hdf_recipes import SparseStream
from tests.graphs import assert_messages, evaluate, needs_i6_core, python
from tests.helpers import write

pytestmark = needs_i6_core

GRAPHS = Path(__file__).parent / "graph_files"
ODD_NAME = """a "b" 'c' \\ $d {e} %s ü.hdf"""


def setting(mode):
    return f"HDF_FILE_CACHING = {mode!r}\n" if mode else "del HDF_FILE_CACHING\n"


def write_file(name):
    write(name, [SparseStream("data", 3)], {"s": {"data": [2, 1]}})


def on_the_cluster():
    """Returns the variables with which RETURNN calls a cache manager, which copies into local/."""
    os.makedirs("bin", exist_ok=True)
    Path("bin/cf").write_text('#!/bin/sh\nmkdir -p local && cp "$1" local/ && printf %s "$PWD/local/${1##*/}"\n')
    Path("bin/cf").chmod(stat.S_IRWXU)
    return {"SLURM_JOB_ID": "1", "PATH": os.path.abspath("bin") + os.pathsep + os.environ["PATH"]}


def load(config, **variables):
    shutil.rmtree("local", ignore_errors=True)
    python(GRAPHS / "load_config.py", config, **variables)
    return json.loads(Path("facts.json").read_text())


@pytest.mark.parametrize("mode", [None, "cf", "returnn"])
def test_the_hash_and_dependencies_are_those_of_the_path(mode):
    pairs = evaluate(GRAPHS / "cached_hashes.py", setting(mode))
    assert [bare for bare, _ in pairs] == [wrapped for _, wrapped in pairs]
    assert len({bare[0] for bare, _ in pairs}) > 15


def configs_with(mode):
    write_file(ODD_NAME)
    return evaluate(GRAPHS / "cached_configs.py", setting(mode))


def test_unset_the_config_is_that_of_the_bare_path():
    for wrapped, bare in configs_with(None):
        assert wrapped == bare


def load_all_forms(text, **variables):
    Path("returnn.config").write_text(text, encoding="utf-8")
    facts = load("returnn.config", **variables)
    assert facts["values"] == [2, 1]
    assert facts["lazy"] == facts["file"]
    assert facts["args"] == [f"-x={facts['file']}"]
    return facts


def test_returnns_file_cache():
    for wrapped, _ in configs_with("returnn"):
        facts = load_all_forms(wrapped)
        assert facts["file"].startswith(os.path.abspath("local"))
        assert not facts["copied on loading"]


def test_the_cache_manager_and_its_absence():
    for wrapped, _ in configs_with("cf"):
        assert load_all_forms(wrapped, SLURM_JOB_ID="")["file"] == os.path.abspath(ODD_NAME)
        assert load_all_forms(wrapped, **on_the_cluster())["file"] == os.path.abspath(f"local/{ODD_NAME}")


@pytest.mark.parametrize("mode", ["cf", "returnn"])
def test_a_lazy_config_copies_its_files_only_when_the_dataset_is_built(mode):
    write_file("a.hdf")
    write_file("b.hdf")
    evaluate(GRAPHS / "lazy_configs.py", setting(mode))
    expected = {
        "lm": ([1, 2, 3, 4], ["train.en"]),
        "by_hand": ([2, 1], ["a.hdf"]),
        "join": ([2, 1], ["a.hdf", "b.hdf"]),
    }
    for name, (values, files) in expected.items():
        assert load(f"{name}.config", **on_the_cluster()) == {"copied on loading": False, "values": values}
        assert all(list(Path("local").glob(f"**/{file}")) for file in files)


def test_only_input_files_are_wrapped_and_mistakes_are_named():
    cached, types, messages = evaluate(GRAPHS / "cached_dataset.py", setting("returnn"))
    assert (cached, types) == (["files"], ["Path", "Variable"])
    assert_messages(messages, {"setting": "HDF_FILE_CACHING in settings.py is 'false'", "number": "takes a tk.Path"})


def test_inside_a_partial_it_stays_a_path():
    assert evaluate(GRAPHS / "cached_in_a_partial.py") == ["/a.hdf"]
