"""Parallel text files, one sequence per line."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Iterator, Sequence

import numpy as np

from ...errors import DataError
from ...streams.block import Block
from ...support.arrays import split_by_size
from ...support.files import AnyPath, TextFile, as_list, path_of, read_beside_text
from ..base import BlockSource
from ..fairseq import read_tags_or_manifest
from ..index import PER_SEQUENCE, Index, Scan
from .columns import ColumnScan, TextColumn
from .line_file import LineFile
from .lines import Lines
from .parsers import LineParser
from .vocabulary import Vocabulary

_BLOCK_BYTES = 2**18
"""This much text of each file is parsed at once, so that the arrays of its tokens stay in the processor's cache."""
_LINES_AT_ONCE = 2**16


@dataclass(frozen=True)
class TextIndex(Index):
    """The line of each sequence, and a file and a parser for each column."""

    numbers: np.ndarray = field(metadata=PER_SEQUENCE)
    """Counted from 0."""
    files: list[LineFile]
    parsers: list[LineParser]


class TextSource(BlockSource[TextIndex]):
    """Parallel text files. Line i of every file belongs to sequence i, and an empty line is an empty sequence."""

    def __init__(
        self, columns: TextColumn | Sequence[TextColumn], *, tags: AnyPath | None = None, encoding: str = "utf-8"
    ) -> None:
        """
        :param columns: a :class:`Tokens`, :class:`FactoredTokens`, :class:`Numbers` or :class:`Subwords` per file
        :param tags: a file with one tag per line, or fairseq's ``.tsv`` file; by default ``line-0``, ``line-1``, ...
        :param encoding: of the text files; also of the tags and the vocabularies, where those are not UTF-8
        """
        self.columns: list[TextColumn] = as_list(columns)
        self.tags = tags
        self.encoding = encoding
        if not self.columns or not all(isinstance(column, TextColumn) for column in self.columns):
            raise DataError(f"expected one or more columns such as Tokens('source', text, vocab), got {columns!r}")

    def stream_names(self) -> list[str]:
        """Return the names of all columns' streams."""
        return [name for column in self.columns for name in column.stream_names()]

    def index(self, scan: Scan) -> TextIndex:
        """
        Find the lines of each file, and read the tags and the vocabularies.

        :param scan: takes all these files
        """
        texts = [self._text_of(scan.declare(column.path)) for column in self.columns]
        files = [LineFile(text, os.path.join(scan.workdir, str(number))) for number, text in enumerate(texts)]
        counts = {file.path: len(file) for file in files}
        if self.tags is None:
            tags = _line_tags(len(files[0]))
        else:
            tags = read_beside_text(read_tags_or_manifest, scan.declare(self.tags), self.encoding)
            counts[path_of(self.tags)] = len(tags)
        if set(counts.values()) != {len(files[0])}:
            remarks = {file.path: " (its last line is blank)" for file in files if _ends_in_a_blank_line(file)}
            listing = ", ".join(f"{path} has {count}{remarks.get(path, '')}" for path, count in counts.items())
            raise DataError(
                f"the line counts differ: {listing}; give each file one line per sequence (blank ones count)"
            )
        if not len(tags):
            raise DataError(f"{files[0].path} is empty; pass a file with one sequence per line")

        numbers = np.arange(len(tags))
        vocabularies: dict[object, Vocabulary] = {}
        parsers = []
        for column, text, file in zip(self.columns, texts, files):
            first_line = _read(file, numbers[:1], file.ranges(numbers[:1]))
            parsers.append(column.parser(ColumnScan(scan, text.encoding, first_line, vocabularies)))
        streams = [stream for parser in parsers for stream in parser.streams]
        return TextIndex(", ".join(counts), streams, tags, numbers, files, parsers)

    def blocks(self, index: TextIndex) -> Iterator[Block]:
        """
        Read and parse the lines of one shard.

        :param index: holds their numbers
        """
        for parser in index.parsers:
            parser.restart()
        for start in range(0, len(index.numbers), _LINES_AT_ONCE):
            numbers = index.numbers[start : start + _LINES_AT_ONCE]
            ranges = [file.ranges(numbers) for file in index.files]
            sizes = np.max([stops - starts for starts, stops in map(np.transpose, ranges)], axis=0)
            for part in split_by_size(sizes, _BLOCK_BYTES):
                block = Block({})
                for file, file_ranges, parser in zip(index.files, ranges, index.parsers):
                    _add_column(block, parser, _read(file, numbers[part], file_ranges[part]))
                yield block

    def _text_of(self, path: AnyPath) -> TextFile:
        return path if isinstance(path, TextFile) else TextFile(path_of(path), self.encoding)


def _read(file: LineFile, numbers: np.ndarray, ranges: np.ndarray) -> Lines:
    return Lines(file.read(ranges), lambda position: f"{file.path}, line {numbers[position] + 1}")


def _ends_in_a_blank_line(file: LineFile) -> bool:
    return len(file) > 0 and not file.read(file.ranges(np.array([len(file) - 1]))).strip()


def _add_column(block: Block, parser: LineParser, lines: Lines) -> None:
    rows = parser.parse(lines)
    for stream, values in zip(parser.streams, rows):
        block.data[stream.name] = values
    block.notes.update(lines.notes)
    block.notes[f"stream {parser.streams[0].name!r}: empty lines"] = int(np.count_nonzero(rows[0].lengths == 0))


def _line_tags(count: int) -> np.ndarray:
    """Return ``line-0``, ``line-1``, ... as tags. Writing the digits a column at a time needs no object per tag."""
    prefix = b"line-"
    num_digits = len(str(max(count - 1, 0)))
    characters = np.zeros((count, len(prefix) + num_digits), np.uint8)
    characters[:, : len(prefix)] = list(prefix)
    start = 0
    for size in range(1, num_digits + 1):  # The numbers from start to stop have this many digits.
        stop = min(10**size, count)
        numbers = np.arange(start, stop)
        for column in reversed(range(len(prefix), len(prefix) + size)):
            numbers, digits = np.divmod(numbers, 10)
            characters[start:stop, column] = digits + ord("0")
        start = stop
    return characters.view(f"S{characters.shape[1]}").reshape(count)
