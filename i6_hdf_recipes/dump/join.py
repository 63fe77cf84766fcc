"""Joins the blocks of several sources, which need not be of the same size."""

from __future__ import annotations

from collections import Counter
from typing import Any, Generator, Iterator, Sequence

import numpy as np

from ..errors import DataError
from ..sources.base import BlockSource
from ..sources.index import Index
from ..streams import Stream
from ..streams.block import Block
from ..support.arrays import Ragged, offsets_of


class JoinedSources:
    """Reads one shard from all sources side by side. Iterating gives checked blocks, each with its tags."""

    def __init__(self, sources: Sequence[BlockSource[Any]], indices: Sequence[Index]) -> None:
        self._tags = indices[0].tags
        self._cursors = [_Cursor(source, index) for source, index in zip(sources, indices)]

    def streams(self) -> list[Stream]:
        """Return the streams of all sources. One that learns them from its first sequence reads that now."""
        return [stream for cursor in self._cursors for stream in cursor.streams()]

    def __iter__(self) -> Iterator[tuple[np.ndarray, Block]]:
        done = 0
        while done < len(self._tags):
            count = min(cursor.available() for cursor in self._cursors)
            joined = Block({})
            for cursor in self._cursors:
                cursor.move_into(joined, count)
            yield self._tags[done : done + count], joined
            done += count
        for cursor in self._cursors:
            cursor.check_end()

    def close(self) -> None:
        """Let the sources close their files and end their processes, also if they were not read to the end."""
        for cursor in self._cursors:
            if isinstance(cursor.blocks, Generator):
                cursor.blocks.close()


class _Cursor:
    def __init__(self, source: BlockSource[Any], index: Index) -> None:
        self._index = index
        self._streams = index.streams
        self.blocks = iter(source.blocks(index))
        self._block = Block({})
        self._offsets: dict[str, np.ndarray] = {}
        self._num_loaded = 0  # sequences in all blocks so far
        self._size = self._used = 0  # sequences in the current block

    def streams(self) -> list[Stream]:
        if self._streams is None:
            self.available()
        return self._streams or []

    def available(self) -> int:
        """Return how many sequences can be handed out at once. Load a block if the current one is used up."""
        while self._used == self._size:
            self._load()
        return self._size - self._used

    def move_into(self, joined: Block, count: int) -> None:
        """Put the next sequences into a block that is shared with the other sources."""
        start, stop = self._used, self._used + count
        for name, (values, lengths) in self._block.data.items():
            offsets = self._offsets[name]
            joined.data[name] = Ragged(values[offsets[start] : offsets[stop]], lengths[start:stop])
        if self._block.excluded:  # Most blocks have none, and are spared the loop.
            for position in range(start, stop):
                if position in self._block.excluded:
                    joined.excluded.setdefault(position - start, self._block.excluded[position])
        joined.notes.update(self._block.notes)
        self._block.notes = Counter()  # They count once, with the first portion.
        self._used = stop

    def check_end(self) -> None:
        if any(map(len, self.blocks)):
            raise self._miscount("more")

    def _load(self) -> None:
        block = next(self.blocks, None)
        tags = self._index.tags[self._num_loaded :]
        if block is None:
            raise self._miscount("fewer")
        if len(block) > len(tags):
            raise self._miscount("more")
        if self._streams is None:
            self._streams = list(block.streams or ())
        self._block = block.checked(self._streams, self._index.origin, tags)
        self._offsets = {name: offsets_of(rows.lengths) for name, rows in self._block.data.items()}
        self._size, self._used = len(block), 0
        self._num_loaded += len(block)

    def _miscount(self, how: str) -> DataError:
        count = len(self._index.tags)
        return DataError(
            f"{self._index.origin} gave {how} sequences than the {count} asked for; yield one for each tag"
        )
