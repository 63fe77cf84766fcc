"""A RETURNN dataset's dict: which files it names, how it is opened, and which tags it has. MiniReturnn works too."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import os
import re
from typing import Any, Iterator, Mapping, NamedTuple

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
    """The sequences of one epoch, in its order."""

    tags: np.ndarray
    """As ``pack_tags`` gives them. They may repeat."""
    positions: np.ndarray
    """Of each sequence in the whole corpus, as ``init_seq_order(seq_order=...)`` takes them."""


# The dict. These functions need no RETURNN.


def declare_dataset_inputs(options: Any, scan: Scan, *, names_files: bool = False) -> None:
    """
    Declare each path object in a dataset's dict, and each string under an option that takes files.

    :param options: the dict as the user gave it, or a part of it
    :param scan: takes the files
    :param names_files: whether the strings in this part are files
    """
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


def plain_options(options: Any) -> Any:
    """
    Return a dataset's dict without Sisyphus's objects, so that any Python can use it.

    :param options: may hold paths, delayed values, and a ``CodeWrapper`` that names a class
    """
    options = resolved(options)
    if isinstance(options, dict):
        plain = {name: plain_options(value) for name, value in options.items()}
        # These types are told by name, since their modules need Sisyphus.
        class_type = type(options.get("class")).__name__
        if class_type == "CodeWrapper":
            plain["class"] = repr(options["class"])
        elif class_type == "MetaDatasetClass":  # In a config, this entry of HDFData stands for our subclass.
            plain["class"] = _OUR_META_DATASET
        return plain
    if type(options) in (list, tuple):
        return type(options)(map(plain_options, options))
    if isinstance(options, str):
        return str(options)  # drops a subclass, such as the one that carries code for a config
    return options


def class_name(options: Mapping[str, Any]) -> str:
    """
    Return the name of a dataset's class.

    :param options: as :func:`plain_options` gives them
    """
    return str(getattr(options["class"], "__name__", options["class"]))


def dataset_origin(options: Mapping[str, Any]) -> str:
    """
    Return what messages call a dataset.

    :param options: as :func:`plain_options` gives them
    """
    return f"the RETURNN dataset {class_name(options)}"


def nested_datasets(options: Any) -> Iterator[Any]:
    """
    Yield a dataset's dict, and those of all datasets that it wraps. An inner one need not be given as a dict.

    :param options: as :func:`plain_options` gives them
    """
    yield options
    if isinstance(options, dict):
        inner = options.get("datasets") or ()
        if isinstance(inner, dict):
            inner = inner.values()
        for dataset in [*inner, options.get("dataset")]:
            if dataset is not None:
                yield from nested_datasets(dataset)


def is_partitioned(options: Mapping[str, Any]) -> bool:
    """
    Say whether an epoch is only a part of the dataset, because of a ``partition_epoch`` at any level.

    :param options: as :func:`plain_options` gives them
    """
    return any(
        isinstance(dataset, dict) and dataset.get("partition_epoch") not in (None, 1)
        for dataset in nested_datasets(options)
    )


def _declare_folder(path: str, scan: Scan) -> None:
    """Declare what datasets are known to read for a folder: an unpacked OggZip's list, or a dump's shards."""
    scan.declare(f"{path}.txt")
    with contextlib.suppress(DataError):  # It is no dump.
        for shard in expand_folders([path]):
            scan.declare(shard)


# The dataset. These functions run in the process that has the wanted RETURNN.


def open_dataset(options: Mapping[str, Any], epoch: int | None = None) -> Any:
    """
    Return a dataset, which the caller ends with :func:`close_dataset`.

    :param options: as :func:`plain_options` gives them; our own classes may be given by name
    :param epoch: the epoch to start, if any
    """
    init_dataset = require("returnn.datasets", "returnn").init_dataset
    if importlib.util.find_spec("returnn.util.file_cache"):  # MiniReturnn has neither this nor its dependency.
        require("tree", "returnn")
    log = require("returnn.log", "returnn").log
    if not log.initialized:
        log.initialize(verbosity=[2])
    _forget_cached_files()
    try:
        dataset = init_dataset(_with_our_classes(options))
        if epoch is not None:
            dataset.init_seq_order(epoch=epoch)
    except Exception as error:  # RETURNN raises all kinds.
        raise DataError(f"cannot open {dataset_origin(options)}: {error!r}; check its dict") from error
    return dataset


def close_dataset(dataset: Any) -> None:
    """
    Free a dataset's files and worker processes.

    :param dataset: as :func:`open_dataset` gave it
    """
    with contextlib.suppress(OSError, EOFError):  # A worker has died, and that error is already on its way.
        if "free_resources" in inspect.signature(dataset.finish_epoch).parameters:
            dataset.finish_epoch(free_resources=True)
        else:
            dataset.finish_epoch()


@contextlib.contextmanager
def opened_dataset(options: Mapping[str, Any], epoch: int | None = None) -> Iterator[Any]:
    """
    Open a dataset for the length of a ``with`` block.

    :param options: as for :func:`open_dataset`
    :param epoch: the epoch to start, if any
    """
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

    :param dataset: an open one, with its epoch started
    :param origin: names it in messages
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


def _with_our_classes(options: Any) -> Any:
    """Put in the class for each name of one of our datasets, since RETURNN finds only its own by name."""
    if isinstance(options, list):
        return [_with_our_classes(item) for item in options]
    if not isinstance(options, dict):
        return options
    result = {name: _with_our_classes(value) for name, value in options.items()}
    ours = require("i6_hdf_recipes.datasets", "returnn")
    if result.get("class") in ours.__all__:
        result["class"] = getattr(ours, result["class"])
    elif result.get("class") == _OUR_META_DATASET:
        result["class"] = getattr(require("i6_hdf_recipes.datasets.meta", "returnn"), _OUR_META_DATASET)
    return result
