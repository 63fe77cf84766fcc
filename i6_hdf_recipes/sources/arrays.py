"""NumPy files with one array per tag."""

from __future__ import annotations

import functools
import os
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..errors import DataError, MissingFileError, check_choice, located
from ..streams import DenseStream, ScalarStream, SparseStream, Stream, VectorStream
from ..streams.block import Block
from ..support.arrays import Ragged, merged_runs, offsets_of, split_by_size
from ..support.files import AnyPath, existing, files_below, path_of, with_encoding
from ..support.hashing import resolved
from ..support.tags import unpack_tags
from . import fairseq, npy
from .base import Source
from .index import current_scan
from .locations import Locations

_BLOCK_BYTES = 2**21


class _Table(NamedTuple):
    """One ``.npy`` file, in which sequence n is row n, or with offsets the rows from offset n to the next."""

    path: str
    header: npy.NpyHeader
    offsets: np.ndarray | None

    def first(self) -> np.ndarray:
        rows = next(self._rows(np.array([0]))).values
        return rows[0, ...] if self.offsets is None else rows

    def blocks(self, numbers: np.ndarray, stream: Stream) -> Iterator[Block]:
        """Read many sequences at once, since a row is often smaller than the cost of handling it alone."""
        for rows, lengths in self._rows(numbers):
            if self.offsets is None and stream.has_time_axis and rows.ndim > 1:  # Each row holds frames.
                rows, lengths = np.concatenate(rows), lengths * rows.shape[1]
            yield Block({stream.name: Ragged(_with_frame_axis(rows, stream), lengths)})

    def _rows(self, numbers: np.ndarray) -> Iterator[Ragged]:
        starts, stops = (numbers, numbers + 1) if self.offsets is None else self.offsets.take([numbers, numbers + 1])
        counts = stops - starts
        with npy.reading(self.path), open(self.path, "rb") as file:
            for part in split_by_size(counts * self.header.row_bytes, _BLOCK_BYTES):
                runs = merged_runs(starts[part], counts[part])
                pieces = [npy.read_rows(file, self.header, start, count) for _, start, count in runs]
                yield Ragged(pieces[0] if len(pieces) == 1 else np.concatenate(pieces), counts[part])


class ArraySource(Source):
    """Arrays by tag from NumPy files, such as speaker embeddings or fairseq's features. Pickled arrays are refused."""

    KINDS = ("scalar", "vector", "sequence")

    def __init__(
        self,
        path: AnyPath,
        name: str,
        *,
        tags: AnyPath | None = None,
        kind: str | None = None,
        dtype: DTypeLike | None = None,
        num_classes: int | None = None,
        lengths: AnyPath | None = None,
        encoding: str | None = None,
    ) -> None:
        """
        :param path: an ``.npz`` file whose keys are the tags, a folder of ``<tag>.npy`` files, or one ``.npy`` file
        :param name: of the stream
        :param tags: for one ``.npy`` file, a list with the tag of each row. With ``lengths`` it has the tag of each
            sequence, and may be fairseq's ``.tsv`` file; by default it is the ``.tsv`` file beside ``path``.
        :param kind: by default "scalar" for arrays with no axis, "vector" for those with one, else "sequence"
        :param dtype: by default that of the first array, or int32 for labels
        :param num_classes: makes the values class labels; arrays with one axis are then sequences
        :param lengths: for one ``.npy`` file of all frames, a file with the number of frames of each sequence
        :param encoding: of the files ``tags`` and ``lengths``, if it is not UTF-8
        """
        check_choice("kind", kind, (None, *self.KINDS))
        if lengths is not None:
            check_choice("with lengths, kind", kind, (None, "sequence"))
        self.path = path
        self.name = name
        self.tags = tags  # type: ignore[assignment,method-assign]  # Job ids hold this name.
        self.kind = kind
        self.dtype = dtype
        self.num_classes = num_classes
        self.lengths = lengths
        self.encoding = encoding

    def stream_names(self) -> list[str]:
        return [self.name]

    def tags(self) -> Locations:
        """Describe the stream by the first array. The shards share the table, or a function that reads arrays."""
        path = existing(current_scan().declare(self.path))
        is_table = path.endswith(".npy") and os.path.isfile(path)
        if is_table != (vars(self)["tags"] is not None or self.lengths is not None):
            raise DataError(f"{path}: a single .npy file needs the option tags or lengths, and nothing else takes them")
        if is_table:
            places = self._list_table(path, vars(self)["tags"])
        elif os.path.isdir(path):
            places = _list_folder(path)
        else:
            places = _list_archive(path)
        if not places:
            raise DataError(f"{path} holds no arrays; pass an .npz file, an .npy file, or a folder of .npy files")
        first = places.shared.first() if is_table else next(places.shared(places.items()))
        with located(path):
            places.streams = [self._stream_for(first)]
        return places

    def read(self, tags: Locations) -> Iterator[Any]:
        (stream,) = tags.streams or ()
        if isinstance(tags.shared, _Table):
            return tags.shared.blocks(np.fromiter(tags.values(), np.int64), stream)
        return self._sequences(tags, stream)

    def _sequences(self, tags: Locations, stream: Stream) -> Iterator[dict[str, np.ndarray]]:
        floats_were_learned = self.dtype is None and stream.dtype.kind in "fc"
        vector_was_learned = self.kind is None and isinstance(stream, VectorStream)
        for tag, array in zip(tags, tags.shared(tags.items())):
            if floats_were_learned and array.itemsize > stream.dtype.itemsize:
                raise DataError(
                    f"{tags.origin}, sequence {tag!r}: it is {array.dtype}, but the first array is "
                    f"{stream.dtype}; choose with the option dtype"
                )
            if vector_was_learned and array.shape != stream.shape:
                raise DataError(
                    f"{tags.origin}, sequence {tag!r}: it has the shape {array.shape}, but the first array is a "
                    f"vector of {stream.dim}; for labels pass num_classes, and for other sequences kind='sequence'"
                )
            yield {self.name: _with_frame_axis(array, stream)}

    def _stream_for(self, first: np.ndarray) -> Stream:
        num_classes = resolved(self.num_classes)
        dtype = self.dtype or (first.dtype if num_classes is None else "int32")
        if self.kind is not None:
            kind = self.kind
        elif first.ndim == 0:
            kind = "scalar"
        elif first.ndim == 1 and num_classes is None and self.lengths is None:
            kind = "vector"
        else:
            kind = "sequence"
        if kind == "scalar":
            return ScalarStream(self.name, dtype, num_classes=num_classes)
        if kind == "vector":
            check_choice("num_classes of a vector", num_classes, [None])
            return VectorStream(self.name, first.size, dtype)
        if num_classes is None:
            return DenseStream(self.name, first.shape[1:] or 1, dtype)
        return SparseStream(self.name, num_classes, dtype, shape=first.shape[1:])

    def _list_table(self, path: str, tags_file: AnyPath | None) -> Locations:
        scan = current_scan()
        with npy.reading(path):
            header = npy.read_header(path)
        tags_file = with_encoding(scan.declare(tags_file or _manifest_beside(path)), self.encoding)
        if self.lengths is None:
            tags = fairseq.read_tags_or_manifest(tags_file)
            offsets = None
            if header.shape[:1] != (len(tags),):
                raise DataError(
                    f"{path} has shape {header.shape}, but there are {len(tags)} tags in {path_of(tags_file)}; "
                    "give one per row, or pass lengths if the rows are frames"
                )
        else:
            lengths_file = with_encoding(scan.declare(self.lengths), self.encoding)
            tags, counts = fairseq.read_sequences(tags_file, lengths_file)
            offsets = offsets_of(counts)
            if header.shape[:1] != (offsets[-1],):
                raise DataError(
                    f"{path} has shape {header.shape}, but the lengths in {path_of(lengths_file)} add up to "
                    f"{offsets[-1]} frames; pass files that belong together"
                )
        table = _Table(os.path.abspath(path), header, offsets)
        return Locations(zip(unpack_tags(tags), range(len(tags))), origin=path, shared=table)


def _with_frame_axis(array: np.ndarray, stream: Stream) -> np.ndarray:
    """A sequence of numbers with one axis is stored as (T, 1)."""
    return array[:, None] if array.ndim == 1 and stream.shape == (1,) and stream.has_time_axis else array


def _manifest_beside(path: str) -> str:
    manifest = os.path.splitext(path)[0] + ".tsv"
    if not os.path.exists(manifest):
        raise MissingFileError(f"{path} has no tags, since there is no {manifest}; pass a list or a .tsv file as tags")
    return manifest


def _list_folder(path: str) -> Locations:
    """Only ``.npy`` files are inputs. The folder may hold others, such as the dump itself."""
    prefix = os.path.join(os.path.abspath(path), "")
    pairs = sorted((file[len(prefix) : -len(".npy")], file) for file in files_below(prefix) if file.endswith(".npy"))
    if pairs:
        current_scan().declare(pairs[0][1])  # It describes the stream.
    return Locations(pairs, origin=path, shared=_read_files, file_of=str)


def _read_files(places: Iterable[tuple[str, str]]) -> Iterator[np.ndarray]:
    for _, path in places:
        with npy.reading(path), open(path, "rb") as file:
            array = npy.read_array(file.read())
        yield array


def _list_archive(path: str) -> Locations:
    with npy.reading(path):
        pairs = npy.list_members(path, current_scan().notes)
    return Locations(pairs, origin=path, shared=functools.partial(_read_members, os.path.abspath(path)))


def _read_members(path: str, places: Iterable[tuple[str, Sequence[int]]]) -> Iterator[np.ndarray]:
    with open(path, "rb") as file:
        for tag, place in places:
            with npy.reading(f"{path}, sequence {tag!r}"):
                array = npy.read_member(file, tag, place)
            yield array
