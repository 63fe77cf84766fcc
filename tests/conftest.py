import os

import pytest
from hypothesis import settings
from returnn.log import log

pytest.register_assert_rewrite("tests.helpers", "tests.graphs")

from i6_hdf_recipes.cli import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def quiet_returnn():
    log.initialize(verbosity=[0])


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    """Every test runs in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SIS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def cli(capsys):
    """Runs i6-hdf, checks its exit status, and returns what it printed."""

    def run(*args, status=0):
        capsys.readouterr()
        actual = main([str(arg) for arg in args])
        output = "".join(capsys.readouterr())
        assert actual == status, output
        return output

    return run
