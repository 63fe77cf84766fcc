"""A fast dataset for the HDF files of any writer."""

from __future__ import annotations

import re
import warnings
from typing import Any, Mapping, Sequence

from returnn.config import get_global_config

from ..errors import DataError, DataWarning
from ..hdf.read.reader import describe_repeated_tag
from ..streams.base import INPUT_STREAM
from ..support.files import as_list
from .base import DataKey, RandomAccessDataset
from .side import CacheBudget, Side, SideOptions


class FastHDFDataset(RandomAccessDataset):
    """
    Replaces ``HDFDataset`` or ``NextGenHDFDataset``: change the class and keep the arguments.

    With ``join`` it also replaces a ``MetaDataset`` of them.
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
        **kwargs: Any,
    ) -> None:
        """
        :param files: paths, or callables that give them. These files decide which sequences the dataset has.
        :param streams: the streams to load from ``files``, by their names there; by default all
        :param sort_by: the stream whose lengths the orderings use, by its new name; it may be a joined one. By default
            it is the one of ``files`` that the stock reader would use.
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
        :param kwargs: the options of every RETURNN dataset, such as ``seq_ordering``
        """
        super().__init__(**kwargs)
        entries = [{"files": files, "streams": streams, "rename_streams": rename_streams}]
        entries += [join] if isinstance(join, Mapping) else as_list(join or [])
        own, *joined = (SideOptions.parse(entry, use_cache_manager, restore_shapes) for entry in entries)
        self.files = own.files
        self._streams = own.streams
        self._sort_by = sort_by
        self._input_stream_name = input_stream_name
        self._use_cache_manager = False  # A copy of this dataset gets the cached paths.
        self._cache_byte_size = cache_byte_size
        self._join = [options._asdict() for options in joined]
        self._rename_streams = own.rename_streams
        self._restore_shapes = restore_shapes

        # These two need not be among the chosen streams. Without a join it is known beforehand which files have them.
        special = [name for name in (sort_by, input_stream_name) if name is not None]
        leader = Side(own, also=() if joined else special)
        self.reader = leader.reader
        self._sides = [leader, *map(Side, joined)]
        owners = self._owners_of_keys()
        names = list(owners)
        owners.update({name: self._owner_of_unchosen(name) for name in special if name not in owners})
        # A reader closes its files when it is dropped, so the dataset keeps every side.
        self._all_sides = list(dict.fromkeys([*self._sides, *owners.values()]))
        for side in self._all_sides[1:]:
            side.follow(leader)

        cache = CacheBudget(cache_byte_size)
        keys = {name: side.key(name, cache, as_nextgen=input_stream_name is not None) for name, side in owners.items()}
        sorting = keys[(special + names)[0]]
        self._set_corpus(leader.path, leader.reader.packed_tags, sorting.lengths)
        if input_stream_name is not None:
            self.window = 1  # NextGenHDFDataset ignores it.
            self._add_key(INPUT_STREAM, keys[input_stream_name])
        for name in names:
            self._add_key(name, keys[name])
        self._warn_of_useless_sorting(sorting)
        self._warn_of_repeated_tags()
        self._warn_of_stock_batching()

    def _owners_of_keys(self) -> dict[str, Side]:
        """Return the side that gives each data key, and refuse names that clash."""
        owners: dict[str, Side] = {}
        for side in self._sides:
            for name in side.names:
                if name in owners:
                    raise DataError(
                        f"two streams would be named {name!r}, in {owners[name].path} and in {side.path}; "
                        "give one another name with rename_streams, or leave it out with streams"
                    )
                owners[name] = side
        if not owners:
            raise DataError(f"{self._sides[0].path}: no streams were chosen; name some in streams, or leave it out")
        if self._input_stream_name not in (None, INPUT_STREAM) and INPUT_STREAM in owners:
            raise DataError(
                f"{owners[INPUT_STREAM].path} has a stream 'data', which input_stream_name would hide; "
                "leave out input_stream_name, or give that stream another name with rename_streams"
            )
        return owners

    def _owner_of_unchosen(self, name: str) -> Side:
        """Return the first side whose files have a stream that is no data key."""
        for side in self._sides:
            if owner := side.with_stream(name):
                return owner
        names = [name for side in self._sides for name in side.names]
        paths = " joined with ".join(side.path for side in self._sides)
        raise DataError(f"{paths} has no stream {name!r}; choose from {names}")

    def _warn_of_useless_sorting(self, sorting: DataKey) -> None:
        if None not in sorting.stream.sequence_shape and re.match("sort|laplace", str(self.seq_ordering)):
            message = (
                f"{self._origin}: stream {sorting.stream.name!r} has no lengths to sort by; set sort_by to another"
            )
            warnings.warn(message, DataWarning, stacklevel=3)

    def _warn_of_stock_batching(self) -> None:
        """Warn of a second variable axis. RETURNN's collation fails on it, or silently repeats one of size 1."""
        names = [name for name, stream in self.streams.items() if None in stream.data_shape()]
        config = get_global_config(raise_exception=False) if names else None
        if config is None or not any(map(config.has, ("batch_size", "batch_size_train", "batch_size_dev"))):
            return
        if not config.has("torch_batching") and config.typed_value("max_seqs") != 1:
            message = (
                f"{self._origin}: stream {names[0]!r} has a second variable axis, which RETURNN's batching cannot pad; "
                "set torch_batching to i6_hdf_recipes.datasets.batching.fast_batching (batching_function() in a "
                "graph), or max_seqs to 1, or leave the stream out with streams"
            )
            warnings.warn(message, DataWarning, stacklevel=3)

    def _warn_of_repeated_tags(self) -> None:
        leader, *joined = self._sides
        if not self.unique_seq_tags and (repeat := describe_repeated_tag(leader.reader)):
            message = (
                f"{repeat}. An epoch has each of its sequences, but a look-up by tag, as in MetaDataset, finds only "
                "the last; set unique_seq_tags=True, or convert the files with on_repeated"
            )
            warnings.warn(message, DataWarning, stacklevel=3)
        for side in joined:
            if side.is_rearranged and (repeat := describe_repeated_tag(side.reader)):
                message = f"{repeat}. The join takes only the last of its sequences; convert the files with on_repeated"
                warnings.warn(message, DataWarning, stacklevel=3)
