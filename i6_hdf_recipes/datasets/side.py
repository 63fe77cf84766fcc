"""One side of a ``FastHDFDataset``'s join: some HDF files, the streams chosen from them, and their new names."""

from __future__ import annotations

import math
from typing import Any, Callable, Collection, Mapping, NamedTuple, Sequence

import numpy as np
from returnn.util.basic import cf

from ..errors import DataError, accents_hint
from ..hdf.layout import column_order
from ..hdf.read.reader import HDFReader
from ..streams import EncodedAudioStream, StringStream
from ..streams.audio import float_samples
from ..support.files import as_list
from ..support.numbering import check_numbering
from ..support.tag_search import TagLookup
from ..support.tags import unpack_tags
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
            paths = [cf(path) for path in paths]
        streams = None if given.get("streams") is None else as_list(given["streams"])
        return cls(paths, streams, dict(renames), given.get("restore_shapes", restore_shapes))


class CacheBudget:
    """The bytes that all sides of a dataset together may spend on holding streams; negative for no limit."""

    def __init__(self, size: int) -> None:
        self._free = math.inf if size < 0 else size

    def take(self, size: int) -> bool:
        if size > self._free:
            return False
        self._free -= size
        return True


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

    # Which sequences the dataset has. A training holds none of their tags.

    def __len__(self) -> int:
        return len(self.reader if self._positions is None else self._positions)

    def tag(self, position: int) -> str:
        return self.reader.tag(position if self._positions is None else self._positions.item(position))

    def packed_tags(self) -> np.ndarray:
        tags: np.ndarray = self.reader.tags[:]
        return tags if self._positions is None else tags[self._positions]

    def keep(self, positions: np.ndarray) -> None:
        """Keep only these of the present sequences, in this order."""
        self._positions = positions if self._positions is None else self._positions[positions]

    def follow(self, leader: Side, is_listed: bool, wanted: Collection[str] | None) -> None:
        """
        Give the sequences at the positions that their tags have in the side that decides.

        :param is_listed: whether the user has listed the wanted tags, and so vouches for them
        :param wanted: if not all of the leader's sequences can come in an epoch, the tags of those that can
        """
        tags = self.reader.tags[:]
        if len(tags) == len(leader.reader) and np.array_equal(leader.reader.tags[:], tags):
            self._positions = leader._positions
            return
        if not is_listed:
            sides = [(leader.path, leader.reader.tags[:]), (self.path, tags)]
            check_numbering(sides, "list the wanted tags in a segment_file")
        lookup, own_tags = TagLookup(tags, f"the joined {self.path}"), leader.packed_tags()
        self._positions = lookup.find_all(own_tags)
        missing = list(unpack_tags(own_tags[self._positions < 0]))
        if missing := [tag for tag in missing if wanted is None or tag in wanted]:
            hint = accents_hint(missing[0], lookup.__contains__)
            example = f"tags such as {self.reader.tag(0)!r}" if len(tags) else "no sequences"
            raise DataError(
                f"the joined {self.path} lacks {len(missing)} of the {len(own_tags)} tags, such as {missing[0]!r} of "
                f"{leader.path}{hint}; it has {example}. "
                "Dump both with the same segments, or put the one with fewer tags into files and join the other"
            )

    # Streams

    def key(self, name: str, cache: CacheBudget, as_nextgen: bool) -> KeyReader:
        """``as_nextgen`` says that the dataset stands in for a ``NextGenHDFDataset``."""
        stored = self._stored_names[name]
        read = self.reader.reader_of(stored, cached=cache.take(self.reader.cache_bytes(stored)))
        stream = self.reader.streams[stored].renamed(name)
        if stream.has_time_axis or isinstance(stream, StringStream):
            lengths = self.reader.lengths(stored, compact=True)
        else:
            lengths = np.broadcast_to(np.int64(stream.stored_rows()[0]), len(self.reader))
        key = KeyReader(stream, lengths, read)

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

    def sample_reader(self, name: str) -> Callable[[int], np.ndarray] | None:
        """Return a reader that decodes straight to floats, since int16 would round. None if nothing is encoded."""
        stream = self.reader.streams[self._stored_names[name]]
        if not isinstance(stream, EncodedAudioStream):
            return None
        read_rows = self.reader.stored_reader_of(stream.name)
        return self._rearranged(lambda position: float_samples(stream, read_rows(position)))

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
