"""Turns chosen lines of some files into blocks, with a parser for each file."""

from __future__ import annotations

import functools
from typing import Callable, Iterator, Sequence

import numpy as np

from ...streams.block import Block
from ...support.arrays import Ragged, split_by_size
from .line_file import LineFile
from .lines import Lines
from .parsers import LineParser

_BLOCK_BYTES = 2**18
"""This much text of each file is parsed at once, so that the arrays of its tokens stay in the processor's cache."""
_LINES_AT_ONCE = 2**16


def parsed_blocks(
    numbers: np.ndarray, columns: Sequence[tuple[LineFile, LineParser]], noun: str, place_of: Callable[..., str]
) -> Iterator[Block]:
    """Parse the lines with these numbers. The report calls them ``noun``; ``place_of(file, position)`` names one."""
    for _, parser in columns:
        parser.restart()
    for start in range(0, len(numbers), _LINES_AT_ONCE):
        chosen = numbers[start : start + _LINES_AT_ONCE]
        ranges = [file.ranges(chosen) for file, _ in columns]
        sizes = np.max([stops - starts for starts, stops in map(np.transpose, ranges)], axis=0)
        for part in split_by_size(sizes, _BLOCK_BYTES):
            block = Block({})
            for (file, parser), file_ranges in zip(columns, ranges):
                text = file.read(chosen[part], file_ranges[part])
                lines = Lines(text, functools.partial(place_of, file), start + part.start, block.notes)
                for stream, rows in zip(parser.streams, parser.parse(lines)):
                    block.data[stream.name] = rows if parser.end_id is None else _with_end(rows, parser.end_id)
                block.notes[f"stream {parser.streams[0].name!r}: empty {noun}"] = int(np.sum(rows.lengths == 0))
            yield block


def _with_end(rows: Ragged, end_id: int) -> Ragged:
    return Ragged(np.insert(rows.values, rows.lengths.cumsum(), end_id), rows.lengths + 1)
