"""Finding RETURNN, and running a function in its process."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import time
import venv
from pathlib import Path

import h5py
import numpy as np
import pytest

import i6_hdf_recipes
from example_configs.checkouts import find_i6_core, find_minireturnn
from i6_hdf_recipes import DataError, DataWarning
from i6_hdf_recipes.sources.returnn.process import Returnn, find_returnn, run_with_returnn
from tests.graphs import evaluate, needs_i6_core, needs_minireturnn, needs_sisyphus
from tests.helpers import refused
from tests.sources.returnn import process_functions

pytestmark = pytest.mark.slow
HERE = Returnn(None, None)


def executable(name, text):
    Path(name).write_text(text)
    Path(name).chmod(0o755)
    return os.path.abspath(name)


def bare_python():
    """A script that prints a line and starts a Python with numpy and h5py alone."""
    venv.create("env", symlinks=True)
    (packages,) = Path("env").glob("lib/*/site-packages")
    for module in (np, h5py):
        folder = Path(module.__file__).parent
        for path in folder.parent.glob(f"{folder.name}*"):
            (packages / path.name).symlink_to(path)
    return executable("start", f'#!/bin/sh\necho welcome\nunset PYTHONPATH\n{os.getcwd()}/env/bin/python "$@"\n')


def have_ended(processes):
    def lives(process):
        try:
            return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    for _ in range(600):
        if not any(map(lives, processes)):
            return True
        time.sleep(0.05)
    return False


def test_values_warnings_and_output_come_back(capsys):
    arrays = [np.arange(2**19).reshape(-1, 4).T, np.empty((0, 3), "f2"), np.array(7, "u1"), np.array([b"a", b"bc"])]
    others = [np.float32(1.5), 'it\'s "text"\n', {"a": float("inf")}]
    with pytest.warns(DataWarning, match="something was left out"):
        sent, *values = run_with_returnn(HERE, "the test", process_functions.echo, *arrays, *others)
    assert sent == "sent" and values[4:] == others and type(values[4]) is np.float32
    for got, array in zip(values, arrays):
        assert (got.dtype, got.shape, got.tolist()) == (array.dtype, array.shape, array.tolist())
        assert got.flags.writeable
    assert "printed by RETURNN" in capsys.readouterr().err


@needs_minireturnn
def test_another_python_gets_this_package_and_the_wanted_returnn():
    os.mkdir("clone")  # The checkout itself has a package "tests", which would hide ours.
    Path("clone/returnn").symlink_to(find_minireturnn() / "returnn")
    returnn = find_returnn("clone", bare_python())
    ((its_returnn, *our_package),) = run_with_returnn(returnn, "the test", process_functions.locations)
    assert its_returnn == os.path.abspath("clone/returnn/__init__.py")
    assert our_package == [os.path.realpath(i6_hdf_recipes.__file__)] * 2


def test_a_python_without_returnn():
    with refused("cannot import RETURNN", "returnn_root"):
        list(run_with_returnn(find_returnn(None, bare_python()), "the test", process_functions.locations))


@pytest.mark.parametrize(
    "how, message",
    [
        ("refusal", ["the data is bad; mend it"]),
        ("error", ["the test failed in RETURNN's process: KeyError: 'no such key'", "process_functions.py"]),
        ("kill", ["the test ended early", "was killed", "last words"]),
    ],
)
def test_a_failure_reaches_the_caller(how, message):
    values = run_with_returnn(HERE, "the test", process_functions.fail, how)
    assert next(values) == "first"
    with refused(*message):
        next(values)


@pytest.mark.parametrize(
    "script, status", [("kill -9 $$", 137), ("sh -c 'kill -9 $$'\nexit $?", 137), ("exit 1", None)]
)
def test_only_a_killed_process_has_the_status_for_which_sisyphus_submits_again(script, status):
    with pytest.raises(DataError, match="ended early") as caught:
        list(run_with_returnn(find_returnn(None, executable("start", f"#!/bin/sh\n{script}\n")), "the test", print))
    error = pickle.loads(pickle.dumps(caught.value))  # as from a worker of dump_hdf
    assert (error.returncode if isinstance(error, subprocess.CalledProcessError) else None) == status
    assert str(error) == str(caught.value)


@needs_i6_core
def test_a_function_whose_module_imports_sisyphus_and_i6_core_loads_in_another_python():
    os.makedirs("recipe/mine")
    os.symlink(find_i6_core(), "recipe/i6_core")
    Path("recipe/mine/__init__.py").write_text(
        "import i6_core.util, sisyphus\ndef same(sequence, **_):\n    return sequence\n"
    )
    executable("start", f'#!/bin/sh\nunset PYTHONPATH\nexec {sys.executable} "$@"\n')
    assert evaluate(Path(__file__).parent / "graph_files" / "function_of_a_recipe.py") == ["seq-0", "seq-1"]


def test_a_program_that_is_no_python():
    returnn = find_returnn(None, executable("start", "#!/bin/sh\necho no image >&2\nexit 3\n"))
    with refused("exited with status 3", "no image"):
        list(run_with_returnn(returnn, "the test", process_functions.echo))


def test_a_lambda_is_refused():
    with refused("cannot be handed to RETURNN's process", "top level"):
        list(run_with_returnn(HERE, "the test", process_functions.echo, lambda: 1))


def test_closing_ends_the_process_and_its_workers():
    values = run_with_returnn(HERE, "the test", process_functions.linger)
    processes = next(values)
    values.close()
    assert have_ended(processes)


def test_a_killed_caller_leaves_no_orphan():
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def call():
        for value in run_with_returnn(HERE, "the test", process_functions.linger):
            sender.send(value)

    caller = context.Process(target=call)
    caller.start()
    sender.close()
    processes = receiver.recv()
    caller.kill()
    caller.join()
    assert have_ended(processes)


def clone_at(folder):
    Path(folder, "returnn").mkdir(parents=True)
    Path(folder, "returnn", "__init__.py").touch()
    Path(folder, "rnn.py").touch()
    return os.path.abspath(folder)


def test_which_returnn_is_found():
    assert find_returnn(None, None).is_importable_here
    clone, other = clone_at("recipe/returnn"), clone_at("other")
    assert find_returnn(None, None) == Returnn(clone, None)
    assert find_returnn("other", sys.executable) == Returnn(other, sys.executable)
    assert not find_returnn(None, None).is_importable_here
    with refused("holds no RETURNN", "other/returnn"):
        find_returnn("other/returnn", None)
    with refused("is not an executable file", "other/rnn.py"):
        find_returnn(None, "other/rnn.py")


@needs_sisyphus
def test_the_settings_apply_in_a_folder_of_a_job():
    clone, other = clone_at("recipe/returnn"), clone_at("other")
    graph = Path(__file__).parent / "graph_files" / "find_returnn.py"
    assert evaluate(graph) == [clone, None]
    assert evaluate(graph, f"RETURNN_ROOT = 'other'\nRETURNN_PYTHON_EXE = {sys.executable!r}\n") == [
        other,
        sys.executable,
    ]
