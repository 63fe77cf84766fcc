"""The commands info, show and validate."""

from __future__ import annotations

import argparse
import json

from ..hdf.read.reader import HDFReader
from ..inspection.info import format_info, info
from ..inspection.plot import plot_histograms, plot_sequence
from ..inspection.show import format_sequence
from ..inspection.validate import find_faults
from .common import FILES_HELP, Commands, add_command


def add_commands(commands: Commands) -> None:
    add = add_command(commands, "info", "summarise HDF files", _info).add_argument
    add("files", metavar="FILE", nargs="+", help=FILES_HELP)
    add("--json", action="store_true", help="print the summary as JSON")
    add("--plot", metavar="PICTURE", nargs="?", const="info.png", help="draw length and label histograms (info.png)")

    add = add_command(commands, "show", "print one sequence", _show).add_argument
    add("files", metavar="FILE", nargs="+", help=FILES_HELP)
    add("tag", metavar="TAG")
    add("--stream", metavar="NAME", action="append", help="show only these streams")
    add("--full", action="store_true", help="print large arrays whole")
    add("--plot", metavar="PICTURE", nargs="?", const="show.png", help="draw the sequence instead (show.png)")

    add = add_command(commands, "validate", "check HDF files; exit 1 on a fault", _validate).add_argument
    add("files", metavar="FILE", nargs="+", help=FILES_HELP)
    add("--allow-non-finite", action="store_true", help="accept NaN and +inf; -inf is always accepted")


def _info(args: argparse.Namespace) -> None:
    summary = info(args.files)
    if args.plot:
        with HDFReader(args.files, allow_repeated_tags=True, restore_shapes=True) as reader:
            plot_histograms(reader, args.plot)
    print(json.dumps(summary, indent=2) if args.json else format_info(summary))


def _show(args: argparse.Namespace) -> None:
    # Under an ASCII locale, Python hands over the bytes of an argument such as "Tür" as surrogates.
    tag = args.tag.encode(errors="surrogateescape").decode(errors="surrogateescape")
    with HDFReader(args.files, args.stream, allow_repeated_tags=True, restore_shapes=True) as reader:
        if args.plot:
            plot_sequence(reader, tag, args.plot)
            print(args.plot)
        else:
            print(format_sequence(reader, tag, args.full))


def _validate(args: argparse.Namespace) -> int:
    faults = find_faults(args.files, args.allow_non_finite, lambda notice: print(f"notice: {notice}"))
    print("\n".join(f"fault: {fault}" for fault in faults) or "no faults found")
    return 1 if faults else 0
