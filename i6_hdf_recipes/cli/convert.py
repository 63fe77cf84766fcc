"""The commands convert, dump-durations, dump-dataset and dump-arrays."""

from __future__ import annotations

import argparse

from ..dump.convert import conversion_sources
from ..errors import DataError
from ..sources import ArraySource, DurationSource, HDFSource, ReturnnDatasetSource
from ..sources.repeats import ON_REPEATED
from ..support.files import read_text
from .common import FILES_HELP, Commands, add_dump_command, integers, one_by_name, options_of, run_dump
from .values import parse_literal, text_file


def add_commands(commands: Commands) -> None:
    summary = "merge, filter, re-shard, rename or repair HDF files"
    parser = add_dump_command(commands, "convert", summary, _convert, None)
    add = parser.add_argument
    add("files", metavar="[NAME=]FILE", nargs="+", help=f"{FILES_HELP}; NAME= renames their one stream")
    add("--join", metavar="[NAME=]FILE", action="append", nargs="+", default=[], help="more streams, joined by tag")
    add("--rename-tags", metavar="OLD=NEW", action="append", default=[], help="replace the prefix OLD in the tags")
    add("--num-classes", metavar="NAME=N", action="append", help="for labels with no or too few classes; 0: no labels")
    _add_choice_of_data(parser)

    parser = add_dump_command(commands, "dump-durations", "turn an alignment into durations", _durations, "flat")
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", help=FILES_HELP)
    add("--stream", default="classes", help="the alignment (default: classes)")
    add("--name", default="durations", help="of the new stream (default: durations)")
    add("--num-classes", metavar="N", type=int, help="for files that do not declare it")

    parser = add_dump_command(commands, "dump-dataset", "dump one epoch of a RETURNN dataset", _dataset, "flat")
    add = parser.add_argument
    add("--dataset", metavar="DICT", required=True, help="its dict as JSON or Python, or a file of it")
    add("--epoch", metavar="N", type=int, help="needed if an epoch is only a part of the corpus (default: 1)")
    add("--dtype", metavar="KEY=DTYPE", action="append", help="store a data key in this dtype, such as float16")
    add("--num-classes", metavar="KEY=N", action="append", help="for labels that declare none; 0: no labels")
    add("--split", action="store_true", default=None, help="let each shard load its own, even with augmentation")
    add("--no-split", action="store_false", dest="split", default=None, help="read the dataset in one pass")
    add("--returnn-root", metavar="FOLDER", help="the folder with rnn.py (default: the RETURNN that Python imports)")
    add("--returnn-python-exe", metavar="FILE", help="the Python that runs the dataset (default: this one)")
    _add_choice_of_data(parser)

    parser = add_dump_command(commands, "dump-arrays", "dump arrays by tag from NumPy files", _arrays, "flat")
    add = parser.add_argument
    add("--arrays", metavar="NAME=PATH", required=True, help="an .npz file, a folder of .npy files, or one .npy file")
    add("--tags", metavar="FILE", type=text_file, help="for one .npy file: the tag of each row")
    add("--lengths", metavar="FILE", type=text_file, help="for one .npy file of all frames: each sequence's length")
    add("--encoding", help="of those two files")
    add("--kind", choices=ArraySource.KINDS, help="default: by the number of axes")
    add("--dtype", help="default: that of the first array")
    add("--num-classes", metavar="N", type=int, help="makes the values class labels")


def _add_choice_of_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stream", metavar="NAME", action="append", help="take only these streams")
    parser.add_argument("--rename-stream", metavar="OLD=NEW", action="append")
    parser.add_argument("--on-repeated", choices=ON_REPEATED, default="error", help="for a tag that occurs again")


def _convert(args: argparse.Namespace) -> None:
    if not all("=" in pair for pair in args.rename_tags):
        raise DataError("--rename-tags takes OLD=NEW, such as train/=train-clean/")
    prefixes = dict(pair.split("=", 1) for pair in args.rename_tags)
    renames = one_by_name(args.rename_stream, "--rename-stream")
    classes = integers(one_by_name(args.num_classes, "--num-classes"), "--num-classes")
    groups = []
    for first, *others in [args.files, *args.join]:
        ((new_name, first),) = one_by_name([first], "FILE", "").items()
        groups.append((new_name, [first, *others]))
    sources, layout = conversion_sources(
        groups, args.stream, renames, classes, rename_tags=prefixes, on_repeated=args.on_repeated
    )
    args.layout = args.layout or layout
    run_dump(args, sources)


def _durations(args: argparse.Namespace) -> None:
    num_classes = None if args.num_classes is None else {args.stream: args.num_classes}
    alignment = HDFSource(args.files, streams=[args.stream], num_classes=num_classes)
    run_dump(args, DurationSource(alignment, args.stream, name=args.name))


def _dataset(args: argparse.Namespace) -> None:
    is_inline = args.dataset.lstrip().startswith("{")
    source = ReturnnDatasetSource(
        parse_literal(args.dataset if is_inline else read_text(text_file(args.dataset)), args.dataset),
        streams=args.stream,
        rename_streams=one_by_name(args.rename_stream, "--rename-stream"),
        dtypes=one_by_name(args.dtype, "--dtype"),
        num_classes=integers(one_by_name(args.num_classes, "--num-classes"), "--num-classes"),
        **options_of(args, "epoch", "on_repeated", "split", "returnn_root", "returnn_python_exe"),
    )
    run_dump(args, source)


def _arrays(args: argparse.Namespace) -> None:
    ((name, path),) = one_by_name([args.arrays], "--arrays").items()
    options = options_of(args, "tags", "lengths", "encoding", "kind", "dtype", "num_classes")
    run_dump(args, ArraySource(path, name, **options))
