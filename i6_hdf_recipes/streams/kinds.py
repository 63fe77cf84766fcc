"""The built-in kinds of stream that hold plain numbers."""

from __future__ import annotations

from typing import Sequence

import h5py
import numpy as np
from numpy.typing import DTypeLike

from ..errors import DataError
from .base import Stream


class DenseStream(Stream):
    """Frames of numbers: (T, dim), or (T, *dim) if ``dim`` is a tuple."""

    kind = "dense"

    def __init__(
        self,
        name: str,
        dim: int | Sequence[int | None],
        dtype: DTypeLike = "float32",
        *,
        sample_rate: int | None = None,
    ) -> None:
        """
        :param name: the key of the stream in the file and in RETURNN
        :param dim: the size or shape of a frame: ``()`` for (T,), and ``(None,)`` for (T, S) where S varies too
        :param dtype: any numeric one
        :param sample_rate: in Hz, if the frames are audio samples. Files of different rates cannot be put together.
        """
        super().__init__(name, dim if isinstance(dim, (list, tuple)) else (dim,), dtype)
        if sample_rate is not None:
            self.sample_rate = self._positive("sample_rate", sample_rate)

    def _as_labels(self, num_classes: int, dtype: DTypeLike, labels: Sequence[str] | None) -> Stream:
        shape = self.shape[:-1] if self.shape in ((1,), (None, 1)) else self.shape
        return SparseStream(self.name, num_classes, dtype, labels=labels, shape=shape)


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
        shape: Sequence[int | None] = (),
    ) -> None:
        """
        :param name: the key of the stream in the file and in RETURNN
        :param num_classes: every label lies in 0..num_classes - 1
        :param dtype: an integer type that can hold the classes
        :param labels: a name for each class; implies ``num_classes``
        :param shape: of a frame: ``(None,)`` for (T, S) where S varies too
        """
        if num_classes is None and labels is None:
            raise DataError(f"stream {name!r}: the number of classes is unknown; pass num_classes or labels")
        super().__init__(name, shape, dtype, num_classes, labels)

    def _as_labels(self, num_classes: int, dtype: DTypeLike, labels: Sequence[str] | None) -> Stream:
        return DenseStream(self.name, self.shape)._as_labels(num_classes, dtype, labels)


class SegmentAlignmentStream(Stream):
    """An alignment as (segments, 2) rows of class and duration."""

    kind = "segment_alignment"
    num_classes: int
    sparse = False  # The durations are no labels.
    has_frames = False  # A row is a segment of many frames.

    def __init__(
        self, name: str, num_classes: int, dtype: DTypeLike = "int32", *, labels: Sequence[str] | None = None
    ) -> None:
        """
        :param name: the key of the stream in the file and in RETURNN
        :param num_classes: every class lies in 0..num_classes - 1
        :param dtype: an integer type that can hold the classes and the durations
        :param labels: a name for each class
        """
        super().__init__(name, (2,), dtype, num_classes, labels)

    def check(self, rows: np.ndarray) -> None:
        super().check(self.labels_in(rows))
        if len(rows) and rows[:, 1].min() < 1:
            raise DataError(f"a segment has duration {rows[:, 1].min()}; leave out segments without frames")

    def labels_in(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, 0]

    def durations_in(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, 1]

    def check_nextgen(self) -> None:
        if self.dtype.itemsize < 4:
            raise DataError(f"NextGenHDFDataset would count the frames in {self.dtype}, and overflow; choose int32")

    def write_nextgen_group(self, group: h5py.Group) -> None:
        super().write_nextgen_group(group)
        group.attrs["parser"] = "segment_alignment"

    def expanded(self) -> Stream:
        """Return a stream of (2 * frames,) labels: for each frame its class, then whether its segment ends there."""
        return SparseStream(self.name, self.num_classes, self.dtype, labels=self.labels)

    def expand(self, sequence: np.ndarray) -> np.ndarray:
        """Return class and end flag for each frame: [[5, 2], [7, 1]] becomes [5, 0, 5, 1, 7, 1]."""
        durations = sequence[:, 1].astype(np.int64)
        frames = np.zeros((durations.sum(), 2), sequence.dtype)
        frames[:, 0] = np.repeat(sequence[:, 0], durations)
        frames[np.cumsum(durations[durations > 0]) - 1, 1] = 1
        return frames.ravel()

    def _as_labels(self, num_classes: int, dtype: DTypeLike, labels: Sequence[str] | None) -> Stream:
        return SegmentAlignmentStream(self.name, num_classes, dtype, labels=labels)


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
        """
        :param name: the key of the stream in the file and in RETURNN
        :param dtype: by default int32 for a class, else float32
        :param num_classes: set if the number is a class
        :param labels: a name for each class; implies ``num_classes``
        """
        if dtype is None:
            is_class = num_classes is not None or labels is not None
            dtype = "int32" if is_class else "float32"
        super().__init__(name, (), dtype, num_classes, labels)

    def _as_labels(self, num_classes: int, dtype: DTypeLike, labels: Sequence[str] | None) -> Stream:
        return ScalarStream(self.name, dtype, num_classes=num_classes, labels=labels)
