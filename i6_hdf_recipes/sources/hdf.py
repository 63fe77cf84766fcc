"""RETURNN HDF files of any writer as a source: to merge, filter, re-shard, rename, or change the layout."""

from __future__ import annotations

__all__ = ["HDFSource", "blocks_from_files", "with_classes_from_values"]

import warnings
from typing import Callable, Iterator, Mapping, Sequence

import numpy as np

from ..errors import DataError, DataWarning
from ..hdf.read.reader import HDFReader
from ..hdf.shards import expand_folders
from ..streams import DenseStream, SegmentAlignmentStream, SparseStream, Stream, VectorStream
from ..streams.block import Block
from ..streams.describe import StringStream, stream_from_description
from ..support.arrays import Ragged
from ..support.files import Paths, as_list
from ..support.hashing import resolved
from ..support.tags import pack_tags
from .base import BlockSource
from .index import Scan
from .untyped import UntypedIndex as Index


class HDFSource(BlockSource):
    """Files with the same streams and different tags. Checksums are verified, where the files have them."""

    def __init__(
        self,
        files: Paths,
        *,
        streams: Sequence[str] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        rename_tags: Mapping[str, str] | Callable[[str], str] | None = None,
        num_classes: Mapping[str, int] | None = None,
    ) -> None:
        """
        :param streams: the streams to take, by their old names; by default all
        :param rename_streams: from old name to new name
        :param rename_tags: a function, or a dict from old prefix to new prefix in which the longest match counts
        :param num_classes: by old name, for integers that are labels but declare no or too few classes; (T, 1)
            becomes (T,)
        """
        self.files = as_list(files)
        self.streams = None if streams is None else as_list(streams)
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.rename_tags = rename_tags or None
        self.num_classes = dict(num_classes) if num_classes else None

    def stream_names(self) -> list[str] | None:
        return None if self.streams is None else [(self.rename_streams or {}).get(n, n) for n in self.streams]

    def index(self, scan: Scan) -> Index:
        paths, new_names = expand_folders(self.files), self.rename_streams or {}
        num_classes = resolved(self.num_classes) or {}
        may_repeat = (
            self.rename_tags is not None or scan.wanted is not None
        )  # The plan then checks the tags that count.
        with HDFReader(paths, self.streams, allow_repeated_tags=may_repeat) as reader:
            if unknown := {*new_names, *num_classes} - set(reader.streams):
                raise DataError(f"{paths[0]} gives no stream {min(unknown)!r}; choose from {list(reader.streams)}")
            reader.check_same_labels()
            reader.verify()
            streams = _writable_streams(reader, num_classes)
            tags = pack_tags(map(self._new_tag, reader), paths[0])
            counts = [len(file.tags) for file in reader.files]
        if self.rename_tags is not None and np.array_equal(tags, reader.packed_tags):
            warnings.warn(f"rename_tags changed no tag of {paths[0]}", DataWarning, stacklevel=2)
        locations = np.stack([np.repeat(np.arange(len(paths)), counts), np.concatenate([*map(np.arange, counts)])], 1)
        origin = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more files"
        renamed = [stream.renamed(new_names.get(stream.name, stream.name)) for stream in streams]
        return Index(origin, renamed, tags, locations, (paths, [stream.name for stream in streams]))

    def blocks(self, index: Index) -> Iterator[Block]:
        return blocks_from_files(index)

    def _new_tag(self, tag: str) -> str:
        if not isinstance(self.rename_tags, Mapping):
            try:
                return tag if self.rename_tags is None else self.rename_tags(tag)
            except Exception as error:
                raise DataError(f"rename_tags raised {error!r} for the tag {tag!r}; mend the function") from error
        if tag in self.rename_tags:
            return self.rename_tags[tag]
        for size in reversed(range(len(tag))):
            if tag[:size] in self.rename_tags:
                return self.rename_tags[tag[:size]] + tag[size:]
        return tag


def blocks_from_files(index: Index) -> Iterator[Block]:
    """Read an index whose context is (paths, stored names) and whose locations are (file, position in it)."""
    paths, names = index.context
    needed, numbers = np.unique(index.locations[:, 0], return_inverse=True)
    with HDFReader([paths[number] for number in needed], names, allow_repeated_tags=True) as reader:
        starts = np.cumsum([0] + [len(file.tags) for file in reader.files])
        for _, data in reader.blocks(starts[numbers] + index.locations[:, 1]):
            yield Block(
                {
                    stream.name: Ragged(data[name].values.reshape(-1, *stream.shape), data[name].lengths)
                    for name, stream in zip(names, index.streams)
                }
            )


def _writable_streams(reader: HDFReader, num_classes: Mapping[str, int]) -> list[Stream]:
    """The reader's streams without strings, and with the dims that another writer has left undeclared."""
    streams = []
    for stream in reader.streams.values():
        where = f"{reader.files[0].path}: stream {stream.name!r}"
        if isinstance(stream, StringStream):
            warnings.warn(f"{where} holds strings and is left out", DataWarning, stacklevel=2)
            continue
        if stream.name in num_classes:
            stream = _with_classes(stream, num_classes[stream.name], where)
        elif stream.sparse and stream.num_classes == 1 and not reader.files[0].description:
            stream = with_classes_from_values(stream, [file.path for file in reader.files], stream.name, where)
        if stream.sparse and stream.shape == (1,) and not reader.files[0].has_flat_layout:  # The parser needs (T,).
            stream = SparseStream(stream.name, stream.dim, stream.dtype, labels=stream.labels)
        if isinstance(stream, SegmentAlignmentStream) and stream.dtype.itemsize < 4:  # too narrow for the parser
            stream = SegmentAlignmentStream(stream.name, stream.dim, labels=stream.labels)
        streams.append(stream)
    return streams


def _with_classes(stream: Stream, num_classes: int, where: str) -> Stream:
    if stream.dtype.kind not in "iu" or isinstance(stream, VectorStream):
        raise DataError(f"{where} does not hold labels; leave it out of num_classes")
    shape = [] if stream.shape == (1,) else stream.shape
    dtype = stream.dtype.name if num_classes <= np.iinfo(stream.dtype).max else "int32"
    described = {**stream.describe(), "shape": shape, "dtype": dtype, "num_classes": num_classes}
    return stream_from_description(described, stream.labels if num_classes == stream.num_classes else None)


def with_classes_from_values(stream: Stream, paths: list[str], stored_name: str, where: str) -> Stream:
    """For integers that are called sparse without a number of classes. If any is negative, they are no labels."""
    with HDFReader(paths, [stored_name], allow_repeated_tags=True) as reader:
        parts = (data[stored_name].values for _, data in reader.blocks())
        limits = [(int(part.min(initial=0)), int(part.max(initial=0))) for part in parts] or [(0, 0)]
    if min(low for low, _ in limits) < 0:  # such as 16-bit audio
        stream = DenseStream(stream.name, stream.shape or 1, stream.dtype)
    else:
        stream = SparseStream(stream.name, max(high for _, high in limits) + 1, stream.dtype, shape=stream.shape)
    warnings.warn(f"{where} declares no number of classes, and is taken for {stream!r}", DataWarning, stacklevel=2)
    return stream
