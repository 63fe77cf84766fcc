"""
Makes a clone of this repository at ``recipe/i6_hdf_recipes`` work as the package, which lies one folder further down.

The package takes this module's place, so its modules have the names, and its jobs the ids, that a pip install gives.
"""

# Tools such as pytest also import this file, under the name of the clone's folder. Then there is nothing to do.
if __name__ in ("i6_hdf_recipes", "recipe.i6_hdf_recipes"):
    import importlib.util
    import sys
    from pathlib import Path

    # The path is absolute because a Sisyphus task changes its working directory before it imports more.
    _inner = Path(__file__).absolute().parent / "i6_hdf_recipes" / "__init__.py"
    _spec = importlib.util.spec_from_file_location(__name__, _inner)
    sys.modules[__name__] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
