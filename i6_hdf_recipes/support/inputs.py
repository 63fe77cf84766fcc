"""Sealed input files: a record of each file's state, to notice when one changes in the middle of a dump."""

from __future__ import annotations

import os
import stat
from typing import Mapping, NamedTuple


class Seal(NamedTuple):
    """The state of a file. It holds no inode, since the nodes of a cluster need not agree on that."""

    size: int
    modified_ns: int


def seal_of(path: str) -> Seal | None:
    """Return the present state of a file, or None if there is no regular file of that name."""
    try:
        status = os.stat(path)  # It follows a link, so that pointing that elsewhere counts as a change.
    except OSError:
        return None
    return Seal(status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def first_changed(seals: Mapping[str, Seal]) -> str | None:
    """Return the first file that was changed or removed since it was sealed, or None."""
    return next((path for path, seal in seals.items() if seal_of(path) != seal), None)
