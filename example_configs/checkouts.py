"""Finds Sisyphus, i6_core and MiniReturnn, which are not on PyPI, for the demo and the tests."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from pathlib import Path


def find_sisyphus() -> Path | None:
    """Return the folder that holds Sisyphus's package: importable, at SISYPHUS_ROOT, or with the ``sis`` on PATH."""
    candidates = [_importable("sisyphus"), os.environ.get("SISYPHUS_ROOT")]
    sis = shutil.which("sis")
    if sis:
        candidates.append(Path(sis).resolve().parent)
    found = _first_with("sisyphus/job_path.py", candidates)
    return found.resolve() if found else None


def find_i6_core() -> Path | None:
    """Return i6_core's package folder: importable, at I6_CORE_ROOT, or beside Sisyphus's checkout."""
    candidates = [os.environ.get("I6_CORE_ROOT"), _beside_sisyphus("i6_core")]
    installed = _importable("i6_core")
    if installed:
        candidates.insert(0, installed / "i6_core")
    return _first_with("returnn/config.py", candidates)


def find_minireturnn() -> Path | None:
    """Return the folder with MiniReturnn's ``rnn.py``: at MINIRETURNN_ROOT, or beside Sisyphus's checkout."""
    return _first_with("rnn.py", [os.environ.get("MINIRETURNN_ROOT"), _beside_sisyphus("MiniReturnn")])


def sisyphus_environment() -> dict[str, str]:
    """Return the environment for a process, and its workers, that run ``python -m sisyphus`` with this Python."""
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


def _beside_sisyphus(name: str) -> Path | None:
    sisyphus = find_sisyphus()
    return sisyphus.parent / name if sisyphus else None


def _first_with(file: str, folders: list[str | Path | None]) -> Path | None:
    for folder in folders:
        if folder and Path(folder, file).is_file():
            return Path(folder).absolute()
    return None
