"""The commands dump-rasr and dump-factored-hybrid."""

from __future__ import annotations

import argparse
from typing import Any

from ..dump.rasr import feature_sources, frame_match, rasr_sources
from ..sources import FactoredHybridSource
from ..sources.rasr.dense import STATE_CLASSES
from ..support.files import with_encoding
from .common import Commands, add_dump_command, by_name, integers, length_matches, per_stream, run_dump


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
    add("--lexicon", metavar="FILE", required=True, help="a Bliss lexicon, for its phoneme inventory")
    add("--state-classes", choices=STATE_CLASSES, required=True, help="the places in a word to tell apart")
    add("--allophones", metavar="FILE", help="not needed if the alphabet is embedded")
    add("--states-per-phone", metavar="N", type=int, default=3, help="HMM states of a phoneme (default: 3)")
    add("--center-phoneme", action="store_true", help="add the stream centerPhoneme")
    add("--cart-tying", metavar="FILE", help="a dumped state tying, for the added stream cartLabel")

    for add in (plain.add_argument, factored.add_argument):
        add("--features", metavar="[NAME=]CACHE", action="extend", nargs="+", help="caches or bundles (name: features)")
        add("--frame-tolerance", metavar="N", type=tolerance, default=0, help="cut up to N frames; 'none' for no check")
        add("--encoding", default="utf-8", help="of the segment names (default: utf-8)")
        for kind, files in {"bundle": "bundles", "tying": "state tyings", "allophones": "allophone files"}.items():
            add(f"--{kind}-encoding", metavar="ENCODING", help=f"of the {files} (default: UTF-8)")


def tolerance(text: str) -> int | None:
    """Parse ``--frame-tolerance``. argparse names this function in its message for a bad value."""
    return None if text == "none" else int(text)


def _dump_rasr(args: argparse.Namespace) -> None:
    alignments = by_name(args.alignment, "--alignment", "classes")
    sources = rasr_sources(
        _in_encoding(alignments, args.bundle_encoding),
        _features(args),
        _in_encoding(per_stream(args.state_tying, "--state-tying", list(alignments)), args.tying_encoding),
        _in_encoding(per_stream(args.allophones, "--allophones", list(alignments)), args.allophones_encoding),
        integers(per_stream(args.num_classes, "--num-classes", list(alignments)), "--num-classes"),
        args.label_dtype,
        args.encoding,
    )
    run_dump(args, sources, frame_match(sources, args.frame_tolerance, length_matches(args)))


def _dump_factored(args: argparse.Namespace) -> None:
    labels = FactoredHybridSource(
        _in_encoding(args.alignment, args.bundle_encoding),
        args.lexicon,
        args.state_classes,
        allophones=_in_encoding(args.allophones, args.allophones_encoding),
        states_per_phone=args.states_per_phone,
        center_phoneme=args.center_phoneme,
        cart_tying=_in_encoding(args.cart_tying, args.tying_encoding),
        encoding=args.encoding,
    )
    sources = [labels, *feature_sources(_features(args), args.encoding)]
    run_dump(args, sources, frame_match(sources, args.frame_tolerance, length_matches(args)))


def _features(args: argparse.Namespace) -> Any:
    return _in_encoding(by_name(args.features, "--features", "features"), args.bundle_encoding)


def _in_encoding(paths: Any, encoding: str | None) -> Any:
    """Give an encoding to a path, or to all in a list or a dict by stream."""
    if isinstance(paths, dict):
        return {name: _in_encoding(value, encoding) for name, value in paths.items()}
    if isinstance(paths, list):
        return [with_encoding(path, encoding) for path in paths]
    return paths and with_encoding(paths, encoding)
