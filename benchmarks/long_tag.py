"""Prints what one tag of 4,000 characters among many short ones costs in file size and memory."""

from __future__ import annotations

import argparse
import tempfile
import tracemalloc
from pathlib import Path
from typing import Callable

import numpy as np

from i6_hdf_recipes import HDFReader, HDFWriter, NextGenHDFWriter, SparseStream


def peak_memory(work: Callable[[], object]) -> int:
    """Return the most bytes that Python and NumPy held during some work. HDF5's own memory is not counted."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(writer_class: type[HDFWriter], tags: list[str], path: Path) -> list[int]:
    """Return the size of a file, and the memory to write it and to open it. Each sequence is only one label."""
    data = {"classes": np.ones(1, np.int32)}

    def write() -> None:
        with writer_class(path, [SparseStream("classes", 2)]) as writer:
            for tag in tags:
                writer.add(tag, data)

    def read() -> object:
        with HDFReader(path) as reader:
            return reader[tags[-1]]

    writing = peak_memory(write)
    return [path.stat().st_size, writing, peak_memory(read)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_tag", description=__doc__)
    parser.add_argument("--count", type=int, default=50_000, help="the number of short tags")
    tags = [f"seq-{number}" for number in range(parser.parse_args().count)]
    print("| Layout | File size | Memory to write | Memory to open |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.hdf"
        for writer_class in (HDFWriter, NextGenHDFWriter):
            measure(writer_class, tags[:2], path)  # Otherwise lazy imports would count towards the first figure.
            usual, with_long_tag = measure(writer_class, tags, path), measure(writer_class, [*tags, "x" * 4000], path)
            cells = [f"{after / 1e6:.1f} MB, {after / before:.1f}x" for before, after in zip(usual, with_long_tag)]
            print(f"| {writer_class.layout} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
