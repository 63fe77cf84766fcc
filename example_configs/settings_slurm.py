"""
Sisyphus settings for Slurm, on top of settings.py. In this folder:

    SIS_GLOBAL_SETTINGS_FILE=settings.py:settings_slurm.py sis m -r config/hybrid.py
"""

from sisyphus.global_settings import DEFAULT_ENVIRONMENT_KEEP


def engine():
    from sisyphus.engine import EngineSelector
    from sisyphus.localengine import LocalEngine
    from sisyphus.simple_linux_utility_for_resource_management_engine import (
        SimpleLinuxUtilityForResourceManagementEngine,
    )

    slurm = SimpleLinuxUtilityForResourceManagementEngine(default_rqmt={"cpu": 1, "mem": 1, "time": 1})
    return EngineSelector(engines={"short": LocalEngine(cpus=2), "long": slurm}, default_engine="long")


HDF_FILE_CACHING = "returnn"
# With "cf", RETURNN calls the cache manager only if it sees this variable.
DEFAULT_ENVIRONMENT_KEEP = {*DEFAULT_ENVIRONMENT_KEEP, "SLURM_JOB_ID"}

# On a cluster with a network file system, remove all the WAIT_PERIOD_ lines here and in settings.py.
WAIT_PERIOD_BETWEEN_CHECKS = 2
