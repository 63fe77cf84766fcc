"""Lists the rows of a corpus, and turns those of a shard into blocks."""

from __future__ import annotations

import contextlib
import os
import pickle
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ...audio.faults import UnreadableError
from ...audio.files import AudioFile, read_audio
from ...errors import DataError, MissingFileError
from ...streams import EncodedAudioStream, Stream, StringStream, stored_streams
from ...streams.block import Block
from ...support.arrays import Ragged
from ...support.files import find_beside
from ...support.tags import unpack_tags
from ..audio_files import audio_value, exclude_or_raise
from ..gather import blocks_from_sequences
from ..index import PER_SEQUENCE, Index
from .columns import AUDIO, Column, bytes_of, null_rows, rows_of
from .files import DataFile, opened


@dataclass(frozen=True)
class RowIndex(Index):
    """A row's number is all its location. As :class:`Locations`, tens of millions would take five times the memory."""

    rows: np.ndarray = field(metadata=PER_SEQUENCE)
    """Counted through all files."""
    recordings: np.ndarray | None = field(metadata=PER_SEQUENCE)
    """For a row whose audio has only a path, a dict from column to file; else None."""
    files: list[str]
    first_rows: np.ndarray
    """Of each file, and then the number of all rows."""
    columns: list[Column]

    def sequence_files(self) -> Iterator[str]:
        for number in np.unique(self.first_rows.searchsorted(self.rows, side="right")).tolist():
            yield self.files[number - 1]
        for paths in filter(None, () if self.recordings is None else self.recordings):
            yield from paths.values()

    def batches(self, columns: Sequence[Column], on_null: str) -> Iterator[Batch]:
        """Read some columns. The rows must rise."""
        bounds = self.rows.searchsorted(self.first_rows).tolist()
        for path, first, start, stop in zip(self.files, self.first_rows, bounds, bounds[1:]):
            if start == stop:
                continue
            with opened(path) as file:
                for count, arrays in file.read([column.name for column in columns], self.rows[start:stop] - first):
                    yield Batch(path, self[start : start + count], columns, arrays, on_null)
                    start += count


def outside_recordings(file: DataFile, path: str, name: str) -> Iterator[tuple[int, str]]:
    """Yield each row whose audio has no bytes but a path, with the file that it names."""
    if not file.may_have_null(f"{name}.bytes"):
        return
    first = 0
    for count, arrays in file.read([f"{name}.bytes", f"{name}.path"]):
        content, names = arrays.values()
        for row in np.flatnonzero(content.is_null()).tolist() if content.null_count else ():
            if recording := names[row].as_py():
                yield first + row, _recording_at(recording, path)
        first += count


def _recording_at(name: str, path: str) -> str:
    """``datasets`` looks in the working folder, which for a job is not the user's. So we also look beside the file."""
    here = os.path.abspath(name)
    with contextlib.suppress(MissingFileError):  # That is an error only for a row that is wanted.
        found = os.path.abspath(find_beside(name, path))
        if found != here and os.path.exists(here) and not os.path.samefile(found, here):
            raise DataError(f"{path}: {name!r} may mean {found} or {here}; run the dump in another folder")
        return found
    return here


class Batch:
    """Some rows of one file, and the reasons for which some of them are left out."""

    def __init__(
        self, path: str, index: RowIndex, columns: Sequence[Column], arrays: Mapping[str, Any], on_null: str
    ) -> None:
        self._path = path
        self._index = index
        self._arrays = arrays
        self._mono = {column.name for column in columns if column.is_mono}
        self._notes: Counter[str] = Counter()
        self._excluded: dict[int, str] = {}
        for column in columns:
            for row in null_rows(column, arrays[column.name]):
                if on_null == "error":
                    null = "a null" if column.labels is None else "a null or the label -1"
                    raise DataError(
                        f"{self._where(column.name, row)}: it has {null}; leave out such rows with on_null='exclude', "
                        "or choose other columns with columns=[...]"
                    )
                self._excluded.setdefault(row, f"null in column {column.name!r}")
        self._has_values = np.ones(len(index.rows), bool)
        self._has_values[list(self._excluded)] = False

    def values(self, name: str) -> Any:
        """Return the array of a column, without the rows that have a null."""
        return self._arrays[name] if self._has_values.all() else self._arrays[name].filter(self._has_values)

    def audio(self, name: str, on_unreadable: str) -> Iterator[tuple[int, AudioFile]]:
        """Yield each row that is not left out, with its checked audio."""
        recordings = self._index.recordings
        for row, cell in enumerate(self._arrays[name].field("bytes")):
            if row in self._excluded:
                continue
            file = f"column {name!r}"
            try:
                if (content := cell.as_py()) is None:
                    file = "" if recordings is None else (recordings[row] or {}).get(name, "")
                    content = _content_of(file)
                audio = read_audio(content)
            except UnreadableError as error:
                self._excluded[row] = exclude_or_raise(on_unreadable, self._where(None, row), file, error).reason
            else:
                yield row, audio.as_mono() if name in self._mono else audio

    def block(self, on_unreadable: str, **audio_options: Any) -> Block:
        data: dict[str, Ragged] = {}
        streams = self._index.streams or []
        for column, stream in zip(self._index.columns, streams):
            if column.content == AUDIO:
                data.update(self._audio_rows(stream, on_unreadable, audio_options))
            elif stream.is_packed and not isinstance(stream, StringStream):
                values = zip(np.flatnonzero(self._has_values).tolist(), self.values(stream.name).to_pylist())
                data.update(self._packed(stream, values))
            else:
                data[stream.name] = self._rows(stream)
        return Block(data, self._excluded, self._notes).checked(streams, self._path, self._index.tags)

    def _rows(self, stream: Stream) -> Ragged:
        rows = np.flatnonzero(self._has_values)
        values, counts = rows_of(self.values(stream.name), stream, lambda n: self._where(stream.name, rows[n]))
        lengths = np.zeros(len(self._has_values), np.int64)
        lengths[rows] = counts
        return Ragged(values, lengths)

    def _audio_rows(self, stream: Stream, on_unreadable: str, options: Mapping[str, Any]) -> dict[str, Ragged]:
        def values() -> Iterator[tuple[int, Any]]:
            for row, audio in self.audio(stream.name, on_unreadable):
                try:
                    yield row, audio_value(stream, audio, notes=self._notes, **options)
                except DataError as error:
                    raise DataError(f"{self._where(stream.name, row)}: {error}") from None

        files = self._arrays[stream.name].field("bytes")
        if files.null_count or not (isinstance(stream, EncodedAudioStream) and stream.is_lossy):
            return self._packed(stream, values())
        # Such a stream takes each file as it is, or refuses it. So Arrow's buffer is written, which spares a copy.
        lengths = np.zeros((len(files), 1), np.int32)
        for row, audio in values():
            lengths[row] = audio.length
        (content, counts), (encoded, sizes) = bytes_of(files), stream.stored()
        return {encoded.name: Ragged(content[:, None], counts), sizes.name: Ragged(lengths, np.ones_like(counts))}

    def _packed(self, stream: Stream, values: Iterable[tuple[int, Any]]) -> dict[str, Ragged]:
        stored = stream.stored()
        no_rows = [np.empty((0, *part.shape), part.dtype) for part in stored]
        sequences = [no_rows] * len(self._has_values)
        for row, value in values:
            try:
                sequences[row] = stream.pack(value, self._notes)
            except DataError as error:
                raise DataError(f"{self._where(stream.name, row)}: {error}") from None
        return {
            part.name: Ragged(np.concatenate(arrays), np.array(list(map(len, arrays))))
            for part, arrays in zip(stored, zip(*sequences))
        }

    def _where(self, name: str | None, row: int) -> str:
        column = "" if name is None else f", column {name!r}"
        return f"{self._path}, sequence {self._index.tags[row].decode()!r}{column}"


def reordered(blocks: Iterable[Block], index: RowIndex, positions: np.ndarray) -> Iterator[Block]:
    """
    Yield the sequences of an index, which lie at these positions in the blocks. They wait in a temporary file.

    Reading them in the wanted order would unpack a whole row group of Parquet for each.
    """
    stored = stored_streams(index.streams or [])  # So audio stays encoded.
    notes: Counter[str] = Counter()
    starts = []
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            notes += block.notes
            for sequence in block.sequences(stored):
                starts.append(file.tell())
                pickle.dump(sequence, file)

        def load(position: int) -> Any:
            file.seek(starts[position])
            return pickle.load(file)

        sequences = zip(unpack_tags(index.tags), map(load, positions))
        for block in blocks_from_sequences(index.origin, stored, sequences, notes):
            yield replace(block, streams=index.streams)


def _content_of(path: str) -> bytes:
    if not os.path.isfile(path):
        raise UnreadableError("it does not exist, and the row has no bytes; restore the file, or embed the audio")
    with open(path, "rb") as file:
        return file.read()
