"""Makes sure that an epoch of a dataset is its whole corpus. A training's dict often gives only a part."""

from __future__ import annotations

import contextlib
from typing import Any, Mapping

import numpy as np

from ...errors import DataError, require
from ...support.joining import check_numbering
from ...support.returnn_config import PARTIAL_OPTIONS, called, nested_dicts
from ...support.tag_search import TagLookup, find_tags
from ...support.tags import pack_tags
from .dataset_options import class_name, dataset_origin, list_epoch, mapped, opened_dataset
from .dataset_reading import epoch_sequences
from .dataset_split import doubt_about_tags, without_workers

_TAG_LISTS = ("seq_list_file", "seq_list_filter_file", "segment_file")


def whole(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a dataset's dict without the options, at any level, by which an epoch lacks or repeats sequences."""
    switched_off = {**PARTIAL_OPTIONS, "_shard_index": 0, "repeat_epoch": 1, "multi_epoch": 1}
    return dict(mapped(called(options), lambda name, value: switched_off.get(str(name), value)))


def corpus_tags(
    options: Mapping[str, Any], epoch: int, must_be_whole: bool, is_listed: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tags of an epoch in its order, and those of the corpus that the dataset was told to skip."""
    origin = dataset_origin(options)
    inner = options if doubt_about_tags(options) else without_workers(options)
    with opened_dataset(inner, epoch) as dataset:
        check_joined_sides(inner, dataset, is_listed)
        listing = None if doubt_about_tags(options) else list_epoch(dataset, origin)
        tags = listing.tags if listing else pack_tags((tag for tag, _ in epoch_sequences(dataset, [], origin)), origin)
        missing = missing_tags(inner, dataset, epoch, tags)
    if len(missing) and must_be_whole and not skips_on_purpose(options):
        raise DataError(
            f"{origin} leaves {len(missing)} sequences of its corpus out of its epoch, such as "
            f"{missing[0].decode()!r}; drop the option that does so, or list the wanted tags in segments"
        )
    # MetaDataset with a control dataset and PostprocessingDataset take this option, and ignore it without a word.
    return _listed_in(options.get("seq_list_filter_file"), tags), missing


def check_joined_sides(options: Mapping[str, Any], dataset: Any, is_listed: bool) -> None:
    """Refuse each ``MetaDataset`` in an open dataset whose sides count differently, or repeat a tag to be looked up."""
    is_listed = is_listed or any(each.get(name) for each in nested_dicts(options) for name in _TAG_LISTS)
    for meta in (each for each in nested_dicts(options) if "class" in each and class_name(each) == "MetaDataset"):
        sides = {}
        # A wrapper may keep it in another process, so an inner one is opened again.
        with contextlib.nullcontext(dataset) if meta is options else opened_dataset(meta) as opened:
            for key, side in opened.datasets.items():
                with contextlib.suppress(Exception):  # A dataset that cannot list its tags may also assert.
                    sides[key] = f"the MetaDataset's {key!r}", pack_tags(map(str, side.get_all_tags()))
            control = meta.get("seq_order_control_dataset")
            leader = sides.get(control or opened.default_dataset_key)
        if not is_listed:
            check_numbering(sides.values(), "list the wanted ones in segments")
        for key, (name, tags) in sides.items():
            if leader and key != control and len(sides) > 1:
                TagLookup(tags, name).find_all(leader[1])  # It refuses a repeat, of which RETURNN takes the last.


def missing_tags(options: Mapping[str, Any], dataset: Any, epoch: int, tags: np.ndarray) -> np.ndarray:
    """Return the tags of the corpus that the epoch of an open dataset lacks, as far as the dataset can list them."""
    core = _ordering_dataset(options)
    with contextlib.nullcontext(dataset) if core is options else opened_dataset(core, epoch) as opened:
        with contextlib.suppress(Exception):  # Counting is quicker than listing.
            if opened.get_total_num_seqs() <= len(tags):
                return tags[:0]
        try:
            corpus = pack_tags(dict.fromkeys(map(str, opened.get_all_tags())))
        except Exception:  # A dataset that cannot may also assert.
            return tags[:0]
    if (find_tags(tags, corpus) < 0).any():  # A function has renamed or merged sequences.
        return tags[:0]
    for inner in nested_dicts(options):  # A list of the user's says what the corpus is.
        corpus = _listed_in(inner.get("seq_list_filter_file"), corpus)
    return corpus[find_tags(corpus, tags) < 0]


def skips_on_purpose(options: Mapping[str, Any]) -> bool:
    """Say whether the user has allowed a dataset to drop sequences as it loads them."""
    return any(
        each.get("map_seq_stream") or not each.get("error_on_invalid_seq", True) for each in nested_dicts(options)
    )


def _ordering_dataset(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the dict of the dataset whose corpus a wrapper goes through, and may not be able to list."""
    inner = None
    if class_name(options) in ("PostprocessingDataset", "MultiProcDataset"):
        inner = options.get("dataset")
    elif options.get("seq_order_control_dataset") and not options.get("seq_list_file"):
        inner = options["datasets"][options["seq_order_control_dataset"]]
    return _ordering_dataset(inner) if isinstance(inner, dict) else options


def _listed_in(file: str | None, tags: np.ndarray) -> np.ndarray:
    if not file:
        return tags
    listed = require("returnn.datasets", "returnn").Dataset._load_seq_list_file(file)
    return tags[find_tags(tags, pack_tags(set(listed), str(file))) >= 0]
