"""convert, dump-durations, dump-dataset and dump-arrays."""

from __future__ import annotations

__all__ = ["add_commands"]

import argparse
import ast
import contextlib
import json
from typing import Any

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..hdf.shards import expand_folders
from ..sources import ArraySource, DurationSource, HDFSource, ReturnnDatasetSource
from ..support.files import read_text
from .common import FILES_HELP, Commands, add_dump_command, integers, one_by_name, run_dump


def add_commands(commands: Commands) -> None:
    summary = "merge, filter, re-shard, rename or repair HDF files"
    convert = add_dump_command(commands, "convert", summary, _convert, None)
    add = convert.add_argument
    add(
        "files", metavar="[NAME=]FILE", nargs="+", help=f"{FILES_HELP}; NAME= before the first renames their one stream"
    )
    add(
        "--join",
        metavar="[NAME=]FILE",
        action="append",
        nargs="+",
        default=[],
        help="files with more streams, joined by tag",
    )
    add("--rename-tags", metavar="OLD=NEW", action="append", default=[], help="replace the prefix OLD in the tags")
    add("--num-classes", metavar="NAME=N", action="append", help="for labels that declare no or too few classes")

    add = add_dump_command(
        commands, "dump-durations", "turn an alignment into durations", _durations, "flat"
    ).add_argument
    add("files", metavar="FILE", nargs="+", help=FILES_HELP)
    add("--stream", default="classes", help="the alignment (default: classes)")
    add("--name", default="durations", help="of the new stream (default: durations)")
    add("--num-classes", metavar="N", type=int, help="for files that do not declare it")

    dataset = add_dump_command(commands, "dump-dataset", "dump one epoch of a RETURNN dataset", _dataset, "flat")
    dataset.add_argument("--dataset", metavar="DICT", required=True, help="its dict as JSON or Python, or a file of it")
    dataset.add_argument("--epoch", metavar="N", type=int, default=1)

    for add in (convert.add_argument, dataset.add_argument):
        add("--stream", metavar="NAME", action="append", help="take only these streams")
        add("--rename-stream", metavar="OLD=NEW", action="append")

    add = add_dump_command(commands, "dump-arrays", "dump arrays by tag from NumPy files", _arrays, "flat").add_argument
    add("--arrays", metavar="NAME=PATH", required=True, help="an .npz file, a folder of .npy files, or one .npy file")
    add("--tags", metavar="FILE", help="for one .npy file: the tag of each row")
    add("--kind", choices=ArraySource.KINDS, help="default: by the number of axes")
    add("--dtype", help="default: that of the first array")
    add("--num-classes", metavar="N", type=int, help="makes the values class labels")


def _convert(args: argparse.Namespace) -> None:
    if not all("=" in pair for pair in args.rename_tags):
        raise DataError("--rename-tags takes OLD=NEW, such as train/=train-clean/")
    prefixes = dict(pair.split("=", 1) for pair in args.rename_tags)
    renames = one_by_name(args.rename_stream, "--rename-stream")
    classes = integers(one_by_name(args.num_classes, "--num-classes"), "--num-classes")
    sources, available = [], []
    for first, *others in [args.files, *args.join]:
        ((label, first),) = one_by_name([first], "FILE", "").items()
        files = expand_folders([first, *others])
        with HDFReader(files[0], allow_repeated_tags=True) as reader:
            args.layout = args.layout or ("nextgen" if reader.files[0].has_nextgen_layout else "flat")
            available += list(reader.streams)
            names = [name for name in args.stream or reader.streams if name in reader.streams]
        if label and len(names) != 1:
            raise DataError(f"{label}= can name only one stream, but {first} gives {names}; use --rename-stream")
        if names:
            own = {names[0]: label} if label else {old: new for old, new in renames.items() if old in names}
            counts = {name: classes[name] for name in names if name in classes}
            chosen = args.stream and names
            sources.append(
                HDFSource(files, streams=chosen, rename_streams=own, rename_tags=prefixes, num_classes=counts)
            )
    for name in [*(args.stream or ()), *renames, *classes]:
        if name not in available:
            raise DataError(f"{args.files[0]} has no stream {name!r}; choose from {available}")
    run_dump(args, sources)


def _durations(args: argparse.Namespace) -> None:
    num_classes = None if args.num_classes is None else {args.stream: args.num_classes}
    alignment = HDFSource(args.files, streams=[args.stream], num_classes=num_classes)
    run_dump(args, DurationSource(alignment, args.stream, name=args.name))


def _dataset(args: argparse.Namespace) -> None:
    renames = one_by_name(args.rename_stream, "--rename-stream")
    dataset = _literal(args.dataset if args.dataset.lstrip().startswith("{") else read_text(args.dataset), args.dataset)
    run_dump(args, ReturnnDatasetSource(dataset, streams=args.stream, rename_streams=renames, epoch=args.epoch))


def _arrays(args: argparse.Namespace) -> None:
    ((name, path),) = one_by_name([args.arrays], "--arrays").items()
    options = {option: getattr(args, option) for option in ("tags", "kind", "dtype", "num_classes")}
    run_dump(args, ArraySource(path, name, **options))


def _literal(text: str, origin: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError) as error:
        raise DataError(
            f"{origin} is not a dict of plain values ({error}); for anything else, call dump_hdf()"
        ) from None
