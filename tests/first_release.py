"""The package as release 1.0 had it, from the repository's history."""

import subprocess
from pathlib import Path

import pytest

from tests.helpers import ROOT

COMMIT = "cac0f39"


def check_out_first_release():
    """Returns a folder for PYTHONPATH, or skips the test in a copy that has no history."""
    try:
        command = ["git", "-C", ROOT, "archive", COMMIT, "i6_hdf_recipes"]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"needs a clone whose history has the commit {COMMIT}")
    folder = Path("first_release").absolute()
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder
