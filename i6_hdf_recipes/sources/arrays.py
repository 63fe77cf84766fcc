"""NumPy files with one array per tag."""

from __future__ import annotations

__all__ = ["ArraySource"]

import contextlib
import io
import math
import os
import zipfile
import zlib
from typing import IO, TYPE_CHECKING, Callable, Iterator

import numpy as np

from ..errors import DataError, MissingFileError, check_choice
from ..streams import DenseStream, ScalarStream, SparseStream, Stream, VectorStream
from ..streams.block import Block
from ..support.files import AnyPath, files_below, path_of, read_lines
from ..support.hashing import resolved
from ..support.tags import pack_tags, unpack_tags
from .base import BlockSource
from .gather import blocks_from_sequences
from .index import Scan
from .untyped import UntypedIndex as Index

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_DAMAGE = (ValueError, EOFError, KeyError, OSError, RuntimeError, SyntaxError, zipfile.BadZipFile, zlib.error)


class ArraySource(BlockSource):
    """
    Arrays by tag, such as speaker embeddings. Pickled arrays are refused.

    The path is an ``.npz`` file whose keys are the tags, a folder of ``<tag>.npy`` files, or one ``.npy`` file with a
    row for each line of ``tags``.
    """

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
    ) -> None:
        """
        :param kind: by default "scalar" for arrays with no axis, "vector" for those with one, else "sequence"
        :param dtype: by default that of the first array, or int32 for labels
        :param num_classes: makes the values class labels; arrays with one axis are then sequences
        """
        check_choice("kind", kind, (None, *self.KINDS))
        self.path = path
        self.name = name
        self.tags = tags
        self.kind = kind
        self.dtype = dtype
        self.num_classes = num_classes

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> Index:
        path = path_of(self.path)
        with self._opened() as (tags, load):
            if not tags:
                raise DataError(f"{path} holds no arrays; pass an .npz file, an .npy file, or a folder of .npy files")
            stream = self._stream_for(load(0, tags[0]))
        return Index(path, [stream], pack_tags(tags, path), np.arange(len(tags)))

    def blocks(self, index: Index) -> Iterator[Block]:
        (stream,) = index.streams
        with self._opened() as (_, load):

            def sequences() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
                for row, tag in zip(index.locations.tolist(), unpack_tags(index.tags)):
                    array = load(row, tag)
                    if self.dtype is None and stream.dtype.kind in "fc" and array.itemsize > stream.dtype.itemsize:
                        raise DataError(
                            f"{index.origin}, sequence {tag!r}: it is {array.dtype}, but the first array is "
                            f"{stream.dtype}; choose with the option dtype"
                        )
                    is_column = stream.has_time_axis and stream.shape == (1,) and array.ndim == 1
                    yield tag, {self.name: array[:, None] if is_column else array}

            yield from blocks_from_sequences(index.origin, index.streams, sequences())

    def _stream_for(self, first: np.ndarray) -> Stream:
        num_classes = resolved(self.num_classes)
        dtype = self.dtype or (first.dtype if num_classes is None else "int32")
        kind = self.kind or ("sequence" if first.ndim and num_classes else self.KINDS[min(first.ndim, 2)])
        if kind == "scalar":
            return ScalarStream(self.name, dtype, num_classes=num_classes)
        if kind == "vector":
            check_choice("num_classes of a vector", num_classes, [None])
            return VectorStream(self.name, first.size, dtype)
        if num_classes is None:
            return DenseStream(self.name, first.shape[1:] or 1, dtype)
        return SparseStream(self.name, num_classes, dtype, shape=first.shape[1:])

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[list[str], Callable[[int, str], np.ndarray]]]:
        """The tags, and a function from number and tag to array."""
        path = path_of(self.path)
        if not os.path.exists(path):
            raise MissingFileError(f"{path} does not exist; check the path")
        if (self.tags is not None) != (path.endswith(".npy") and os.path.isfile(path)):
            raise DataError(f"{path}: a single .npy file needs the option tags, and nothing else takes it")
        if self.tags is not None:
            tags = [line for _, line in read_lines(self.tags)]
            with _reading(path):
                table = np.load(path, mmap_mode="r", allow_pickle=False)
            if table.shape[:1] != (len(tags),):
                raise DataError(f"{path} has shape {table.shape}, but there are {len(tags)} tags; give one per row")
            yield tags, lambda row, _: np.asarray(table[row])
        elif os.path.isdir(path):
            tags = sorted(os.path.relpath(file, path)[:-4] for file in files_below(path) if file.endswith(".npy"))
            yield tags, lambda _, tag: _load(path, tag, lambda name: open(os.path.join(path, name), "rb"))  # noqa: SIM115
        else:
            with _reading(path):
                archive = zipfile.ZipFile(path)
            with archive:
                tags = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
                yield tags, lambda _, tag: _load(path, tag, archive.open)


def _load(path: str, tag: str, open_member: Callable[[str], IO[bytes]]) -> np.ndarray:
    """Like ``np.load``, but allocates what is there, not what the header claims."""
    with _reading(f"{path}, sequence {tag!r}"), open_member(f"{tag}.npy") as member:
        data = io.BytesIO(member.read())
        is_first_version = np.lib.format.read_magic(data) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, fortran_order, dtype = read_header(data)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects")
        values = np.frombuffer(data.getbuffer(), dtype, math.prod(shape), data.tell())
        return values.reshape(shape, order="F" if fortran_order else "C")


@contextlib.contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DataError(f"{where}: cannot be read ({error}); save numeric arrays, without pickles, again") from error
