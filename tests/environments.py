"""Clones of this repository, and other Pythons, for the tests of how the package is installed."""

import re
import shutil
import site
import sys
import venv
from pathlib import Path

from tests.helpers import ROOT, SAMPLES


def clone(folder, *, with_tests=False):
    """Copy what a clone of the repository holds, less the examples and the manual. Returns the folder."""
    folder = Path(folder).absolute()
    for name in ("i6_hdf_recipes", "tests") if with_tests else ("i6_hdf_recipes",):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__.py", "setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    if with_tests:
        (folder / "sample_data").symlink_to(SAMPLES)
        (folder / "example_configs").symlink_to(ROOT / "example_configs")
    return folder


def other_python(folder, only=None):
    """
    Make an environment with links to the packages of this one. Returns its Python.

    It lacks this package, and the two dependencies that a plain pip install would bring.

    :param only: the names of the packages to link; by default all others
    """
    venv.create(folder, symlinks=True)
    (packages,) = Path(folder).glob("lib/*/site-packages")
    for installed in _site_packages():
        for path in installed.iterdir():
            name = re.split("[-.]", path.name)[0]  # numpy, numpy.libs and numpy-2.0.dist-info belong together.
            unwanted = name in ("i6_hdf_recipes", "xxhash", "tqdm") or path.suffix == ".pth"
            if not unwanted and (only is None or name in only) and not (packages / path.name).exists():
                (packages / path.name).symlink_to(path)
    return str(Path(folder, "bin", "python").absolute())


def _site_packages():
    folders = [Path(entry) for entry in sys.path if entry.endswith("-packages") or entry in site.getsitepackages()]
    return [folder for folder in folders if folder.is_dir()]
