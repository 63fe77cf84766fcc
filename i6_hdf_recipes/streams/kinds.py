"""What a stream is: one named, typed array per sequence."""

from __future__ import annotations

__all__ = ["DenseStream", "ScalarStream", "SegmentAlignmentStream", "SparseStream", "Stream", "VectorStream"]

import copy
import numbers
from typing import TYPE_CHECKING, Any, ClassVar, Sequence, TypeVar

import numpy as np

from ..errors import DataError
from ..support.arrays import cast_checked
from ..support.hashing import HashedByArguments, changed_arguments, inherited_defaults

if TYPE_CHECKING:
    import h5py
    from numpy.typing import ArrayLike, DTypeLike

_S = TypeVar("_S", bound="Stream")
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Stream(HashedByArguments):
    """
    The base of all streams. It cannot be changed once it is made.

    A sequence is stored as *rows* of the same shape and dtype: one per frame, or exactly one if the stream has no
    time axis. A new kind of stream overrides any of :meth:`convert`, :meth:`check`, :meth:`check_nextgen` and
    :meth:`write_nextgen_group`.
    """

    kind: ClassVar[str] = "custom"
    """Stored in the file. The reader describes a kind that it does not know by the nearest built-in one."""
    has_time_axis: ClassVar[bool] = True

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike,
        num_classes: int | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """
        :param shape: of one row
        :param num_classes: set if the values are class labels
        :param labels: a name for each class; implies ``num_classes``
        """
        self.name = name
        self.shape = tuple(self._positive("each axis", size) for size in shape)
        self.dtype = self._numeric(dtype)
        self.labels = None if labels is None else tuple(labels)
        if self.labels is not None:
            num_classes = len(self.labels) if num_classes is None else num_classes
            if len(self.labels) != num_classes or not all(isinstance(label, str) for label in self.labels):
                raise DataError(f"stream {name!r}: labels must be {num_classes} strings, one for each class")
        self.num_classes = None if num_classes is None else self._positive("num_classes", num_classes)
        if self.num_classes and (self.dtype.kind not in "iu" or self.num_classes - 1 > np.iinfo(self.dtype).max):
            raise DataError(f"stream {name!r}: {self.dtype} cannot hold {num_classes} classes; use a dtype like int32")

    @property
    def sparse(self) -> bool:
        """Whether every value is a class label."""
        return self.num_classes is not None

    @property
    def dim(self) -> int:
        """RETURNN's ``dim``: the number of classes, or else the size of the last axis."""
        return self.num_classes or (self.shape[-1] if self.shape else 1)

    def convert(self, value: ArrayLike) -> np.ndarray:
        """The rows of one sequence, which are checked afterwards. The caller adds stream and tag to an error."""
        try:
            rows = np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise DataError(f"the value is not an array ({error}); pass an array or a rectangular list") from error
        if not self.has_time_axis:
            return rows[None]
        return rows.reshape(0, *self.shape) if rows.shape == (0,) else rows

    def checked(self, rows: np.ndarray) -> np.ndarray:
        """The rows of any number of sequences, checked and cast to the stream's dtype."""
        if rows.shape[1:] != self.shape or not rows.ndim:
            got, expected = (rows.shape, ("T", *self.shape)) if self.has_time_axis else (rows.shape[1:], self.shape)
            expected_text = str(expected).replace("'", "")
            raise DataError(f"expected shape {expected_text}, got {got}; reshape the data or correct the stream")
        if rows.dtype is not self.dtype:
            rows = cast_checked(rows, self.dtype)
        self.check(rows)
        return rows

    def check(self, rows: np.ndarray) -> None:
        """Raise a :class:`DataError` for bad values. The rows may come from several sequences."""
        if self.num_classes is not None and rows.size:
            worst = rows.view(_UNSIGNED[rows.itemsize]).argmax()  # Negative labels become the largest.
            if not 0 <= (label := rows.item(worst)) < self.num_classes:
                raise DataError(f"label {label} is not in 0..{self.num_classes - 1}; correct it or raise num_classes")

    def check_nextgen(self) -> None:
        """Raise a :class:`DataError` if ``NextGenHDFDataset`` would refuse or misread this stream."""
        if len(self.shape) > (0 if self.sparse else 1) or (self.has_time_axis and not self.sparse and not self.shape):
            raise DataError(f"NextGenHDFDataset reads only dense (T, D) and sparse (T,) data, not rows of {self.shape}")

    def write_nextgen_group(self, group: h5py.Group) -> None:
        """Complete ``streams/<name>``. Its subgroup ``data`` already holds one dataset per sequence."""
        group.attrs["parser"] = "sparse" if self.sparse else "feature_sequence"
        if self.labels is not None:
            group["feature_names"] = np.array([label.encode() for label in self.labels])
        elif self.num_classes is not None:  # RETURNN reads only its length, so nothing is stored.
            group.create_dataset("feature_names", (self.num_classes,), "S1", track_times=False)

    def describe(self) -> dict[str, Any]:
        """What a file records about the stream, apart from its labels."""
        return {
            "name": self.name,
            "kind": self.kind,
            "time_axis": self.has_time_axis,
            "shape": list(self.shape),
            "dtype": self.dtype.name,
            "num_classes": self.num_classes,
        }

    def renamed(self: _S, name: str) -> _S:
        """The same stream under another name."""
        stream = copy.copy(self)
        vars(stream)["name"] = name
        return stream

    def arguments(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if value is not None}
        return changed_arguments(attributes, inherited_defaults(type(self)))

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("name", "shape", "dtype", "num_classes", "labels") and name in vars(self):
            raise AttributeError(f"a stream's {name} cannot be changed; make a new stream")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.name, self.shape, self.dtype))

    def __repr__(self) -> str:
        classes = f", num_classes={self.num_classes}" if self.num_classes else ""
        return f"<{type(self).__name__} {self.name!r}, shape={self.shape}, dtype={self.dtype}{classes}>"

    def _positive(self, what: str, number: object) -> int:
        if not isinstance(number, numbers.Integral) or int(number) < 1:
            raise DataError(f"stream {self.name!r}: {what} must be a positive integer, not {number!r}")
        return int(number)

    def _numeric(self, dtype: DTypeLike) -> np.dtype:
        try:
            if dtype is not None and np.dtype(dtype).kind in "biufc":
                return np.dtype(np.dtype(dtype).name)  # in the machine's byte order
        except TypeError:
            pass
        raise DataError(f"stream {self.name!r}: {dtype!r} is not a numeric dtype; use one like 'float32' or 'int32'")


class DenseStream(Stream):
    """Frames of numbers: (T, dim), or (T, *dim) if ``dim`` is a tuple."""

    kind = "dense"

    def __init__(self, name: str, dim: int | Sequence[int], dtype: DTypeLike = "float32") -> None:
        super().__init__(name, dim if isinstance(dim, (list, tuple)) else (dim,), dtype)


class SparseStream(Stream):
    """Class labels: (T,), or (T, *shape) with several labels per frame."""

    kind = "sparse"

    def __init__(
        self,
        name: str,
        num_classes: int | None = None,
        dtype: DTypeLike = "int32",
        *,
        labels: Sequence[str] | None = None,
        shape: Sequence[int] = (),
    ) -> None:
        if num_classes is None and labels is None:
            raise DataError(f"stream {name!r}: the number of classes is unknown; pass num_classes or labels")
        super().__init__(name, shape, dtype, num_classes, labels)


class SegmentAlignmentStream(Stream):
    """An alignment as (segments, 2) rows of class and duration."""

    kind = "segment_alignment"
    num_classes: int

    def __init__(
        self, name: str, num_classes: int, dtype: DTypeLike = "int32", *, labels: Sequence[str] | None = None
    ) -> None:
        super().__init__(name, (2,), dtype, num_classes, labels)

    @property
    def sparse(self) -> bool:
        return False

    def check(self, rows: np.ndarray) -> None:
        super().check(rows[:, 0])
        if len(rows) and rows[:, 1].min() < 1:
            raise DataError(f"a segment has duration {rows[:, 1].min()}; leave out segments without frames")

    def check_nextgen(self) -> None:
        if self.dtype.itemsize < 4:
            raise DataError(f"NextGenHDFDataset would count the frames in {self.dtype}, and overflow; choose int32")

    def write_nextgen_group(self, group: h5py.Group) -> None:
        super().write_nextgen_group(group)
        group.attrs["parser"] = "segment_alignment"


class ScalarStream(Stream):
    """One number per sequence. With ``num_classes`` or ``labels`` it is a class, such as a speaker."""

    kind = "scalar"
    has_time_axis = False

    def __init__(
        self,
        name: str,
        dtype: DTypeLike | None = None,
        *,
        num_classes: int | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """:param dtype: by default int32 for a class, else float32"""
        default = "float32" if num_classes is None and labels is None else "int32"
        super().__init__(name, (), default if dtype is None else dtype, num_classes, labels)


class VectorStream(Stream):
    """One vector per sequence, such as a speaker embedding: (dim,)."""

    kind = "vector"
    has_time_axis = False

    def __init__(self, name: str, dim: int, dtype: DTypeLike = "float32") -> None:
        super().__init__(name, (dim,), dtype)
