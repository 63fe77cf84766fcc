"""Large text files, read by line number."""

from __future__ import annotations

__all__ = ["LineFile", "Lines"]

import codecs
import os
from collections import Counter
from typing import IO, Iterator, NamedTuple

import numpy as np

from ...errors import DataError
from ...support.files import codec_name, is_gzipped, open_input

_PIECE_BYTES = 2**22


class Lines(NamedTuple):
    """Some lines of a file."""

    path: str
    numbers: np.ndarray
    """Counted from 0."""
    text: bytes
    """UTF-8. Every line ends in LF."""
    notes: Counter[str]
    """For the parser to count what the report should mention."""

    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each token starts and stops, split at spaces and tabs, and how many each line has."""
        characters = np.frombuffer(self.text, np.uint8)
        line_ends = characters == 10
        gaps = np.concatenate([[True], line_ends | (characters == 32) | (characters == 9)])
        starts, stops = np.flatnonzero(gaps[1:] != gaps[:-1]).reshape(-1, 2).T
        return starts, stops, np.diff(starts.searchsorted(np.flatnonzero(line_ends)), prepend=0)

    def tokens(self) -> tuple[list[bytes], np.ndarray]:
        """All tokens, and how many each line has."""
        starts, stops, counts = self.spans()
        return list(map(self.text.__getitem__, map(slice, starts.tolist(), stops.tolist()))), counts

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
            is_plain = codec_name(encoding) == "utf-8" and not is_gzipped(raw)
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
        is_utf8 = codec_name(encoding) == "utf-8"
        while True:
            piece = source.read(_PIECE_BYTES)
            try:
                text = decoder.decode(piece, final=not piece)
                if "\0" in text:
                    raise UnicodeDecodeError(encoding, piece, piece.find(0), piece.find(0) + 1, "NUL")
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
