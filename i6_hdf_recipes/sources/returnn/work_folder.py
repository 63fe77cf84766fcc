"""A working folder for one run of RETURNN, so that the files that users' code writes do not collide between shards."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Iterator

from ...errors import logger


@contextlib.contextmanager
def own_working_folder() -> Iterator[str]:
    """Give a new folder in which each relative path leads where it does here. What is written there is kept."""
    here = Path.cwd()
    with tempfile.TemporaryDirectory() as top:
        # Each folder from the root down to this one gets a twin of links, so that "../features" works too.
        way = [*reversed(here.parents), here]
        for folder in way:
            twin = Path(top, *folder.parts[1:])
            twin.mkdir(exist_ok=True)
            with contextlib.suppress(PermissionError):  # A folder on the way need not be readable.
                for entry in set(folder.iterdir()).difference(way):
                    (twin / entry.name).symlink_to(entry)
        try:
            yield str(twin)
        finally:
            if written := [entry for entry in twin.iterdir() if not entry.is_symlink()]:
                kept = tempfile.mkdtemp(prefix="forward_files.", dir=here)
                os.chmod(kept, here.stat().st_mode)
                for entry in written:
                    shutil.move(str(entry), kept)
                logger.info("the files that the forward pass has written are in %s", kept)
