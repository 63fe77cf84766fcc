import importlib
import os
import sys

import pytest
from hypothesis import settings
from returnn.datasets.util.vocabulary import Vocabulary
from returnn.log import log

pytest.register_assert_rewrite("tests.helpers", "tests.graphs")

from example_configs.checkouts import find_i6_core, find_minireturnn, find_sisyphus  # noqa: E402
from i6_hdf_recipes.cli import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


class _ModuleBelowTests(pytest.Module):
    """
    A test file that is imported as ``tests.<folder>.<file>``.

    Because of the repository's top ``__init__.py``, pytest would put the name of the clone's folder in front. No other
    process could import a test's classes by that name, and a file that another one imports would exist twice.
    """

    def _getobj(self):
        return importlib.import_module(".".join(self.path.relative_to(self.config.rootpath).with_suffix("").parts))


def pytest_pycollect_makemodule(module_path, parent):
    return _ModuleBelowTests.from_parent(parent, path=module_path)


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files of the most tests, which are quick.


def pytest_collection_modifyitems(items):
    # The slowest files go first, so that no worker is left with one at the end.
    slow = {item.path for item in items if item.get_closest_marker("checkout") or item.get_closest_marker("training")}
    items.sort(key=lambda item: item.path not in slow)
    found = {"Sisyphus": find_sisyphus(), "i6_core": find_i6_core(), "MiniReturnn": find_minireturnn()}
    for item in items:
        for name in [name for mark in item.iter_markers("checkout") for name in mark.args if not found[name]]:
            item.add_marker(pytest.mark.skip(f"{name} was not found: see docs/architecture.md#development"))


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of the tests' ids. Gzipped ones hold the time, and parallel workers must collect equal ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True, scope="session")
def quiet_returnn():
    log.initialize(verbosity=[0])


@pytest.fixture(autouse=True, scope="session")
def without_the_users_settings():
    """Such variables would override the settings of the tests' Sisyphus setups."""
    for name in [name for name in os.environ if name.startswith("SIS_")]:
        del os.environ[name]


@pytest.fixture(autouse=True, scope="module")
def same_search_path():
    """RETURNN and its configs add to ``sys.path``, which the processes of later tests would inherit."""
    before = list(sys.path)
    yield
    sys.path[:] = before


@pytest.fixture(autouse=True)
def no_remembered_vocabularies():
    """RETURNN remembers a vocabulary by its file name, and tests use the same relative names for different ones."""
    Vocabulary._cache.clear()


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    """Every test runs in an empty folder."""
    monkeypatch.chdir(tmp_path)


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
