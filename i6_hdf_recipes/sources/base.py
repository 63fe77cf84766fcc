"""What a source is: something that knows streams and tags, and reads the sequences asked for."""

from __future__ import annotations

__all__ = ["Block", "BlockSource", "Index", "Source", "blocks_from_sequences"]

import abc
import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..errors import DataError
from ..hdf.write.writer import convert_sequence
from ..streams import Stream
from ..support.arrays import Ragged
from ..support.hashing import HashedByArguments
from ..support.tags import pack_tags, unpack_tags

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

BLOCK_BYTES = 2**21


@dataclass
class Index:
    """What a source holds and where. It is made once per dump, cut into shards, and pickled for their tasks."""

    origin: str
    """Names the source in messages."""
    streams: list[Stream]
    tags: np.ndarray
    """From :func:`pack_tags`."""
    locations: np.ndarray
    """One row per tag, for the source's own use."""
    context: Any = None
    """For the source's own use. Every shard gets all of it."""
    files: list[str] = field(default_factory=list)
    """Input files that the source's arguments do not name. A dump is not resumed if they have changed."""
    excluded: dict[str, str] = field(default_factory=dict)
    """Tags that are there but can never be dumped, with the reason."""

    def select(self, tags: np.ndarray, rows: np.ndarray) -> Index:
        """The part for one shard, whose tags are at these rows."""
        return dataclasses.replace(self, tags=tags, locations=self.locations[rows], files=[], excluded={})


@dataclass
class Block:
    """Some consecutive sequences."""

    data: dict[str, Ragged]
    excluded: dict[int, str] = field(default_factory=dict)
    """By position in the block, the reason to leave a sequence out. It may have any length in ``data``."""
    notes: Counter[str] = field(default_factory=Counter)
    """Counts for the report."""

    def __len__(self) -> int:
        return len(next(iter(self.data.values())).lengths)

    def sequences(self, streams: Sequence[Stream]) -> Iterator[dict[str, np.ndarray] | str]:
        """Each sequence as the reader would give it, or the reason why it is left out."""
        for position, arrays in enumerate(zip(*(self.data[stream.name].split() for stream in streams))):
            yield self.excluded.get(position) or {
                stream.name: rows if stream.has_time_axis else rows[0, ...] for stream, rows in zip(streams, arrays)
            }


class BlockSource(HashedByArguments, abc.ABC):
    """The interface of the pipeline, made for speed. :class:`Source` is the easier one to implement."""

    @abc.abstractmethod
    def index(self, workdir: str, wanted: np.ndarray | None) -> Index:
        """
        :param workdir: an empty folder that all shards can read, and that lasts until they are written
        :param wanted: the tags that the dump asks for, if they are known yet; only a hint
        """

    @abc.abstractmethod
    def blocks(self, index: Index) -> Iterator[Block]:
        """Read the sequences of ``index.tags``, in that order."""

    def stream_names(self) -> list[str] | None:
        """The names of the streams, if they are known without reading a file."""
        return None

    def default_num_shards(self) -> int:
        return 1


class Source(BlockSource):
    """A source that reads one sequence at a time. Its constructor only keeps its arguments, and opens no file."""

    @abc.abstractmethod
    def streams(self) -> Sequence[Stream]:
        """The streams of each sequence."""

    @abc.abstractmethod
    def tags(self) -> Iterable[str]:
        """All tags, in the source's own order."""

    @abc.abstractmethod
    def read(self, tags: Sequence[str]) -> Iterable[Mapping[str, ArrayLike] | None]:
        """For each tag in turn, an array or list for every stream; or None to leave the sequence out."""

    def index(self, workdir: str, wanted: np.ndarray | None) -> Index:
        tags = pack_tags(self.tags(), type(self).__name__)
        return Index(type(self).__name__, list(self.streams()), tags, np.empty((len(tags), 0)))

    def blocks(self, index: Index) -> Iterator[Block]:
        tags = list(unpack_tags(index.tags))
        reason = f"left out by {type(self).__name__}"
        sequences = (reason if data is None else data for data in self.read(tags))
        return blocks_from_sequences(index.origin, index.streams, zip(itertools.chain(tags, ["(none)"]), sequences))


def blocks_from_sequences(
    origin: str, streams: Sequence[Stream], sequences: Iterable[tuple[str, Mapping[str, ArrayLike] | str]]
) -> Iterator[Block]:
    """Check and gather pairs of tag and data. A string in place of the data is the reason to leave it out."""
    nothing = [np.empty((0, *stream.shape), stream.dtype) for stream in streams]
    pairs = iter(sequences)
    while True:
        buffers = [bytearray() for _ in streams]  # Copying at once lets a source reuse its arrays.
        lengths: list[list[int]] = []
        excluded, size = {}, 0
        for tag, data in pairs:
            if isinstance(data, str):
                excluded[len(lengths)], arrays = data, nothing
            else:
                try:
                    arrays = convert_sequence(streams, tag, data)
                except DataError as error:
                    raise DataError(f"{origin}: {error}") from None
            for buffer, rows in zip(buffers, arrays):
                buffer += rows.tobytes()
                size += rows.nbytes + 100
            lengths.append([len(rows) for rows in arrays])
            if size >= BLOCK_BYTES:
                break
        if not lengths:
            return
        columns = zip(streams, buffers, np.array(lengths, np.int64).T)
        yield Block(
            {s.name: Ragged(np.frombuffer(b, s.dtype).reshape(-1, *s.shape), n) for s, b, n in columns}, excluded
        )
