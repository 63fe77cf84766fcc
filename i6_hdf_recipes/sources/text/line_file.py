"""Large text files, read by line number."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import itertools
import operator
import os
from typing import IO, Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError
from ...support.arrays import merged_runs
from ...support.files import (
    AnyPath,
    decoded_pieces,
    encoding_of,
    first_of,
    held_in_memory,
    line_at,
    open_input,
    path_of,
)

_LF = ord("\n")


class _Part(NamedTuple):
    name: str
    plain_path: str
    """The file itself, or a copy in UTF-8 if it is gzipped or has another encoding."""
    num_lines: int


class LineFile:
    """
    The lines of one or more files, numbered through all of them.

    Where each line starts and stops is kept in a file, so the object stays small when it is pickled for a shard.
    """

    def __init__(self, paths: Sequence[AnyPath], scratch_prefix: str, skip_empty: bool = False) -> None:
        self._ranges_path = f"{scratch_prefix}.ranges"
        self.skip_empty = skip_empty
        self.encoding = encoding_of(paths[0])
        self.parts: list[_Part] = []
        self.skipped = np.zeros(0, np.int64)
        """The numbers that the skipped lines would have had. Only the plan needs them."""
        with open(self._ranges_path, "wb") as ranges_file:
            for number, path in enumerate(paths):
                with held_in_memory(path):
                    self._add(path, f"{scratch_prefix}.{number}.text", ranges_file)
        self.name = first_of(paths)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "skipped": None}

    def __len__(self) -> int:
        return sum(part.num_lines for part in self.parts)

    def ranges(self, numbers: np.ndarray) -> np.ndarray:
        """Return (lines, 2): where each of these lines starts and stops in its file."""
        return np.memmap(self._ranges_path, np.int64, "r").view(np.ndarray).reshape(-1, 2).take(numbers, axis=0)

    def line(self, number: int) -> bytes:
        """Return one line, with an LF at its end."""
        numbers = np.array([number])
        return self.read(numbers, self.ranges(numbers))

    def read(self, numbers: np.ndarray, ranges: np.ndarray) -> bytes:
        """Return the text of one or more lines, each with an LF at its end."""
        runs = merged_runs(ranges[:, 0], ranges[:, 1] - ranges[:, 0], self._parts_of(numbers))
        pieces = []
        for owner, own_runs in itertools.groupby(runs, operator.itemgetter(0)):
            with open(self.parts[owner].plain_path, "rb", buffering=0) as file:
                for _, start, size in own_runs:
                    piece = os.pread(file.fileno(), size, start)
                    pieces.append(piece if piece.endswith(b"\n") else piece + b"\n")
        text = b"".join(pieces)
        if np.count_nonzero(np.frombuffer(text, np.uint8) == _LF) != len(ranges):
            raise DataError(f"{self.name} was changed during the dump; start again")
        if b"\xef" in text:  # Files that were joined with cat have a BOM in their middle.
            text = (b"\n" + text).replace(b"\n" + codecs.BOM_UTF8, b"\n")[1:]
        return text.replace(b"\r\n", b"\n") if b"\r" in text else text

    def place_of(self, number: int) -> str:
        """Name a line for a message, as in "train.de, line 7". Skipped lines count here, as they do in an editor."""
        numbers = np.array([number])
        part = self.parts[self._parts_of(numbers)[0]]
        return f"{part.name}, line {line_at(part.plain_path, self.ranges(numbers)[0, 0])}"

    def _parts_of(self, numbers: np.ndarray) -> np.ndarray:
        return np.cumsum([part.num_lines for part in self.parts]).searchsorted(numbers, side="right")

    def _add(self, path: AnyPath, copy_path: str, ranges_file: IO[bytes]) -> None:
        name = path_of(path)
        with open_input(path) as file:
            is_packed = isinstance(file, gzip.GzipFile)
        needs_copy = is_packed or encoding_of(path) != "utf-8"
        number, count, offset, skipped = len(self) + len(self.skipped), 0, 0, [self.skipped]
        with open(copy_path, "wb") if needs_copy else contextlib.nullcontext() as copy:
            for text in _whole_lines(path):
                if copy:
                    copy.write(text)
                ranges = _ranges_in(text, 0 if offset else self._check_start(text, name))
                num_lines = len(ranges)
                if self.skip_empty and len(empty := _empty_lines(text, ranges, is_packed)):
                    skipped.append(empty + number)
                    ranges = np.delete(ranges, empty, axis=0)
                ranges_file.write((ranges + offset).tobytes())
                number, count, offset = number + num_lines, count + len(ranges), offset + len(text)
        self.skipped = np.concatenate(skipped)
        self.parts.append(_Part(name, copy_path if needs_copy else os.path.abspath(name), count))

    def _check_start(self, text: bytes, name: str) -> int:
        """Refuse a file that has no sequence per line. Return where its first line starts, which is after any BOM."""
        start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
        if b"\n" not in text and b"\r" in text[:-1]:
            raise DataError(f"{name} has CR but no LF, so it would be a single line; save it with LF or CRLF")
        if self.skip_empty and text.startswith((b"<?xml", b"<corpus"), start):  # LmDataset takes these too.
            raise DataError(f"{name} is XML, not text; for a Bliss corpus, use BlissTextSource or BlissWordSource")
        return start


def _whole_lines(path: AnyPath) -> Iterator[bytes]:
    """Yield a file as UTF-8, in pieces that end where a line does."""
    is_utf_8 = encoding_of(path) == "utf-8"
    held = bytearray()
    for raw, text in decoded_pieces(path):
        data = raw if is_utf_8 else text.encode()
        if stop := data.rfind(b"\n") + 1:
            yield b"".join([held, memoryview(data)[:stop]])
            held.clear()
        held += data[stop:]
    if held:
        yield bytes(held)


def _ranges_in(text: bytes, start: int) -> np.ndarray:
    stops = np.flatnonzero(np.frombuffer(text, np.uint8) == _LF) + 1
    if not text.endswith(b"\n") and start < len(text):
        stops = np.append(stops, len(text))
    return np.stack([np.append(start, stops)[:-1], stops], axis=1)


def _empty_lines(text: bytes, ranges: np.ndarray, is_packed: bool) -> np.ndarray:
    """Find the lines that ``LmDataset`` skips. It strips white space first, but only in a gzipped file."""
    first_bytes = np.frombuffer(text, np.uint8)[ranges[:, 0]]
    if not is_packed:
        return np.flatnonzero(first_bytes == _LF)
    candidates = np.flatnonzero(first_bytes <= ord(" "))
    return candidates[np.array([text[start:stop].isspace() for start, stop in ranges[candidates].tolist()], bool)]
