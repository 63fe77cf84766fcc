"""Text files as people save them: gzipped, with a BOM, with CRLF, or in another encoding than UTF-8."""

from __future__ import annotations

__all__ = ["codec_name", "is_gzipped", "open_input", "read_bytes", "read_lines", "read_text"]

import codecs
import contextlib
import gzip
import os
import re
import zlib
from typing import IO, Iterator, cast

from ...errors import DataError, MissingFileError
from .paths import AnyPath, path_of

MAX_TEXT_BYTES = 2**31
"""Limit on a text file that is read as a whole, such as a vocabulary."""


def codec_name(encoding: str) -> str:
    """The one name that Python has for an encoding's spellings. Refuses an unknown one."""
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise DataError(f"the encoding {encoding!r} is unknown; use one like 'utf-8' or 'latin-1'") from None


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
