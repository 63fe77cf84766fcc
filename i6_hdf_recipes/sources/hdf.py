"""
RETURNN HDF files of any writer as a source: to merge, filter, re-shard, rename, or change the layout.

It is no ``Source``: a Python object for each location would take several times the time and memory for text.
"""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, field
from typing import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from ..errors import DataError, DataWarning, check_choice, located
from ..hdf.read.excerpt import Excerpt
from ..hdf.read.file import SIZES
from ..hdf.read.reader import HDFReader
from ..hdf.shards import common_groups, expand_folders, reports_of
from ..streams import DenseStream, SparseStream, Stream, StringStream, stored_streams
from ..streams.block import Block
from ..support.arrays import Ragged
from ..support.files import Paths, as_list, first_of
from ..support.hashing import resolved
from ..support.tags import pack_tags
from .base import BlockSource
from .index import PER_SEQUENCE, Index, Scan
from .repeats import ON_REPEATED, first_wanted_repeat, repeat_error, resolve_repeats


@dataclass(frozen=True)
class _HDFIndex(Index):
    file_numbers: np.ndarray = field(metadata=PER_SEQUENCE)
    locations: Excerpt = field(metadata=PER_SEQUENCE)
    paths: list[str]

    def sequence_files(self) -> Iterator[str]:
        return (self.paths[number] for number in np.unique(self.file_numbers))


class HDFSource(BlockSource[_HDFIndex]):
    """HDF files of any RETURNN writer, all with the same streams. Checksums are verified, where the files have them."""

    def __init__(
        self,
        files: Paths,
        *,
        streams: Sequence[str] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        rename_tags: Mapping[str, str] | Callable[[str], str] | None = None,
        num_classes: Mapping[str, int] | None = None,
        on_repeated: str = "error",
    ) -> None:
        """
        :param files: HDF files, or the folders of dumps
        :param streams: the streams to take, by their old names; by default all
        :param rename_streams: from old name to new name
        :param rename_tags: a function, or a dict from old prefix to new prefix in which the longest match counts
        :param num_classes: by old name, for integers that are labels but declare no or too few classes; (T, 1)
            becomes (T,). 0 says that they are plain numbers, which are stored as (T, 1).
        :param on_repeated: for a tag that occurs again after the renaming: "error"; "first" to keep its first
            sequence; or "number" to keep all, as ``<tag>-0``, ``<tag>-1``, ...
        """
        check_choice("on_repeated", on_repeated, ON_REPEATED)
        self.files = as_list(files)
        self.streams = None if streams is None else as_list(streams)
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.rename_tags = rename_tags or None
        self.num_classes = dict(num_classes) if num_classes else None
        self.on_repeated = on_repeated

    def stream_names(self) -> list[str] | None:
        if self.streams is None:
            return None
        return [self._new_name(name) for name in self.streams]

    def default_rqmt(self) -> dict[str, float]:
        return {"mem": 6}

    def index(self, scan: Scan) -> _HDFIndex:
        paths = expand_folders([scan.declare(path) for path in self.files])
        for path in paths:
            scan.declare(path)
        origin = first_of(paths)
        num_classes = resolved(self.num_classes) or {}
        named = {*(self.rename_streams or ()), *num_classes}
        restores = restores_shapes(self.streams, named)
        with HDFReader(paths, self.streams, allow_repeated_tags=True, restore_shapes=restores) as reader:
            if unknown := named - set(reader.streams):
                raise DataError(f"{paths[0]} gives no stream {min(unknown)!r}; choose from {list(reader.streams)}")
            reader.check_same_labels()
            _warn_of_unknown_rates(reader)
            kept, tags = self._tags(reader, origin, scan)
            reader.verify()
            old_streams = _writable_streams(reader, num_classes)
            locations = Excerpt.of(reader, [stream.name for stream in old_streams])
            file_numbers = np.repeat(np.arange(len(paths)), [len(file.tags) for file in reader.files])
        groups = (report.get("same_length", ()) for report in reports_of(paths))
        scan.same_length += [list(map(self._new_name, group)) for group in common_groups(reader.streams, groups)]
        streams = [stream.renamed(self._new_name(stream.name)) for stream in old_streams]
        return _HDFIndex(origin, streams, tags, file_numbers[kept], locations[kept], list(map(os.path.abspath, paths)))

    def blocks(self, index: _HDFIndex) -> Iterator[Block]:
        streams = stored_streams(index.streams or ())
        _, file_numbers = np.unique(index.file_numbers, return_inverse=True)  # They now count this shard's files.
        for data in index.locations.read(list(index.sequence_files()), file_numbers):
            block = Block({})
            for stream, (values, lengths) in zip(streams, data):
                # This turns (T, 1) into (T,) where integers were declared to be labels, or the reverse.
                block.data[stream.name] = Ragged(values.reshape(-1, *stream.shape), lengths)
            yield block

    def _tags(self, reader: HDFReader, origin: str, scan: Scan) -> tuple[np.ndarray | slice, np.ndarray]:
        """Return the positions of the sequences to offer, and their new tags."""
        if self.rename_tags is None and all(file.description for file in reader.files):
            tags = reader.packed_tags  # Our writer has checked them.
        else:
            tags = pack_tags(map(self._new_tag, reader), origin)
        if self.rename_tags is not None and np.array_equal(tags, reader.packed_tags):
            warnings.warn(f"rename_tags changed no tag of {reader.files[0].path}", DataWarning, stacklevel=2)
        if self.on_repeated != "error":
            return resolve_repeats(tags, self.on_repeated, origin, scan.notes)
        if repeat := first_wanted_repeat(tags, scan.wanted):
            first, second = (reader.file_of(position).path for position in repeat)
            where = first if first == second else f"both {first} and {second}"
            raise repeat_error(f"in {where}", tags[repeat[0]].decode())
        return slice(None), tags

    def _new_name(self, name: str) -> str:
        return (self.rename_streams or {}).get(name, name)

    def _new_tag(self, tag: str) -> str:
        if self.rename_tags is None:
            return tag
        if isinstance(self.rename_tags, Mapping):
            for size in range(len(tag), -1, -1):  # The longest prefix counts.
                if tag[:size] in self.rename_tags:
                    return self.rename_tags[tag[:size]] + tag[size:]
            return tag
        try:
            return self.rename_tags(tag)
        except Exception as error:
            raise DataError(f"rename_tags raised {error!r} for the tag {tag!r}; mend the function") from error


def restores_shapes(chosen: Sequence[str] | None, named: Collection[str]) -> bool:
    """
    Say whether another writer's ``data`` and ``sizes`` become one stream with variable axes.

    Whoever chooses streams gets them as they are stored, and so does whoever treats the sizes as a stream.
    """
    return chosen is None and SIZES not in named


def _warn_of_unknown_rates(reader: HDFReader) -> None:
    """Warn where audio without a recorded sample rate is put beside other audio, since nothing shows that it fits."""
    for name in reader.streams:
        rates = {file.streams[name].sample_rate: file.path for file in reader.files}
        unknown = rates.pop(None, None)
        if unknown and rates:
            rate, path = rates.popitem()
            message = f"stream {name!r}: {path} has {rate} Hz, but {unknown} records no sample rate"
            warnings.warn(f"{message}, so the dump records none; check that they agree", DataWarning, stacklevel=2)


def _check_is_no_label(reader: HDFReader, name: str) -> None:
    """Refuse integers without a number of classes, unless one is negative."""
    if reader.value_range(name)[0] == 0:
        raise reader.undeclared_classes(name, "give the number in num_classes, or 0 there if the values are no labels")
    fault = f"{reader.files[0].path}: stream {name!r} declares no number of classes"
    warnings.warn(f"{fault} and has negative values, so it holds plain numbers", DataWarning, stacklevel=2)


def _writable_streams(reader: HDFReader, num_classes: Mapping[str, int]) -> list[Stream]:
    """Return the reader's streams as we store them, with the dims that another writer has left undeclared."""
    first, streams = reader.files[0], []
    for stream in reader.streams.values():
        count = num_classes.get(stream.name)
        if not stream.is_writable:
            stream = StringStream(stream.name)
        if count is None and stream.sparse and not reader.declares_classes(stream.name):
            _check_is_no_label(reader, stream.name)
            count = 0
        if count == 0 and stream.sparse:
            stream = DenseStream(stream.name, stream.shape or 1, stream.dtype)
        elif count:
            with located(first.path):
                stream = stream.with_classes(count)
        if stream.sparse and stream.shape == (1,) and not first.has_flat_layout:  # NextGen's parser needs (T,).
            stream = SparseStream(stream.name, stream.dim, stream.dtype, labels=stream.labels)
        if stream.expanded() is not stream and stream.dtype.itemsize < 4:  # That parser counts frames in this dtype.
            stream = stream.with_dtype("int32")
        streams.append(stream)
    return streams
