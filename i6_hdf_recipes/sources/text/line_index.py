"""The index of sequences that are lines of files, and how a shard turns them into blocks."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Callable, Iterator

import numpy as np

from ...streams.block import Block
from ...support.arrays import Ragged, split_by_size
from ..index import PER_SEQUENCE, Index
from .line_file import LineFile
from .lines import Lines
from .parsers import LineParser

_BLOCK_BYTES = 2**18
"""This much text of each file is parsed at once, so that the arrays of its tokens stay in the processor's cache."""
_LINES_AT_ONCE = 2**16


def numbers_up_to(count: int) -> np.ndarray:
    """Return 0, 1, ... in the least memory."""
    return np.arange(count, dtype=np.min_scalar_type(count))


@dataclass(frozen=True)
class LineIndex(Index):
    """The line of each sequence, counted from 0, and a file and a parser for each column."""

    numbers: np.ndarray = field(metadata=PER_SEQUENCE)
    files: list[LineFile]
    parsers: list[LineParser]

    def blocks(self, noun: str, place_of: Callable[[LineFile, int], str]) -> Iterator[Block]:
        """Parse all lines. The report calls them ``noun``, and ``place_of`` names one by its row in this index."""
        for parser in self.parsers:
            parser.restart()
        for start in range(0, len(self.numbers), _LINES_AT_ONCE):
            numbers = self.numbers[start : start + _LINES_AT_ONCE]
            ranges = [file.ranges(numbers) for file in self.files]
            sizes = np.max([stops - starts for starts, stops in map(np.transpose, ranges)], axis=0)
            for part in split_by_size(sizes, _BLOCK_BYTES):
                block = Block({})
                for file, file_ranges, parser in zip(self.files, ranges, self.parsers):
                    text = file.read(numbers[part], file_ranges[part])
                    lines = Lines(text, functools.partial(place_of, file), start + part.start, block.notes)
                    _add_column(block, parser, lines, noun)
                yield block


def _add_column(block: Block, parser: LineParser, lines: Lines, noun: str) -> None:
    columns = parser.parse(lines)
    block.notes[f"stream {parser.streams[0].name!r}: empty {noun}"] = int(np.count_nonzero(columns[0].lengths == 0))
    for stream, rows in zip(parser.streams, columns):
        block.data[stream.name] = rows if parser.end_id is None else _with_end(rows, parser.end_id)


def _with_end(rows: Ragged, end_id: int) -> Ragged:
    return Ragged(np.insert(rows.values, rows.lengths.cumsum(), end_id), rows.lengths + 1)
