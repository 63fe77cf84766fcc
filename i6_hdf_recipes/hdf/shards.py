"""A dump's folder as a name for its shards."""

from __future__ import annotations

__all__ = ["REPORT", "UNFINISHED", "expand_folders", "folder_fault", "shard_path"]

import json
import os
import re

from ..errors import DataError
from ..support.files import Paths, as_list, path_of

REPORT = "report.json"
UNFINISHED = ".i6-hdf-unfinished"


def shard_path(folder: str, number: int) -> str:
    return os.path.join(folder, f"data.hdf.{number}")


def expand_folders(paths: Paths, *, allow_partial: bool = False) -> list[str]:
    """The paths, with each folder replaced by its shards."""
    files = []
    for path in map(path_of, as_list(paths)):
        if not os.path.isdir(path):
            files.append(path)
            continue
        numbers = _shard_numbers(path)
        if not numbers:
            raise DataError(f"{path} holds no data.hdf.* files; pass a dump's folder, or the HDF files themselves")
        if not allow_partial and (fault := folder_fault(path)):
            raise DataError(fault)
        files += [shard_path(path, number) for number in numbers]
    return files


def folder_fault(folder: str) -> str | None:
    """Why the shards in a folder are not a whole dump."""
    numbers = _shard_numbers(folder)
    try:
        with open(os.path.join(folder, REPORT), encoding="utf-8") as file:
            count = len(json.load(file)["shards"])
    except (OSError, ValueError, KeyError, TypeError):
        if os.path.exists(os.path.join(folder, UNFINISHED)):
            return f"the dump in {folder} is unfinished; run it again, or name the files that you mean"
        count = len(numbers)
    if missing := set(range(count)) - set(numbers):
        return f"{shard_path(folder, min(missing))} is missing; run the dump again, or name the files that you mean"
    return None


def _shard_numbers(folder: str) -> list[int]:
    matches = (re.fullmatch(r"data\.hdf\.(0|[1-9]\d*)", name) for name in os.listdir(folder))
    return sorted(int(match[1]) for match in matches if match)
