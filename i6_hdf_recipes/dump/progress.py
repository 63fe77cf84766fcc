"""The progress bar of a dump."""

from __future__ import annotations

import contextlib
import importlib.util
from typing import Callable, Iterator

Progress = Callable[[int], object]
"""Takes the number of sequences that were just finished."""


def no_progress(count: int) -> None:
    pass


@contextlib.contextmanager
def progress_bar(total: int, is_wanted: bool) -> Iterator[Progress]:
    """Draw a bar if tqdm is there and stderr is a terminal."""
    if not is_wanted or importlib.util.find_spec("tqdm") is None:  # A clone may run in any Python.
        yield no_progress
        return

    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # This starts no thread, since the process may fork.

    with Bar(total=total, unit="seq", disable=None) as bar:
        yield bar.update
