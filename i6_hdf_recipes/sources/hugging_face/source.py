"""A corpus in Hugging Face's format as a source."""

from __future__ import annotations

import dataclasses
import itertools
from typing import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ...errors import DataError, check_choice
from ...streams import Stream, check_no_clash
from ...streams.block import Block
from ...support.arrays import offsets_of
from ...support.files import Paths, as_list, first_of
from ...support.hashing import resolved
from ...support.tag_search import find_tags
from ...support.tags import join_tags, pack_tags
from ..audio_files import check_audio_options, stream_for_audio
from ..base import BlockSource
from ..index import Scan
from ..repeats import ON_REPEATED, resolve_repeats
from .columns import AUDIO, STRINGS, Column, check_fits, describe, levels_of, stream_of
from .files import DataFile, data_files, opened, pyarrow
from .rows import RowIndex, outside_recordings, reordered

_EXAMPLES = 16
"""The plan looks at this many rows of a column whose stream the schema leaves open."""
_CHOOSE_COLUMNS = "choose the columns to dump with columns=[...]"
_CHOOSE_TAGS = "name a column of strings or integers as tag_column, or pass tag_column=None for seq-0, seq-1, ..."


class HuggingFaceSource(BlockSource[RowIndex]):
    """Reads a folder that ``save_to_disk`` wrote, or Parquet or Arrow files. Each column becomes a stream."""

    def __init__(
        self,
        path: Paths,
        tag_column: str | None = "id",
        *,
        columns: Sequence[str | Stream] | None = None,
        num_classes: Mapping[str, int] | None = None,
        sample_rate: int | None = None,
        dtype: DTypeLike | None = None,
        on_null: str = "error",
        on_repeated: str = "error",
        on_unreadable: str = "error",
    ) -> None:
        """
        :param path: the folder of one split, or a file, or a list of those
        :param tag_column: holds strings or integers. None numbers the rows ``seq-0``, ``seq-1``, ...
        :param columns: by default all but the tags. Each is a name, a field such as "translation.de", or a stream
            with such a name, which sets the dtype and shape.
        :param num_classes: by column, for integers that are labels
        :param sample_rate: decode all audio, and resample it to this rate where it has another
        :param dtype: of the audio, "int16" or "float32"; by default one that loses nothing
        :param on_null: "error", or "exclude" to leave out rows that have a null or the class label -1
        :param on_repeated: for a tag that comes again: "error", keep the "first", or "number" them
        :param on_unreadable: "error", or "exclude" to leave out rows whose audio is damaged or missing
        """
        self.path = as_list(path)
        self.tag_column = tag_column
        self.columns = None if columns is None else as_list(columns)
        self.num_classes = num_classes
        self.sample_rate = sample_rate
        self.dtype = dtype
        self.on_null = on_null
        self.on_repeated = on_repeated
        self.on_unreadable = on_unreadable
        if not self.path:
            raise DataError("the list of files is empty; pass a folder that save_to_disk wrote, or at least one file")
        if self.columns == [] or not all(isinstance(column, (str, Stream)) for column in self.columns or ()):
            raise DataError(f"columns is {columns!r}; pass a list of names or streams, or None for all")
        if not isinstance(tag_column, (str, type(None))):
            raise DataError(f"tag_column is {tag_column!r}; {_CHOOSE_TAGS}")
        if not isinstance(num_classes or {}, Mapping):
            raise DataError(f"num_classes is {num_classes!r}; pass a dict such as {{'input_ids': 1000}}")
        check_no_clash(self.stream_names() or [], "columns", "list each column once")
        check_choice("on_null", on_null, ("error", "exclude"))
        check_choice("on_repeated", on_repeated, ON_REPEATED)
        check_audio_options(dtype, sample_rate, on_unreadable)

    def stream_names(self) -> list[str] | None:
        return self.columns and [column if isinstance(column, str) else column.name for column in self.columns]

    def default_rqmt(self) -> dict[str, float]:
        return {"mem": 6}  # Mapped files and the row groups of Parquet count too.

    def index(self, scan: Scan) -> RowIndex:
        index = self._list_rows(scan)
        try:
            kept, tags = resolve_repeats(index.tags, self.on_repeated, index.origin, scan.notes, scan.wanted)
        except DataError as error:
            raise DataError(f"{error}, or pass another tag_column than {self.tag_column!r}") from None
        index = dataclasses.replace(index[kept] if len(kept) < len(index.tags) else index, tags=tags)
        examples = index
        if scan.wanted is not None and (is_wanted := find_tags(tags, scan.wanted) >= 0).any():
            examples = index[is_wanted]
        num_classes = resolved(self.num_classes or {})
        for name in num_classes:
            check_choice("a column in num_classes", name, [column.name for column in index.columns])
        streams = [self._stream(column, examples) for column in index.columns]
        streams = [s.with_classes(num_classes[s.name]) if s.name in num_classes else s for s in streams]
        return dataclasses.replace(index, streams=streams)

    def blocks(self, index: RowIndex) -> Iterator[Block]:
        order = np.argsort(index.rows, kind="stable")
        batches = index[order].batches(index.columns, self.on_null)
        blocks = (batch.block(self.on_unreadable, sample_rate=self.sample_rate, dtype=self.dtype) for batch in batches)
        return blocks if (order[1:] > order[:-1]).all() else reordered(blocks, index, np.argsort(order))

    def _list_rows(self, scan: Scan) -> RowIndex:
        origin = first_of(self.path)
        files = [file for path in self.path for file in data_files(path, scan)]
        columns: list[Column] = []
        tags: list[np.ndarray] = []
        outside: dict[int, dict[str, str]] = {}
        first = 0
        for path in files:
            with opened(path) as file:
                names = self.stream_names() or [name for name in file.schema.names if name != self.tag_column]
                own = describe(file.schema, names, path, _CHOOSE_COLUMNS)
                columns = columns or own
                if differing := sorted(map(str, set(own) ^ set(columns))):
                    raise DataError(f"{path} and {files[0]} differ in {', '.join(differing[:2])}; {_CHOOSE_COLUMNS}")
                for name in [column.name for column in columns if column.content == AUDIO]:
                    for row, recording in outside_recordings(file, path, name):
                        outside.setdefault(first + row, {})[name] = recording
                tags.append(pack_tags(self._tags_of(file, path, first), path))
            first += len(tags[-1])
        if not first or not columns:
            raise DataError(f"{origin} has no {'columns but the tags' if first else 'rows'}; pass another corpus")
        recordings = None
        if outside:
            recordings = np.empty(first, object)
            recordings[list(outside)] = list(outside.values())
        first_rows = offsets_of(np.array([len(part) for part in tags]))
        return RowIndex(origin, None, join_tags(tags), np.arange(first), recordings, files, first_rows, columns)

    def _tags_of(self, file: DataFile, path: str, first: int) -> Iterator[str]:
        """Yield the tags that RETURNN's ``HuggingFaceDataset`` gives. ``first`` counts the rows of earlier files."""
        if self.tag_column is None:
            count = sum(count for count, _ in file.read([]))
            yield from map("seq-{}".format, range(first, first + count))
            return
        (column,) = describe(file.schema, [self.tag_column], path, _CHOOSE_TAGS)
        if column.sizes or not column.content.startswith((STRINGS, "int", "uint")):
            raise DataError(f"{path}: the column {column} cannot give tags; {_CHOOSE_TAGS}")
        row = 0
        for count, arrays in file.read([column.name]):
            (values,) = levels_of(arrays[column.name])
            tags = np.asarray(values.cast(pyarrow().large_string())).tolist()
            if values.null_count:
                raise DataError(f"{path}, row {row + tags.index(None)}: its {column.name!r} is null; {_CHOOSE_TAGS}")
            yield from tags
            row += count

    def _stream(self, column: Column, examples: RowIndex) -> Stream:
        for given in self.columns or ():
            if isinstance(given, Stream) and given.name == column.name:
                check_fits(column, given)
                return given
        if column.content == AUDIO:
            return self._audio_stream(column, examples)
        values = None
        if None in column.sizes[1:]:
            batches = examples[:_EXAMPLES].batches([column], self.on_null)
            values = pyarrow().concat_arrays([levels_of(batch.values(column.name))[0] for batch in batches])
        return stream_of(column, values, column.name in (self.num_classes or {}))

    def _audio_stream(self, column: Column, examples: RowIndex) -> Stream:
        batches = examples.batches([column], self.on_null)
        usable = (audio for batch in batches for _, audio in batch.audio(column.name, self.on_unreadable))
        if not (files := list(itertools.islice(usable, _EXAMPLES))):
            raise DataError(f"{examples.origin}: no row of {column.name!r} has readable audio; {_CHOOSE_COLUMNS}")
        if self.sample_rate is None and column.sample_rate not in (None, files[0].rate):
            raise DataError(
                f"{examples.origin}: the audio in {column.name!r} has {files[0].rate} Hz, but the corpus asks for "
                f"{column.sample_rate} Hz on reading; pass the one to store as sample_rate"
            )
        return stream_for_audio(column.name, files, sample_rate=self.sample_rate, dtype=self.dtype)
