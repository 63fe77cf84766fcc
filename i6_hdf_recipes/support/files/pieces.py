"""Reads a text file of any size piece by piece."""

from __future__ import annotations

import codecs
import io
from typing import Iterator

from ...errors import DataError
from .encodings import encoding_of, wrong_encoding
from .paths import AnyPath, path_of
from .text import open_input

_PIECE_BYTES = 2**18
MAX_LINE_LENGTH = 2**20
"""The limit of :func:`text_lines`, in characters."""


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
                raise wrong_encoding(path, line_at(path, size + data.find(0)))
            yield data, text
            if not data:
                return
            size += len(data)


def text_pieces(path: AnyPath) -> Iterator[str]:
    """Yield the text of a file, without a BOM, in pieces that may end anywhere."""
    for number, (_, text) in enumerate(decoded_pieces(path)):
        yield text[1:] if number == 0 and text.startswith("\ufeff") else text


def text_lines(path: AnyPath) -> Iterator[str]:
    """Yield the lines of a file, without their ends, which may be LF, CRLF or CR."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for piece in text_pieces(path):
        *lines, unfinished = (unfinished + line_ends.decode(piece)).split("\n")
        yield from lines
        if len(unfinished) > MAX_LINE_LENGTH:
            raise DataError(f"{path_of(path)} has a line of over {MAX_LINE_LENGTH} characters; is it the right file?")
    if unfinished:
        yield unfinished


def line_at(path: AnyPath, offset: int) -> int:
    """Return the line of a byte, from 1. It is found by reading again, so a good file is spared the counting."""
    line = 1
    with open_input(path) as file:
        while offset > 0 and (data := file.read(min(offset, _PIECE_BYTES))):
            line, offset = line + data.count(b"\n"), offset - len(data)
    return line
