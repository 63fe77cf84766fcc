"""Prints the scale table of docs/benchmarks.md: each source at one size, and with ten times the tags and shards."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from .measure import ROUNDS
from .scale_cases import CASES, Case


class Usage(NamedTuple):
    """What one command has used, without the start of Python and its imports."""

    user: float
    system: float
    """In seconds."""
    megabytes: float
    """The peak memory of the largest process."""


def measure(case: Case, count: int, num_shards: int, rounds: int) -> Usage:
    """Make the inputs of a case, dump them in a process of its own, and return the usage of the quickest round."""
    usages = []
    with tempfile.TemporaryDirectory() as folder:
        args = ["dump", f"{folder}/out", "--num-shards", min(num_shards, count), *case.make(Path(folder), count)]
        command = [sys.executable, "-m", "benchmarks.usage", *case.imports, "--", *map(str, args)]
        for _ in range(rounds):
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{case.name} failed:\n{done.stderr}")
            usages.append(Usage(**json.loads(done.stdout.splitlines()[-1])))
            shutil.rmtree(f"{folder}/out")
    return min(usages, key=lambda usage: usage.user + usage.system)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="WORD", default=[""], help="the cases whose name has one of these")
    parser.add_argument("--size", type=float, default=1, help="multiplies the numbers of sequences and shards")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="how often to run each dump")
    args = parser.parse_args()
    print("| Source | Sequences | User CPU, s | System CPU, s | Growth of both | Peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for case in CASES:
        if not any(word in case.name for word in args.only) or not case.can_run():
            continue
        count = max(int(case.count * args.size), 2)
        num_shards = max(round(case.num_shards * min(args.size, 1)), 1)
        small, large = (measure(case, factor * count, factor * num_shards, args.rounds) for factor in (1, 10))
        cells = [
            case.name,
            f"{count:,} → {10 * count:,}",
            f"{small.user:.2f} → {large.user:.1f}",
            f"{small.system:.2f} → {large.system:.1f}",
            f"{(large.user + large.system) / (small.user + small.system):.1f}x",
            f"{small.megabytes:,.0f} → {large.megabytes:,.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
