"""Reads RASR's XML files as a stream, and splits their text into words."""

from __future__ import annotations

import codecs
import io
import re
from typing import IO, Iterator
from xml.etree import ElementTree

from ...errors import DataError
from ...support.files import AnyPath, TextFile, open_input, path_of

_PIECE_SIZE = 2**16
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*\bencoding\s*=\s*["']([\w.:-]+)["']""")
_WORD = re.compile(r"[^ \t\n\r\f\v]+")


def split_words(text: str) -> list[str]:
    """Split at ASCII white space only, as RASR does. ``str.split`` would also split at a no-break space."""
    if text.isascii():  # This is quicker, and XML cannot hold the control characters that it would also split at.
        return text.split()
    return _WORD.findall(text)


def iterparse(path: AnyPath, root: str) -> Iterator[tuple[str, ElementTree.Element]]:
    """Yield the "start" and "end" event of each element of an XML file."""
    with open_input(path) as file:
        events = _events(file, path)
        event, element = next(events)
        if element.tag != root:
            raise DataError(f"{path_of(path)} holds a <{element.tag}>, not a <{root}>; pass a Bliss {root}")
        yield event, element
        yield from events


def _events(file: IO[bytes], path: AnyPath) -> Iterator[tuple[str, ElementTree.Element]]:
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(("start", "end"))
    try:
        content = _as_text(file, path)
        piece = content.read(_PIECE_SIZE).lstrip()  # XML forbids blank lines before the declaration; they do no harm.
        if not piece:
            raise DataError(f"{path_of(path)} is empty; restore the file")
        while piece:
            parser.feed(piece)
            yield from parser.read_events()  # type: ignore[misc]
            piece = content.read(_PIECE_SIZE)
        parser.close()
        yield from parser.read_events()  # type: ignore[misc]
    except DataError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DataError(
            f"{path_of(path)} is not valid XML ({error}); restore the file if it is cut short, "
            "and pass TextFile(path, encoding) if it is not saved in the encoding that it declares"
        ) from error


def _as_text(file: IO[bytes], path: AnyPath) -> IO[bytes] | IO[str]:
    """
    Return the file as text if its encoding is given or declared, and as it is otherwise.

    Python's XML parser knows fewer encodings than RASR's: it fails on the spelling "utf8", and on GB2312.
    """
    if isinstance(path, TextFile):
        return io.TextIOWrapper(file, path.encoding)
    start = file.read(1024)
    file.seek(0)
    if start.startswith(codecs.BOM_UTF8):  # An editor that writes this mark leaves the declaration as it was.
        return io.TextIOWrapper(file, "utf-8-sig")
    if declared := _DECLARED_ENCODING.match(start):
        return io.TextIOWrapper(file, declared[1].decode())
    return file
