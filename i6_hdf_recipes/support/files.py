"""Paths, and text files as people save them: gzipped, with a BOM, CRLF or Latin-1."""

from __future__ import annotations

__all__ = [
    "AnyPath",
    "Paths",
    "as_list",
    "codec_name",
    "files_below",
    "find_beside",
    "is_gzipped",
    "open_input",
    "path_of",
    "read_bytes",
    "read_lines",
    "read_text",
]

import codecs
import contextlib
import gzip
import os
import re
import zlib
from typing import IO, Any, Iterator, Sequence, Union, cast

from ..errors import DataError, MissingFileError

AnyPath = Union[str, "os.PathLike[str]"]
"""A string, a ``pathlib.Path`` or a Sisyphus path."""
Paths = Union[AnyPath, Sequence[AnyPath]]

MAX_TEXT_BYTES = 2**31
"""Limit on a text file that is read as a whole, such as a vocabulary."""


def path_of(path: AnyPath) -> str:
    """The name to open. For a cached Sisyphus path, ``os.fspath`` would give a shell command instead."""
    if hasattr(path, "get_path"):
        return str(path.get_path())
    if not isinstance(path, (str, os.PathLike)):
        raise DataError(f"expected a path, got {path!r}")
    return os.fspath(path)


def as_list(value: Any) -> list[Any]:
    """One thing, a list or tuple of them, or i6_core's ``MultiPath``, as a list."""
    if hasattr(value, "hidden_paths"):
        return [path for _, path in sorted(value.hidden_paths.items())]
    if isinstance(value, (set, frozenset, Iterator)):
        raise DataError(f"a {type(value).__name__} has no lasting order; pass a list")
    return list(value) if isinstance(value, (list, tuple, range)) else [value]


def codec_name(encoding: str) -> str:
    """The one name that Python has for an encoding's spellings. Refuses an unknown one."""
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise DataError(f"the encoding {encoding!r} is unknown; use one like 'utf-8' or 'latin-1'") from None


def files_below(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """The files in a folder and its subfolders, also in linked ones, in no order."""
    if (real := os.path.realpath(folder)) not in parents:
        for entry in list(os.scandir(folder)):
            yield from files_below(entry.path, (*parents, real)) if entry.is_dir() else [entry.path]


def find_beside(name: str, listed_in: str, *, cwd_first: bool = False) -> str:
    """Resolve a path that a file mentions: in that file's folder, or else in the working directory."""
    beside = [os.path.dirname(os.path.abspath(listed_in)), os.path.dirname(os.path.realpath(listed_in))]
    for folder in [os.getcwd(), *beside] if cwd_first else [*beside, os.getcwd()]:
        if os.path.exists(os.path.join(folder, name)):
            return os.path.join(folder, name)
    raise MissingFileError(f"{listed_in} names {name!r}, which does not exist; correct the path or restore the file")


def is_gzipped(file: IO[bytes]) -> bool:
    """Whether a file starts with gzip's magic. Leaves it at its start."""
    file.seek(0)
    magic = file.read(2)
    file.seek(0)
    return magic == b"\x1f\x8b"


@contextlib.contextmanager
def open_input(path: AnyPath) -> Iterator[IO[bytes]]:
    """Open a file for reading bytes, and decompress it if it is gzipped, whatever its name."""
    name = path_of(path)
    if not os.path.exists(name):
        raise MissingFileError(f"{name} does not exist; check the path")
    if not os.path.isfile(name):
        raise DataError(f"{name} is a folder or a pipe; pass a regular file")
    with open(name, "rb") as file:
        if re.match(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04", file.read(8)):
            raise DataError(f"{name} is compressed, but not with gzip; unpack it")
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped(file) else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{name}: the gzip data is cut short or corrupt ({error}); restore the file") from error


def read_bytes(path: AnyPath) -> bytearray:
    """A whole file, unpacked if it is gzipped."""
    data = bytearray()
    with open_input(path) as file:
        while piece := file.read(2**24):
            data += piece
            if len(data) > MAX_TEXT_BYTES:
                raise DataError(f"{path_of(path)} holds more than {MAX_TEXT_BYTES} bytes; is it the right file?")
    return data


def read_text(path: AnyPath) -> str:
    """A whole text file in UTF-8, Latin-1 or (with a BOM) UTF-16, with LF as its line end."""
    text = _decode(read_bytes(path), path_of(path))
    if "\0" in text:
        raise DataError(f"{path_of(path)} holds NUL bytes, so it is binary or UTF-16; pass text in UTF-8")
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def read_lines(path: AnyPath) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without surrounding spaces, each with its number."""
    text, start, count = read_text(path), 0, 0
    while start < len(text):  # in pieces, since a list of all lines takes several times the memory
        stop = text.find("\n", start + 2**20)
        lines = text[start : len(text) if stop < 0 else stop].split("\n")
        for number, raw in enumerate(lines, start=count + 1):
            if line := raw.strip(" \t\r\ufeff"):
                yield number, line
        start, count = len(text) if stop < 0 else stop + 1, count + len(lines)


def _decode(data: bytearray, name: str) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        if data.decode("utf-8", "ignore").isascii():
            return data.decode("latin-1")
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(f"{name}, line {line}: not UTF-8, unlike other lines; save the file as UTF-8") from error
