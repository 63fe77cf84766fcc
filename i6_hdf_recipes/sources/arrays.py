"""NumPy files with one array per tag."""

from __future__ import annotations

import abc
import dataclasses
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Iterator

import numpy as np

from ..errors import DataError, MissingFileError, check_choice
from ..streams import DenseStream, ScalarStream, SparseStream, Stream, VectorStream
from ..streams.block import Block
from ..support.arrays import offsets_of
from ..support.files import AnyPath, files_below, path_of, with_encoding
from ..support.hashing import resolved
from ..support.tags import pack_tags, unpack_tags
from . import fairseq, npy
from .base import BlockSource
from .gather import blocks_from_sequences
from .index import PER_SEQUENCE, Index, Scan, SequenceFiles

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(frozen=True)
class _ArrayIndex(Index, abc.ABC):
    """Each way to store arrays has an index that can read them."""

    @abc.abstractmethod
    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each tag with its array."""


@dataclass(frozen=True)
class _FolderIndex(_ArrayIndex):
    files: SequenceFiles = field(metadata=PER_SEQUENCE)

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        for tag, path in zip(unpack_tags(self.tags), self.files):
            with npy.reading(f"{self.origin}, sequence {tag!r}"), open(path, "rb") as file:
                array = npy.read_array(file.read())
            yield tag, array


@dataclass(frozen=True)
class _ArchiveIndex(_ArrayIndex):
    path: str
    places: np.ndarray = field(metadata=PER_SEQUENCE)

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        with open(self.path, "rb") as file:
            for tag, place in zip(unpack_tags(self.tags), self.places):
                with npy.reading(f"{self.origin}, sequence {tag!r}"):
                    array = npy.read_member(file, tag, place.tolist())
                yield tag, array


@dataclass(frozen=True)
class _TableIndex(_ArrayIndex):
    """One ``.npy`` file, in which each sequence has some rows."""

    path: str
    header: npy.NpyHeader
    starts: np.ndarray = field(metadata=PER_SEQUENCE)
    counts: np.ndarray = field(metadata=PER_SEQUENCE)
    rows_are_frames: bool
    """If not, each sequence has one row, and that row is its array."""

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        with npy.reading(self.origin), open(self.path, "rb") as file:
            for tag, start, count in zip(unpack_tags(self.tags), self.starts.tolist(), self.counts.tolist()):
                rows = npy.read_rows(file, self.header, start, count)
                yield tag, rows if self.rows_are_frames else rows[0, ...]


class ArraySource(BlockSource[_ArrayIndex]):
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
        self.tags = tags
        self.kind = kind
        self.dtype = dtype
        self.num_classes = num_classes
        self.lengths = lengths
        self.encoding = encoding

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> _ArrayIndex:
        """
        Find each array, and describe the stream by the first.

        :param scan: takes the input files
        """
        path = path_of(scan.declare(self.path))
        if not os.path.exists(path):
            raise MissingFileError(f"{path} does not exist; check the path")
        is_table = path.endswith(".npy") and os.path.isfile(path)
        if is_table != (self.tags is not None or self.lengths is not None):
            raise DataError(f"{path}: a single .npy file needs the option tags or lengths, and nothing else takes them")
        index: _ArrayIndex
        if is_table:
            index = self._index_table(path, scan)
        elif os.path.isdir(path):
            index = _index_folder(path)
        else:
            index = _index_archive(path, scan)
        if not len(index.tags):
            raise DataError(f"{path} holds no arrays; pass an .npz file, an .npy file, or a folder of .npy files")
        first_only = index[np.array([0])]
        for file in first_only.sequence_files():
            scan.declare(file)
        ((_, first),) = first_only.arrays()
        try:
            return dataclasses.replace(index, streams=[self._stream_for(first)])
        except DataError as error:
            raise DataError(f"{path}: {error}") from None

    def blocks(self, index: _ArrayIndex) -> Iterator[Block]:
        """
        Read the arrays of one shard.

        :param index: says where they lie
        """
        assert index.streams is not None
        notes: Counter[str] = Counter()
        return blocks_from_sequences(
            index.origin, index.streams, self._sequences(index, index.streams[0], notes), notes
        )

    def _sequences(
        self, index: _ArrayIndex, stream: Stream, notes: Counter[str]
    ) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        is_column = stream.has_time_axis and stream.shape == (1,)
        holds_floats = stream.dtype.kind in "fc"
        rounded = f"arrays of {self.name!r} rounded to {stream.dtype}"
        is_taken_for_vector = self.kind is None and isinstance(stream, VectorStream)
        for tag, array in index.arrays():
            if is_taken_for_vector and array.shape != stream.shape:
                raise DataError(
                    f"{index.origin}, sequence {tag!r}: it has the shape {array.shape}, but the first array is a "
                    f"vector of {stream.dim}; for labels pass num_classes, and for other sequences kind='sequence'"
                )
            if holds_floats and array.itemsize > stream.dtype.itemsize:
                if self.dtype is None:
                    raise DataError(
                        f"{index.origin}, sequence {tag!r}: it is {array.dtype}, but the first array is "
                        f"{stream.dtype}; choose with the option dtype"
                    )
                if array.dtype.kind in "fc":  # Integers are stored exactly, or refused.
                    notes[rounded] += 1
            yield tag, {self.name: array[:, None] if is_column and array.ndim == 1 else array}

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

    def _index_table(self, path: str, scan: Scan) -> _TableIndex:
        with npy.reading(path):
            header = npy.read_header(path)
        tags_file = _manifest_beside(path) if self.tags is None else self.tags
        tags_file = with_encoding(scan.declare(tags_file), self.encoding)
        if self.lengths is None:
            tags = fairseq.read_tags_or_manifest(tags_file)
            counts = np.ones(len(tags), np.int64)
            if header.shape[:1] != (len(tags),):
                raise DataError(
                    f"{path} has shape {header.shape}, but there are {len(tags)} tags in {path_of(tags_file)}; "
                    "give one per row, or pass lengths if the rows are frames"
                )
        else:
            lengths_file = with_encoding(scan.declare(self.lengths), self.encoding)
            tags, counts = fairseq.read_sequences(tags_file, lengths_file)
            if header.shape[:1] != (counts.sum(),):
                raise DataError(
                    f"{path} has shape {header.shape}, but the lengths in {path_of(lengths_file)} add up to "
                    f"{counts.sum()} frames; pass files that belong together"
                )
        starts = offsets_of(counts)[:-1]
        return _TableIndex(path, None, tags, os.path.abspath(path), header, starts, counts, self.lengths is not None)


def _manifest_beside(path: str) -> str:
    manifest = os.path.splitext(path)[0] + ".tsv"
    if not os.path.exists(manifest):
        raise MissingFileError(f"{path} has no tags, since there is no {manifest}; pass a list or a .tsv file as tags")
    return manifest


def _index_folder(path: str) -> _FolderIndex:
    """Only ``.npy`` files are inputs. The folder may hold others, such as the dump itself."""
    prefix = os.path.join(os.path.abspath(path), "")
    tags = sorted(file[len(prefix) : -len(".npy")] for file in files_below(prefix) if file.endswith(".npy"))
    files = SequenceFiles([f"{prefix}{tag}.npy" for tag in tags], np.arange(len(tags)))
    return _FolderIndex(path, None, pack_tags(tags, path), files)


def _index_archive(path: str, scan: Scan) -> _ArchiveIndex:
    with npy.reading(path):
        tags, places = npy.list_members(path, scan.notes)
    return _ArchiveIndex(path, None, pack_tags(tags, path), os.path.abspath(path), places)
