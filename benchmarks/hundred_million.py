"""Dumps short lines under Sisyphus with the default rqmt, reads a sub-epoch, and prints what each step used."""

from __future__ import annotations

import argparse
import atexit
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from example_configs.checkouts import sisyphus_environment

from .usage import cpu_seconds, peak_megabytes

ROOT = Path(__file__).parents[1]
WORDS = [f"w{number}" for number in range(10_000)]
PERIOD = 100_003
"""The text repeats after so many lines, so that writing it takes no time."""

SETTINGS = """
import sys
if "worker" in sys.argv and "--redirect_output" not in sys.argv:  # With that flag it only starts the real one.
    from benchmarks.hundred_million import note_usage_at_exit
    note_usage_at_exit({folder!r}, sys.argv[-2])
"""
GRAPH = """
import json, os
from sisyphus import tk
import i6_hdf_recipes as hdf

text, vocab = (tk.Path(os.path.abspath(name)) for name in ("text", "vocab"))
job = hdf.TextDumpHDFJob(hdf.Tokens("data", text, vocab), num_shards={num_shards})
tk.register_output("report.json", job.out_report)
with open("rqmt.json", "w") as file:
    json.dump(dict((task.name(), task.rqmt()) for task in job.tasks()), file)
"""


def ids_of(number: int) -> list[int]:
    """Return the 3 to 12 words of a line."""
    number %= PERIOD
    return [(31 * number + 977 * position) % len(WORDS) for position in range(3 + number % 10)]


def write_text(folder: Path, count: int) -> None:
    lines = [" ".join(WORDS[word] for word in ids_of(number)) + "\n" for number in range(min(PERIOD, count))]
    period = "".join(lines)
    with open(folder / "text", "w") as file:
        file.writelines([period] * (count // PERIOD) + lines[: count % PERIOD])
    (folder / "vocab").write_text("\n".join(WORDS))


def note_usage_at_exit(folder: str, step: str) -> None:
    """Sisyphus only samples a task's memory, and would miss a short peak."""
    start = time.monotonic()

    def note() -> None:
        with open(Path(folder, "usage"), "a") as file:
            print(json.dumps([step, time.monotonic() - start, sum(cpu_seconds()), peak_megabytes()]), file=file)

    atexit.register(note)


def read_sub_epoch(folder: str, count: int, partition_epoch: int) -> None:
    """Read as a training does, and compare some of the sequences with the text."""
    note_usage_at_exit(folder, f"a sub-epoch, 1 of {partition_epoch}")
    from i6_hdf_recipes.datasets import FastHDFDataset

    output = Path(folder, "output/report.json").resolve().parent
    dataset = FastHDFDataset(files=[str(output)], seq_ordering="laplace:.1000", partition_epoch=partition_epoch)
    dataset.initialize()
    dataset.init_seq_order(epoch=2)
    assert abs(dataset.num_seqs - count / partition_epoch) <= 1
    for number in range(dataset.num_seqs):
        dataset.load_seqs(number, number + 1)
        labels = dataset.get_data(number, "data")
        if number % 100 == 0:
            assert labels.tolist() == ids_of(int(dataset.get_tag(number).split("-")[1]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hundred_million", description=__doc__)
    parser.add_argument("--size", type=float, default=1, help="multiplies the number of lines")
    parser.add_argument("--num-shards", type=int, help="default: the job's, which is 1")
    parser.add_argument("--partition-epoch", type=int, default=100)
    args = parser.parse_args()
    count = round(100_000_000 * args.size)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_text(folder, count)
        settings = (ROOT / "example_configs/settings.py").read_text() + SETTINGS.format(folder=name)
        (folder / "settings.py").write_text(settings)
        (folder / "config.py").write_text(GRAPH.format(num_shards=args.num_shards))
        environment = sisyphus_environment()
        environment["PYTHONPATH"] += f":{ROOT}"
        manager = [sys.executable, "-m", "sisyphus", "m", "-r", "config.py"]
        done = subprocess.run(manager, cwd=folder, env=environment, input="", text=True, capture_output=True)
        if not (folder / "output/report.json").exists():
            sys.exit(f"the job failed:\n{done.stdout}{done.stderr}")
        reading = f"from {__spec__.name} import *; read_sub_epoch({name!r}, {count}, {args.partition_epoch})"
        subprocess.run([sys.executable, "-c", reading], cwd=ROOT, check=True)
        rqmts = json.loads((folder / "rqmt.json").read_text())
        usages = [json.loads(line) for line in (folder / "usage").read_text().splitlines()]

    print(f"| {count:,} lines | Time, s | CPU, s | Peak memory, MB | `rqmt` |\n|---|--:|--:|--:|---|")
    exceeded = []
    for step, seconds, cpu, megabytes in usages:
        rqmt = rqmts.get(step)
        asked = f"{rqmt['mem']:g} GB, {rqmt['time']:g} h" if rqmt else ""
        print(f"| {step} | {seconds:,.0f} | {cpu:,.0f} | {megabytes:,.0f} | {asked} |")
        if rqmt and (megabytes > 1000 * rqmt["mem"] or seconds > 3600 * rqmt["time"]):
            exceeded.append(step)
    if exceeded:
        sys.exit(f"beyond their rqmt: {', '.join(exceeded)}")


if __name__ == "__main__":
    main()
