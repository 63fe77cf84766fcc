"""The progress bar of a dump."""

from __future__ import annotations

import contextlib
import importlib.util
from typing import Callable, Iterator


@contextlib.contextmanager
def progress_bar(total: int, is_wanted: bool) -> Iterator[Callable[[int], object]]:
    """Give a function that takes numbers of finished sequences. It draws if tqdm is there and stderr is a terminal."""
    if not is_wanted or importlib.util.find_spec("tqdm") is None:
        yield lambda count: None
        return

    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # This starts no thread, since the process may fork.

    with Bar(total=total, unit="seq", disable=None) as bar:
        yield bar.update
