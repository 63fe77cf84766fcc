"""The package as it is installed, and without its optional dependencies."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.environments import clone
from tests.helpers import DUMP_RASR, ROOT, SPEECH, TEXT, assert_same, fed_corpus, read

pytestmark = pytest.mark.slow

WITHOUT_EXTRAS = """
import sys
for name in "returnn tree sentencepiece soundfile soxr av miniaudio scipy pyarrow matplotlib sisyphus torch".split():
    sys.modules[name] = None
"""
COMMAND = WITHOUT_EXTRAS + "from i6_hdf_recipes.cli import main; sys.exit(main(sys.argv[1:]))"


def run(code, *args):
    return subprocess.run([sys.executable, "-c", code, *map(str, args)], capture_output=True, text=True)


def copy_sources():
    """Into the folder "source". Returns the package's files."""
    clone("source")
    return {str(path.relative_to("source")) for path in Path("source/i6_hdf_recipes").rglob("*") if path.is_file()}


def pip(command, *args):
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([sys.executable, "-m", "pip", command, *offline, *args], check=True, capture_output=True)


def test_the_wheel_is_complete_and_dumps_without_extras():
    sources = copy_sources()
    pip("wheel", "./source")
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == sources
        wheel.extractall()
    assert "i6_hdf_recipes/py.typed" in sources
    assert run("import i6_hdf_recipes; print(i6_hdf_recipes.__file__)").stdout.startswith(str(Path.cwd()))
    assert run(COMMAND, "dump-rasr", "out", *DUMP_RASR).returncode == 0
    assert_same(read("out"), fed_corpus())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_installed_from_a_git_url():
    copy_sources()
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for args in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *args], check=True, capture_output=True)
    pip("install", "--target", "site", f"git+{Path('source').resolve().as_uri()}")
    assert Path("site/i6_hdf_recipes/py.typed").exists()
    command = [sys.executable, "site/bin/i6-hdf", "dump-rasr", "out", *DUMP_RASR]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": "site"}, check=True, capture_output=True)
    assert_same(read("out"), fed_corpus())


def test_importing_loads_nothing_heavy():
    done = run("import sys, i6_hdf_recipes.cli; from i6_hdf_recipes import *; print(*sys.modules)")
    assert "h5py" in done.stdout.split()
    assert not {"sisyphus", "returnn", "scipy", "matplotlib", "soundfile", "pyarrow"} & set(done.stdout.split())


@pytest.mark.parametrize(
    ("extra", "args"),
    [
        ("audio", ["dump-audio", "out", "--corpus", SPEECH / "corpus.xml"]),
        ("huggingface", ["dump", "out", "--source", "HuggingFaceSource", "path=model", "tag_column=id"]),
        ("plot", ["info", ROOT / "tests/format_v1/flat.hdf", "--plot"]),
        ("returnn", ["dump-dataset", "out", "--dataset", "{'class': 'Task12AXDataset'}"]),
        ("returnn", ["dump-text", "out", "--text", f"x={TEXT}/train.en", "--sentencepiece", "model"]),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(extra, args):
    Path("model").touch()
    done = run(COMMAND, *args)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f'pip install ".[{extra}]"' in done.stderr


def test_datasets_without_returnn():
    assert 'pip install ".[returnn]"' in run(WITHOUT_EXTRAS + "import i6_hdf_recipes.datasets").stderr


@pytest.mark.parametrize("prelude", [WITHOUT_EXTRAS, ""], ids=["absent", "another package of that name"])
def test_jobs_without_sisyphus(prelude):
    Path("sisyphus.py").write_text("")
    message = run(prelude + "from i6_hdf_recipes import RasrDumpNextGenHDFJob").stderr.splitlines()[-1]
    assert "rwth-i6/sisyphus" in message
    assert "on PyPI is unrelated" in message
