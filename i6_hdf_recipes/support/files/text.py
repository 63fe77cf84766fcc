"""Reads text files as people save them, gzipped, with a BOM or with CRLF: as a whole, or piece by piece."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import itertools
import os
import re
import zlib
from typing import IO, Iterable, Iterator, cast

from ...errors import DataError
from .encodings import decode, encoding_of, wrong_encoding
from .paths import AnyPath, existing, path_of

MAX_TEXT_BYTES = 2**31
"""The limit on a text file that is read as a whole, such as a vocabulary."""
_MAX_LINE_LENGTH = 2**20
_PIECE_BYTES = 2**18
_OTHER_COMPRESSION = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04")
"""The first bytes of bzip2, xz, zstd and zip."""


@contextlib.contextmanager
def open_input(path: AnyPath) -> Iterator[IO[bytes]]:
    """Open a regular file for reading bytes. It is unpacked if it is gzipped, whatever its name."""
    name = existing(path)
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
    """Yield the :func:`filled_lines` of a list. It is read as a whole, so that one that is too large fails at once."""
    text = read_text(path)
    yield from filled_lines((text[start : start + _PIECE_BYTES] for start in range(0, len(text), _PIECE_BYTES)), path)


def filled_lines(pieces: Iterable[str], path: AnyPath) -> Iterator[tuple[int, str]]:
    """Yield the number, counted from 1, and the text of each line that is not blank, without surrounding spaces."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished, number = "", 0
    for piece in itertools.chain(pieces, ["\n"]):
        *lines, unfinished = (unfinished + line_ends.decode(piece)).split("\n")
        for raw in lines:
            number += 1
            if line := raw.strip(" \t\ufeff"):  # Files that were joined with cat have a BOM in their middle.
                yield number, line
        if len(unfinished) > _MAX_LINE_LENGTH:
            raise DataError(f"{path_of(path)} has a line of over {_MAX_LINE_LENGTH} characters; is it the right file?")


def decoded_pieces(path: AnyPath) -> Iterator[tuple[bytes, str]]:
    """Yield each piece of a file with its text. A character that a piece cuts in two comes with the next text."""
    decoder = codecs.getincrementaldecoder(encoding_of(path))()
    with open_input(path) as file:
        size = 0
        while True:
            data = file.read(_PIECE_BYTES)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise wrong_encoding(path, line_at(path, size + getattr(error, "start", 0))) from error
            if "\0" in text:  # UTF-16 without a BOM is valid UTF-8, but full of these.
                raise wrong_encoding(path, line_at(path, size + data.find(0)), has_nul=True)
            yield data, text
            if not data:
                return
            size += len(data)


def text_pieces(path: AnyPath) -> Iterator[str]:
    """Yield the text of a file, without a BOM, in pieces that may end anywhere."""
    for number, (_, text) in enumerate(decoded_pieces(path)):
        yield text[1:] if number == 0 and text.startswith("\ufeff") else text


def line_at(path: AnyPath, offset: int) -> int:
    """Return the line of a byte, from 1. It is found by reading again, so a good file is spared the counting."""
    line = 1
    with open_input(path) as file:
        while offset > 0 and (data := file.read(min(offset, _PIECE_BYTES))):
            line, offset = line + data.count(b"\n"), offset - len(data)
    return line
