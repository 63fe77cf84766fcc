"""Prints the scale table of docs/benchmarks.md: each case in its own process, at one size and at ten times that."""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import data

# The peak is read in the process itself, since the figure that a parent gets includes the parent's own memory.
MEASURED = """
import os, sys
{}
print(*os.times()[:2], open("/proc/self/status").read())
"""
COMMAND = "from i6_hdf_recipes.cli import main; assert not main(sys.argv[1:])"
READ = """
from benchmarks.reading import FastHDFDataset, read_epoch
read_epoch({"class": FastHDFDataset, "files": sys.argv[1:]})
"""


def measure(what: str, count: int, code: str, *args: object) -> None:
    command = [sys.executable, "-c", MEASURED.format(code), *map(str, args)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (user, system, kilobytes), *_ = re.findall(r"([\d.]+) ([\d.]+) Name:.*VmHWM:\s*(\d+)", output, re.DOTALL)
    cells = what, f"{count:,}", f"{float(user):.1f}", f"{float(system):.1f}", f"{int(kilobytes) / 1e3:,.0f}"
    print(f"| {' | '.join(cells)} |", flush=True)


def alignments(folder: Path, size: float) -> None:
    count = int(281_000 * size)
    bundle, tying, _ = data.alignment_caches(folder, count, max(int(200 * size), 1))
    for layout in ("nextgen", "flat"):
        shutil.rmtree(folder / "out", ignore_errors=True)
        options = "--alignment", bundle, "--state-tying", tying, "--layout", layout
        measure(f"alignments, {layout}", count, COMMAND, "dump-rasr", folder / "out", *options)
    measure("reading alignments", count, READ, folder / "out" / "data.hdf.0")


def features(folder: Path, size: float) -> None:
    count = int(10_000 * size)
    cache = data.feature_cache(folder, count)
    measure("features, nextgen", count, COMMAND, "dump-rasr", folder / "out", "--features", cache)


def text(folder: Path, size: float) -> None:
    count = int(10_000_000 * size)
    source, target, vocab = data.parallel_text(folder, count)
    options = "--text", f"source={source}", f"target={target}", "--vocab", vocab
    measure("parallel text, flat", count, COMMAND, "dump-text", folder / "out", *options)
    measure("reading parallel text", count, READ, folder / "out" / "data.hdf.0")


def main() -> None:
    cases = {case.__name__: case for case in (alignments, features, text)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--size", type=float, default=1, help="multiplies the numbers of sequences")
    args = parser.parse_args()
    print("| Work | Sequences | User CPU, s | System CPU, s | Peak memory, MB |\n|---|--:|--:|--:|--:|")
    for name in args.only:
        for size in (args.size / 10, args.size):
            with tempfile.TemporaryDirectory() as folder:
                cases[name](Path(folder), size)


if __name__ == "__main__":
    main()
