"""``python -m benchmarks.training_start FILE`` prints what the first sequence of a pickled dataset dict costs."""

from __future__ import annotations

import gc
import importlib
import json
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from returnn.datasets.basic import get_dataset_class, init_dataset
from returnn.log import log

from . import measure


class Start(NamedTuple):
    seconds: float
    private_bytes: int


def compare_starts(folder: Path, what: str, ours: dict[str, Any], peer: dict[str, Any], count: int) -> None:
    """Print a row for the time to the first sequence, and one for the memory that is held then, both per sequence."""
    rounds = [(_in_new_process(folder, ours), _in_new_process(folder, peer)) for _ in range(min(measure.ROUNDS, 2))]
    our_start, peer_start = (Start(*map(min, zip(*side))) for side in zip(*rounds))
    for label, factor, mine, theirs in zip(("time", "private memory (bytes, not us)"), (1e6, 1), our_start, peer_start):
        figures = f"{mine * factor / count:,.2f} | {theirs * factor / count:,.2f} | {theirs / mine:,.1f}x"
        print(f"| {label} to the first sequence, {what} | `{peer['class']}` | {figures} |", flush=True)


def _in_new_process(folder: Path, options: dict[str, Any]) -> Start:
    (folder / "dataset.pickle").write_bytes(pickle.dumps(options))
    command = [sys.executable, "-m", __spec__.name, str(folder / "dataset.pickle")]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    return Start(*json.loads(output.splitlines()[-1]))


def _private_bytes() -> int:
    """Pages of files do not count, since all workers share them."""
    gc.collect()
    (kilobytes,) = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)


def _start(options: dict[str, Any]) -> Start:
    log.initialize(verbosity=[0])
    get_dataset_class("LmDataset")  # Imports count on neither side.
    importlib.import_module("soundfile")
    importlib.import_module("tree")
    before, start = _private_bytes(), time.process_time()
    dataset = init_dataset(options)
    dataset.init_seq_order(epoch=1)
    dataset.load_seqs(0, 1)
    for key in dataset.get_data_keys():
        dataset.get_data(0, key)
    dataset.get_tag(0)
    return Start(time.process_time() - start, max(_private_bytes() - before, 1))


if __name__ == "__main__":
    print(json.dumps(_start(pickle.loads(Path(sys.argv[1]).read_bytes()))))
