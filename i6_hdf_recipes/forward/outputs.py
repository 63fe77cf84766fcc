"""How one output of a model loses its padding, and becomes a stream."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from ..errors import DataError
from ..streams import DenseStream, ScalarStream, SparseStream, Stream, StringStream, VectorStream


@dataclass
class Output:
    """One output of one sequence, which may still be padded."""

    name: str
    array: np.ndarray
    """Its variable axes come first. An n-best list is (beam, T, ...)."""
    sizes: Sequence[int]
    """Of the variable axes; for an n-best list, of the beam alone."""
    hypotheses: np.ndarray | None = None
    """For an n-best list, the (beam,) lengths."""
    classes: Any = None
    """RETURNN's ``sparse_dim``."""

    def put_unpadded(self, data: dict[str, Any]) -> None:
        """
        Add the value of each of its streams.

        The hypotheses of an n-best list are joined: ``[[7, 8, 0], [7, 9, 4]]`` with the lengths ``[2, 3]`` becomes
        ``[7, 8, 7, 9, 4]``, and the lengths go into a stream of their own.
        """
        name, array = self.name, self.array
        for axis, size in enumerate(self.sizes):
            if size != (room := array.shape[axis]):
                if not 0 <= size < room:
                    raise DataError(
                        f"the output {name!r} has the size {size} for an axis of {room}; give it sizes of its own, "
                        "such as those after subsampling, and not those of the input"
                    )
                array = array[(slice(None),) * axis + (slice(size),)]
        if self.hypotheses is None:
            data[name] = array
            return
        lengths = self.hypotheses[: len(array)]
        if len(lengths) < len(array) or ((lengths < 0) | (lengths > array.shape[1])).any():
            raise DataError(f"the lengths {lengths.tolist()} do not fit the hypotheses of {name!r}; give their own")
        data[name], data[f"{name}_lengths"] = array[np.arange(array.shape[1]) < lengths[:, None]], lengths

    def streams(self, dtype: str | None, num_classes: int | None) -> list[Stream]:
        """Return its stream, as the user's options change it, and for an n-best list also that of the lengths."""
        if len(self.sizes) > 2:
            raise DataError(
                f"the output {self.name!r} has {len(self.sizes)} variable axes, and a stream can have two; "
                "merge or reduce some in forward_step"
            )
        data: dict[str, Any] = {}
        self.put_unpadded(data)
        return [self._stream(data.pop(self.name), dtype, num_classes), *(DenseStream(n, (), "int32") for n in data)]

    def _stream(self, array: np.ndarray, dtype: str | None, num_classes: int | None) -> Stream:
        if array.dtype.kind in "OSU":
            if array.ndim or dtype or num_classes:
                raise DataError(
                    f"the output {self.name!r} holds strings, which are stored one per sequence, with no dtype or "
                    "classes; join them in forward_step, or name only the other outputs"
                )
            return StringStream(self.name)
        labels = None
        if self.classes is not None and self.classes.dimension and array.dtype.kind in "iu":
            if num_classes not in (None, self.classes.dimension):
                raise DataError(
                    f"the output {self.name!r} has {self.classes.dimension} classes by its sparse_dim, but "
                    f"num_classes says {num_classes}; leave it out of num_classes"
                )
            num_classes = self.classes.dimension
            names = list(getattr(self.classes.vocab, "labels", None) or ())
            if len(names) == num_classes and all(isinstance(name, str) for name in names):
                labels = names
        if dtype is None:
            dtype = array.dtype.name
            # An argmax gives int64, which would only double the size of the labels.
            if num_classes and num_classes <= 2**31 and dtype == "int64":
                dtype = "int32"
        if array.ndim == 0:
            return ScalarStream(self.name, dtype, num_classes=num_classes, labels=labels)
        if array.ndim == 1 and not self.sizes and not num_classes:
            return VectorStream(self.name, len(array), dtype)
        # A matrix or a row of labels without a variable axis has no kind of its own, so its first axis counts as time.
        frame: list[int | None] = list(array.shape[1:])
        if len(self.sizes) == 2:
            frame[0] = None
        if num_classes:
            return SparseStream(self.name, num_classes, dtype, labels=labels, shape=frame)
        return DenseStream(self.name, frame, dtype)

    def form(self) -> str:
        """Describe what must be the same for all sequences."""
        if self.hypotheses is not None:
            return "an n-best list"
        if len(self.sizes) == 1:  # This is asked for each sequence, so the usual answer is not formatted.
            return "1 variable axis"
        return f"{len(self.sizes)} variable axes" if self.sizes else f"the fixed shape {self.array.shape}"
