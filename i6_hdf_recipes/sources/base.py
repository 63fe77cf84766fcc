"""What a source is: something that knows its tags, and reads the sequences that it is asked for."""

from __future__ import annotations

import abc
import itertools
from collections import Counter
from typing import Any, Generic, Iterable, Iterator, Mapping, Sequence, TypeVar

from ..errors import DataError
from ..streams import Stream
from ..streams.block import Block, Excluded
from ..support.files import AnyPath, as_list
from ..support.hashing import HashedByArguments, is_our_class
from ..support.tags import pack_tags, unpack_tags
from .gather import SequenceData, blocks_from_sequences
from .index import Index, Scan
from .locations import LocatedIndex, Locations

_IndexT = TypeVar("_IndexT", bound=Index)


class BlockSource(HashedByArguments, abc.ABC, Generic[_IndexT]):
    """
    What the pipeline asks of a source. Write a :class:`Source`, unless a benchmark shows that its Python object for
    each tag costs too much, as with a hundred million lines.

    The constructor only keeps its arguments. :meth:`index` scans the input once per dump, and :meth:`blocks` reads
    one shard. The other methods describe the source while a graph is built, so they open no file.
    """

    @abc.abstractmethod
    def index(self, scan: Scan) -> _IndexT:
        """List the sequences, and load all that the shards need from small files, such as a vocabulary."""

    @abc.abstractmethod
    def blocks(self, index: _IndexT) -> Iterator[Block]:
        """Read the sequences of one shard's part of the index, in its order."""

    def stream_names(self) -> list[str] | None:
        """Return the names of the streams, or None if they are not known without reading a file."""
        return None

    def default_num_shards(self) -> int:
        """Return how many shards suit this input if the user names no number."""
        return 1

    def default_rqmt(self) -> dict[str, float]:
        """Return where a job's default ``rqmt`` must be larger than usual for this source, such as ``{"mem": 6}``."""
        return {}

    def write_task_rqmt(self) -> dict[str, Any]:
        """Return what a job's write tasks need on top of its ``rqmt``, such as ``{"gpu": 1}``."""
        return {}

    def runs_outside_code(self) -> bool:
        """
        Say whether code or files that the source cannot declare decide its values, as with a RETURNN config.

        Outside Sisyphus, such a dump keeps no shard of an earlier run unchecked. Users' functions and classes among
        the arguments are noticed without this.
        """
        return False


class Source(BlockSource[Index]):
    """The base for a source of your own. It reads one sequence at a time, and its constructor opens no file."""

    def streams(self) -> Sequence[Stream] | None:
        """Return the streams of each sequence. By default they are learned from the first sequence."""
        return None

    @abc.abstractmethod
    def tags(self) -> Iterable[str]:
        """Return all tags in the source's own order, or a mapping from each to any picklable location. It runs once."""

    @abc.abstractmethod
    def read(self, tags: Any) -> Iterable[SequenceData | None] | Iterable[Block]:
        """
        Yield for each tag in turn an array or list for every stream, or None to leave the sequence out.

        :param tags: those of one shard, as a list, or as their part of the mapping that :meth:`tags` returned
        """

    def declared_inputs(self) -> Sequence[AnyPath]:
        """Return the files that the source reads. A dump stops if one of them changes, and never overwrites one."""
        return []

    def index(self, scan: Scan) -> Index:
        for path in as_list(self.declared_inputs()):
            scan.declare(path)
        name = type(self).__name__
        with scan.as_current():
            # The class is asked, since some of our sources keep an argument under the name of such a method.
            streams, tags = type(self).streams(self), type(self).tags(self)
            if streams is not None:
                streams = as_list(streams)
                if not all(isinstance(stream, Stream) for stream in streams):
                    raise DataError(f"{name}.streams() gave {streams}; return streams such as DenseStream('x', dim=40)")
            if not isinstance(tags, Mapping):
                return Index(name, streams, pack_tags(tags, name))
            locations = tags if isinstance(tags, Locations) else Locations(tags.items(), origin=name)
        locations.streams = locations.streams or streams
        if not is_our_class(type(self)):
            locations.check_picklable()
        return locations.as_index()

    def blocks(self, index: Index) -> Iterator[Block]:
        part = index.as_locations() if isinstance(index, LocatedIndex) else list(unpack_tags(index.tags))
        notes: Counter[str] = part.notes if isinstance(part, Locations) else Counter()
        if not isinstance(result := self.read(part), Iterable):
            raise DataError(f"{index.origin}: read() gave {result!r}; let it yield a dict for each tag")
        items: Iterator[Any] = iter(result)
        first = list(itertools.islice(items, 1))
        items = itertools.chain(first, items)
        if first and isinstance(first[0], Block):  # Our quickest sources decode many sequences at once.
            for block in items:
                block.notes.update(notes)
                notes.clear()
                yield block
            return
        # The extra tag lets a surplus sequence through, so that the pipeline can report it.
        tags = itertools.chain(unpack_tags(index.tags), ["(none)"])
        left_out = Excluded(f"left out by {index.origin}")
        sequences = ((tag, left_out if data is None else data) for tag, data in zip(tags, items))
        yield from blocks_from_sequences(index.origin, index.streams, sequences, notes)


def check_methods_are_not_hidden(source: BlockSource[Any]) -> None:
    """Refuse a source whose constructor has stored a value under the name of a method that the pipeline calls."""
    methods = ["index", "blocks", "default_num_shards"]
    if next(filter(is_our_class, type(source).__mro__)) is Source:  # Ours keep such names, which job ids hold.
        methods += ["streams", "tags", "read"]
    for name in methods:
        if name in vars(source) and not callable(vars(source)[name]):
            raise DataError(
                f"{type(source).__name__} sets self.{name}, which hides its method {name}(); "
                "give that argument and attribute another name"
            )


def stream_names_of(source: BlockSource[Any]) -> list[str] | None:
    """Ask the class, because that method is optional, and a user may keep an attribute of the same name."""
    return type(source).stream_names(source)
