"""Finds Sisyphus and i6_core, which are not on PyPI, for the demo and the tests."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from pathlib import Path


def find_sisyphus() -> Path | None:
    """The folder that holds the package: importable, at SISYPHUS_ROOT, or where the ``sis`` on PATH lies."""
    sis = shutil.which("sis")
    candidates = [_importable("sisyphus"), os.environ.get("SISYPHUS_ROOT"), sis and Path(sis).resolve().parent]
    return next((Path(c).resolve() for c in candidates if c and Path(c, "sisyphus", "job_path.py").is_file()), None)


def find_i6_core() -> Path | None:
    """The package itself: importable, at I6_CORE_ROOT, or beside Sisyphus's checkout."""
    installed, sisyphus = _importable("i6_core"), find_sisyphus()
    candidates = [installed and installed / "i6_core", os.environ.get("I6_CORE_ROOT")]
    candidates += [sisyphus and sisyphus.parent / "i6_core"]
    return next((Path(c).absolute() for c in candidates if c and Path(c, "returnn", "config.py").is_file()), None)


def sisyphus_environment() -> dict[str, str]:
    """For a process, and its workers, that run ``python -m sisyphus`` with this Python."""
    i6_core = find_i6_core()
    modules = [find_sisyphus(), os.environ.get("PYTHONPATH")]
    return {
        **os.environ,
        **({"I6_CORE_ROOT": str(i6_core)} if i6_core else {}),
        "PYTHONPATH": os.pathsep.join(str(folder) for folder in modules if folder),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]),
    }


def _importable(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parents[1] if spec and spec.origin else None
