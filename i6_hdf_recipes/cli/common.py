"""What the commands share: the options of a dump, and arguments of the form NAME=VALUE."""

from __future__ import annotations

import argparse
import os
import re
from fractions import Fraction
from typing import Any, Callable, Optional, Sequence

from ..dump import LengthMatch, dump_hdf
from ..dump.recipe import ON_MISSING, Sources
from ..errors import DataError
from ..hdf.layout import LAYOUTS
from ..support.files import AnyPath, with_encoding
from .values import text_file

FILES_HELP = "HDF files of any writer, or the folders of dumps"

Commands = Any
"""argparse's subparsers."""
Run = Callable[[argparse.Namespace], Optional[int]]
"""May return an exit status."""


def add_command(
    commands: Commands, name: str, summary: str, run: Run, add_help: bool = True
) -> argparse.ArgumentParser:
    # Abbreviated flags would stop working when a release adds a similar one.
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False, add_help=add_help
    )
    parser.set_defaults(run=run)
    return parser


def add_dump_command(
    commands: Commands, name: str, summary: str, run: Run, layout: str | None, add_help: bool = True
) -> argparse.ArgumentParser:
    """Add a command with the options of every dump. Without a default layout, it takes that of its first file."""
    parser = add_command(commands, name, summary, run, add_help)
    parser.add_argument("out", metavar="OUT", help="the folder for data.hdf.*, the segment lists and the report")
    add = parser.add_argument_group("options of every dump").add_argument
    add("--segments", metavar="FILE", action="extend", nargs="+", help="the wanted tags, in order; or a file per shard")
    add("--segments-encoding", metavar="ENCODING", help="of those files (default: UTF-8)")
    add("--num-shards", metavar="N", type=int, help="default: the number of segment files, else of caches, else 1")
    add("--layout", choices=LAYOUTS, default=layout, help=f"default: {layout or 'that of the first file'}")
    add("--compression", choices=["gzip"])
    add("--on-missing", choices=ON_MISSING, default="error", help="for a wanted tag that an input lacks")
    add("--jobs", metavar="N", type=int, default=1, help="write this many shards at a time")
    add("--force", action="store_true", help="replace the dump in OUT, once the new one is whole")
    add = parser.add_argument_group("length matching").add_argument
    add("--match", metavar="STREAM=REFERENCE", action="append", help="fit a stream's length to another's")
    add("--match-factor", metavar="F", type=_factor, help="frames per frame of the reference, such as 3 or 1/3")
    add("--match-tolerance", metavar="N", type=int, help="the largest difference to mend (default: 0)")
    add("--match-fix", choices=LengthMatch.FIXES, help="for a stream that is too short (default: cut the reference)")
    add("--match-pad-value", metavar="X", type=float, help="default: 0")
    add("--omit-reference", action="store_true", help="use the reference for its lengths, but do not write it")
    add("--on-mismatch", choices=LengthMatch.ON_MISMATCH, help="for a larger difference (default: error)")
    return parser


def options_of(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def length_matches(args: argparse.Namespace) -> list[LengthMatch]:
    given = {name: getattr(args, f"match_{name}") for name in ("factor", "tolerance", "fix", "pad_value")}
    given["on_mismatch"] = args.on_mismatch
    options = {name: value for name, value in given.items() if value is not None}
    if args.omit_reference:
        options["write_reference"] = False
    if options and not args.match:
        raise DataError("the options for length matching apply to --match; add --match STREAM=REFERENCE")
    streams: dict[str, list[str]] = {}
    for stream, reference in one_by_name(args.match, "--match").items():
        streams.setdefault(reference, []).append(stream)
    return [LengthMatch(names, reference, **options) for reference, names in streams.items()]


def run_dump(args: argparse.Namespace, sources: Sources, matches: Sequence[LengthMatch] | None = None) -> None:
    options = options_of(args, "num_shards", "layout", "compression", "on_missing", "jobs", "force")
    segments = args.segments and [with_encoding(text_file(path), args.segments_encoding) for path in args.segments]
    if matches is None:
        matches = length_matches(args)
    dump_hdf(sources, args.out, segments=segments, match_lengths=matches, progress=True, **options)


def by_name(values: Sequence[str] | None, flag: str, default: str | None = None) -> dict[str, list[str]]:
    """
    Group the values of a repeated flag by their NAME= prefix.

    ``default`` names a value without one, or a path that exists as it is typed. None demands a name.
    """
    groups: dict[str, list[str]] = {}
    for text in values or ():
        match = re.fullmatch(r"(?!TextFile\()([^/=]+)=(.+)", text, re.DOTALL)
        if match and not (default is not None and os.path.exists(text)):
            groups.setdefault(match[1], []).append(os.path.expanduser(match[2]))
        elif default is not None:
            groups.setdefault(default, []).append(text)
        else:
            raise DataError(f"{flag} {text}: expected NAME=VALUE")
    return groups


def one_by_name(values: Sequence[str] | None, flag: str, default: str | None = None) -> dict[str, str]:
    """Do as :func:`by_name` does, for a flag that takes one value for each name."""
    groups = by_name(values, flag, default)
    for name, group in groups.items():
        if len(group) > 1:
            which = f" for {name!r}" if name else ""
            raise DataError(f"{flag} is given twice{which}; keep one, or put NAME= before each")
    return {name: group[0] for name, group in groups.items()}


def per_stream(values: Sequence[str] | None, flag: str, streams: Sequence[str]) -> dict[str, str]:
    """Return the value of a [NAME=]VALUE flag by stream. A value without a name is for all that have none."""
    given = one_by_name(values, flag, "")
    if unknown := sorted(set(given) - {"", *streams}):
        raise DataError(f"{flag} names the stream {unknown[0]!r}, but is for {list(streams) or 'no stream here'}")
    if given and not streams:
        raise DataError(f"{flag} is for no stream of this dump; add the input that it belongs to, or leave it out")
    return {name: value for name in streams if (value := given.get(name, given.get(""))) is not None}


def files_by_name(values: Sequence[str] | None, flag: str, default: str | None = None) -> dict[str, list[AnyPath]]:
    return {name: list(map(text_file, paths)) for name, paths in by_name(values, flag, default).items()}


def integers(values: dict[str, str], flag: str) -> dict[str, int]:
    try:
        return {name: int(value) for name, value in values.items()}
    except ValueError as error:
        raise DataError(f"{flag} takes a whole number ({error})") from None


def _factor(text: str) -> float:
    try:
        return float(Fraction(text))
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"expected a number such as 3 or 1/3, not {text!r}") from None
