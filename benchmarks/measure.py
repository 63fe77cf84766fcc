"""CPU time per sequence, ours beside a peer's."""

from __future__ import annotations

import contextlib
import gc
import io
import shutil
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


def compare(folder: Path, what: str, ours: Work, peer_name: str, peer: Work) -> None:
    """
    Run both in turn, and print a table row from the quickest round of each.

    :param folder: for their outputs
    :param what: names the work
    :param ours: the work, done with this package
    :param peer_name: names what it is compared with
    :param peer: the work, done by that
    """
    rounds = [(_cpu_time(ours, folder / "out"), _cpu_time(peer, folder / "out")) for _ in range(ROUNDS)]
    our_time, peer_time = map(min, zip(*rounds))  # A busy host or fresh memory only ever adds time.
    cells = what, peer_name, _figure(our_time * 1e6), _figure(peer_time * 1e6), f"{_figure(peer_time / our_time)}x"
    print(f"| {' | '.join(cells)} |", flush=True)


def _figure(number: float) -> str:
    return f"{number:.2f}" if number < 2 else f"{number:,.1f}"


def _cpu_time(work: Work, folder: Path) -> float:
    folder.mkdir()
    gc.collect()
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.process_time()
        work.run(folder)
        seconds = time.process_time() - start
    shutil.rmtree(folder)
    return seconds / work.sequences
