"""Reads text files as people save them: gzipped, with a BOM or with CRLF."""

from __future__ import annotations

import contextlib
import gzip
import os
import re
import zlib
from typing import IO, Iterator, cast

from ...errors import DataError, MissingFileError
from .encodings import decode
from .paths import AnyPath, path_of

MAX_TEXT_BYTES = 2**31
"""The limit on a text file that is read as a whole, such as a vocabulary."""

_OTHER_COMPRESSION = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04")
"""The first bytes of bzip2, xz, zstd and zip."""


def is_gzipped(path: AnyPath) -> bool:
    """Say whether :func:`open_input` unpacks a file."""
    with open_input(path) as file:
        return isinstance(file, gzip.GzipFile)


@contextlib.contextmanager
def open_input(path: AnyPath) -> Iterator[IO[bytes]]:
    """Open a regular file for reading bytes. It is unpacked if it is gzipped, whatever its name."""
    name = path_of(path)
    if not os.path.exists(name):
        raise MissingFileError(f"{name} does not exist; check the path")
    if not os.path.isfile(name):
        raise DataError(f"{name} is a folder or a pipe; pass a regular file")
    with open(name, "rb") as file:
        start = file.peek(8)
        if _OTHER_COMPRESSION.match(start):
            raise DataError(f"{name} is compressed, but not with gzip; unpack it")
        if not start.startswith(b"\x1f\x8b"):
            yield file
            return
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{name}: the gzip data is cut short or corrupt ({error}); restore the file") from error


@contextlib.contextmanager
def held_in_memory(path: AnyPath) -> Iterator[None]:
    """Name the file if the memory runs out while its content is read or worked on."""
    try:
        yield
    except MemoryError:
        raise DataError(
            f"{path_of(path)} is too large for the memory of this process; is it the right file? If so, allow more"
        ) from None


def read_bytes(path: AnyPath) -> bytes:
    """Return the content of a file of at most :data:`MAX_TEXT_BYTES`, unpacked if it is gzipped."""
    with open_input(path) as file, held_in_memory(path):
        file.seek(MAX_TEXT_BYTES)  # This unpacks without keeping anything, so a file past the limit takes no memory.
        if file.read(1):
            raise DataError(f"{path_of(path)} holds more than {MAX_TEXT_BYTES} bytes; is it the right file?")
        file.seek(0)
        return file.read()


def read_text(path: AnyPath) -> str:
    """Return a whole text file, with LF as its line end."""
    with held_in_memory(path):
        text = decode(read_bytes(path), path)
        # A CR alone ends a line only in a file that has no LF. Elsewhere it may be part of a token.
        return text.replace("\r\n" if "\n" in text else "\r", "\n")


def read_lines(path: AnyPath) -> Iterator[tuple[int, str]]:
    """Yield the number, counted from 1, and the text of each line that is not blank, without surrounding spaces."""
    text = read_text(path)
    start = number = 0
    # The text is split piece by piece, since a list of all its lines takes several times the memory.
    while start < len(text):
        stop = text.find("\n", start + 2**20)
        if stop < 0:
            stop = len(text)
        for raw in text[start:stop].split("\n"):
            number += 1
            # Files that were joined with cat have a BOM in their middle.
            if line := raw.strip(" \t\r\ufeff"):
                yield number, line
        start = stop + 1
