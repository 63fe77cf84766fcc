"""One side of a ``FastHDFDataset``'s join: some HDF files, the streams chosen from them, and their new names."""

from __future__ import annotations

from typing import Any, Callable, Collection, Mapping, NamedTuple, Sequence

import numpy as np
from returnn.util.basic import cf

from ..errors import DataError
from ..hdf.layout import column_order
from ..hdf.read.reader import HDFReader
from ..hdf.read.tags import AllTags
from ..hdf.shards import expand_folders
from ..streams import EncodedAudioStream, StringStream
from ..support.files import as_list
from ..support.joining import check_numbering, joined_positions
from .base import KeyReader, local_paths


class SideOptions(NamedTuple):
    """What a config says about one side. The fields are the keys of an entry of ``join``."""

    files: list[str]
    streams: list[str] | None
    """By their names in the files. None stands for all."""
    rename_streams: dict[str, str]
    restore_shapes: bool

    @classmethod
    def parse(cls, given: Any, use_cache_manager: bool, restore_shapes: bool) -> SideOptions:
        """Check an entry, and turn it into plain values that can be pickled for a loader's worker."""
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
            paths = [cf(path) for path in expand_folders(paths)]
        streams = None if given.get("streams") is None else as_list(given["streams"])
        return cls(paths, streams, dict(renames), given.get("restore_shapes", restore_shapes))


class _ChosenTags:
    """Has of an array of tags its length, ``item`` and slices, as a reader's tags have. Neither holds them."""

    def __init__(self, tags: AllTags, positions: np.ndarray) -> None:
        self._tags, self._positions = tags, positions

    def __len__(self) -> int:
        return len(self._positions)

    def item(self, position: int) -> bytes:
        return self._tags.item(self._positions.item(position))

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._tags[:][self._positions[rows]]


class Side:
    """The open files of one side. Its methods take the names that streams have after renaming."""

    def __init__(self, options: SideOptions, also: Sequence[str] = ()) -> None:
        """``also`` names streams to open although they may not be chosen, such as the one to sort by."""
        self.options = options
        self._stored_names = {new: old for old, new in options.rename_streams.items()}
        needed = None
        if options.streams is not None:
            needed = list(dict.fromkeys([*options.streams, *(self._stored_names.get(name, name) for name in also)]))
        # A side without any stream still has tags to give, and the reader wants at least one stream.
        self.reader = HDFReader(
            options.files, needed or None, allow_repeated_tags=True, restore_shapes=options.restore_shapes
        )
        self._first_file = self.reader.files[0]
        self.path = self._first_file.path
        self.tags: AllTags | _ChosenTags = self.reader.tags
        self._positions: np.ndarray | None = None
        """Where each of the dataset's sequences is in these files. None if they are the same, and -1 if missing."""

        for name in options.rename_streams:
            if name not in self._first_file.streams:
                raise DataError(
                    f"{self.path} has no stream {name!r} to rename; choose from {list(self._first_file.streams)}"
                )
        chosen = list(self.reader.streams if options.streams is None else dict.fromkeys(options.streams))
        self.names = column_order(map(self._new_name, chosen))
        """The data keys that this side gives."""
        self._stored_names = {self._new_name(name): name for name in [*self.reader.streams, *chosen]}

    def with_stream(self, name: str) -> Side | None:
        """Return a side on these files that can give a stream, whether it was chosen or not; None if they lack it."""
        if name in self._stored_names:
            return self
        if name in self.all_names():
            return Side(self.options._replace(streams=[]), also=[name])
        return None

    def all_names(self) -> list[str]:
        return [self._new_name(name) for name in self._first_file.streams]

    def keep(self, positions: np.ndarray) -> None:
        self._positions = positions if self._positions is None else self._positions[positions]
        self.tags = _ChosenTags(self.reader.tags, self._positions)

    def follow(self, leader: Side, is_listed: bool, wanted: Collection[str] | None) -> None:
        """
        Give the sequences at the positions that their tags have in the side that decides.

        :param is_listed: whether the user has listed the wanted tags, and so vouches for them
        :param wanted: if not all of the leader's sequences can come in an epoch, the tags of those that can
        """
        leading, tags = leader.reader.tags[:], self.reader.tags[:]
        if np.array_equal(leading, tags):
            self._positions = leader._positions  # This needs no search, and is right even where tags repeat.
            return
        if not is_listed:
            check_numbering([(leader.path, leading), (self.path, tags)], "list the wanted tags in a segment_file")
        chosen = leading if leader._positions is None else leading[leader._positions]
        self._positions = joined_positions(leader.reader.origin, chosen, self.reader.origin, tags, wanted)

    def cache_bytes(self, name: str) -> int:
        return self.reader.cache_bytes(self._stored_names[name])

    def key(self, name: str, cached: bool, as_nextgen: bool) -> KeyReader:
        """``as_nextgen`` says that the dataset stands in for a ``NextGenHDFDataset``."""
        stored = self._stored_names[name]
        stream = self.reader.streams[stored].renamed(name)
        if stream.has_time_axis or isinstance(stream, StringStream):
            lengths = self.reader.lengths(stored, compact=True)
        else:
            lengths = np.broadcast_to(np.int64(stream.stored_rows()[0]), len(self.reader))
        key = KeyReader(stream, lengths, self.reader.reader_of(stored, cached=cached))
        if isinstance(stream, EncodedAudioStream):
            key = key._replace(read_encoded=self._rearranged(self.reader.stored_reader_of(stored)))

        has_flat_layout = self._first_file.has_flat_layout
        if as_nextgen or not has_flat_layout:
            key = _expanded(key)
        if self._first_file.description is None and has_flat_layout:
            # HDFDataset reports what another writer has declared, even where that is only a placeholder.
            column = self._first_file.columns[stored]
            key = key._replace(declared=(column.declared[0], key.stream.declared_size()[1]), labels=column.labels)
        if self._positions is None:
            return key
        return key._replace(lengths=key.lengths[self._positions], read=self._rearranged(key.read))

    def _rearranged(self, read: Callable[[int], Any]) -> Callable[[int], Any]:
        if self._positions is None:
            return read
        position_of, path = self._positions.data, self.path  # A memoryview is much quicker to index than the array.

        def read_there(position: int) -> Any:
            if (there := position_of[position]) < 0:
                raise DataError(f"the joined {path} lacks a sequence outside seq_list_filter_file; ask only for those")
            return read(there)

        return read_there

    def _new_name(self, stored_name: str) -> str:
        return self.options.rename_streams.get(stored_name, stored_name)


def _expanded(key: KeyReader) -> KeyReader:
    """Return the key as ``NextGenHDFDataset`` gives it. That changes segment alignments, which come frame by frame."""
    stream, read = key.stream, key.read
    if stream.expanded() is stream:
        return key

    def read_expanded(position: int) -> np.ndarray:
        return stream.expand(read(position))

    lengths = np.array([len(read_expanded(position)) for position in range(len(key.lengths))], np.int64)
    return KeyReader(stream.expanded(), lengths, read_expanded)
