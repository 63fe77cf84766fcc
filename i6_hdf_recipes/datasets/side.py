"""One side of a ``FastHDFDataset``'s join: some HDF files, the streams chosen from them, and their new names."""

from __future__ import annotations

import math
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np
from returnn.util.basic import cf

from ..errors import DataError
from ..hdf.layout import column_order
from ..hdf.read.reader import HDFReader
from ..support.files import as_list
from ..support.tag_search import TagLookup
from .base import DataKey, local_paths


class SideOptions(NamedTuple):
    """What a config says about one side. The fields are the keys of an entry of ``join``."""

    files: list[str]
    streams: list[str] | None
    """By their names in the files. None stands for all."""
    rename_streams: dict[str, str]
    restore_shapes: bool

    @classmethod
    def parse(cls, given: Any, use_cache_manager: bool, restore_shapes: bool) -> SideOptions:
        """
        Check the options, and turn them into plain values that can be pickled for a loader's worker.

        :param given: a dict with ``files``, and with any of the other fields
        :param use_cache_manager: whether to replace each path by that of the cache manager's local copy
        :param restore_shapes: holds unless the dict has its own
        """
        if not isinstance(given, Mapping) or "files" not in given:
            raise DataError(f"an entry of join names no files: {given!r}; write it as {{'files': [...]}}")
        if unknown := [key for key in given if key not in cls._fields]:
            raise DataError(
                f"an entry of join has the unknown option {unknown[0]!r}; it takes only {list(cls._fields)}, "
                "and all other options belong to the dataset itself"
            )
        renames = given.get("rename_streams") or {}
        if not isinstance(renames, Mapping) or not all(name and isinstance(name, str) for name in renames.values()):
            raise DataError(f"rename_streams must map old names to new ones, as {{'data': 'classes'}}; got {renames!r}")
        paths = local_paths(given["files"])
        if use_cache_manager:
            paths = [cf(path) for path in paths]
        streams = given.get("streams")
        if streams is not None:
            streams = as_list(streams)
        return cls(paths, streams, dict(renames), given.get("restore_shapes", restore_shapes))


class CacheBudget:
    """The memory that all sides of a dataset together may spend on holding streams."""

    def __init__(self, size: int) -> None:
        """:param size: in bytes; negative for no limit"""
        self._free = math.inf if size < 0 else size

    def take(self, size: int) -> bool:
        """
        Set memory aside if that much is left, and return whether it was.

        :param size: in bytes
        """
        if size > self._free:
            return False
        self._free -= size
        return True


class Side:
    """The open files of one side. Its methods take the names that streams have after renaming."""

    def __init__(self, options: SideOptions, also: Sequence[str] = ()) -> None:
        """
        :param options: the files, and what to take from them
        :param also: streams to open although they may not be among the chosen ones, such as the one to sort by
        """
        self.options = options
        self._stored_names = {new: old for old, new in options.rename_streams.items()}
        needed = None
        if options.streams is not None:
            needed = list(dict.fromkeys([*options.streams, *map(self._stored_name, also)]))
        # A side without any stream still has tags to give, and the reader wants at least one stream.
        self.reader = HDFReader(
            options.files, needed or None, allow_repeated_tags=True, restore_shapes=options.restore_shapes
        )
        self._first_file = self.reader.files[0]
        self.path = self._first_file.path
        """Names this side in messages."""
        self._positions: np.ndarray | None = None

        for name in options.rename_streams:
            if name not in self._first_file.streams:
                raise DataError(
                    f"{self.path} has no stream {name!r} to rename; choose from {list(self._first_file.streams)}"
                )
        chosen = list(self.reader.streams if options.streams is None else dict.fromkeys(options.streams))
        self.names = column_order(map(self._new_name, chosen))
        """The data keys that this side gives."""
        self._stored_names = {self._new_name(name): name for name in [*self.reader.streams, *chosen]}

    @property
    def is_rearranged(self) -> bool:
        """Whether this side follows another whose tags are not the same ones in the same order."""
        return self._positions is not None

    def with_stream(self, name: str) -> Side | None:
        """
        Return a side on these files that can give a stream, whether it was chosen or not; None if they lack it.

        :param name: of the stream
        """
        if name in self._stored_names:
            return self
        if name in map(self._new_name, self._first_file.streams):
            return Side(self.options._replace(streams=[]), also=[name])
        return None

    def follow(self, leader: Side) -> None:
        """
        Give the sequences at the positions that their tags have in another side.

        :param leader: the side that decides which sequences the dataset has
        """
        wanted, tags = leader.reader.packed_tags, self.reader.packed_tags
        if np.array_equal(wanted, tags):
            return
        positions = TagLookup(tags).find_all(wanted)
        missing = np.flatnonzero(positions < 0)
        if len(missing):
            example = f"tags such as {self.reader.tag(0)!r}" if len(tags) else "no sequences"
            first = int(missing[0])
            raise DataError(
                f"the joined {self.path} lacks {len(missing)} of the {len(wanted)} tags, such as "
                f"{leader.reader.tag(first)!r} of {leader.reader.file_of(first).path}; it has {example}. "
                "Dump both with the same segments, or put the one with fewer tags into files and join the other"
            )
        self._positions = positions

    def key(self, name: str, cache: CacheBudget, as_nextgen: bool) -> DataKey:
        """
        Make the data key of a stream.

        :param name: of the stream
        :param cache: pays for holding the stream in memory, if it can
        :param as_nextgen: whether the dataset stands in for a ``NextGenHDFDataset``
        """
        stored = self._stored_name(name)
        read = self.reader.reader_of(stored, cached=cache.take(self.reader.cache_bytes(stored)))
        stream = self.reader.streams[stored].renamed(name)
        key = DataKey(stream, stream.data_lengths(self.reader.lengths(stored)), read)

        has_flat_layout = self._first_file.has_flat_layout
        if as_nextgen or not has_flat_layout:
            key = _expanded(key)
        if self._first_file.description is None and has_flat_layout:
            # HDFDataset reports what another writer has declared, even where that is only a placeholder.
            column = self._first_file.columns[stored]
            key = key._replace(declared=(column.declared[0], key.stream.declared_size()[1]), labels=column.labels)
        if self._positions is not None:
            key = _rearranged(key, self._positions)
        return key

    def _new_name(self, stored_name: str) -> str:
        return self.options.rename_streams.get(stored_name, stored_name)

    def _stored_name(self, name: str) -> str:
        return self._stored_names.get(name, name)


def _rearranged(key: DataKey, positions: np.ndarray) -> DataKey:
    """Return a key whose sequence ``n`` is the given key's sequence ``positions[n]``."""
    read, position_of = key.read, positions.data  # Indexing a memoryview is much quicker than indexing the array.
    return key._replace(lengths=key.lengths[positions], read=lambda position: read(position_of[position]))


def _expanded(key: DataKey) -> DataKey:
    """Return the key as ``NextGenHDFDataset`` gives it. That changes segment alignments, which come frame by frame."""
    stream, read = key.stream, key.read
    if stream.expanded() is stream:
        return key

    def read_expanded(position: int) -> np.ndarray:
        return stream.expand(read(position))

    lengths = np.array([len(read_expanded(position)) for position in range(len(key.lengths))], np.int64)
    return DataKey(stream.expanded(), lengths, read_expanded)
