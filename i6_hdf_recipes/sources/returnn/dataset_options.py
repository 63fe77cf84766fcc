"""A RETURNN dataset's dict: which files it names, how it is opened, and which tags it has. MiniReturnn works too."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import os
import re
from typing import Any, Callable, Iterator, Mapping, NamedTuple

import numpy as np

from ...errors import DataError, require
from ...hdf.shards import expand_folders
from ...support.hashing import resolved
from ...support.tags import pack_tags
from ..index import Scan

_FILE_OPTION = re.compile(r"(.*_)?(files?|paths?|filename)|.*File(Path)?|norm_mean|norm_std_dev")
"""The names of the options of RETURNN's datasets, vocabularies and feature extraction that take files."""
_OUR_META_DATASET = "ControlledMetaDataset"


class EpochListing(NamedTuple):
    tags: np.ndarray
    """As ``pack_tags`` gives them. They may repeat."""
    positions: np.ndarray
    """Of each sequence in the whole corpus, as ``init_seq_order(seq_order=...)`` takes them."""


# The dict. These functions need no RETURNN.


def checked_dict(dataset: Any) -> dict[str, Any]:
    if not isinstance(dataset, Mapping) or "class" not in dataset:
        raise DataError(f"expected a dataset dict with the key 'class', got {dataset!r:.200}")
    return dict(dataset)


def declare_dataset_inputs(options: Any, scan: Scan, *, names_files: bool = False) -> None:
    """Declare each path object in a user's dict, and each string under an option that takes files."""
    if isinstance(options, Mapping):
        for name, value in options.items():
            # In a dict without a class, such as seq_list_file={"audio": ...}, the keys are not options.
            inherited = names_files and "class" not in options
            if name != "data_map":
                declare_dataset_inputs(value, scan, names_files=inherited or bool(_FILE_OPTION.fullmatch(str(name))))
    elif isinstance(options, (list, tuple)):
        for item in options:
            declare_dataset_inputs(item, scan, names_files=names_files)
    elif isinstance(options, os.PathLike) or (names_files and isinstance(options, str)):
        path = resolved(scan.declare(options))
        if isinstance(path, str) and os.path.isdir(path):
            _declare_folder(path, scan)
    elif type(options).__name__ == "CachedFile":  # RETURNN's mark for a file to copy to the local disk
        scan.declare(options.filename)
    elif (value := resolved(options)) is not options:
        declare_dataset_inputs(value, scan, names_files=names_files)


def mapped(value: Any, change: Callable[[object, Any], Any], name: object = None) -> Any:
    """Return a copy of nested dicts and lists, with ``change(option's name, value)`` for each, inner ones first."""
    if isinstance(value, dict):
        value = {key: mapped(item, change, key) for key, item in value.items()}
    elif type(value) in (list, tuple):
        value = type(value)(mapped(item, change) for item in value)
    return change(name, value)


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a user's dict without Sisyphus's objects, so that any Python can use it. All below takes such dicts."""

    def plain(name: object, value: Any) -> Any:
        # These types are told by name, since their modules need Sisyphus.
        if name == "class" and type(value).__name__ == "CodeWrapper":
            return repr(value)
        if type(value).__name__ == "MetaDatasetClass":  # In a config, this entry of HDFData stands for our subclass.
            return _OUR_META_DATASET
        if type(value).__name__ == "OurSubclass":
            raise DataError("a source splits a dataset into shards by itself; leave out distribute")
        if isinstance(value, str):  # A subclass carries code for a config, which may give a function or an object.
            return str(value) if (meant := getattr(value, "stands_for", None)) is None else meant
        return value

    return dict(mapped(resolved(options), plain))


def class_name(options: Mapping[str, Any]) -> str:
    return str(getattr(options["class"], "__name__", options["class"]))


def dataset_origin(options: Mapping[str, Any]) -> str:
    return f"the RETURNN dataset {class_name(options)}"


def _declare_folder(path: str, scan: Scan) -> None:
    """Declare what datasets are known to read for a folder: an unpacked OggZip's list, or a dump's shards."""
    scan.declare(f"{path}.txt")
    with contextlib.suppress(DataError):  # It is no dump.
        for shard in expand_folders([path]):
            scan.declare(shard)


# The dataset. These functions run in the process that has the wanted RETURNN.


def open_dataset(options: Mapping[str, Any], epoch: int | None = None) -> Any:
    """Return a dataset, which the caller ends with :func:`close_dataset`."""
    init_dataset = require("returnn.datasets", "returnn").init_dataset
    if importlib.util.find_spec("returnn.util.file_cache"):  # MiniReturnn has neither this nor its dependency.
        require("tree", "returnn")
    log = require("returnn.log", "returnn").log
    if not log.initialized:
        log.initialize(verbosity=[2])
    _forget_cached_files()
    try:
        dataset = init_dataset(mapped(options, _our_class))
        if epoch is not None:
            dataset.init_seq_order(epoch=epoch)
    except Exception as error:  # RETURNN raises all kinds.
        raise DataError(f"cannot open {dataset_origin(options)}: {error!r}; check its dict") from error
    return dataset


def close_dataset(dataset: Any) -> None:
    with contextlib.suppress(OSError, EOFError):  # A worker has died, and that error is already on its way.
        if "free_resources" in inspect.signature(dataset.finish_epoch).parameters:
            dataset.finish_epoch(free_resources=True)
        else:
            dataset.finish_epoch()


@contextlib.contextmanager
def opened_dataset(options: Mapping[str, Any], epoch: int | None = None) -> Iterator[Any]:
    dataset = open_dataset(options, epoch)
    try:
        yield dataset
    finally:
        close_dataset(dataset)


def list_epoch(dataset: Any, origin: str) -> EpochListing | None:
    """
    Return the sequences that a dataset says its epoch has, without loading any; or None if it cannot say.

    The answer follows orderings, filters and ``partition_epoch``. It knows nothing of sequences that the dataset
    skips or renames as it loads them.
    """
    try:
        order, corpus_tags = dataset.get_current_seq_order(), dataset.get_all_tags()
        if order is None:
            return None
        positions = np.array(order, np.int64)
        tags = [str(corpus_tags[position]) for position in positions.tolist()]
    except Exception:  # A dataset that cannot may also assert, or give an empty list of tags.
        return None
    return EpochListing(pack_tags(tags, origin), positions)


def _forget_cached_files() -> None:
    """RETURNN remembers vocabularies and lists by file name, and would not notice that one was saved again."""
    vocabulary = require("returnn.datasets.util.vocabulary", "returnn").Vocabulary
    dataset = require("returnn.datasets", "returnn").Dataset
    getattr(vocabulary, "_cache", {}).clear()
    getattr(dataset, "_seq_list_file_cache", {}).clear()


def _our_class(name: object, value: Any) -> Any:
    """Put in the class for the name of one of our datasets, since RETURNN finds only its own by name."""
    if name != "class" or not isinstance(value, str):
        return value
    if value == _OUR_META_DATASET:
        return getattr(require("i6_hdf_recipes.datasets.meta", "returnn"), value)
    ours = require("i6_hdf_recipes.datasets", "returnn")
    return getattr(ours, value) if value in ours.__all__ else value
