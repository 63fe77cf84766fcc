"""The commands dump-rasr and dump-factored-hybrid."""

from __future__ import annotations

import argparse

from ..dump.rasr import feature_sources, frame_match, rasr_sources
from ..sources import FactoredHybridSource
from ..sources.rasr.dense import STATE_CLASSES
from ..support.files import AnyPath
from .common import (
    Commands,
    add_dump_command,
    files_by_name,
    integers,
    length_matches,
    options_of,
    per_stream,
    run_dump,
)
from .values import text_file


def add_commands(commands: Commands) -> None:
    plain = add_dump_command(commands, "dump-rasr", "dump RASR feature and alignment caches", _dump_rasr, "nextgen")
    add = plain.add_argument
    add("--alignment", metavar="[NAME=]CACHE", action="extend", nargs="+", help="caches or bundles (name: classes)")
    add("--state-tying", metavar="[NAME=]FILE", action="append", help="not needed for emission ids")
    add("--allophones", metavar="[NAME=]FILE", action="append", help="not needed if the alphabet is embedded")
    add("--num-classes", metavar="[NAME=]N", action="append", help="needed without a tying, which implies it")
    add("--label-dtype", metavar="DTYPE", default="int32", help="of the alignments (default: int32)")

    summary = "dump pastLabel, centerState and futureLabel from an alignment"
    factored = add_dump_command(commands, "dump-factored-hybrid", summary, _dump_factored, "nextgen")
    add = factored.add_argument
    add("--alignment", metavar="CACHE", action="extend", nargs="+", required=True, help="caches or bundles")
    add("--lexicon", metavar="FILE", type=text_file, required=True, help="a Bliss lexicon, for its phoneme inventory")
    add("--state-classes", choices=STATE_CLASSES, required=True, help="the places in a word to tell apart")
    add("--allophones", metavar="FILE", type=text_file, help="not needed if the alphabet is embedded")
    add("--states-per-phone", metavar="N", type=int, default=3, help="HMM states of a phoneme (default: 3)")
    add("--center-phoneme", action="store_true", help="add the stream centerPhoneme")
    add("--cart-tying", metavar="FILE", type=text_file, help="a dumped state tying, for the added stream cartLabel")

    for add in (plain.add_argument, factored.add_argument):
        add("--features", metavar="[NAME=]CACHE", action="extend", nargs="+", help="caches or bundles (name: features)")
        add("--frame-tolerance", metavar="N", type=tolerance, default=0, help="cut up to N frames; 'none' for no check")
        add("--encoding", default="utf-8", help="of the segment names (default: utf-8)")


def tolerance(text: str) -> int | None:
    """Parse ``--frame-tolerance``. argparse names this function in its message for a bad value."""
    return None if text == "none" else int(text)


def _dump_rasr(args: argparse.Namespace) -> None:
    alignments = files_by_name(args.alignment, "--alignment", "classes")

    def files(values: list[str] | None, flag: str) -> dict[str, AnyPath]:
        return {name: text_file(path) for name, path in per_stream(values, flag, list(alignments)).items()}

    sources = rasr_sources(
        alignments,
        files_by_name(args.features, "--features", "features"),
        files(args.state_tying, "--state-tying"),
        files(args.allophones, "--allophones"),
        integers(per_stream(args.num_classes, "--num-classes", list(alignments)), "--num-classes"),
        args.label_dtype,
        args.encoding,
    )
    run_dump(args, sources, frame_match(sources, args.frame_tolerance, length_matches(args)))


def _dump_factored(args: argparse.Namespace) -> None:
    options = options_of(args, "allophones", "states_per_phone", "center_phoneme", "cart_tying", "encoding")
    labels = FactoredHybridSource(list(map(text_file, args.alignment)), args.lexicon, args.state_classes, **options)
    sources = [labels, *feature_sources(files_by_name(args.features, "--features", "features"), args.encoding)]
    run_dump(args, sources, frame_match(sources, args.frame_tolerance, length_matches(args)))
