"""Makes the index of a RETURNN dataset: by listing its tags if the shards can load their own, or else by one pass."""

from __future__ import annotations

import contextlib
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Mapping

import numpy as np

from ...errors import DataError
from ...streams.block import Excluded
from ...support.tag_search import find_tags, first_repeat
from ...support.tags import pack_tags, unpack_tags
from ..gather import SequenceData, blocks_from_sequences
from ..repeats import repeat_error, resolve_repeats
from .corpus import missing_tags, skips_on_purpose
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
from .dataset_reading import KeptDataset, SplitIndex, epoch_sequences, load_first, select
from .dataset_split import doubt_about_splitting, without_workers
from .dataset_streams import DataKey, KeyChoice, describe_keys, warn_of_narrow_labels


@dataclass(frozen=True)
class DatasetRequest:
    """The source's options and the scan's, in a form that can go to another process."""

    options: Mapping[str, Any]
    epoch: int
    must_be_whole: bool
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
    index: SplitIndex | CopyIndex
    keys: list[DataKey]
    notes: Counter[str]
    """The counts for the report."""
    why_one_pass: str | None
    """None if the dataset is split."""


class _CannotSplitError(Exception):
    """Its message is the reason."""


def plan_dataset(request: DatasetRequest) -> Iterator[DatasetPlan]:
    """Yield the one plan. It is a generator, so that it can run in RETURNN's own process as well as in ours."""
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
        _check_whole(inner, dataset, listing.tags, request)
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
    except DataError as error:
        raise _CannotSplitError(f"it takes no given order ({error.__cause__!r})") from error
    is_loaded = load_first(dataset, origin, f"the sequence {tag!r}")
    if not is_loaded or str(dataset.get_tag(0)) != tag or dataset.is_less_than_num_seqs(1):
        raise _CannotSplitError("it does not follow a given order")
    return _keys(dataset, request)


def _plan_one_pass(request: DatasetRequest, reason: str) -> DatasetPlan:
    origin = request.origin
    all_tags: list[str] = []
    notes: Counter[str] = Counter()
    with opened_dataset(request.options, request.epoch) as dataset:
        if not load_first(dataset, origin, "its first sequence"):
            raise DataError(f"{origin} has no sequences in epoch {request.epoch}; check its dict")
        keys = _keys(dataset, request)
        streams = [key.stream for key in keys]
        sequences = _noting_tags(epoch_sequences(dataset, keys, origin), all_tags, request)
        paths, lengths = write_copy(request.workdir, streams, blocks_from_sequences(origin, streams, sequences), notes)
        tags = pack_tags(all_tags, origin)
        _check_whole(request.options, dataset, tags, request)
    places, tags = _without_repeats(tags, request, notes)
    starts = np.cumsum(lengths, axis=0) - lengths
    return DatasetPlan(CopyIndex(origin, streams, tags, paths, starts[places], lengths[places]), keys, notes, reason)


def _keys(dataset: Any, request: DatasetRequest) -> list[DataKey]:
    """Describe the keys, and refuse labels without a number of classes. Values below 0 show that they are none."""
    keys = describe_keys(dataset, request.choice, request.origin)
    for key in (key for key in keys if key.lacks_classes):
        largest = 0
        with opened_dataset(request.options, request.epoch) as again:
            for _, data in epoch_sequences(again, [key], request.origin):
                if data[key.stream.name].min(initial=0) < 0:
                    break
                largest = data[key.stream.name].max(initial=largest)
            else:
                raise DataError(
                    f"{request.origin}: {key.name!r} declares no number of classes, and its largest value is "
                    f"{largest}; pass num_classes={{{key.name!r}: ...}}, with 0 if these numbers are no labels"
                )
    return keys


def _check_whole(options: Mapping[str, Any], dataset: Any, tags: np.ndarray, request: DatasetRequest) -> None:
    if not request.must_be_whole or skips_on_purpose(options):
        return
    if len(missing := missing_tags(options, dataset, request.epoch, tags)):
        raise DataError(
            f"{request.origin} leaves {len(missing)} sequences of its corpus out of its first epoch, such as "
            f"{missing[0].decode()!r}; drop the option that does so, or name the epoch to dump just that part"
        )


def _noting_tags(
    sequences: Iterable[tuple[str, dict[str, Any]]], tags: list[str], request: DatasetRequest
) -> Iterator[tuple[str, SequenceData]]:
    """Pass the wanted sequences on, and append all tags to ``tags``. Refuse a repeat now, not hours later."""
    # Which tags get a number, and so which are wanted, shows only at the end.
    wanted = None if request.wanted is None or request.on_repeated == "number" else set(unpack_tags(request.wanted))
    seen = set()
    for tag, data in sequences:
        is_wanted = wanted is None or tag in wanted
        if is_wanted and request.on_repeated == "error":
            if tag in seen:
                raise repeat_error(request.origin, tag)
            seen.add(tag)
        tags.append(tag)
        yield tag, data if is_wanted else Excluded("not wanted")


def _without_repeats(tags: np.ndarray, request: DatasetRequest, notes: Counter[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the places in the epoch of the sequences to offer, and their tags."""
    if request.on_repeated != "error" or request.wanted is None:
        return resolve_repeats(tags, request.on_repeated, request.origin, notes)
    # A tag that is not wanted may repeat.
    suspects = tags[find_tags(tags, request.wanted) >= 0]
    if repeat := first_repeat(suspects):
        raise repeat_error(request.origin, suspects[repeat[0]].decode())
    return np.arange(len(tags)), tags
