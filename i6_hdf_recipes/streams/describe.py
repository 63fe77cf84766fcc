"""Stream objects for what a file holds: from its description, or inferred as RETURNN does."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from .audio import EncodedAudioStream
from .base import Stream, VectorStream
from .kinds import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream
from .strings import StringRows, StringStream


def stream_from_description(description: Mapping[str, Any], labels: Sequence[str] | None = None) -> Stream:
    name, shape, dtype, num_classes = (description[key] for key in ("name", "shape", "dtype", "num_classes"))
    sample_rate = description.get("sample_rate")
    if dtype == StringStream.dtype_name:
        return StringStream(name)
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
    """Return a stream for data that comes only with the (dim, ndim) that RETURNN declares for it."""
    if dtype.kind not in "biufc":
        return StringRows(name, shape, dtype)
    dim, ndim = declared
    # A dim that is the size of no axis can only be a number of classes.
    counts_classes = ndim <= 1 or (dim > 1 and dim not in shape)
    if dtype.kind not in "iu" or dim <= 0 or not counts_classes:
        return DenseStream(name, shape, dtype)
    if dim - 1 > np.iinfo(dtype).max:
        dtype = np.promote_types(np.int32, np.min_scalar_type(-dim))
    if labels is not None and (len(labels) != dim or list(labels) == ["dummy-label"]):  # Writers store placeholders.
        labels = None
    return SparseStream(name, dim, dtype, labels=labels, shape=shape)
