"""Builds the dataset dict of a view, for each of the three readers. All of it enters the ids of trainings."""

from __future__ import annotations

import difflib
import os
from typing import Any, Mapping, Sequence

from ..caching import DelayedCachedFile, FileOfOurDataset
from ..errors import DataError, check_choice
from ..hdf.layout import has_nextgen_tree
from ..streams.base import READERS
from .delayed import FromView
from .derived import derive_option, new_names, sort_key, stored_names
from .files import Side
from .imports import MetaDatasetClass, dataset_class
from .views import Stored, View

_USUAL_OPTIONS = (
    *("distribute", "streams", "sort_by", "input_stream_name", "cache_byte_size", "use_cache_manager", "segment_file"),
    *("seq_ordering", "partition_epoch", "repeat_epoch", "chunking", "seq_list_filter_file", "seq_order_seq_lens_file"),
    *("random_seed_offset", "fixed_random_seed"),
    *("fixed_random_subset", "fixed_random_subset_seed", "epoch_wise_filter"),
)
_ORDERINGS = (
    *("default", "default_every_n", "reverse", "sorted", "sorted_reverse", "random", "random_sample"),
    *("sort_bin_shuffle", "sort_bin_shuffle_x2", "laplace"),
)


def check_spelling(options: Mapping[str, Any]) -> None:
    """Refuse a typo before the training has waited for its GPU. Other names may be those of a newer RETURNN."""
    names: list[tuple[str, str, Sequence[str]]] = [("option", name, _USUAL_OPTIONS) for name in options]
    if isinstance(ordering := options.get("seq_ordering"), str):
        names.append(("seq_ordering", ordering.partition(":")[0], _ORDERINGS))
    for kind, name, known in names:
        if name not in known and (meant := difflib.get_close_matches(name, known, n=1, cutoff=0.85)):
            raise DataError(f"a dataset has no {kind} {name!r}; did you mean {meant[0]!r}?")


def check_reader(view: View, reader: str) -> None:
    """Refuse a reader that does not exist, or that is known not to give the view."""
    check_choice("reader", reader, READERS)
    if reader == "fast":
        return
    if view.derives():
        raise DataError("only the fast reader can derive keys; use that, or select stored streams")
    for files in view.all_files():
        if reader == "nextgen" and files.layout and not has_nextgen_tree(files.layout):
            raise DataError("NextGenHDFDataset cannot read the flat layout; use another reader or layout='nextgen'")
        if files.restore_shapes:
            raise DataError("only the fast reader can restore shapes; use that, or leave out restore_shapes")
        for path in files.paths if files.report is None else ():
            if os.path.isdir(path.get_path()):
                raise DataError(f"{path.get_path()} is a folder, which only the fast reader takes; list its files")


def dataset_of(view: View, reader: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the dataset dict. The options are for the dataset that decides the order."""
    if reader == "fast":
        return {"class": dataset_class("FastHDFDataset"), **fast_options(view, options)}
    first, *others = view.sides()
    dataset = _stock_dataset(first, reader, options)
    if view.is_whole:
        return dataset
    # A stock reader can neither choose, rename nor join, but a MetaDataset around it can.
    return meta_dataset_of(view, [dataset, *(_stock_dataset(side, reader, {}) for side in others)])


def meta_dataset_of(view: View, datasets: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return a ``MetaDataset`` of one dataset for each side, with the order of the first."""
    is_known = view.known_streams() is not None
    return {
        "class": MetaDatasetClass("MetaDataset"),
        "datasets": {f"dump{number}": dataset for number, dataset in enumerate(datasets)},
        "data_map": _data_map(view, read=False) if is_known else FromView("data_map", _data_map, view),
        "seq_order_control_dataset": "dump0",
    }


def fast_options(view: View, options: Mapping[str, Any], files: Sequence[Any] | None = None) -> dict[str, Any]:
    """Return the options of ``FastHDFDataset``. ``files`` replaces the paths of each side."""
    sides, entries = view.sides(), _choices(view)
    for number, (side, entry) in enumerate(zip(sides, entries)):
        entry["files"] = files[number] if files else [FileOfOurDataset(path) for part in side for path in part.paths]
        if side[0].restore_shapes or sides[0][0].restore_shapes:  # The first side's value is the others' default.
            entry["restore_shapes"] = side[0].restore_shapes
    dataset, *others = entries
    # Files that give no stream need not be opened, except the first, which decide the sequences.
    if joined := [entry for entry in others if entry.get("streams") != []]:
        dataset["join"] = joined
    if view.derives():
        if "derive" in options:
            raise DataError("both HDFData.derive and the option derive are given; derive all keys with the method")
        dataset["derive"] = FromView("derive", derive_option, view)
    if "input_stream_name" not in options:
        dataset["sort_by"] = FromView("sort_by", sort_key, view)
    return {**dataset, **options}


def _choices(view: View) -> list[dict[str, Any]]:
    """Return ``streams`` and ``rename_streams`` for each side. An entry that would change nothing is left out."""
    keys = view.known_streams()
    if keys is None:
        if isinstance(view, Stored):
            return [{}]
        streams, renames = FromView("streams", stored_names, view), FromView("rename_streams", new_names, view)
        return [{"streams": streams[side], "rename_streams": renames[side]} for side in range(len(view.sides()))]

    choices = []
    for number, side in enumerate(view.sides()):
        names = {key.stream: name for name, key in keys.items() if key.side == number}
        choice: dict[str, Any] = {}
        if any(files.chosen or len(names) < len(files.names or ()) for files in side):
            choice["streams"] = sorted(names)
        if changed := {stream: name for stream, name in names.items() if name != stream}:
            choice["rename_streams"] = changed
        choices.append(choice)
    return choices


def _stock_dataset(side: Side, reader: str, options: Mapping[str, Any]) -> dict[str, Any]:
    paths = [DelayedCachedFile(path) for files in side for path in files.paths]
    if reader == "hdf":
        # RETURNN turns this cache on by default, and it needs a stream named "data".
        return {"class": "HDFDataset", "files": paths, "cache_byte_size": 0, **options}
    # The order of a choice is in no hash, so the first stream is the first in the files.
    first = side[0]
    stream = first.names[0] if first.names and not first.chosen else FromView("names", _names, Stored(first))[0]
    return {"class": "NextGenHDFDataset", "files": paths, "input_stream_name": stream, **options}


def _names(view: View) -> list[str]:
    return list(view.keys(read=True))


def _data_map(view: View, read: bool = True) -> dict[str, tuple[str, str]]:
    return {name: (f"dump{key.side}", key.stream) for name, key in view.keys(read).items()}
