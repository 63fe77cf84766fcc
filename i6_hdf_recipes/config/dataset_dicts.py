"""Builds the dataset dict of a view, for each of the three readers. All of it enters the ids of trainings."""

from __future__ import annotations

import os
from typing import Any, Mapping, Sequence

from ..caching import DelayedCachedFile, FileOfOurDataset
from ..errors import DataError, check_choice
from ..hdf.layout import has_nextgen_tree
from ..streams.base import READERS
from ..support.files import path_of
from .delayed import DataMap, NewNames, SortKey, StoredNames, StreamNames, part_key
from .imports import MetaDatasetClass, dataset_class
from .part import Part
from .views import View


def check_reader(view: View, reader: str) -> None:
    """
    Refuse a reader that does not exist, or that is known not to open the files.

    :param view: the files
    :param reader: the user's choice
    """
    check_choice("reader", reader, READERS)
    if reader == "nextgen" and any(part.layout and not has_nextgen_tree(part.layout) for part in view.parts()):
        raise DataError("NextGenHDFDataset cannot read the flat layout; use another reader or layout='nextgen'")
    if reader != "fast" and any(part.restore_shapes for part in view.parts()):
        raise DataError("only the fast reader can restore shapes; use that, or leave out restore_shapes")
    if reader != "fast":
        for part in view.parts():
            if part.report is None and (folder := next(filter(os.path.isdir, map(path_of, part.files)), None)):
                raise DataError(f"{folder} is a folder, which only the fast reader takes; list its files")


def dataset_of(view: View, reader: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """
    Return the dataset dict.

    :param view: the streams to give
    :param reader: "fast", "hdf" or "nextgen"
    :param options: more entries, for the dataset that decides the order
    """
    if reader == "fast":
        return _fast_dataset(view, options)
    if isinstance(view, Part) and view.chosen is None:
        return _stock_dataset(view, reader, options)
    # A stock reader can neither choose, rename nor join, but a MetaDataset around it can.
    first, *others = view.parts()
    datasets = [_stock_dataset(first, reader, options), *(_stock_dataset(part, reader, {}) for part in others)]
    return meta_dataset_of(view, datasets)


def meta_dataset_of(view: View, datasets: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """
    Return the dict of a ``MetaDataset`` whose order is that of its first dataset.

    :param view: the streams to give
    :param datasets: for each of the view's parts, the dict of a dataset that gives its streams as they are stored
    """
    origins = view.known_origins()
    data_map: Any = DataMap(view)
    if origins is not None:
        data_map = {name: (part_key(part), stream) for name, (part, stream) in origins.items()}
    return {
        "class": MetaDatasetClass(),
        "datasets": {part_key(number): dataset for number, dataset in enumerate(datasets)},
        "data_map": data_map,
        "seq_order_control_dataset": part_key(0),
    }


def _fast_dataset(view: View, options: Mapping[str, Any]) -> dict[str, Any]:
    parts, sides = view.parts(), _choices(view)
    for part, side in zip(parts, sides):
        side["files"] = [FileOfOurDataset(file) for file in part.files]
        if part.restore_shapes or parts[0].restore_shapes:  # The first side's value is the others' default.
            side["restore_shapes"] = part.restore_shapes
    first, *others = sides
    dataset = {"class": dataset_class("FastHDFDataset"), **first}
    # Files that give no stream need not be opened, except the first, which decide the sequences.
    joined = [side for side in others if side.get("streams") != []]
    if joined:
        dataset["join"] = joined
    if "input_stream_name" not in options:
        dataset["sort_by"] = SortKey(view)
    return {**dataset, **options}


def _choices(view: View) -> list[dict[str, Any]]:
    """Return ``streams`` and ``rename_streams`` for each part. An entry that would change nothing is left out."""
    parts, origins = view.parts(), view.known_origins()
    if origins is None:
        if isinstance(view, Part):
            return [{}]
        streams, new_names = StoredNames(view), NewNames(view)
        return [{"streams": streams[number], "rename_streams": new_names[number]} for number in range(len(parts))]

    choices = []
    for number, part in enumerate(parts):
        names = {origin.stream: name for name, origin in origins.items() if origin.part == number}
        choice: dict[str, Any] = {}
        if part.chosen is not None or len(names) < len(part.names or ()):
            choice["streams"] = sorted(names)
        changed = {stream: name for stream, name in names.items() if name != stream}
        if changed:
            choice["rename_streams"] = changed
        choices.append(choice)
    return choices


def _stock_dataset(part: Part, reader: str, options: Mapping[str, Any]) -> dict[str, Any]:
    files = [DelayedCachedFile(file) for file in part.files]
    if reader == "hdf":
        # RETURNN turns this cache on by default, and it needs a stream named "data".
        return {"class": "HDFDataset", "files": files, "cache_byte_size": 0, **options}
    # The order of a choice is in no hash, so the first stream is the first in the files.
    first_stream: Any = StreamNames(part)[0]
    if part.names and part.chosen is None:
        first_stream = part.names[0]
    return {"class": "NextGenHDFDataset", "files": files, "input_stream_name": first_stream, **options}
