"""Runs code with the real Sisyphus and i6_core, in a process of its own: importing Sisyphus changes global state."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from returnn.config import Config

from example_configs.checkouts import sisyphus_environment
from tests.helpers import ROOT, SAMPLES

needs_sisyphus = pytest.mark.checkout("Sisyphus")
needs_i6_core = pytest.mark.checkout("Sisyphus", "i6_core")
needs_minireturnn = pytest.mark.checkout("MiniReturnn")


def older_returnn(month):
    """The folder that holds RETURNN of "2024_08" or "2024_11", as scripts/test installs them."""
    folder = os.environ.get(f"TEST_RETURNN_{month}")
    if not folder:
        pytest.skip(f"TEST_RETURNN_{month} is not set: use scripts/test, which installs that RETURNN")
    return Path(folder)


def prepare(graph, settings=""):
    """Make the working directory a Sisyphus setup, with this file as config/graph.py and with more settings."""
    Path("settings.py").write_text((ROOT / "example_configs" / "settings.py").read_text() + settings)
    Path("config").mkdir(exist_ok=True)
    Path("config/__init__.py").touch()
    # Python would take a compiled graph of the same size and second for this one.
    shutil.rmtree("config/__pycache__", ignore_errors=True)
    shutil.copy(graph, "config/graph.py")
    shutil.copy(ROOT / "tests" / "graph_tools.py", "config/graph_tools.py")
    if not Path("config/sample_data").exists():
        Path("config/sample_data").symlink_to(SAMPLES)


def python(*args, cwd=".", timeout=400, executable=sys.executable, **variables):
    """Run a Python that finds Sisyphus, with more environment variables. Returns what it printed."""
    command = [executable, *map(str, args)]
    # For its verbose tracebacks, each of Sisyphus's workers would import IPython, which takes longer than most tasks.
    environment = {**sisyphus_environment(), "SIS_USE_VERBOSE_TRACEBACK": "False", **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, input="", text=True, capture_output=True, timeout=timeout)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def evaluate(graph, settings=""):
    """Build a graph without running it. Returns what it passed to result()."""
    prepare(graph, settings)
    python("-c", "import sisyphus, config.graph")
    return json.loads(Path("result.json").read_text())


def manage(*configs, cwd=".", **variables):
    """Run the manager, whose exit status does not show a failed job."""
    output = python("-m", "sisyphus", "m", "-r", *configs, cwd=cwd, **variables)
    assert not list(Path(cwd).glob("work/**/error.*")), output[-5000:]


def run_graph(graph, settings=""):
    """Run a graph's jobs. Returns what it passed to result()."""
    prepare(graph, settings)
    manage("config/graph.py")
    return json.loads(Path("result.json").read_text())


@contextlib.contextmanager
def in_new_folder(tmp_path_factory):
    """For a fixture that runs one graph for several tests, and so cannot use a test's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("setup"))
        yield


def config_of(path):
    """The variables of a written RETURNN config."""
    config = Config()
    config.load_file(str(path))
    return config.typed_dict


def losses_in(path, key):
    """One value for each epoch, from RETURNN's file of learning rates."""
    return [float(loss) for loss in re.findall(rf"'{key}': (?:np.float\d+\()?([\d.]+)", Path(path).read_text())]


def assert_messages(messages, expected):
    """Check what message_of() gave for each mistake against the phrase that names it."""
    assert messages.keys() == expected.keys()
    assert {case: message for case, message in messages.items() if expected[case] not in message} == {}


def copy_examples(folder):
    """A copy of example_configs, with the sample data beside it."""
    litter = shutil.ignore_patterns("work", "output", "alias", "recipe", "__pycache__")
    shutil.copytree(ROOT / "example_configs", folder / "example_configs", ignore=litter)
    (folder / "sample_data").symlink_to(SAMPLES)
    return folder / "example_configs"
