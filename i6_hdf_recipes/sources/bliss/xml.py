"""RASR's XML files: reading them as a stream, and writing vectors and matrices."""

from __future__ import annotations

__all__ = ["iterparse", "write_array"]

from typing import Iterator
from xml.etree import ElementTree

import numpy as np

from ...errors import DataError
from ...support.atomic import write_text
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


def write_array(path: str, array: np.ndarray) -> None:
    """Write a ``vector-f32`` or ``matrix-f32``."""
    if array.ndim == 1:
        element, size = "vector-f32", f'size="{len(array)}"'
    else:
        element, size = "matrix-f32", f'nRows="{array.shape[0]}" nColumns="{array.shape[1]}"'
    rows = (" ".join(f"{value:.20e}" for value in row) + "\n" for row in np.atleast_2d(array).tolist())
    write_text(path, ['<?xml version="1.0" encoding="UTF-8"?>\n', f"<{element} {size}>\n", *rows, f"</{element}>\n"])
