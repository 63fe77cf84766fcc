"""How one output of a model becomes a stream."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional, Sequence, Tuple

import numpy as np

from ..errors import DataError
from ..streams import DenseStream, ScalarStream, SparseStream, Stream, VectorStream

Value = Tuple[np.ndarray, Optional[np.ndarray]]
"""One sequence's array of an output. For an n-best list, which is still padded, also its (beam,) lengths."""


def lengths_name(name: str) -> str:
    """
    Return the name of the stream that has the length of each hypothesis.

    :param name: of an n-best list
    """
    return f"{name}_lengths"


@dataclass(frozen=True)
class Output:
    """What is known about an output beyond its values. It is learned from the first sequence and holds for all."""

    name: str
    variable_axes: int
    """How many of the stored axes vary in size from sequence to sequence. They come first."""
    order: tuple[int, ...] | None = None
    """The transposition that puts those axes first, if one is needed. For an n-best list it gives (beam, T, ...)."""
    num_classes: int | None = None
    labels: Sequence[str] | None = None

    def put(self, value: Value, data: dict[str, np.ndarray]) -> None:
        """
        Enter one sequence's arrays as they are stored.

        The hypotheses of an n-best list are joined: ``[[7, 8, 0], [7, 9, 4]]`` with the lengths ``[2, 3]`` becomes
        ``[7, 8, 7, 9, 4]``, and the lengths go into a stream of their own.

        :param value: as it comes from the model
        :param data: takes an array for each stream
        """
        array, lengths = value
        if self.order is not None:
            array = array.transpose(self.order)
        if lengths is not None:
            if lengths.size and not 0 <= lengths.min() <= lengths.max() <= array.shape[1]:
                raise DataError(f"the lengths {lengths.tolist()} do not fit the hypotheses of {self.name!r}")
            array = array[np.arange(array.shape[1]) < lengths[:, None]]
            data[lengths_name(self.name)] = lengths
        data[self.name] = array

    def streams(self, first: Value, dtype: str | None, num_classes: int | None) -> list[Stream]:
        """
        Return the output's stream, and for an n-best list also that of its lengths.

        :param first: the value of the first sequence
        :param dtype: what the user has asked for
        :param num_classes: what the user has given
        """
        if self.variable_axes > 2:
            raise DataError(
                f"the output {self.name!r} has {self.variable_axes} variable axes, and a stream can have two; "
                "merge or reduce some in forward_step"
            )
        if num_classes and self.num_classes and num_classes != self.num_classes:
            raise DataError(
                f"the output {self.name!r} has {self.num_classes} classes by its sparse_dim, but num_classes says "
                f"{num_classes}; leave it out of num_classes"
            )
        data: dict[str, np.ndarray] = {}
        self.put(first, data)
        streams = [self._stream(data.pop(self.name), dtype, num_classes or self.num_classes)]
        return streams + [DenseStream(name, (), "int32") for name in data]

    def _stream(self, array: np.ndarray, dtype: str | None, num_classes: int | None) -> Stream:
        if dtype is None:
            dtype = array.dtype.name
            # An argmax gives int64, which would only double the size of the labels.
            if num_classes and num_classes <= 2**31 and dtype == "int64":
                dtype = "int32"
        if array.ndim == 0:
            return ScalarStream(self.name, dtype, num_classes=num_classes, labels=self.labels)
        if array.ndim == 1 and not self.variable_axes and not num_classes:
            return VectorStream(self.name, len(array), dtype)
        # A matrix or a row of labels without a variable axis has no kind of its own, so its first axis counts as time.
        frame: list[int | None] = list(array.shape[1:])
        if self.variable_axes == 2:
            frame[0] = None
        if num_classes:
            return SparseStream(self.name, num_classes, dtype, labels=self.labels, shape=frame)
        return DenseStream(self.name, frame, dtype)
