"""A fast dataset for the HDF files of any writer."""

from __future__ import annotations

import math
import re
import warnings
from typing import Any, Callable, Mapping, Sequence

from ..derivation import Derivation, sources_first
from ..errors import DataError, DataWarning
from ..streams import StringStream, check_no_clash
from ..streams.base import INPUT_STREAM
from ..support.files import TextFile, as_list
from .base import KeyReader, local_path
from .derived import DerivingDataset
from .order import checked_filter, random_subset
from .side import Side, SideOptions
from .surroundings import check_surroundings


class FastHDFDataset(DerivingDataset):
    """
    Replaces ``HDFDataset`` or ``NextGenHDFDataset``: change the class and keep the arguments.

    With ``join`` it also replaces a ``MetaDataset`` of them, and with ``derive`` an ``OggZipDataset`` or ``LmDataset``.
    """

    def __init__(
        self,
        files: Any,
        streams: Sequence[str] | None = None,
        sort_by: str | None = None,
        input_stream_name: str | None = None,
        use_cache_manager: bool = False,
        cache_byte_size: int = 2**27,
        *,
        join: Sequence[Mapping[str, Any]] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        restore_shapes: bool = False,
        derive: Mapping[str, Mapping[str, Any]] | None = None,
        segment_file: Any = None,
        fixed_random_subset: float | None = None,
        fixed_random_subset_seed: int = 42,
        epoch_wise_filter: Any = None,
        _is_part: bool = False,
        _same_time: Sequence[Sequence[str]] | None = None,
        **kwargs: Any,
    ) -> None:
        """
        :param files: paths, or callables that give them. These files decide which sequences the dataset has.
        :param streams: the streams to load from ``files``, by their names there; by default all
        :param sort_by: the stream whose lengths the orderings use, by its new name; it may be a joined one. By default
            it is the audio from which a key is derived, or else the one that the stock reader would use.
        :param input_stream_name: as in ``NextGenHDFDataset``: this stream is also given as ``data``, and segment
            alignments are expanded to (class, end flag) pairs
        :param use_cache_manager: as in ``HDFDataset``; it covers the joined files too
        :param cache_byte_size: streams of short sequences are held in memory as far as they fit into this; -1 for no
            limit. Long sequences are read as quickly from the file.
        :param join: further files, whose streams are added to the sequences of the same tags. Each entry is a dict
            with ``files``, and optionally its own ``streams``, ``rename_streams`` and ``restore_shapes``. It must have
            every tag of ``files``, in any order, and may have more.
        :param rename_streams: new names for streams of ``files``, such as ``{"data": "classes"}``
        :param restore_shapes: in other writers' files with a stream ``sizes``, give ``data`` in the shape that those
            say. By default both come as in ``HDFDataset``: the values flattened, and the sizes beside them.
        :param derive: keys to compute on reading, by name. Each entry has ``from``, which names a stream, chosen or
            not, or another derived key, and one of ``audio``, ``vocab``, ``delay`` and ``function``.
        :param segment_file: as in ``OggZipDataset``: only the sequences whose tags it lists are kept
        :param fixed_random_subset: likewise: the number or fraction of those to keep, the same in every epoch
        :param fixed_random_subset_seed: for choosing them
        :param epoch_wise_filter: likewise. Its ``max_mean_len`` counts 10 ms, or without audio steps of ``sort_by``.
        :param _is_part: the files are only some of a corpus, so ``segment_file`` may keep nothing of them
        :param _same_time: what ``check_surroundings`` gave for the original. A pickled copy cannot see its own.
        :param kwargs: the options of every RETURNN dataset, such as ``seq_ordering``
        """
        super().__init__(**kwargs)
        entries = [{"files": files, "streams": streams, "rename_streams": rename_streams}]
        entries += [join] if isinstance(join, Mapping) else as_list(join or [])
        own, *joined = (SideOptions.parse(entry, use_cache_manager, restore_shapes) for entry in entries)
        if not isinstance(derive or {}, Mapping):
            raise DataError(f"derive is {derive!r}; pass a dict from the name of each new key to its options")
        derivations = [Derivation.parse(name, entry).with_plain_paths() for name, entry in (derive or {}).items()]
        self.files = own.files
        self._streams = own.streams
        self._sort_by = sort_by
        self._input_stream_name = input_stream_name
        self._use_cache_manager = False  # A copy of this dataset gets the cached paths.
        self._cache_byte_size = cache_byte_size
        self._join = [options._asdict() for options in joined]
        self._rename_streams = own.rename_streams
        self._restore_shapes = restore_shapes
        self._derive = {derivation.name: derivation.entry() for derivation in derivations}
        self._segment_file = None if segment_file == "" else segment_file
        if self._segment_file is not None and not isinstance(segment_file, TextFile):
            self._segment_file = local_path(segment_file)
        self._fixed_random_subset = fixed_random_subset
        self._fixed_random_subset_seed = fixed_random_subset_seed
        self._epoch_wise_filter = checked_filter(epoch_wise_filter) if epoch_wise_filter else None
        self._is_part = _is_part

        self._open(own, joined, sources_first(derivations))
        self._same_time = check_surroundings(self, self._origin) if _same_time is None else _same_time
        self._check_equal_lengths(self._same_time)

    def _open(self, own: SideOptions, joined: list[SideOptions], derivations: list[tuple[Derivation, bool]]) -> None:
        roots: dict[str, str] = {}  # the stored stream from which each derived key comes in the end
        for derivation, is_chained in derivations:
            roots[derivation.name] = roots[derivation.source] if is_chained else derivation.source
        audio = [roots[derivation.name] for derivation, _ in derivations if derivation.kind == "audio"]
        sort_by = roots.get(self._sort_by, self._sort_by) if self._sort_by else None
        # These need not be among the chosen streams. Without a join it is known beforehand which files have them.
        special = [name for name in (sort_by, self._input_stream_name, *audio) if name is not None]
        leader = Side(own, also=() if joined else [*special, *roots.values()])
        self.reader = leader.reader
        self._sides = [leader, *map(Side, joined)]
        self._paths = " joined with ".join(side.path for side in self._sides)
        offered = [derivation.name for derivation, _ in derivations if not derivation.hidden]
        owners = self._owners_of_keys(offered)
        names = list(owners)
        owners.update({name: self._owner_of(name) for name in [*special, *roots.values()] if name not in owners})

        self._choose_sequences(leader)
        # A reader closes its files when it is dropped, so the dataset keeps every side.
        self._all_sides = list(dict.fromkeys([*self._sides, *owners.values()]))
        is_listed = self._segment_file is not None or self.seq_tags_filter is not None
        for side in self._all_sides[1:]:
            side.follow(leader, is_listed, self.seq_tags_filter)

        keys = self._key_readers(owners)
        of_input = [roots[INPUT_STREAM]] if INPUT_STREAM in offered else []
        # The first of these is sorted by. Without derived keys, it is the stream that the stock reader would take.
        sorting = keys[[*special, *of_input, *names, *sorted(roots.values())][0]]
        self._set_corpus(leader.path, leader.tags, sorting.lengths)
        if self._input_stream_name is not None:
            self.window = 1  # NextGenHDFDataset ignores it.
            self._add_key(INPUT_STREAM, keys[self._input_stream_name])
        for name in names:
            if name not in offered:  # A derived key takes the place of a stream of its name.
                self._add_key(name, keys[name])
        self._add_derived_keys(derivations, keys)

        if not len(leader.tags) and not self._is_part:
            raise DataError(f"{leader.path} holds no sequences; pass a file that does")
        has_lengths = sorting.stream.has_time_axis or isinstance(sorting.stream, StringStream)
        if not has_lengths and re.match("sort|laplace", str(self.seq_ordering)):
            message = f"{leader.path}: stream {sorting.stream.name!r} has no lengths to sort by; set sort_by to another"
            warnings.warn(message, DataWarning, stacklevel=3)
        if self._epoch_wise_filter:
            self._duration_at = self._durations([sorting, *keys.values()])

    def _owners_of_keys(self, derived: Sequence[str]) -> dict[str, Side]:
        """Return the side that gives each chosen stream, and refuse names that clash."""
        remedy = "give one another name with rename_streams, or leave it out with streams"
        check_no_clash([name for side in self._sides for name in side.names], self._paths, remedy)
        owners = {name: side for side in self._sides for name in side.names}
        if not owners and not derived:
            raise DataError(f"{self._paths}: no streams were chosen; name some in streams, or leave it out")
        if self._input_stream_name is not None and (
            INPUT_STREAM in derived or (INPUT_STREAM in owners and self._input_stream_name != INPUT_STREAM)
        ):
            raise DataError(
                f"{self._paths} has a key 'data', which input_stream_name would hide; "
                "leave out input_stream_name, or give that key another name with rename_streams"
            )
        return owners

    def _owner_of(self, name: str) -> Side:
        """Return the first side whose files have a stream that is not chosen."""
        for side in self._sides:
            if owner := side.with_stream(name):
                return owner
        names = [name for side in self._sides for name in side.all_names()]
        raise DataError(f"{self._paths} has no stream {name!r}; choose from {names}")

    def _key_readers(self, owners: Mapping[str, Side]) -> dict[str, KeyReader]:
        """All sides share the cache, which takes each stream that still fits."""
        keys, free = {}, math.inf if self._cache_byte_size < 0 else self._cache_byte_size
        for name, side in owners.items():
            if fits := (size := side.cache_bytes(name)) <= free:
                free -= size
            keys[name] = side.key(name, fits, as_nextgen=self._input_stream_name is not None)
        return keys

    def _choose_sequences(self, leader: Side) -> None:
        if self._segment_file is not None:
            leader.keep(leader.reader.listed_in(self._segment_file, may_be_none=self._is_part))
        if self._fixed_random_subset and len(leader.tags):
            leader.keep(random_subset(len(leader.tags), self._fixed_random_subset, self._fixed_random_subset_seed))

    def _durations(self, keys: Sequence[KeyReader]) -> Callable[[int], int]:
        """Return the length that the filter counts at a position: of the first key with audio, or else of the first."""
        stated = {
            entry["from"]: entry["audio"].get("sample_rate") for entry in self._derive.values() if "audio" in entry
        }
        for key in keys:
            if rate := key.stream.sample_rate or stated.get(key.stream.name):
                break
        else:
            if not keys[0].stream.has_time_axis:
                raise DataError(
                    f"{self._origin}: epoch_wise_filter needs durations, which stream {keys[0].stream.name!r} lacks; "
                    "set sort_by to stored audio or labels, or leave out the filter"
                )
            return keys[0].lengths.item
        return lambda position: int(key.lengths.item(position) / rate * 100)  # as OggZipDataset rounds a duration

    def _own_order(self, epoch: int | None) -> Sequence[int]:
        order = super()._own_order(epoch)
        if not self._epoch_wise_filter or not len(order):
            return order
        self._epoch_wise_filter.debug_msg_prefix = str(self)
        return list(self._epoch_wise_filter.filter(epoch or 1, order, self._duration_at))  # MiniReturnn forwards in 0.
