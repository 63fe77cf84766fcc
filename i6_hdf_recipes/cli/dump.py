"""The command ``dump``, which runs any source. All that it knows of one comes from the class."""

from __future__ import annotations

import argparse
import inspect
import re
import textwrap
from typing import Any

from ..errors import DataError, located
from ..sources.base import BlockSource
from ..sources.text import TextSource
from ..sources.text.columns import TextColumn
from .common import Commands, add_dump_command, run_dump
from .values import CLASSES, construct, import_object, parse_values, signature_of

_PARAMETER = re.compile(r"^:param (\w+): (.*(?:\n +.*)*)", re.MULTILINE)
_SOURCES = {name: cls for name, cls in CLASSES.items() if issubclass(cls, (BlockSource, TextColumn))}
"""A text column stands for a ``TextSource`` with just that column."""


def add_commands(commands: Commands) -> None:
    parser = add_dump_command(commands, "dump", "dump any sources, joined by tag", _run, "flat", add_help=False)
    parser.add_argument("-h", "--help", action=_Help, nargs=0, help="show this help, or that of the --source before it")
    parser.add_argument(
        "--source",
        metavar=("NAME", "ARG=VALUE"),
        action="append",
        nargs="+",
        required=True,
        help="a source, or module:Class for your own, and the arguments of its class; repeat it to join several",
    )


class _Help(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, *_: Any, **__: Any) -> None:
        if namespace.source:
            try:
                print(_help_of(namespace.source[-1][0]))
            except DataError as error:
                parser.error(str(error))
        else:
            print(parser.format_help())
            print("sources (for the arguments of one, run i6-hdf dump --source NAME --help):")
            for name, cls in _SOURCES.items():
                print(f"  {name:24}{_plain(cls).splitlines()[0]}")
        parser.exit()


def _run(args: argparse.Namespace) -> None:
    run_dump(args, [_make_source(name, items) for name, *items in args.source])


def _make_source(name: str, items: list[str]) -> BlockSource[Any]:
    cls = _source_class(name)
    arguments = {}
    for argument, texts in _group(items, cls).items():
        with located(f"{cls.__name__}, argument {argument}"):
            arguments[argument] = parse_values(texts, cls, argument)
    made = construct(cls, [], arguments)
    return TextSource(made) if isinstance(made, TextColumn) else made


def _group(items: list[str], cls: type[Any]) -> dict[str, list[str]]:
    """Return the values of each argument. A bare value belongs to the argument before it, as after ``files= *.hdf``."""
    groups: dict[str, list[str]] = {}
    argument = None
    for item in items:
        if match := re.fullmatch(r"([A-Za-z][\w-]*)=(.*)", item, re.DOTALL):
            argument = match[1].replace("-", "_")
            groups.setdefault(argument, []).append(match[2])
        elif argument is None:
            raise DataError(f"expected ARG=VALUE after {cls.__name__}, not {item!r}; see --source NAME --help")
        elif groups[argument][-1] == "":
            groups[argument][-1] = item
        else:
            groups[argument].append(item)
    return groups


def _source_class(name: str) -> type[Any]:
    """Find a source by ``module:Class``, by its class name, or by a short form such as ``rasr-feature``."""
    if ":" in name:
        own = import_object(name)
        if not inspect.isclass(own) or not issubclass(own, BlockSource) or inspect.isabstract(own):
            raise DataError(f"{name} is no source; name a subclass of Source that has the methods tags and read")
        return own
    plain = re.sub("[-_]", "", name).lower()
    for class_name, cls in _SOURCES.items():
        if class_name.lower() in (plain, f"{plain}source"):
            return cls
    raise DataError(f"there is no source {name!r}; pass module:Class, or choose from {', '.join(_SOURCES)}")


def _help_of(name: str) -> str:
    """Return a source's docstring, and each argument with its default and its ``:param:`` line."""
    cls = _source_class(name)
    explanations = dict(_PARAMETER.findall(_plain(cls.__init__)))
    lines = [f"usage: i6-hdf dump OUT --source {name} ARG=VALUE...", "", _plain(cls), "", "arguments:"]
    for argument, parameter in signature_of(cls).parameters.items():
        default = "required" if parameter.default is parameter.empty else f"default: {parameter.default}"
        lines.append(f"  {argument}= ({default})")
        explanation = " ".join(explanations.get(argument, "").split())
        lines += textwrap.wrap(explanation, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


def _plain(documented: object) -> str:
    return re.sub(r":\w+:`(.+?)`", r"\1", inspect.cleandoc(documented.__doc__ or "").replace("``", ""))
