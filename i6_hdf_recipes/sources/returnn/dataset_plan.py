"""Makes the index of a RETURNN dataset: by listing its tags if the shards can load their own, or else by one pass."""

from __future__ import annotations

import contextlib
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Mapping

import numpy as np

from ...errors import DataError
from ...streams.block import Block
from ...support.tag_search import find_tags, first_repeat
from ...support.tags import pack_tags, unpack_tags
from ..gather import blocks_from_sequences, noting_roundings
from ..repeats import repeat_error, resolve_repeats
from .dataset_copy import CopyIndex, write_copy
from .dataset_options import (
    EpochListing,
    class_name,
    close_dataset,
    dataset_origin,
    list_epoch,
    nested_datasets,
    open_dataset,
    opened_dataset,
)
from .dataset_reading import KeptDataset, SplitIndex, WrongSequenceError, epoch_sequences, load_first, select
from .dataset_split import doubt_about_splitting, without_workers
from .dataset_streams import DataKey, KeyChoice, describe_keys, warn_of_narrow_labels, with_classes_from_range


@dataclass(frozen=True)
class DatasetRequest:
    """The source's options and the scan's, in a form that can go to another process."""

    options: Mapping[str, Any]
    epoch: int
    choice: KeyChoice
    on_repeated: str
    split: bool | None
    workdir: str
    wanted: np.ndarray | None

    @property
    def origin(self) -> str:
        """What messages call the dataset."""
        return dataset_origin(self.options)


@dataclass(frozen=True)
class DatasetPlan:
    """The result of :func:`plan_dataset`."""

    index: SplitIndex | CopyIndex
    keys: list[DataKey]
    notes: Counter[str]
    """The counts for the report."""
    why_one_pass: str | None
    """None if the dataset is split."""


class _CannotSplitError(Exception):
    """Its message is the reason."""


def plan_dataset(request: DatasetRequest) -> Iterator[DatasetPlan]:
    """
    Yield the one plan. It is a generator, so that it can run in RETURNN's own process as well as in ours.

    :param request: what to dump
    """
    with warnings.catch_warnings():
        # FastHDFDataset warns of repeated tags, but here on_repeated deals with them.
        warnings.filterwarnings("ignore", ".*An epoch has each of its sequences")
        plan = _plan(request)
    warn_of_narrow_labels(plan.keys, request.choice, request.options, request.origin)
    yield plan


def _plan(request: DatasetRequest) -> DatasetPlan:
    reason: str | None = None
    if request.split is None:
        reason = doubt_about_splitting(request.options)
    elif not request.split:
        reason = "split is off"
    if reason is None:
        try:
            return _plan_split(request)
        except _CannotSplitError as error:
            reason = str(error)
    if request.split:
        raise DataError(f"{request.origin} cannot be split, since {reason}; leave out the option split")
    return _plan_one_pass(request, reason)


def _plan_split(request: DatasetRequest) -> DatasetPlan:
    options, origin = request.options, request.origin
    with contextlib.ExitStack() as stack:
        inner = without_workers(options)
        dataset = open_dataset(inner, request.epoch)
        stack.callback(close_dataset, dataset)
        listing = _listing(dataset, request)
        if inner is not options:
            stack.close()
            dataset = open_dataset(options)
            stack.callback(close_dataset, dataset)

        notes: Counter[str] = Counter()
        places, tags = _without_repeats(listing.tags, request, notes)
        wanted_places = places if request.wanted is None else places[find_tags(tags, request.wanted) >= 0]
        keys = _try_one_sequence(dataset, listing, int(wanted_places[0]) if len(wanted_places) else 0, request)
        kept = KeptDataset()
        if not doubt_about_splitting(options):  # It is sure to have no state.
            kept = KeptDataset(dataset)
            stack.pop_all()
    streams = [key.stream for key in keys]
    positions, dataset_tags = listing.positions[places], listing.tags[places]
    index = SplitIndex(origin, streams, tags, options, request.epoch, keys, kept, places, positions, dataset_tags)
    return DatasetPlan(index, keys, notes, None)


def _listing(dataset: Any, request: DatasetRequest) -> EpochListing:
    listing = list_epoch(dataset, request.origin)
    if listing is None or not len(listing.tags):
        raise _CannotSplitError("it does not list the tags of its epoch")
    # Given an order, a MetaDataset finds all sequences by tag. In one pass its control dataset goes by position.
    names = [class_name(options) for options in nested_datasets(request.options) if isinstance(options, dict)]
    if any(name.endswith("MetaDataset") for name in names):
        corpus_tags = dataset.get_all_tags()
        if len(set(corpus_tags)) < len(corpus_tags):
            raise _CannotSplitError("a MetaDataset cannot tell apart the sequences of a tag that repeats")
    return listing


def _try_one_sequence(dataset: Any, listing: EpochListing, place: int, request: DatasetRequest) -> list[DataKey]:
    """Ask for one sequence as a shard would. This shows whether the dataset obeys, and what its streams are."""
    origin, tag = request.origin, listing.tags[place].decode()
    try:
        select(dataset, request.epoch, listing.positions[place : place + 1], origin)
    except WrongSequenceError as error:
        raise _CannotSplitError(f"it takes no given order ({error.__cause__!r})") from error
    is_loaded = load_first(dataset, origin, f"the sequence {tag!r}")
    if not is_loaded or str(dataset.get_tag(0)) != tag or dataset.is_less_than_num_seqs(1):
        raise _CannotSplitError("it does not follow a given order")
    # The warnings wait, since one pass would give them again.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        keys = describe_keys(dataset, request.choice, origin)
    for key in keys:
        if key.lacks_classes:
            raise _CannotSplitError(f"only all values together tell the number of classes of {key.name!r}")
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)
    return keys


def _plan_one_pass(request: DatasetRequest, reason: str) -> DatasetPlan:
    origin = request.origin
    all_tags: list[str] = []
    notes: Counter[str] = Counter()
    wanted = None if request.wanted is None else set(unpack_tags(request.wanted))
    with opened_dataset(request.options, request.epoch) as dataset:
        if not load_first(dataset, origin, "its first sequence"):
            raise DataError(f"{origin} has no sequences in epoch {request.epoch}; check its dict")
        keys = describe_keys(dataset, request.choice, origin)
        streams = [key.stream for key in keys]
        ranges = {key.stream.name: (0, 0) for key in keys if key.lacks_classes}
        sequences = _noting_tags(epoch_sequences(dataset, keys, origin), all_tags, wanted, request)
        noted = noting_roundings(streams, sequences, notes, wanted)
        blocks = _noting_ranges(blocks_from_sequences(origin, streams, noted), ranges)
        paths, lengths = write_copy(request.workdir, streams, blocks)
    for number, key in enumerate(keys):
        if key.lacks_classes:
            keys[number] = with_classes_from_range(key, *ranges[key.stream.name], origin)

    places, tags = _without_repeats(pack_tags(all_tags, origin), request, notes)
    starts = np.cumsum(lengths, axis=0) - lengths
    index = CopyIndex(origin, [key.stream for key in keys], tags, paths, starts[places], lengths[places])
    return DatasetPlan(index, keys, notes, reason)


def _noting_tags(
    sequences: Iterable[tuple[str, dict[str, Any]]], tags: list[str], wanted: set[str] | None, request: DatasetRequest
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Pass the sequences on, and append their tags to ``tags``. Refuse a repeat now, not hours later."""
    seen = set()
    for tag, data in sequences:
        if request.on_repeated == "error" and (wanted is None or tag in wanted):
            if tag in seen:
                raise repeat_error(request.origin, tag)
            seen.add(tag)
        tags.append(tag)
        yield tag, data


def _noting_ranges(blocks: Iterable[Block], ranges: dict[str, tuple[int, int]]) -> Iterator[Block]:
    """Pass the blocks on, and widen the lowest and highest value of each stream in ``ranges``."""
    for block in blocks:
        for name, (lowest, highest) in ranges.items():
            values = block.data[name].values
            ranges[name] = int(values.min(initial=lowest)), int(values.max(initial=highest))
        yield block


def _without_repeats(tags: np.ndarray, request: DatasetRequest, notes: Counter[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the places in the epoch of the sequences to offer, and their tags."""
    if request.on_repeated != "error" or request.wanted is None:
        return resolve_repeats(tags, request.on_repeated, request.origin, notes)
    # A tag that is not wanted may repeat.
    suspects = tags[find_tags(tags, request.wanted) >= 0]
    if repeat := first_repeat(suspects):
        raise repeat_error(request.origin, suspects[repeat[0]].decode())
    return np.arange(len(tags)), tags
