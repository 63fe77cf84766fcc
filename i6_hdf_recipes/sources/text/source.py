"""Parallel text files, one sequence per line."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Iterator, Sequence

import numpy as np

from ...errors import DataError
from ...streams.block import Block
from ...support.files import AnyPath, as_list, path_of, read_beside_text, with_encoding
from ..base import BlockSource
from ..fairseq import read_tags_or_manifest
from ..index import PER_SEQUENCE, Index, Scan
from .blocks import parsed_blocks
from .columns import TextColumn
from .line_file import LineFile
from .parsers import LineParser


@dataclass(frozen=True)
class LineIndex(Index):
    """A line's number is all its location. As :class:`Locations`, a hundred million would take 30 GB."""

    numbers: np.ndarray = field(metadata=PER_SEQUENCE)
    columns: list[tuple[LineFile, LineParser]]


class TextSource(BlockSource[LineIndex]):
    """Parallel text files. Line i of every column belongs to sequence i, and an empty line is an empty sequence."""

    def __init__(
        self,
        columns: TextColumn | Sequence[TextColumn],
        *,
        tags: AnyPath | None = None,
        encoding: str = "utf-8",
        skip_empty: bool = False,
    ) -> None:
        """
        :param columns: each a :class:`Tokens`, :class:`FactoredTokens`, :class:`Subwords`, :class:`Strings` or
            :class:`Numbers`
        :param tags: a file with one tag per line, or fairseq's ``.tsv`` file; by default ``line-0``, ``line-1``, ...
        :param encoding: of the text files; also of the tags and the vocabularies, where those are not UTF-8
        :param skip_empty: number the lines without the empty ones, and read them, as ``LmDataset`` does
        """
        self.columns: list[TextColumn] = as_list(columns)
        self.tags = tags
        self.encoding = encoding
        self.skip_empty = skip_empty
        if not self.columns or not all(isinstance(column, TextColumn) for column in self.columns):
            raise DataError(f"expected one or more columns such as Tokens('source', text, vocab), got {columns!r}")

    def stream_names(self) -> list[str]:
        return [name for column in self.columns for name in column.stream_names()]

    def default_rqmt(self) -> dict[str, Any]:
        return {"mem": 6}

    def index(self, scan: Scan) -> LineIndex:
        files: list[LineFile] = []
        parsers = []
        for number, column in enumerate(self.columns):
            paths = [with_encoding(scan.declare(path), self.encoding) for path in as_list(column.path)]
            file = LineFile(paths, os.path.join(scan.workdir, str(number)), self.skip_empty)
            if not len(file):
                raise DataError(f"{file.name} is empty; pass a file with one sequence per line")
            if files:
                _check_parallel(files[0], file)
            files.append(file)
            parsers.append(column.parser(file, scan))
        scan.notes["empty lines, which were skipped"] += len(files[0].skipped)
        names = [file.name for file in files] + ([] if self.tags is None else [path_of(self.tags)])
        streams = [stream for parser in parsers for stream in parser.streams]
        tags = self._tags_of(files[0], scan)
        numbers = np.arange(len(tags), dtype=np.min_scalar_type(len(tags)))
        return LineIndex(", ".join(dict.fromkeys(names)), streams, tags, numbers, list(zip(files, parsers)))

    def blocks(self, index: LineIndex) -> Iterator[Block]:
        return parsed_blocks(index.numbers, index.columns, "lines", lambda file, row: file.place_of(index.numbers[row]))

    def _tags_of(self, file: LineFile, scan: Scan) -> np.ndarray:
        if self.tags is None:
            return _line_tags(len(file))
        tags = read_beside_text(read_tags_or_manifest, scan.declare(self.tags), self.encoding)
        if len(file.skipped) and len(tags) == len(file) + len(file.skipped):  # The empty lines have tags too.
            return np.delete(tags, file.skipped)
        if len(tags) != len(file):
            raise _unequal(_described(file), f"{path_of(self.tags)} has {len(tags)}")
        return tags


def _check_parallel(first: LineFile, other: LineFile) -> None:
    for file, beside in (first, other), (other, first):
        lone = np.setdiff1d(file.skipped, beside.skipped, assume_unique=True)[:1]
        below = lone - file.skipped.searchsorted(lone)  # This is the number of the next line that is kept.
        if len(lone) and below[0] < len(file):  # Empty lines at the end shift nothing.
            raise DataError(
                f"{file.place_of(below[0])} follows an empty line that {beside.name} does not have, so skipping it "
                "would shift the pairs; remove that pair, or leave out skip_empty"
            )
    if len(first) != len(other):
        raise _unequal(_described(first), _described(other))
    if len(first.parts) == len(other.parts):  # The totals would hide that one file is a line short, and the next long.
        for ours, theirs in zip(first.parts, other.parts):
            if ours.num_lines != theirs.num_lines:
                raise _unequal(f"{ours.name} has {ours.num_lines}", f"{theirs.name} has {theirs.num_lines}")


def _described(file: LineFile) -> str:
    remark = "" if file.line(len(file) - 1).strip() else " (its last line is blank)"
    return f"{file.name} has {len(file)}{remark}"


def _unequal(first: str, other: str) -> DataError:
    return DataError(f"the line counts differ: {first}, {other}; give each file one line per sequence")


def _line_tags(count: int) -> np.ndarray:
    """Return ``line-0``, ``line-1``, ... as tags. Writing the digits a column at a time needs no object per tag."""
    prefix = b"line-"
    num_digits = len(str(max(count - 1, 0)))
    characters = np.zeros((count, len(prefix) + num_digits), np.uint8)
    characters[:, : len(prefix)] = list(prefix)
    start = 0
    for size in range(1, num_digits + 1):  # The numbers from start to stop have this many digits.
        stop = min(10**size, count)
        numbers = np.arange(start, stop, dtype=np.min_scalar_type(count))
        for column in reversed(range(len(prefix), len(prefix) + size)):
            numbers, digits = np.divmod(numbers, 10)
            characters[start:stop, column] = digits + ord("0")
        start = stop
    return characters.view(f"S{characters.shape[1]}").reshape(count)
