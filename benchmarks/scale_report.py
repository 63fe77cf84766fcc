"""The memory of the report task."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Mapping

import i6_hdf_recipes as hdf
from i6_hdf_recipes.dump.plan import make_plan
from i6_hdf_recipes.dump.recipe import Recipe
from i6_hdf_recipes.dump.report import write_report
from i6_hdf_recipes.dump.shard import write_shard

from .usage import peak_megabytes

LINES = 40_000_000
RQMT_MEGABYTES = 1000


def report_task(folder: Path, counts: Mapping[str, int]) -> None:
    from .data import COUNTS  # The measured process must not load what this imports.

    count = LINES * max(counts.values()) // max(COUNTS.values())
    (folder / "text").write_text("a\n" * count)
    (folder / "vocab").write_text("a")
    recipe = _recipe(str(folder))
    checksum = write_shard(recipe, make_plan(recipe, str(folder / "work")).shards[0], str(folder))
    done = subprocess.run([sys.executable, "-m", __name__, folder, checksum], stdout=subprocess.PIPE, check=True)
    megabytes = float(done.stdout)
    figures = f"{megabytes:,.0f} MB | {RQMT_MEGABYTES:,} MB | {RQMT_MEGABYTES / megabytes:.1f}x"
    print(f"| The report task's peak memory | its `rqmt` | {figures} |", flush=True)


def _recipe(folder: str) -> Recipe:
    source = hdf.TextSource(hdf.Tokens("data", f"{folder}/text", f"{folder}/vocab"))
    return Recipe(source, None, 1, "flat", None, "error", None)


if __name__ == "__main__":
    write_report(_recipe(sys.argv[1]), sys.argv[1], {0: sys.argv[2]}, {})
    print(peak_megabytes())
