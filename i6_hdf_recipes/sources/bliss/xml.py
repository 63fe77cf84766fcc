"""Reads RASR's XML files as a stream."""

from __future__ import annotations

__all__ = ["iterparse"]

from typing import Iterator
from xml.etree import ElementTree

from ...errors import DataError
from ...support.files import open_input


def iterparse(path: str, root: str) -> Iterator[tuple[str, ElementTree.Element]]:
    """The "start" and "end" events of a plain or gzipped file, whose root element must be ``root``."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(("start", "end"))
    checked = False
    with open_input(path) as file:
        piece = file.read(2**16).lstrip()  # XML forbids blank lines before the declaration, but they are harmless
        while True:
            try:
                parser.feed(piece) if piece else parser.close()
                events: list[tuple[str, ElementTree.Element]] = list(parser.read_events())  # type: ignore[arg-type]
            except (ElementTree.ParseError, LookupError, ValueError) as error:
                raise DataError(
                    f"{path} is not valid XML ({error}); restore the file if it is cut short, "
                    "and check that it is saved in the encoding that it declares"
                ) from error
            if events and not checked:
                if events[0][1].tag != root:
                    raise DataError(f"{path} holds a <{events[0][1].tag}>, not a <{root}>; pass a Bliss {root}")
                checked = True
            yield from events
            if not piece:
                return
            piece = file.read(2**16)
