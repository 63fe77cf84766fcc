"""Where things lie in a file, and which names it can hold. docs/file-format.md is the specification."""

from __future__ import annotations

import json
from typing import Any, Iterable, Sequence

import numpy as np

from ..errors import DataError, check_choice, located
from ..streams import Stream, check_no_clash
from ..streams.base import INPUT_STREAM
from ..support.checksums import Checksum
from ..support.tag_search import first_repeat
from ..support.tags import pack_encoded_tags, tag_batches

FORMAT_VERSION = 3
"""The newest that this release reads. A file gets the lowest version that can describe it."""
DESCRIPTION = "i6_hdf_recipes"
"""The root attribute that holds the file's description, as JSON."""
NOTES = "i6_hdf_recipes_notes"
"""The dataset that holds what a dump has to report about this file, as JSON."""
H5PY2_LAYOUT = "nextgen-h5py2"
"""The NextGen layout with its tags in the form that RETURNN needs under h5py 2, and cannot read under h5py 3."""
LAYOUTS = ("nextgen", "flat", H5PY2_LAYOUT)
COMPRESSIONS = (None, "gzip")
_STRINGS_PER_JOIN = 2**10
"""Joining bytes takes more memory for each than a tag has, so it is done a few at a time."""


def has_nextgen_tree(layout: str) -> bool:
    return layout != "flat"


def data_path(name: str) -> str:
    return "inputs" if name == INPUT_STREAM else f"targets/data/{name}"


def labels_path(name: str) -> str:
    return "labels" if name == INPUT_STREAM else f"targets/labels/{name}"


def nextgen_name(tag: str) -> str:
    return tag.replace("/", "\\")


def column_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name != INPUT_STREAM, name))


def start_index_checksum(algorithm: str, streams: list[dict[str, Any]]) -> Checksum:
    """Start the checksum of a whole file. Tags, lengths and labels are then added to it, in that order."""
    checksum = Checksum(algorithm)
    checksum.update(json.dumps(streams, sort_keys=True).encode())
    return checksum


def add_to_checksum(checksum: Checksum, array: np.ndarray) -> None:
    if array.dtype == object:
        for start in range(0, len(array), _STRINGS_PER_JOIN):
            checksum.update(b"\0".join(array[start : start + _STRINGS_PER_JOIN].tolist()) + b"\0")
    else:
        checksum.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def check_streams(streams: Sequence[Stream], layout: str) -> None:
    """Refuse streams that a stock reader of a layout would get wrong."""
    check_choice("layout", layout, LAYOUTS)
    if not streams or not all(isinstance(stream, Stream) for stream in streams):
        given = ", ".join(map(str, streams))
        raise DataError(f"expected one or more streams such as DenseStream('features', dim=50), got [{given}]")
    names = [str(stream.name) for stream in streams]
    check_no_clash(names)
    for stream in streams:
        with located(f"stream {stream.name!r}"):
            _check_name(stream, names)
            stream.check_flat()
            if has_nextgen_tree(layout):
                _check_nextgen(stream)


def check_nextgen_tags(tags: np.ndarray) -> None:
    """Refuse tags that cannot name a dataset of their own."""
    if (tags == b".").any():
        raise DataError("the NextGen layout cannot hold the tag '.'; rename it or use layout='flat'")
    if tags.dtype != object and not any(b"\\" in batch.tobytes() for batch in tag_batches(tags)):
        return  # Only a tag with a backslash can collide with another.
    if repeat := first_repeat(pack_encoded_tags([tag.replace(b"/", b"\\") for tag in tags.tolist()])):
        first, second = (tags[position].decode() for position in repeat)
        raise DataError(
            f"the tags {first!r} and {second!r} collide in the NextGen layout; rename one or use layout='flat'"
        )


def _check_name(stream: Stream, names: list[str]) -> None:
    name = stream.name
    if not isinstance(name, str) or name in ("", ".") or "/" in name or not name.isprintable():
        raise DataError("this cannot name an HDF dataset; use a printable name without '/'")
    for sizes in stream.stored()[1:]:
        if sizes.name in names:
            raise DataError(f"it needs the name {sizes.name!r} for its sizes; rename the stream of that name")
    if name == "inputs" and INPUT_STREAM in names:
        raise DataError("HDFDataset would return the values of 'data' for it; rename one of the two")


def _check_nextgen(stream: Stream) -> None:
    if stream.name == INPUT_STREAM:
        raise DataError("NextGenHDFDataset keeps this name for itself; choose another name, or use layout='flat'")
    try:
        stream.check_nextgen()
    except DataError as error:
        raise DataError(f"{error}. With layout='flat', as in HDFWriter, this stream works") from None
