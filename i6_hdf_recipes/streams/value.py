"""What a stream is: its name, shape, dtype and classes, and how it is compared, hashed and written as code."""

from __future__ import annotations

import copy
import numbers
from typing import Any, ClassVar, Mapping, Sequence, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..errors import DataError
from ..support.hashing import HashedByArguments, changed_arguments, inherited_defaults

_S = TypeVar("_S", bound="StreamValue")


class StreamValue(HashedByArguments):
    """The attributes of a :class:`Stream`, which cannot be changed once it is made."""

    kind: ClassVar[str] = "custom"
    """Stored in the file. The reader describes a kind that it does not know by the nearest built-in one."""
    has_time_axis: ClassVar[bool] = True
    sample_rate: int | None = None
    """The rows per second, if the stream is audio and its rate is known."""

    def __init__(
        self,
        name: str,
        shape: Sequence[int | None],
        dtype: DTypeLike,
        num_classes: int | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """
        :param name: the key of the stream in the file and in RETURNN
        :param shape: of one row. It may start with None, for an axis whose size differs between sequences.
        :param dtype: any numeric one
        :param num_classes: set if the values are class labels
        :param labels: a name for each class; implies ``num_classes``
        """
        self.name = name
        self.shape: tuple[Any, ...] = self._row_shape(tuple(shape))
        self.dtype = self._numeric(dtype)
        self.labels = None if labels is None else tuple(labels)
        if self.labels is not None:
            if num_classes is None:
                num_classes = len(self.labels)
            # Each file that is opened comes here with its vocabulary, so only the distinct types are looked at.
            are_strings = all(issubclass(label_type, str) for label_type in set(map(type, self.labels)))
            if len(self.labels) != num_classes or not are_strings:
                raise DataError(f"stream {name!r}: labels must be {num_classes} strings, one for each class")
        self.num_classes = None if num_classes is None else self._positive("num_classes", num_classes)
        self._check_dtype()

    # What the stream is

    @property
    def sparse(self) -> bool:
        """Whether every value is a class label."""
        return self.num_classes is not None

    @property
    def dtype_name(self) -> str:
        """What RETURNN and a file's description call the dtype."""
        return self.dtype.name

    @property
    def dim(self) -> int:
        """RETURNN's ``dim``: the number of classes, or else the size of the last axis, or 1 if that is not fixed."""
        return self.num_classes or self._last_axis_size()

    @property
    def sequence_shape(self) -> tuple[int | None, ...]:
        """The shape of one sequence as our readers give it, with None for each axis whose size varies."""
        if self.has_time_axis:
            return (None, *self.shape)
        return self.shape

    def describe(self) -> dict[str, Any]:
        """Return what a file records about the stream, apart from its labels."""
        description = {
            "name": self.name,
            "kind": self.kind,
            "time_axis": self.has_time_axis,
            "shape": list(self.shape),
            "dtype": self.dtype_name,
            "num_classes": self.num_classes,
        }
        if isinstance(self.sample_rate, int):
            description["sample_rate"] = self.sample_rate
        return description

    def disagreement(self, other: StreamValue) -> str | None:
        """
        Say why the sequences of two streams cannot be put together, or return None if they can.

        Names and labels are not compared. Dtypes may differ, unless they set the scale of audio. A sample rate that
        only one of the two records counts as agreed.
        """
        mine, theirs = self.describe(), other.describe()
        rates = mine.get("sample_rate"), theirs.get("sample_rate")
        if all(rates) and rates[0] != rates[1]:
            return f"the sample rates differ: {rates[0]} Hz and {rates[1]} Hz"
        for key in ("time_axis", "shape", "num_classes", "codec", "kind"):
            if mine.get(key) != theirs.get(key):
                return f"the streams differ in {key}: {self} and {other}"
        dtypes = {self.dtype, other.dtype}
        are_floats = [dtype.kind == "f" for dtype in dtypes]
        # Other writers record no rate, but int16 beside floats is nearly always audio: ±32768 beside ±1.
        is_audio = any(rates) or (np.dtype(np.int16) in dtypes and any(are_floats))
        if is_audio and len(dtypes) > 1 and not all(are_floats):
            return f"the samples differ in scale: {self.dtype} and {other.dtype}"
        return None

    # Streams like this one

    def renamed(self: _S, name: str) -> _S:
        return self._replaced(name=name)

    def with_dtype(self: _S, dtype: DTypeLike) -> _S:
        stream = self._replaced(dtype=self._numeric(dtype))
        stream._check_dtype()
        return stream

    def merged(self: _S, other: StreamValue) -> _S:
        """Return a stream for both, which agree: it has the wider dtype, and a sample rate only if both record it."""
        stream = self
        if other.dtype != self.dtype:
            stream = stream.with_dtype(np.promote_types(self.dtype, other.dtype))
        if self.sample_rate and not other.sample_rate:
            stream = stream._replaced(sample_rate=None)
        return stream

    # A stream as a value

    def arguments(self) -> dict[str, Any]:
        return changed_arguments(self._attributes(), inherited_defaults(type(self)))

    @classmethod
    def from_attributes(cls: type[_S], attributes: Mapping[str, Any]) -> _S:
        """Make a stream without its constructor. The ``repr`` of a stream, and so a written config, calls this."""
        stream = cls.__new__(cls)
        vars(stream).update({"labels": None, "num_classes": None, **attributes, "dtype": np.dtype(attributes["dtype"])})
        return stream

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("name", "shape", "dtype", "num_classes", "labels") and name in vars(self):
            raise AttributeError(f"a stream's {name} cannot be changed; make a new stream")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._attributes() == self._attributes()

    def __hash__(self) -> int:
        return hash((self.name, self.shape, self.dtype))

    def __str__(self) -> str:
        classes = f", num_classes={self.num_classes}" if self.num_classes else ""
        return f"<{type(self).__name__} {self.name!r}, shape={self.shape}, dtype={self.dtype_name}{classes}>"

    def __repr__(self) -> str:
        # i6_core writes arguments into a config by their repr, so this is code that needs no import before it.
        cls = type(self)
        module = cls.__module__
        if module.startswith(f"{__package__}."):
            module = str(__package__)  # It stays, wherever the class moves inside it.
        attributes = {**vars(self), "dtype": self.dtype.name}
        return f"__import__({module!r}, fromlist=['_']).{cls.__qualname__}.from_attributes({attributes!r})"

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def _replaced(self: _S, **attributes: Any) -> _S:
        stream = copy.copy(self)
        vars(stream).update(attributes)
        return stream

    def _last_axis_size(self) -> int:
        if self.shape and self.shape[-1]:
            return int(self.shape[-1])
        return 1

    def _row_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        variable_axes = shape.count(None) if self.has_time_axis else 0
        if None in shape[variable_axes:] and variable_axes:
            raise DataError(f"stream {self.name!r}: in the shape {shape}, None must come first; transpose the data")
        return (*shape[:variable_axes], *(self._positive("each axis", size) for size in shape[variable_axes:]))

    def _positive(self, what: str, number: object) -> int:
        if not isinstance(number, numbers.Integral) or int(number) < 1:
            raise DataError(f"stream {self.name!r}: {what} must be a positive integer, not {number!r}")
        return int(number)

    def _numeric(self, dtype: DTypeLike) -> np.dtype:
        if not (name := numeric_name(dtype)):
            raise DataError(
                f"stream {self.name!r}: {dtype!r} is not a numeric dtype; use one like 'float32' or 'int32'"
            )
        return np.dtype(name)  # The name drops a foreign byte order.

    def _check_dtype(self) -> None:
        if self.num_classes and (self.dtype.kind not in "iu" or self.num_classes - 1 > np.iinfo(self.dtype).max):
            raise DataError(
                f"stream {self.name!r}: {self.dtype} cannot hold {self.num_classes} classes; use a dtype like int32"
            )


def numeric_name(dtype: DTypeLike | None) -> str | None:
    try:
        return np.dtype(dtype).name if dtype is not None and np.dtype(dtype).kind in "biufc" else None
    except TypeError:
        return None
