"""The one place that imports Sisyphus, so that its absence gets a clear message."""

__all__ = ["DelayedBase", "DelayedFormat", "DelayedGetItem", "Job", "Task", "gs", "sis_hash_helper", "tk"]

import asyncio
import importlib

from .errors import MissingDependencyError

try:
    try:
        importlib.import_module("sisyphus")
    except RuntimeError:  # It asks for an event loop, which a thread or Python 3.14 does not have by itself.
        asyncio.set_event_loop(asyncio.new_event_loop())
    from sisyphus import Job, Task, gs, tk
    from sisyphus.delayed_ops import DelayedBase, DelayedFormat, DelayedGetItem
    from sisyphus.hash import sis_hash_helper
except ImportError as error:
    raise MissingDependencyError(
        f"Jobs and DelayedCachedFile need Sisyphus, which cannot be imported ({error}). Put your checkout of "
        'rwth-i6/sisyphus on PYTHONPATH, or run pip install ".[sisyphus]" in a clone of i6_hdf_recipes. '
        "The package named sisyphus on PyPI is unrelated; uninstall it if you have it."
    ) from error
