"""Joins the blocks of several sources, which need not be of the same size."""

from __future__ import annotations

__all__ = ["join_blocks"]

from collections import Counter
from typing import Iterator, Sequence

import numpy as np

from ..errors import DataError
from ..sources.base import BlockSource
from ..sources.index import Index
from ..streams import Stream
from ..streams.block import Block
from ..support.arrays import Ragged, offsets_of


def join_blocks(sources: Sequence[BlockSource], indices: Sequence[Index]) -> Iterator[tuple[np.ndarray, Block]]:
    """Checked blocks with the streams of all sources, each with its tags."""
    cursors = [_Cursor(source, index) for source, index in zip(sources, indices)]
    tags, done = indices[0].tags, 0
    while done < len(tags):
        count = min(cursor.available() for cursor in cursors)
        joined = Block({})
        for cursor in cursors:
            cursor.move_into(joined, count)
        yield tags[done : done + count], joined
        done += count
    for cursor in cursors:
        cursor.check_end()


class _Cursor:
    """Hands out the sequences of one source in any portions."""

    def __init__(self, source: BlockSource, index: Index) -> None:
        self._index = index
        self._blocks = iter(source.blocks(index))
        self._loaded = self._size = self._used = 0

    def available(self) -> int:
        while self._used == self._size:
            block = next(self._blocks, None)
            tags = self._index.tags[self._loaded :]
            if block is None or len(block) > len(tags):
                raise self._miscount("fewer" if block is None else "more")
            self._data = {s.name: self._checked(s, block.data[s.name], tags) for s in self._index.streams}
            self._offsets = {name: offsets_of(rows.lengths) for name, rows in self._data.items()}
            self._block, self._size, self._used = block, len(block), 0
            self._loaded += self._size
        return self._size - self._used

    def move_into(self, joined: Block, count: int) -> None:
        start, stop = self._used, self._used + count
        for name, (values, lengths) in self._data.items():
            offsets = self._offsets[name]
            joined.data[name] = Ragged(values[offsets[start] : offsets[stop]], lengths[start:stop])
        for position in range(start, stop) if self._block.excluded else ():
            if position in self._block.excluded:
                joined.excluded.setdefault(position - start, self._block.excluded[position])
        if self._block.notes:
            joined.notes.update(self._block.notes)
            self._block.notes = Counter()
        self._used = stop

    def check_end(self) -> None:
        if any(map(len, self._blocks)):
            raise self._miscount("more")

    def _checked(self, stream: Stream, rows: Ragged, tags: np.ndarray) -> Ragged:
        where = f"{self._index.origin}: stream {stream.name!r}"
        if rows.lengths.sum() != len(rows.values):
            raise DataError(f"{where}: the lengths of a block do not add up to its rows; mend the source")
        try:
            return Ragged(stream.checked(rows.values), rows.lengths)
        except DataError as error:
            number, problem = rows.first_fault(stream.checked) or (0, error)
            raise DataError(f"{where}, sequence {tags[number].decode()!r}: {problem}") from None

    def _miscount(self, how: str) -> DataError:
        count = len(self._index.tags)
        return DataError(
            f"{self._index.origin} gave {how} sequences than the {count} asked for; yield one for each tag"
        )
