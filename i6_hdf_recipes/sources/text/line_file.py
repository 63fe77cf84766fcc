"""Large text files, read as a stream or by line number."""

from __future__ import annotations

import codecs
import io
import os
from typing import Iterable, Iterator

import numpy as np

from ...errors import DataError
from ...support.files import AnyPath, encoding_of, is_gzipped, open_input, path_of, wrong_encoding

_PIECE_BYTES = 2**18
MAX_LINE_LENGTH = 2**20
"""The limit of :func:`text_lines`, in characters."""


class LineFile:
    """
    A plain UTF-8 file, and where each of its lines starts.

    The offsets lie in a file too, so the object stays small when it is pickled for a shard.
    """

    def __init__(self, path: AnyPath, scratch_prefix: str) -> None:
        """
        :param path: UTF-8, or a :class:`TextFile`. One that is gzipped or not UTF-8 is copied to a plain file.
        :param scratch_prefix: starts the names of the files that this object writes
        """
        self.path = path_of(path)
        self._offsets_path = f"{scratch_prefix}.offsets"
        with open_input(path), open(self.path, "rb") as raw:
            is_plain = encoding_of(path) == "utf-8" and not is_gzipped(raw)
        if is_plain:
            self._plain_path = os.path.abspath(self.path)
            self._count = self._write_offsets(data for data, _ in _decoded(path))
        else:
            self._plain_path = f"{scratch_prefix}.text"
            self._count = self._write_offsets(_copied((text.encode() for _, text in _decoded(path)), self._plain_path))

    def __len__(self) -> int:
        return self._count

    def ranges(self, numbers: np.ndarray) -> np.ndarray:
        """
        Return (lines, 2): where each of some lines starts and ends.

        :param numbers: of the lines, from 0
        """
        offsets = np.memmap(self._offsets_path, np.int64, "r").view(np.ndarray)
        return np.stack([offsets[numbers], offsets[numbers + 1]], axis=1)

    def read(self, ranges: np.ndarray) -> bytes:
        """
        Return the text of some lines, each with an LF at its end.

        :param ranges: one or more rows of what :meth:`ranges` gave
        """
        # Lines that follow each other in the file are read in one piece.
        breaks = np.flatnonzero(ranges[1:, 0] != ranges[:-1, 1])
        starts, stops = ranges[np.append(0, breaks + 1), 0], ranges[np.append(breaks, -1), 1]
        pieces = []
        with open(self._plain_path, "rb", buffering=0) as file:
            for start, stop in zip(starts.tolist(), stops.tolist()):
                pieces.append(os.pread(file.fileno(), stop - start, start))
                if not pieces[-1].endswith(b"\n"):
                    pieces.append(b"\n")
        text = b"".join(pieces)
        if np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")) != len(ranges):
            raise DataError(f"{self.path} was changed during the dump; start again")
        if b"\r" in text:
            return text.replace(b"\r\n", b"\n")
        return text

    def _write_offsets(self, pieces: Iterable[bytes]) -> int:
        """Store where each line starts and where the last one ends. Return the number of lines."""
        count = size = line_start = 0
        has_carriage_return = False
        with open(self._offsets_path, "wb") as offsets:
            for piece in filter(None, pieces):
                if size == 0:
                    if piece.startswith(codecs.BOM_UTF8):
                        line_start = len(codecs.BOM_UTF8)
                    offsets.write(np.int64(line_start).tobytes())
                    has_carriage_return = b"\r" in piece[:-1]
                ends = np.flatnonzero(np.frombuffer(piece, np.uint8) == ord("\n")) + (size + 1)
                offsets.write(ends.tobytes())
                count += len(ends)
                size += len(piece)
                if len(ends):
                    line_start = int(ends[-1])
            if has_carriage_return and count == 0:
                raise DataError(f"{self.path} has CR but no LF, so it would be a single line; save it with LF or CRLF")
            if line_start < size:  # The last line has no line end.
                offsets.write(np.int64(size).tobytes())
                count += 1
        return count


def text_pieces(path: AnyPath) -> Iterator[str]:
    """
    Yield the text of a file of any size, without a BOM, in pieces that may end anywhere.

    :param path: plain or gzipped; UTF-8, or a :class:`TextFile`
    """
    for number, (_, text) in enumerate(_decoded(path)):
        if number == 0 and text.startswith("\ufeff"):
            yield text[1:]
        else:
            yield text


def text_lines(path: AnyPath) -> Iterator[str]:
    """
    Yield the lines of a file of any size, without their ends, which may be LF, CRLF or CR.

    :param path: as for :func:`text_pieces`
    """
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for piece in text_pieces(path):
        *lines, unfinished = (unfinished + line_ends.decode(piece)).split("\n")
        yield from lines
        if len(unfinished) > MAX_LINE_LENGTH:
            raise DataError(f"{path_of(path)} has a line of over {MAX_LINE_LENGTH} characters; is it the right file?")
    if unfinished:
        yield unfinished


def _decoded(path: AnyPath) -> Iterator[tuple[bytes, str]]:
    """Yield each piece of a file with its text. A character that a piece cuts in two comes with the next text."""
    decoder = codecs.getincrementaldecoder(encoding_of(path))()
    with open_input(path) as file:
        size = 0
        while True:
            data = file.read(_PIECE_BYTES)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise _wrong_encoding(path, size + getattr(error, "start", 0)) from error
            if "\0" in text:  # UTF-16 without a BOM is valid UTF-8, but full of these.
                raise _wrong_encoding(path, size + data.find(0))
            yield data, text
            if not data:
                return
            size += len(data)


def _wrong_encoding(path: AnyPath, offset: int) -> DataError:
    """Return the error for a bad byte. Its line is found by reading again, so a good file is spared the counting."""
    line = 1
    with open_input(path) as file:
        while offset > 0 and (data := file.read(min(offset, _PIECE_BYTES))):
            line += data.count(b"\n")
            offset -= len(data)
    return wrong_encoding(path, line)


def _copied(pieces: Iterable[bytes], path: str) -> Iterator[bytes]:
    """Pass the pieces on, and also write them to a file."""
    with open(path, "wb") as file:
        for piece in pieces:
            file.write(piece)
            yield piece
