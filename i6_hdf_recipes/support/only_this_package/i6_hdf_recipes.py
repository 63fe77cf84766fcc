"""
Stands in for the package where this folder is on ``sys.path``, and replaces itself by the real one.

Keep this file alone in its folder, without an ``__init__.py``. See ``support/bootstrap.py``.
"""

import importlib.util
import sys
from pathlib import Path

_spec = importlib.util.spec_from_file_location(__name__, Path(__file__).absolute().parents[2] / "__init__.py")
assert _spec is not None and _spec.loader is not None
# An import statement gives whatever sys.modules holds under the name once the module has run.
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
