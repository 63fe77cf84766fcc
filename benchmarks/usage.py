"""``python -m benchmarks.usage MODULE... -- ARG...`` imports the modules, runs ``i6-hdf``, and prints what it used."""

from __future__ import annotations

import importlib
import json
import re
import resource
import sys
from pathlib import Path


def cpu_seconds() -> tuple[float, float]:
    """Return the user and system time of this process and of its ended children."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime for usage in usages), sum(usage.ru_stime for usage in usages)


def peak_megabytes() -> float:
    """Return the peak memory of this process or its largest child. For itself, getrusage would count its parent's."""
    (own,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1e3


if __name__ == "__main__":
    from i6_hdf_recipes.cli import main  # A worker imports the functions above before it imports the package.

    separator = sys.argv.index("--")
    for module in sys.argv[1:separator]:
        importlib.import_module(module)
    before = cpu_seconds()
    if status := main(sys.argv[separator + 1 :]):
        sys.exit(status)
    user, system = (now - then for now, then in zip(cpu_seconds(), before))
    print(json.dumps({"user": user, "system": system, "megabytes": peak_megabytes()}))
