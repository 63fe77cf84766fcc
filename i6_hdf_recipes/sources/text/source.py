"""Parallel text files, one sequence per line."""

from __future__ import annotations

__all__ = ["TextSource"]

import os
from typing import Iterator, Sequence

import numpy as np

from ...errors import DataError
from ...streams.block import Block
from ...support.arrays import split_by_size
from ...support.files import AnyPath, as_list, path_of
from ...support.tags import read_tags
from ..base import BlockSource
from ..index import Scan
from ..untyped import UntypedIndex as Index
from .columns import TextColumn
from .lines import LineFile

_BLOCK_BYTES = 2**17


class TextSource(BlockSource):
    """Line i of every file belongs to sequence i. An empty line is an empty sequence."""

    def __init__(
        self, columns: TextColumn | Sequence[TextColumn], *, tags: AnyPath | None = None, encoding: str = "utf-8"
    ) -> None:
        """
        :param columns: a :class:`Tokens`, :class:`FactoredTokens`, :class:`Numbers` or :class:`Subwords` per file
        :param tags: a file with one tag per line; by default ``line-0``, ``line-1``, ...
        :param encoding: of the text files
        """
        self.columns: list[TextColumn] = as_list(columns)
        self.tags = tags
        self.encoding = encoding
        if not self.columns or not all(isinstance(column, TextColumn) for column in self.columns):
            raise DataError(f"expected one or more columns such as Tokens('source', text, vocab), got {columns!r}")

    def stream_names(self) -> list[str]:
        return [name for column in self.columns for name in column.stream_names()]

    def index(self, scan: Scan) -> Index:
        files = [
            LineFile(path_of(column.path), self.encoding, os.path.join(scan.workdir, str(number)))
            for number, column in enumerate(self.columns)
        ]
        count, counts = len(files[0]), {file.path: len(file) for file in files}
        if self.tags is None:
            tags = _line_tags(count)
        else:
            tags = read_tags(self.tags)
            counts[path_of(self.tags)] = len(tags)
        if set(counts.values()) != {count}:
            listing = ", ".join(f"{path} has {lines}" for path, lines in counts.items())
            raise DataError(
                f"the line counts differ: {listing}; give each file one line per sequence (blank ones count)"
            )
        if not count:
            raise DataError(f"{files[0].path} is empty; pass a file with one sequence per line")
        first = np.zeros(1, np.int64)
        streams = [stream for column, file in zip(self.columns, files) for stream in column.load(file.read(first))[0]]
        return Index(", ".join(counts), streams, tags, np.arange(count), files)

    def blocks(self, index: Index) -> Iterator[Block]:
        files: list[LineFile] = index.context
        parsers = [column.load(file.read(np.zeros(1, np.int64)))[1] for column, file in zip(self.columns, files)]
        for start in range(0, len(index.tags), 2**16):
            numbers = index.locations[start : start + 2**16]
            sizes = np.maximum.reduce([file.offsets()[numbers + 1] - file.offsets()[numbers] for file in files])
            for part in split_by_size(sizes, _BLOCK_BYTES):
                block = Block({})
                for column, file, parse in zip(self.columns, files, parsers):
                    lines = file.read(numbers[part])
                    block.data.update(zip(column.stream_names(), parse(lines)))
                    block.notes.update(lines.notes)
                    name = column.stream_names()[0]
                    block.notes[f"stream {name!r}: empty lines"] = int(np.count_nonzero(block.data[name].lengths == 0))
                yield block


def _line_tags(count: int) -> np.ndarray:
    return np.fromiter(map(b"line-%d".__mod__, range(count)), f"S{len(f'line-{count}')}", count)
