"""CPU time per sequence, ours beside a peer's."""

from __future__ import annotations

import contextlib
import gc
import io
import shutil
import statistics
import time
from pathlib import Path
from typing import Callable, NamedTuple

ROUNDS = 3
PEER_SHARE = 20
"""A slow peer does this fraction of the sequences; its time per sequence does not fall with more."""


class Work(NamedTuple):
    run: Callable[[Path], object]
    """Takes an empty folder."""
    sequences: int


def compare(folder: Path, what: str, ours: Work, peer_name: str, peer: Work, target: str = "") -> None:
    """Run both in turn, and print a table row from the medians."""
    rounds = [(_cpu_time(ours, folder / "out"), _cpu_time(peer, folder / "out")) for _ in range(ROUNDS)]
    our_time, peer_time = map(statistics.median, zip(*rounds))
    cells = what, peer_name, f"{our_time * 1e6:,.1f}", f"{peer_time * 1e6:,.1f}", f"{peer_time / our_time:.1f}x", target
    print(f"| {' | '.join(cells)} |", flush=True)


def _cpu_time(work: Work, folder: Path) -> float:
    folder.mkdir()
    gc.collect()
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.process_time()
        work.run(folder)
        seconds = time.process_time() - start
    shutil.rmtree(folder)
    return seconds / work.sequences
