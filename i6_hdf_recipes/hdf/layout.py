"""Where a stream lies in a file, and what RETURNN's readers can take. docs/file-format.md is the specification."""

from __future__ import annotations

__all__ = [
    "COMPRESSIONS",
    "DESCRIPTION",
    "FORMAT_VERSION",
    "INPUT_STREAM",
    "LAYOUTS",
    "NOTES",
    "check_nextgen_tags",
    "check_streams",
    "column_order",
    "data_path",
    "declared_size",
    "has_nextgen_tree",
    "index_checksum",
    "labels_path",
    "nextgen_name",
    "stored_rows",
]

import json
from typing import Any, Iterable, Sequence

import numpy as np
import xxhash

from ..errors import DataError, check_choice
from ..streams import Stream
from ..streams.base import INPUT_STREAM
from ..support.tags import first_repeat

FORMAT_VERSION = 1
DESCRIPTION = "i6_hdf_recipes"
"""The root attribute that holds the file's description, as JSON."""
NOTES = "i6_hdf_recipes_notes"
"""The dataset that holds what a dump has to report about this file, as JSON."""
LAYOUTS = ("nextgen", "flat")
COMPRESSIONS = (None, "gzip")


def has_nextgen_tree(layout: str) -> bool:
    """
    Say whether files of a layout hold what ``NextGenHDFDataset`` reads.

    :param layout: one of :data:`LAYOUTS`
    """
    return layout != "flat"


def data_path(name: str) -> str:
    return "inputs" if name == INPUT_STREAM else f"targets/data/{name}"


def labels_path(name: str) -> str:
    return "labels" if name == INPUT_STREAM else f"targets/labels/{name}"


def nextgen_name(tag: str) -> str:
    return tag.replace("/", "\\")


def column_order(names: Iterable[str]) -> list[str]:
    """The streams in the order of the columns of ``seqLengths``."""
    return sorted(names, key=lambda name: (name != INPUT_STREAM, name))


def stored_rows(stream: Stream) -> tuple[int, tuple[int, ...]]:
    """How many rows of the file make one row of the stream, and their shape. A vector is stored as many scalars."""
    return stream.stored_rows()


def declared_size(stream: Stream) -> tuple[int, int]:
    """RETURNN's (dim, ndim). RETURNN takes an ndim of 1 to mean sparse, whatever the shape."""
    return stream.declared_size()


def index_checksum(streams: list[dict[str, Any]], arrays: Iterable[np.ndarray]) -> str:
    """Covers all but the values: the streams' descriptions, then tags, lengths and labels."""
    checksum = xxhash.xxh3_64(json.dumps(streams, sort_keys=True).encode())
    for array in arrays:
        checksum.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return checksum.hexdigest()


def check_streams(streams: Sequence[Stream], layout: str) -> None:
    """Refuse streams that a stock reader of this layout would get wrong."""
    check_choice("layout", layout, LAYOUTS)
    if not streams or not all(isinstance(stream, Stream) for stream in streams):
        raise DataError(f"expected one or more streams such as DenseStream('features', dim=50), got {streams!r}")
    names = [stream.name for stream in streams]
    for stream in streams:
        try:
            _check_flat(stream, names)
            if has_nextgen_tree(layout):
                _check_nextgen(stream)
        except DataError as error:
            raise DataError(f"stream {stream.name!r}: {error}") from None


def check_nextgen_tags(tags: np.ndarray) -> None:
    """Refuse tags that cannot name a dataset of their own."""
    if (tags == b".").any():
        raise DataError("the NextGen layout cannot hold the tag '.'; rename it or use layout='flat'")
    characters = np.ascontiguousarray(tags).view(np.uint8)
    if (characters == ord("\\")).any():
        names = np.where(characters == ord("/"), np.uint8(ord("\\")), characters).view(tags.dtype)
        if repeat := first_repeat(names):
            first, second = (tags[position].decode() for position in repeat)
            raise DataError(
                f"the tags {first!r} and {second!r} collide in the NextGen layout; rename one or use layout='flat'"
            )


def _check_flat(stream: Stream, names: list[str]) -> None:
    name = stream.name
    if not isinstance(name, str) or name in ("", ".") or "/" in name or not name.isprintable():
        raise DataError("this cannot name an HDF dataset; use a printable name without '/'")
    if names.count(name) > 1:
        raise DataError("the name is used twice; rename one of the streams")
    if name == "inputs" and INPUT_STREAM in names:
        raise DataError("HDFDataset would return the values of 'data' for it; rename one of the two")
    stream.check_flat()


def _check_nextgen(stream: Stream) -> None:
    if stream.name == INPUT_STREAM:
        raise DataError("NextGenHDFDataset keeps this name for itself; choose another name, or use layout='flat'")
    try:
        stream.check_nextgen()
    except DataError as error:
        raise DataError(f"{error}. With layout='flat', as in HDFWriter, this stream works") from None
