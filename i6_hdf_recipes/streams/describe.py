"""Stream objects for what a file holds: from its description, or inferred as RETURNN does."""

from __future__ import annotations

__all__ = ["StringStream", "inferred_stream", "stream_from_description"]

from typing import Any, Mapping, Sequence

import numpy as np

from .kinds import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream, Stream, VectorStream


class StringStream(Stream):
    """Strings in another writer's file. They can be read, but not written."""

    kind = "string"

    def __init__(self, name: str, shape: Sequence[int], dtype: np.dtype) -> None:
        super().__init__(name, shape, "uint8")
        vars(self)["dtype"] = dtype


def stream_from_description(description: Mapping[str, Any], labels: Sequence[str] | None = None) -> Stream:
    """The reverse of :meth:`Stream.describe`."""
    name, shape, dtype, num_classes = (description[key] for key in ("name", "shape", "dtype", "num_classes"))
    if description["kind"] == SegmentAlignmentStream.kind:
        return SegmentAlignmentStream(name, num_classes, dtype, labels=labels)
    if not description["time_axis"]:
        if not shape:
            return ScalarStream(name, dtype, num_classes=num_classes, labels=labels)
        return VectorStream(name, int(np.prod(shape)), dtype)
    if num_classes:
        return SparseStream(name, num_classes, dtype, labels=labels, shape=shape)
    return DenseStream(name, shape, dtype)


def inferred_stream(
    name: str, shape: tuple[int, ...], dtype: np.dtype, declared: tuple[int, int], labels: Sequence[str] | None
) -> Stream:
    """
    A stream for data that comes only with RETURNN's (dim, ndim).

    :param shape: of one row
    :param labels: kept if there is one for each class; other writers store placeholders
    """
    if dtype.kind not in "biufc":
        return StringStream(name, shape, dtype)
    dim, ndim = declared
    if dtype.kind in "iu" and dim > 0 and (ndim <= 1 or (dim > 1 and dim not in shape)):
        if dim - 1 > np.iinfo(dtype).max:
            dtype = np.promote_types(np.int32, np.min_scalar_type(-dim))
        named = labels is not None and len(labels) == dim and list(labels) != ["dummy-label"]
        return SparseStream(name, dim, dtype, labels=labels if named else None, shape=shape)
    return DenseStream(name, shape, dtype)
