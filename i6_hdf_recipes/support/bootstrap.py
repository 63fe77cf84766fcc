"""
Makes this package importable in another Python that lacks it, such as a trainer's container.

The folder above the package cannot go on that Python's ``sys.path``: it may be a ``site-packages`` with a numpy for
another Python, or a ``recipe/`` with another RETURNN. So the package ships a folder that holds nothing but a stand-in
of its own name. Unlike an import hook, an entry of ``sys.path`` also reaches the workers that ``multiprocessing``
spawns, before they unpickle a dataset.
"""

from __future__ import annotations

import os

IMPORT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "only_this_package")
"""On ``sys.path`` or ``PYTHONPATH``, this folder makes this copy of the package importable, and nothing else."""


def loading_code() -> str:
    """
    Return one line of Python after which ``import i6_hdf_recipes`` finds this copy of the package.

    The line needs no imports. It is also an expression whose value is None, so ``(<line> or <value>)`` fits wherever a
    value does. It holds an absolute path, so keep it out of hashes.
    """
    return f"__import__('sys').path.insert(0, {IMPORT_FOLDER!a})"
