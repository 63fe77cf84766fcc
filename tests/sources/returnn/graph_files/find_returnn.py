"""Looks for RETURNN from another folder than the setup's, as a task does."""

import os

from config.graph_tools import result

from i6_hdf_recipes.sources.returnn.process import find_returnn

os.chdir("work")
found = find_returnn(None, None)
result([found.root, found.python])
