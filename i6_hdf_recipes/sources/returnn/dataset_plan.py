"""Makes the index of a RETURNN dataset: by listing its tags if the shards can load their own, or else by one pass."""

from __future__ import annotations

import contextlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Iterable, Iterator, Mapping

import numpy as np

from ...errors import DataError
from ...streams.block import Excluded
from ...support.returnn_config import called, nested_dicts, partial_options
from ...support.tag_search import find_tags
from ...support.tags import pack_tags, unpack_tags
from ..gather import SequenceData, blocks_from_sequences
from ..repeats import repeat_error, resolve_repeats
from .corpus import check_joined_sides, missing_tags, skips_on_purpose
from .dataset_copy import CopyIndex, write_copy
from .dataset_options import EpochListing, class_name, close_dataset, list_epoch, open_dataset, opened_dataset
from .dataset_reading import KeptDataset, SplitIndex, epoch_sequences, select
from .dataset_split import doubt_about_splitting, without_workers
from .dataset_streams import DataKey, KeyChoice, describe_keys, warn_of_narrow_labels


class _CannotSplitError(Exception):
    """Its message is the reason."""


@dataclass
class DatasetPlanner:
    """It has the source's options and the scan's, in a form that can go to RETURNN's process."""

    origin: str
    options: Mapping[str, Any]
    epoch: int
    names_epoch: bool
    choice: KeyChoice
    on_repeated: str
    split: bool | None
    workdir: str
    wanted: np.ndarray | None
    is_listed: bool
    notes: Counter[str] = field(default_factory=Counter)

    def plan(self) -> Iterator[Any]:
        """Yield the index, the counts for the report, and why the dataset was read in one pass, or None."""
        self.options = called(self.options)
        if not self.names_epoch and (names := partial_options(self.options)):
            raise DataError(
                f"{self.origin} has the option {names[0]}, so an epoch is only a part of it; drop that for the whole "
                "corpus, or name the epoch, such as epoch=1, for that part"
            )
        reason = None if self.split else "split is off" if self.split is False else doubt_about_splitting(self.options)
        if reason is None:
            try:
                yield from (self._split_index(), self.notes, None)
                return
            except _CannotSplitError as error:
                reason = str(error)
        if self.split:
            raise DataError(f"{self.origin} cannot be split, since {reason}; leave out the option split")
        self.notes.clear()  # The attempt to split may have counted repeats.
        yield from (self._copy_index(), self.notes, reason)

    def _split_index(self) -> SplitIndex:
        with contextlib.ExitStack() as stack:
            inner = without_workers(self.options)
            dataset = open_dataset(inner, self.epoch)
            stack.callback(close_dataset, dataset)
            listing = self._listing(dataset)
            self._check_whole(inner, dataset, listing.tags)
            if inner is not self.options:
                stack.close()
                dataset = open_dataset(self.options)
                stack.callback(close_dataset, dataset)

            places, tags = resolve_repeats(listing.tags, self.on_repeated, self.origin, self.notes, self.wanted)
            wanted_places = places if self.wanted is None else places[find_tags(tags, self.wanted) >= 0]
            self._try_one_sequence(dataset, listing, int(wanted_places[0]) if len(wanted_places) else 0)
            keys = self._keys(dataset)
            kept = KeptDataset()
            if not doubt_about_splitting(self.options):  # It is sure to have no state.
                kept = KeptDataset(dataset)
                stack.pop_all()
        streams, by_sequence = [key.stream for key in keys], (places, listing.positions[places], listing.tags[places])
        return SplitIndex(self.origin, streams, tags, self.options, self.epoch, keys, kept, *by_sequence)

    def _listing(self, dataset: Any) -> EpochListing:
        listing = list_epoch(dataset, self.origin)
        if listing is None or not len(listing.tags):
            raise _CannotSplitError("it does not list the tags of its epoch")
        # Given an order, a MetaDataset finds all sequences by tag. In one pass its control dataset goes by position.
        if any(class_name(options).endswith("MetaDataset") for options in nested_dicts(self.options)):
            corpus_tags = dataset.get_all_tags()
            if len(set(corpus_tags)) < len(corpus_tags):
                raise _CannotSplitError("a MetaDataset cannot tell apart the sequences of a tag that repeats")
        return listing

    def _try_one_sequence(self, dataset: Any, listing: EpochListing, place: int) -> None:
        """Ask for one sequence as a shard would, which shows whether the dataset obeys. It stays loaded."""
        asked = listing.tags[place].decode()
        try:
            select(dataset, self.epoch, listing.positions[place : place + 1], self.origin)
        except DataError as error:
            raise _CannotSplitError(f"it takes no given order ({error.__cause__!r})") from error
        loaded, _ = next(epoch_sequences(dataset, [], self.origin, [asked]), (None, None))
        if loaded != asked or dataset.is_less_than_num_seqs(1):
            raise _CannotSplitError("it does not follow a given order")

    def _copy_index(self) -> CopyIndex:
        origin = self.origin
        all_tags: list[str] = []
        with opened_dataset(self.options, self.epoch) as dataset:
            if not next(epoch_sequences(dataset, [], origin), None):
                raise DataError(f"{origin} has no sequences in epoch {self.epoch}; check its dict")
            keys = self._keys(dataset)
            streams = [key.stream for key in keys]
            sequences = self._noting_tags(epoch_sequences(dataset, keys, origin), all_tags)
            blocks = blocks_from_sequences(origin, streams, sequences)
            paths, lengths = write_copy(self.workdir, streams, blocks, self.notes)
            tags = pack_tags(all_tags, origin)
            self._check_whole(self.options, dataset, tags)
        places, tags = resolve_repeats(tags, self.on_repeated, origin, self.notes, self.wanted)
        starts = np.cumsum(lengths, axis=0) - lengths
        return CopyIndex(origin, streams, tags, paths, starts[places], lengths[places])

    def _keys(self, dataset: Any) -> list[DataKey]:
        """Describe the keys, and refuse labels without a number of classes. Values below 0 show that they are none."""
        keys = describe_keys(dataset, self.choice, self.origin)
        for key in (key for key in keys if key.lacks_classes):
            largest = 0
            with opened_dataset(self.options, self.epoch) as again:
                for _, data in epoch_sequences(again, [key], self.origin):
                    if data[key.stream.name].min(initial=0) < 0:
                        break
                    largest = data[key.stream.name].max(initial=largest)
                else:
                    raise DataError(
                        f"{self.origin}: {key.name!r} declares no number of classes, and its largest value is "
                        f"{largest}; pass num_classes={{{key.name!r}: ...}}, with 0 if these numbers are no labels"
                    )
        warn_of_narrow_labels(keys, self.choice, self.options, self.origin)
        return keys

    def _check_whole(self, options: Mapping[str, Any], dataset: Any, tags: np.ndarray) -> None:
        check_joined_sides(options, dataset, self.is_listed)
        must_be_whole = not self.names_epoch and self.wanted is None  # For wanted tags, on_missing decides.
        missing = missing_tags(options, dataset, self.epoch, tags) if must_be_whole else tags[:0]
        if skips_on_purpose(options):
            self.notes["sequences that the dataset has skipped"] += len(missing)
        elif len(missing):
            raise DataError(
                f"{self.origin} leaves {len(missing)} sequences of its corpus out of its first epoch, such as "
                f"{missing[0].decode()!r}; drop the option that does so, or name the epoch to dump just that part"
            )

    def _noting_tags(self, sequences: Iterable[tuple[str, Any]], tags: list[str]) -> Iterator[tuple[str, SequenceData]]:
        """Pass the wanted sequences on, and append all tags to ``tags``. Refuse a repeat now, not hours later."""
        # Which tags get a number, and so which are wanted, shows only at the end.
        wanted = None if self.wanted is None or self.on_repeated == "number" else set(unpack_tags(self.wanted))
        seen = set()
        for tag, data in sequences:
            is_wanted = wanted is None or tag in wanted
            if is_wanted and self.on_repeated == "error":
                if tag in seen:
                    raise repeat_error(self.origin, tag)
                seen.add(tag)
            tags.append(tag)
            yield tag, data if is_wanted else Excluded("not wanted")
