"""Stream objects for what a file holds: from its description, or inferred as RETURNN does."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from .audio import EncodedAudioStream
from .base import Stream
from .kinds import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream, VectorStream


class StringStream(Stream):
    """Strings in another writer's file. They can be read, but not written."""

    kind = "string"

    def __init__(self, name: str, shape: Sequence[int], dtype: np.dtype) -> None:
        """
        :param name: the key of the stream in the file
        :param shape: of one row
        :param dtype: as h5py gives it
        """
        super().__init__(name, shape, "uint8")
        vars(self)["dtype"] = dtype  # The constructor takes only numeric ones.

    @property
    def is_writable(self) -> bool:
        """False, since our files hold only numbers."""
        return False

    def template(self, reader: str) -> dict[str, Any]:
        """
        Return the entry of ``extern_data``, with RETURNN's own name for the dtype of strings.

        :param reader: "fast", "hdf" or "nextgen"
        """
        return {**super().template(reader), "dtype": "string"}

    def with_dtype(self, dtype: Any) -> StringStream:
        """
        Return the same stream with strings of another width.

        :param dtype: any that NumPy has for strings
        """
        return StringStream(self.name, self.shape, np.dtype(dtype))


def stream_from_description(description: Mapping[str, Any], labels: Sequence[str] | None = None) -> Stream:
    """
    Return the built-in stream that is nearest to a described one.

    :param description: what :meth:`Stream.describe` gave
    :param labels: the names of the classes, which are stored apart
    """
    name, shape, dtype, num_classes = (description[key] for key in ("name", "shape", "dtype", "num_classes"))
    sample_rate = description.get("sample_rate")
    if description.get("codec"):
        return EncodedAudioStream(
            name, shape, dtype, codec=description["codec"], sample_rate=description["sample_rate"]
        )
    if description["kind"] == SegmentAlignmentStream.kind:
        return SegmentAlignmentStream(name, num_classes, dtype, labels=labels)
    if not description["time_axis"]:
        if not shape:
            return ScalarStream(name, dtype, num_classes=num_classes, labels=labels)
        return VectorStream(name, int(np.prod(shape)), dtype)
    if num_classes:
        return SparseStream(name, num_classes, dtype, labels=labels, shape=shape)
    return DenseStream(name, shape, dtype, sample_rate=sample_rate)


def inferred_stream(
    name: str, shape: tuple[int, ...], dtype: np.dtype, declared: tuple[int, int], labels: Sequence[str] | None
) -> Stream:
    """
    Return a stream for data that comes only with what RETURNN declares about it.

    :param name: the key of the data
    :param shape: of one row
    :param dtype: as stored. It is widened if it cannot hold the declared classes.
    :param declared: RETURNN's (dim, ndim)
    :param labels: kept if there is one for each class; other writers store placeholders
    """
    if dtype.kind not in "biufc":
        return StringStream(name, shape, dtype)
    dim, ndim = declared
    # A dim that is the size of no axis can only be a number of classes.
    counts_classes = ndim <= 1 or (dim > 1 and dim not in shape)
    if dtype.kind not in "iu" or dim <= 0 or not counts_classes:
        return DenseStream(name, shape, dtype)
    if dim - 1 > np.iinfo(dtype).max:
        dtype = np.promote_types(np.int32, np.min_scalar_type(-dim))
    if labels is not None and (len(labels) != dim or list(labels) == ["dummy-label"]):
        labels = None
    return SparseStream(name, dim, dtype, labels=labels, shape=shape)
