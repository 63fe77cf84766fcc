"""Large text files, read by line number."""

from __future__ import annotations

__all__ = ["LineFile", "Lines"]

import codecs
import os
import re
from collections import Counter
from typing import IO, Iterator, NamedTuple

import numpy as np

from ..errors import DataError
from ..files import is_gzipped, open_input

_PIECE_BYTES = 2**22
_TOKEN = re.compile(rb"[^ \t\n]+")


class Lines(NamedTuple):
    """Some lines of a file."""

    path: str
    numbers: np.ndarray
    """Counted from 0."""
    text: bytes
    """UTF-8. Every line ends in LF."""
    notes: Counter[str]
    """For the parser to count what the report should mention."""

    def tokens(self) -> tuple[list[bytes], np.ndarray]:
        """All tokens, split at spaces and tabs, and how many each line has."""
        text = self.text
        characters = np.frombuffer(text, np.uint8)
        line_ends = characters == 10
        gaps = line_ends | (characters == 32) | (characters == 9)
        token_ends = np.flatnonzero(gaps[1:] > gaps[:-1])
        counts = np.diff(token_ends.searchsorted(np.flatnonzero(line_ends)), prepend=0)
        # split() is quicker, but takes these three for spaces too.
        return _TOKEN.findall(text) if b"\r" in text or b"\v" in text or b"\f" in text else text.split(), counts

    def error(self, position: int, problem: str) -> DataError:
        """An error about one of these lines."""
        return DataError(f"{self.path}, line {self.numbers[position] + 1}: {problem}")


class LineFile:
    """Knows where each line starts. A file that is gzipped or not UTF-8 is first copied to a plain one."""

    def __init__(self, path: str, encoding: str, scratch_prefix: str) -> None:
        """:param scratch_prefix: starts the names of the files that this object needs"""
        self.path = path
        self._offsets_path = f"{scratch_prefix}.offsets"
        with open_input(path) as source, open(path, "rb") as raw, open(self._offsets_path, "wb") as offsets:
            try:
                is_plain = codecs.lookup(encoding).name == "utf-8" and not is_gzipped(raw)
            except LookupError:
                raise DataError(f"the encoding {encoding!r} is unknown; use one like 'utf-8' or 'latin-1'") from None
            self._plain_path = os.path.abspath(path) if is_plain else f"{scratch_prefix}.text"
            with open(os.devnull if is_plain else self._plain_path, "wb") as copy:
                self._scan(self._as_utf8(source, encoding), copy, offsets)

    def __len__(self) -> int:
        return self._count

    def offsets(self) -> np.ndarray:
        """Where each line starts, and where the last one ends."""
        return np.memmap(self._offsets_path, np.int64, "r").view(np.ndarray)

    def read(self, numbers: np.ndarray) -> Lines:
        offsets = self.offsets()
        breaks = np.flatnonzero(np.diff(numbers) != 1) + 1
        starts, stops = offsets[numbers[np.append(0, breaks)]], offsets[numbers[np.append(breaks - 1, -1)] + 1]
        with open(self._plain_path, "rb", buffering=0) as file:
            pieces = [
                os.pread(file.fileno(), stop - start, start) for start, stop in zip(starts.tolist(), stops.tolist())
            ]
        text = b"".join(piece if piece.endswith(b"\n") else piece + b"\n" for piece in pieces)
        if text.count(b"\n") != len(numbers):
            raise DataError(f"{self.path} was changed during the dump; start again")
        return Lines(self.path, numbers, text.replace(b"\r\n", b"\n") if b"\r" in text else text, Counter())

    def _scan(self, pieces: Iterator[bytes], copy: IO[bytes], offsets: IO[bytes]) -> None:
        self._count = size = last = 0
        has_carriage_return = False
        for piece in pieces:
            if not size:
                last = len(codecs.BOM_UTF8) if piece.startswith(codecs.BOM_UTF8) else 0
                offsets.write(np.int64(last).tobytes())
                has_carriage_return = b"\r" in piece[:-1]
            ends = np.flatnonzero(np.frombuffer(piece, np.uint8) == 10) + (size + 1)
            offsets.write(ends.tobytes())
            copy.write(piece)
            self._count, size, last = self._count + len(ends), size + len(piece), ends[-1] if len(ends) else last
        if has_carriage_return and not self._count:
            raise DataError(f"{self.path} has CR but no LF, so it would be a single line; save it with LF or CRLF")
        if last < size:  # The last line has no line end.
            offsets.write(np.int64(size).tobytes())
            self._count += 1

    def _as_utf8(self, source: IO[bytes], encoding: str) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(encoding)()
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        while True:
            piece = source.read(_PIECE_BYTES)
            try:
                text = decoder.decode(piece, final=not piece)
                if is_utf8 and b"\0" in piece:
                    raise UnicodeDecodeError(encoding, piece, piece.index(0), piece.index(0) + 1, "NUL byte")
            except UnicodeError as error:
                line = self._count + piece.count(b"\n", 0, getattr(error, "start", 0)) + 1
                raise DataError(
                    f"{self.path}, line {line}: the text is not {encoding}; "
                    "set the option encoding, e.g. to 'latin-1' or 'utf-16'"
                ) from error
            if not piece:
                return
            if converted := piece if is_utf8 else text.encode():
                yield converted
