"""
Decides whether shards that each load their own sequences surely get what one pass over the dataset gives.

No dataset says so itself, and a trial cannot prove it. So a dataset is split only if its dict holds nothing but
classes and options that are known to make each sequence from that sequence's input alone.
"""

from __future__ import annotations

import numbers
from typing import Any, Iterator, Mapping

import numpy as np

from ...streams import Stream
from ...support.returnn_config import nested_datasets, nested_dicts
from .dataset_options import class_name

_LISTING_DATASETS = {
    *("OggZipDataset", "LmDataset", "HDFDataset"),
    *("MetaDataset", "ControlledMetaDataset", "MultiProcDataset", "PostprocessingDataset"),
    # These seed their generator for each sequence. MiniReturnn's do not, but they refuse a given order.
    *("Task12AXDataset", "DummyDataset"),
    *("FastHDFDataset", "SmsWsjMixtureEarlyDataset"),
    *("SmsWsjMixtureEarlyAlignmentDataset", "SmsWsjMixtureEarlyBpeDataset"),
}
_PLAIN_VOCABULARIES = {"Vocabulary", "BytePairEncoding", "SentencePieces", "CharacterTargets", "Utf8ByteTargets"}
_RANDOM_OPTIONS = {"random_permute", "enable_sampling", "phone_info", "shuffle_frames_of_nseqs"}
_NOT_ABOUT_VALUES = {"class", "dataset", "datasets", "seq_ordering", "epoch_wise_filter"}
"""The options of a dataset that are looked at apart, or that only decide the order, which the plan takes as it is."""


def doubt_about_splitting(options: Mapping[str, Any]) -> str | None:
    """Say why shards might get other tags or values than one pass gives, or return None if they surely do not."""
    return doubt_about_tags(options) or doubt_about_values(options)


def doubt_about_tags(options: Mapping[str, Any]) -> str | None:
    """Say why the tags that a dataset lists might not be those that a pass gives, or return None if they are."""
    for dataset in nested_datasets(options):
        if not isinstance(dataset, dict) or "class" not in dataset:
            return "it wraps a dataset that is not given as a dict"
        name = class_name(dataset)
        if name not in _LISTING_DATASETS or not _is_stock(dataset["class"]):
            return f"{name} is not known to load any part of its sequences"
        if not dataset.get("error_on_invalid_seq", True):
            return "it may skip sequences, since error_on_invalid_seq is off"
        if dataset.get("map_seq") or dataset.get("map_seq_stream"):
            return "its map_seq or map_seq_stream may change tags and values"
        if name == "HDFDataset" and dataset.get("cache_byte_size"):
            return "it has a cache_byte_size, and so loads ahead"
        if dataset.get("seq_list_file") and dataset.get("seq_order_control_dataset"):
            return "both its seq_list_file and its seq_order_control_dataset decide the order"
        if dataset.get("sharding_method", "seq_order") != "seq_order":
            return "its workers decide the order"
    return None


def doubt_about_values(options: Mapping[str, Any]) -> str | None:
    """Say why a sequence's values might depend on which sequences were loaded before, or return None if they do not."""
    return next((doubt for dataset in nested_dicts(options) for doubt in _own_doubts(dataset)), None)


def reseeded(options: Any, step: int, inherited_offset: int = 0) -> Any:
    """
    Return a dataset's dict with other seeds wherever it may draw random numbers.

    A dataset seeds its generator when an epoch starts. Without this, the n-th sequences of all shards would get the
    same draws, such as the same speed perturbation. ``step`` is added to the seeds, and ``inherited_offset`` is the
    ``random_seed_offset`` that the dataset would take from the one around it.
    """
    if not isinstance(options, dict) or not doubt_about_values(options):
        return options
    result = dict(options)
    offset = options.get("random_seed_offset") or inherited_offset
    if any(_own_doubts(options)):
        result["random_seed_offset"] = offset + step
        if options.get("fixed_random_seed") is not None:
            result["fixed_random_seed"] += step
    if isinstance(options.get("dataset"), dict):
        # It would inherit the step from a wrapper that has a function, and a generated dataset would change with it.
        inner = {"random_seed_offset": offset, **options["dataset"]}
        result["dataset"] = reseeded(inner, step, offset)
    if isinstance(options.get("datasets"), dict):
        result["datasets"] = {name: reseeded(inner, step, offset) for name, inner in options["datasets"].items()}
    return result


def without_workers(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the dataset inside a ``MultiProcDataset``, which unlike that can say its order; or any other as it is."""
    if class_name(options) != "MultiProcDataset" or not isinstance(options.get("dataset"), dict):
        return options
    own = ("class", "dataset", "num_workers", "buffer_size", "sharding_method")
    handed_on = {name: value for name, value in options.items() if name not in own}
    return {**handed_on, **options["dataset"]}


def _is_stock(dataset_class: object) -> bool:
    """A user's class may have the name of one that it changes."""
    if isinstance(dataset_class, str):
        return True
    return getattr(dataset_class, "__module__", "").startswith(("returnn.", "i6_hdf_recipes."))


def _own_doubts(dataset: dict[str, Any]) -> Iterator[str]:
    """Look at the options of one dataset, but not at the datasets that it wraps."""
    return _doubts(None, {name: value for name, value in dataset.items() if name not in _NOT_ABOUT_VALUES})


def _doubts(name: object, value: Any) -> Iterator[str]:
    if name in _RANDOM_OPTIONS and value:
        yield f"its {name} draws random numbers"
    elif name == "class":
        if not isinstance(value, str) or value not in _PLAIN_VOCABULARIES:
            yield f"its {value} may draw random numbers"
    elif isinstance(value, dict):
        for inner_name, item in value.items():
            yield from _doubts(inner_name, item)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _doubts(name, item)
    elif not _is_plain_value(value):
        yield f"its {name} is a function or an object, which may draw random numbers or keep a state"


def _is_plain_value(value: object) -> bool:
    is_data = isinstance(value, (str, bytes, numbers.Number, np.ndarray, np.generic, Stream))
    return is_data or value is None or type(value).__name__ == "CachedFile"
