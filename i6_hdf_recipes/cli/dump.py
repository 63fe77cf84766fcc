"""The command ``dump``, which runs any source. All that it knows of one comes from the class."""

from __future__ import annotations

import argparse
import importlib
import inspect
import re
import textwrap
from typing import Any

from ..errors import DataError
from ..sources.base import BlockSource
from ..sources.text import TextSource
from ..sources.text.columns import TextColumn
from ..streams import Stream
from ..support.files import TextFile
from .common import Commands, add_dump_command, run_dump
from .values import construct, parse_value, signature_of

_PARAMETER = re.compile(r"^:param (\w+): (.*(?:\n +.*)*)", re.MULTILINE)


def add_commands(commands: Commands) -> None:
    """
    Add ``dump``.

    :param commands: argparse's subparsers
    """
    parser = add_dump_command(commands, "dump", "dump any sources, joined by tag", _run, "flat", add_help=False)
    parser.add_argument("-h", "--help", action=_Help, nargs=0, help="show this help, or that of the --source before it")
    parser.add_argument(
        "--source",
        metavar=("NAME", "ARG=VALUE"),
        action="append",
        nargs="+",
        required=True,
        help="a source and the arguments of its class; repeat it to join several",
    )


class _Help(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, *_: Any, **__: Any) -> None:
        if namespace.source:
            try:
                print(_help_of(_source_class(namespace.source[-1][0])))
            except DataError as error:
                parser.error(str(error))
        else:
            print(parser.format_help())
            print("sources (for the arguments of one, run i6-hdf dump --source NAME --help):")
            for name, cls in _source_classes().items():
                print(f"  {name:24}{_summary(cls)}")
        parser.exit()


def _run(args: argparse.Namespace) -> None:
    run_dump(args, [_make_source(name, items) for name, *items in args.source])


def _make_source(name: str, items: list[str]) -> BlockSource[Any]:
    cls = _source_class(name)
    parameters = signature_of(cls).parameters
    arguments = {}
    for argument, texts in _group(items, cls).items():
        if argument not in parameters:
            raise DataError(f"{cls.__name__} has no argument {argument!r}; choose from {list(parameters)}")
        try:
            arguments[argument] = parse_value(texts, str(parameters[argument].annotation), _constructible_classes())
        except DataError as error:
            raise DataError(f"{cls.__name__}, argument {argument}: {error}") from None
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


def _constructible_classes() -> dict[str, type[Any]]:
    """Return the package's exported sources, text columns and streams, by name."""
    package = importlib.import_module("..", __package__)
    exported = {name: getattr(package, name) for name in package.__all__}
    return {
        name: value
        for name, value in exported.items()
        if inspect.isclass(value)
        and issubclass(value, (BlockSource, TextColumn, Stream, TextFile))
        and not inspect.isabstract(value)
    }


def _source_classes() -> dict[str, type[Any]]:
    """Return what ``--source`` takes. A text column stands for a ``TextSource`` with just that column."""
    return {name: cls for name, cls in _constructible_classes().items() if issubclass(cls, (BlockSource, TextColumn))}


def _source_class(name: str) -> type[Any]:
    """Find a source by its class name, or by a short form such as ``rasr-feature``."""
    classes = _source_classes()
    plain = re.sub("[-_]", "", name).lower()
    for class_name, cls in classes.items():
        if class_name.lower() in (plain, f"{plain}source"):
            return cls
    raise DataError(f"there is no source {name!r}; choose from {', '.join(classes)}")


def _summary(cls: type[Any]) -> str:
    return (inspect.getdoc(cls) or "").split("\n")[0].replace("``", "")


def _help_of(cls: type[Any]) -> str:
    """Return a source's docstring, and each argument with its default and its ``:param:`` line."""
    explanations = dict(_PARAMETER.findall(inspect.getdoc(cls.__init__) or ""))
    lines = [f"usage: i6-hdf dump OUT --source {cls.__name__} ARG=VALUE...", "", inspect.getdoc(cls) or "", ""]
    lines.append("arguments:")
    for name, parameter in signature_of(cls).parameters.items():
        default = "required" if parameter.default is parameter.empty else f"default: {parameter.default}"
        lines.append(f"  {name}= ({default})")
        explanation = " ".join(explanations.get(name, "").split())
        lines += textwrap.wrap(explanation, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return re.sub(r":\w+:`(.+?)`", r"\1", "\n".join(lines).replace("``", ""))
