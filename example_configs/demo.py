"""Dumps the sample RASR corpus and reads it back with RETURNN: in this process, then through Sisyphus if found."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from checkouts import find_sisyphus, sisyphus_environment
from returnn.datasets import init_dataset
from returnn.log import log

from i6_hdf_recipes import LengthMatch, RasrAlignmentSource, RasrFeatureSource, dump_hdf

HERE = Path(__file__).absolute().parent
CORPUS = HERE.parent / "sample_data" / "rasr" / "corpus"


def read_back(files: list[str]) -> None:
    for options in ({"class": "NextGenHDFDataset", "input_stream_name": "features"}, {"class": "HDFDataset"}):
        dataset = init_dataset({**options, "files": files})
        dataset.init_seq_order(epoch=1)
        count = frames = 0
        while dataset.is_less_than_num_seqs(count):
            dataset.load_seqs(count, count + 1)
            count, frames = count + 1, frames + len(dataset.get_data(count, "classes"))
        dims = dataset.get_data_dim("features"), dataset.get_data_dim("classes")
        print(f"  {options['class']} read {count} sequences, {frames} frames, {dims[0]} features, {dims[1]} classes")


def main() -> None:
    log.initialize(verbosity=[1])
    out = HERE.parent / "demo_output"
    print(f"In this process, into {out}:")
    alignments = RasrAlignmentSource(CORPUS / "alignment.cache.bundle", CORPUS / "state-tying.cart-like")
    features = RasrFeatureSource(CORPUS / "features.cache.bundle")
    same_frames = LengthMatch("features", reference="classes")
    read_back(dump_hdf([alignments, features], out, num_shards=3, match_lengths=same_frames, force=True).files)

    if find_sisyphus() is None:
        print("Sisyphus was not found. To run the job too, put its sis on PATH or set SISYPHUS_ROOT.")
        return
    out = HERE / "output" / "hybrid"
    print(f"Through Sisyphus, into {out}:", flush=True)
    shutil.rmtree(out, ignore_errors=True)  # only links, which the manager makes again
    command = [sys.executable, "-m", "sisyphus", "m", "-r", "config/hybrid.py"]
    manager = subprocess.run(command, cwd=HERE, env=sisyphus_environment(), input="", text=True, capture_output=True)
    if not (out / "report.json").exists():  # The manager's exit code does not tell.
        sys.exit(f"The job did not finish:\n{manager.stdout}{manager.stderr}")
    read_back(sorted(map(str, out.glob("data.hdf.*"))))


if __name__ == "__main__":
    main()
