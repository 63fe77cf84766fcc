"""The ``i6-hdf`` command. It only parses: the work is done by the code that the jobs use."""

from __future__ import annotations

__all__ = ["main"]

import argparse
import contextlib
import io
import logging
import os
import sys
import warnings
from typing import Iterator, Sequence

from ..errors import DataError, DataWarning, MissingDependencyError, logger
from ..version import __version__
from . import bliss, convert, dump, inspection, rasr, statistics, text


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII terminal must not fail on a tag such as "Tür".
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="i6-hdf", description="Write, convert and inspect RETURNN HDF files.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (dump, rasr, text, bliss, convert, inspection, statistics):
        module.add_commands(commands)
    args = parser.parse_args(argv)
    try:
        with _plain_messages():
            status = int(args.run(args) or 0)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as in "i6-hdf show ... | head"
        # Otherwise Python fails again when it flushes stdout at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DataError, MissingDependencyError, OSError) as error:
        print(f"i6-hdf: error: {error}{_flags_for(str(error), args)}", file=sys.stderr)
        return 1
    except MemoryError:
        print("i6-hdf: error: out of memory; allow more, or use fewer --jobs or more --num-shards", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("i6-hdf: interrupted; run the same command again to go on", file=sys.stderr)
        return 130


def _flags_for(message: str, args: argparse.Namespace) -> str:
    """Name this command's flags for the options that a message spells as in Python."""
    flags = [f"--{name.replace('_', '-')}" for name in vars(args) if "_" in name and name in message]
    return f" (on the command line: {', '.join(flags)})" if flags else ""


@contextlib.contextmanager
def _plain_messages() -> Iterator[None]:
    """Print the log and the warnings to stderr, a line each, without Python's file names."""
    handler, level = logging.StreamHandler(), logger.level
    handler.setFormatter(logging.Formatter("i6-hdf: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
