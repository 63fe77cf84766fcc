"""Sisyphus settings for the examples, on this machine. In this folder: sis m -r config/hybrid.py"""

import os
import sys

import sisyphus


def engine():
    from sisyphus.localengine import LocalEngine

    return LocalEngine(cpus=2)


# How RETURNN configs refer to HDF files: None for the plain path, "cf" at i6, "returnn" on any other cluster.
HDF_FILE_CACHING = None

# i6_core is looked for in recipe/, then at I6_CORE_ROOT or beside Sisyphus's checkout.
_checkout = os.path.dirname(os.path.dirname(os.path.realpath(sisyphus.__file__)))
_i6_core = os.environ.get("I6_CORE_ROOT", os.path.join(os.path.dirname(_checkout), "i6_core"))
# The examples lie inside the package's clone. A setup of your own has it in recipe/, and needs no such entry.
_package = os.path.abspath("../i6_hdf_recipes")
IMPORT_PATHS = ["config", "recipe", "recipe/", os.path.normpath(_i6_core), _package]

SIS_COMMAND = (
    [sys.executable, sys.argv[0]] if os.path.basename(sys.argv[0]) == "sis" else [sys.executable, "-m", "sisyphus"]
)
os.makedirs("work", exist_ok=True)  # Otherwise the manager asks.

# A local disk needs no time to settle.
WAIT_PERIOD_BETWEEN_CHECKS = 0.2
WAIT_PERIOD_CACHE = 0
WAIT_PERIOD_JOB_CLEANUP = 0
WAIT_PERIOD_JOB_FS_SYNC = 0
WAIT_PERIOD_MTIME_OF_INPUTS = 0
JOB_AUTO_CLEANUP = False
PLOGGING_INTERVAL = 0.5  # A very short task may wait this long for its logging thread.
