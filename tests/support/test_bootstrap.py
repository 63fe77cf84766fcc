"""The line that loads this copy of the package."""

import subprocess
import sys
from pathlib import Path

from i6_hdf_recipes.support.bootstrap import loading_code
from tests.helpers import ROOT


def test_it_takes_precedence_over_a_copy_that_the_other_python_has():
    Path("i6_hdf_recipes.py").touch()  # With -c, the working directory comes first on sys.path.
    code = f"print(({loading_code()} or __import__('i6_hdf_recipes')).__file__)"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert Path(found.strip()).samefile(ROOT / "i6_hdf_recipes" / "__init__.py")
