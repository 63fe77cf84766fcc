"""Prints the speed table of docs/benchmarks.md."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from returnn.log import log

from . import (
    audio,
    data,
    datasets,
    forwarding,
    hugging_face,
    lm,
    measure,
    mixing,
    reading,
    scale_report,
    speech,
    text,
    text_subwords,
    training,
    writing,
)

GROUPS = {
    group.__name__: group
    for group in (
        writing.alignments,
        writing.features,
        writing.writers,
        text.text,
        writing.dataset,
        datasets.ogg_zip,
        forwarding.forward,
        reading.readers,
        reading.old_files,
        reading.joins,
        reading.lookups,
        training.loader,
        mixing.sms_wsj,
        speech.speech_epochs,
        speech.speech_start,
        audio.zip_dump,
        audio.speed,
        lm.lm_start,
        lm.lm_epoch,
        text_subwords.subwords,
        hugging_face.hugging_face,
        scale_report.report_task,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--size", type=float, default=1, help="multiplies the numbers of sequences")
    parser.add_argument("--rounds", type=int, default=measure.ROUNDS, help="how often each side runs")
    args = parser.parse_args()
    measure.ROUNDS = args.rounds
    log.initialize(verbosity=[1])
    counts = {shape: max(int(count * args.size), 20) for shape, count in data.COUNTS.items()}
    print("| Work | Peer | Ours, us | Peer, us | Ratio |\n|---|---|--:|--:|--:|")
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            GROUPS[name](Path(folder), counts)


if __name__ == "__main__":
    main()
