"""The command stats, with one subcommand per statistic."""

from __future__ import annotations

import argparse
import os

from .. import statistics
from ..statistics.rows import default_stream
from .common import FILES_HELP, Commands, add_command


def add_commands(commands: Commands) -> None:
    summary = "compute means, variances or priors over HDF files"
    kinds = commands.add_parser("stats", help=summary, description=summary).add_subparsers(
        metavar="KIND", required=True
    )
    moments = add_command(kinds, "mean-variance", "write mean.txt, variance.txt and std_dev.txt", _mean_variance)
    labels = add_command(kinds, "label-priors", "write prior.xml, .txt and .png from label counts", _label_priors)
    contexts = add_command(
        kinds, "context-priors", "write left, center and right as .xml, .txt and .png", _context_priors
    )
    posteriors = add_command(
        kinds, "posterior-priors", "write prior.xml, .txt and .png from averaged posteriors", _posterior_priors
    )
    for parser in (moments, labels, contexts, posteriors):
        parser.add_argument("out", metavar="OUT", help="the folder for the results")
        parser.add_argument("files", metavar="FILE", nargs="+", help=FILES_HELP)
    for parser, stream in ((moments, "features"), (labels, "classes"), (posteriors, "data")):
        parser.add_argument("--stream", metavar="NAME", help=f"default: the only one, or else {stream}")
        parser.set_defaults(usual_stream=stream)
    for parser in (labels, contexts, posteriors):
        parser.add_argument(
            "--floor",
            metavar="P",
            type=float,
            default=statistics.FLOOR,
            help="the smallest prior (default: %(default)s)",
        )
    labels.add_argument("--num-classes", metavar="N", type=int, help="for files that do not declare it")
    contexts.add_argument(
        "--streams",
        nargs=3,
        metavar=("LEFT", "CENTER", "RIGHT"),
        default=statistics.CONTEXT_STREAMS,
        help=f"default: {' '.join(statistics.CONTEXT_STREAMS)}",
    )
    posteriors.add_argument("--log-input", action="store_true", help="the stream holds log probabilities")


def _mean_variance(args: argparse.Namespace) -> None:
    result = statistics.mean_variance(args.files, _stream(args))
    paths = [os.path.join(args.out, f"{name}.txt") for name in ("mean", "variance", "std_dev")]
    os.makedirs(args.out, exist_ok=True)
    result.save(*paths)
    print(*paths, sep="\n")


def _label_priors(args: argparse.Namespace) -> None:
    priors = statistics.label_priors(args.files, _stream(args), floor=args.floor, num_classes=args.num_classes)
    print(*statistics.save_priors(args.out, {"prior": priors}), sep="\n")


def _context_priors(args: argparse.Namespace) -> None:
    priors = statistics.context_priors(args.files, args.streams, floor=args.floor)
    print(*statistics.save_priors(args.out, priors.tables()), sep="\n")


def _posterior_priors(args: argparse.Namespace) -> None:
    priors = statistics.posterior_priors(args.files, _stream(args), log_input=args.log_input, floor=args.floor)
    print(*statistics.save_priors(args.out, {"prior": priors}), sep="\n")


def _stream(args: argparse.Namespace) -> str:
    return str(args.stream or default_stream(args.files, args.usual_stream))
