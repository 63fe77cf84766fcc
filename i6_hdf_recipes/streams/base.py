"""What a stream does: how its sequences become rows, how those lie in a file, and what each reader gives."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Iterable, Mapping, Sequence

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import DataError, check_choice
from ..support.arrays import Ragged, as_array, cast_checked, count_rounded
from .value import StreamValue

READERS = ("fast", "hdf", "nextgen")
"""The short names of ``FastHDFDataset``, ``HDFDataset`` and ``NextGenHDFDataset``."""
INPUT_STREAM = "data"
"""RETURNN treats the stream of this name as the input, and all others as targets."""

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Stream(StreamValue):
    """
    One named, typed array per sequence: the base of all streams. :class:`StreamValue` has its constructor.

    A sequence is stored as *rows* of the same shape and dtype: one per frame, or exactly one if the stream has no
    time axis. A sequence that does not consist of such rows, such as a string or a (T, S) matrix whose S varies too,
    is *packed* into ordinary streams. See :meth:`stored`.

    A new kind of stream overrides any of :meth:`convert`, :meth:`check`, :meth:`check_nextgen` and
    :meth:`write_nextgen_group`.
    """

    is_writable = True
    """Another writer's file may hold a kind that we only read."""

    @property
    def has_frames(self) -> bool:
        """Whether the stored rows are frames in time, so that a sequence can be cut or padded at its end."""
        return self.has_time_axis and not self.is_packed

    @property
    def is_packed(self) -> bool:
        """Whether other streams hold this one: one for its values and, if it has a time axis, one for its sizes."""
        return None in self.shape

    @property
    def is_lossy(self) -> bool:
        """Whether storing a sequence changes its values, as a lossy codec does."""
        return False

    def with_classes(self, num_classes: int) -> Stream:
        """Take the same integers as labels. A last axis of size 1 is dropped, and too narrow a dtype becomes int32."""
        labels = self.labels if num_classes == self.num_classes else None
        if self.dtype.kind in "iu":
            dtype = "int32" if num_classes > np.iinfo(self.dtype).max else self.dtype
            if stream := self._as_labels(num_classes, dtype, labels):
                return stream
        raise DataError(f"stream {self.name!r} does not hold labels; leave it out of num_classes")

    # From a sequence to rows, and back

    def convert(self, value: ArrayLike) -> np.ndarray:
        """Return the rows of an array, tensor or list, unchecked. The caller adds stream and tag to an error."""
        if type(value) is np.ndarray and value.size and self.has_time_axis:
            return value  # This is the common case, and for tiny sequences each call counts.
        rows = as_array(value)
        if not self.has_time_axis:
            return rows[None]
        if rows.shape == (0,):  # An empty list says nothing about its other axes.
            return rows.reshape(0, *(size or 0 for size in self.shape))
        return rows

    def checked(self, rows: np.ndarray, notes: Counter[str] | None = None) -> np.ndarray:
        """Check the rows of any number of sequences, and cast them. ``notes`` counts the values that this rounds."""
        if rows.shape[1:] != self.shape or not rows.ndim:
            raise self._wrong_shape(rows)
        if rows.dtype is not self.dtype:
            given, rows = rows, cast_checked(rows, self.dtype)
            if notes is not None and (count := count_rounded(given, rows)):
                notes[f"values of {self.name!r} rounded to {self.dtype}"] += count
        self.check(rows)
        return rows

    def check(self, rows: np.ndarray) -> None:
        """Raise a :class:`DataError` for bad values in the rows of one or several sequences."""
        if self.num_classes is not None and rows.size:
            # Read as unsigned, negative labels become the largest, so one pass finds both kinds of fault.
            worst = rows.view(_UNSIGNED[rows.itemsize]).argmax()
            if not 0 <= (label := rows.item(worst)) < self.num_classes:
                raise DataError(f"label {label} is not in 0..{self.num_classes - 1}; correct it or raise num_classes")

    def stored(self) -> list[Stream]:
        """
        Return the ordinary streams that hold this one in a block and in a file.

        Most streams hold themselves. One with several variable axes is stored as ``SimpleHDFWriter`` does it: a
        (2, 3, D) sequence of ``x`` becomes 6 rows of ``x``, and the vector [2, 3] in ``x_sizes``.
        """
        if not self.is_packed:
            return [self]
        variable_axes = self.shape.count(None)
        return [self._replaced(shape=self.shape[variable_axes:]), self._sizes_stream(1 + variable_axes)]

    def pack(self, value: ArrayLike, notes: Counter[str] | None = None) -> list[np.ndarray]:
        """Return the checked rows of one sequence for each of the :meth:`stored` streams."""
        rows = self.convert(value)
        if None not in self.shape:
            return [self.checked(rows, notes)]
        values, sizes = self.stored()
        variable = rows.shape[: sizes.dim]
        if rows.ndim != 1 + len(self.shape) or rows.shape[sizes.dim :] != values.shape:
            raise self._wrong_shape(rows)
        flattened = rows.reshape(math.prod(variable), *values.shape)
        return [values.checked(flattened, notes), sizes.checked(np.array([variable]))]

    def unpack(self, rows: Sequence[np.ndarray]) -> Any:
        """Return one sequence as our readers give it. This is the reverse of :meth:`pack`."""
        values = rows[0]
        if not self.has_time_axis:
            return values[0, ...]
        if not self.is_packed:
            return values
        sizes = rows[1].ravel().tolist()
        if min(sizes) < 0 or math.prod(sizes) != len(values):
            raise DataError(f"its sizes {sizes} do not fit its {len(values)} stored rows; dump it again")
        return values.reshape(*sizes, *values.shape[1:])

    def values_in(self, data: Mapping[str, Ragged]) -> Ragged:
        """Return the numbers of some sequences as rows, as statistics need them: flattened, but never encoded."""
        return data[self.name]

    def labels_in(self, rows: np.ndarray) -> np.ndarray:
        """Return those values that are class labels."""
        return rows

    def durations_in(self, rows: np.ndarray) -> np.ndarray | None:
        """Return for how many frames each label of :meth:`labels_in` lasts, or None if each lasts one."""
        return None

    # How an ordinary stream lies in a file

    def stored_rows(self) -> tuple[int, tuple[int, ...]]:
        """Return how many rows of the file make one row of the stream, and their shape. A vector makes many scalars."""
        if self.has_time_axis:
            return 1, self.shape
        return math.prod(self.shape), ()

    @property
    def stored_row_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.stored_rows()[1])

    def declared_size(self) -> tuple[int, int]:
        """Return RETURNN's (dim, ndim). RETURNN takes an ndim of 1 to mean sparse, whatever the shape."""
        if self.sparse:
            return self.dim, 1
        return self._last_axis_size(), max(2, 1 + len(self.stored_rows()[1]))

    def nextgen_row_shape(self) -> tuple[int, ...]:
        """Return the shape of a row in the NextGen layout, where dense data always has two axes."""
        if self.shape or self.sparse:
            return self.shape
        return (1,)

    def write_nextgen_group(self, group: h5py.Group) -> None:
        """Complete ``streams/<name>`` of the NextGen layout. Its subgroup ``data`` already holds the sequences."""
        group.attrs["parser"] = "sparse" if self.sparse else "feature_sequence"
        if self.labels is not None:
            group["feature_names"] = np.array([label.encode() for label in self.labels])
        elif self.num_classes is not None:  # RETURNN reads only its length, so nothing is stored.
            group.create_dataset("feature_names", (self.num_classes,), "S1", track_times=False)

    # What RETURNN's readers make of it

    def check_flat(self) -> None:
        """Raise a :class:`DataError` if ``HDFDataset`` would misread this stream."""
        # The input has no declared ndim: it counts as sparse exactly if it is stored as one axis of integers.
        values = self.stored()[0]
        looks_sparse = values.dtype.kind in "iu" and not values.stored_rows()[1]
        if self.name == INPUT_STREAM and values.sparse != looks_sparse:
            raise DataError("under this name HDFDataset would mistake whether it is sparse; choose another name")

    def check_nextgen(self) -> None:
        """Raise a :class:`DataError` if ``NextGenHDFDataset`` would refuse or misread this stream."""
        fixed_axes = len(self.stored()[0].shape)
        if self.sparse:
            is_readable = fixed_axes == 0
        elif self.has_frames:
            is_readable = fixed_axes == 1
        else:  # A scalar or a flattened value gets an axis of size 1.
            is_readable = fixed_axes <= 1
        if not is_readable:
            raise DataError(f"NextGenHDFDataset reads only dense (T, D) and sparse (T,) data, not rows of {self.shape}")

    def template(self, reader: str) -> dict[str, Any]:
        """Return the entry of ``extern_data`` for one of :data:`READERS`. The stock ones give what is stored."""
        check_choice("reader", reader, READERS)
        stream = self
        if reader == "nextgen":
            stream = self.expanded().stored()[0]
            # This reader gives the rows of a sequence as they are, so a scalar or vector comes as one row.
            shape = (None if stream.has_time_axis else 1, *stream.nextgen_row_shape())
        elif reader == "hdf":
            stream = self.stored()[0]
            shape = stream.sequence_shape or (1,)  # A scalar is stored as one row.
        else:
            shape = self.sequence_shape
        dim = shape[-1] if shape else None
        if stream.sparse:
            dim = stream.num_classes
        return {"dim": dim, "shape": shape, "dtype": stream.dtype_name, "sparse": stream.sparse}

    def templates(self, reader: str) -> dict[str, dict[str, Any]]:
        """Return the :meth:`template` of every key that a reader gives for this stream, by name."""
        sizes = [] if reader == "fast" else self.stored()[1:]
        return {stream.name: stream.template(reader) for stream in [self, *sizes]}

    def data_shape(self) -> list[int | None]:
        """Return what a RETURNN dataset's ``get_data_shape`` says: the shape of a sequence without its first axis."""
        return list(self.sequence_shape[1:])

    def expanded(self) -> Stream:
        """Return the stream as the parser of ``NextGenHDFDataset`` gives it. For most kinds that is this very one."""
        return self

    def expand(self, sequence: np.ndarray) -> np.ndarray:
        """Return a sequence of the :meth:`expanded` stream."""
        return sequence

    def _as_labels(self, num_classes: int, dtype: DTypeLike, labels: Sequence[str] | None) -> Stream | None:
        return None

    def _sizes_stream(self, count: int) -> Stream:
        # SimpleHDFWriter calls the sizes of the input just "sizes".
        name = "sizes" if self.name == INPUT_STREAM else f"{self.name}_sizes"
        return VectorStream(name, count, "int32")

    def _wrong_shape(self, rows: np.ndarray) -> DataError:
        got = rows.shape if self.has_time_axis else rows.shape[1:]
        expected = str(self.sequence_shape).replace("None", "T", 1).replace("None", "any")
        return DataError(f"expected shape {expected}, got {got}; reshape the data or correct the stream")


class VectorStream(Stream):
    """One vector per sequence, such as a speaker embedding: (dim,)."""

    # It is not with the other kinds because the base class keeps the sizes of a packed stream in one.
    kind = "vector"
    has_time_axis = False

    def __init__(self, name: str, dim: int, dtype: DTypeLike = "float32") -> None:
        """
        :param name: the key of the stream in the file and in RETURNN
        :param dim: the size of the vector
        :param dtype: any numeric one
        """
        super().__init__(name, (dim,), dtype)


def stored_streams(streams: Iterable[Stream]) -> list[Stream]:
    return [stored for stream in streams for stored in stream.stored()]


def check_no_clash(names: Iterable[str], where: str = "", remedy: str = "rename one of them") -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{where}{': ' if where else ''}two streams would be named {name!r}; {remedy}")
