"""Which outputs of a forward pass are stored, and how. It needs no RETURNN, so a graph can check the options."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Mapping, Sequence

from numpy.typing import DTypeLike

from ..errors import DataError
from ..support.files import as_list
from .value import numeric_name


@dataclass(frozen=True)
class OutputOptions:
    """The options that the callback, the hooks and the source share. Each is None if the user left it open."""

    names: list[str] | None
    dtypes: dict[str, str] | None
    num_classes: dict[str, int] | None

    @classmethod
    def checked(
        cls, names: Sequence[str] | None, dtypes: Mapping[str, DTypeLike] | None, num_classes: Mapping[str, int] | None
    ) -> OutputOptions:
        """Refuse bad options, and give the others one spelling."""
        if names is not None:
            names = as_list(names)
            if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
                raise DataError(f"{names!r} is no choice of outputs; name one or more, each once")
        for option, value in (("dtypes", dtypes), ("num_classes", num_classes)):
            if value is not None and not isinstance(value, Mapping):
                raise DataError(f"{option} is {value!r}; pass a dict by output, such as {{'output': {value!r}}}")
        dtype_names = {name: _dtype_name(name, dtype) for name, dtype in (dtypes or {}).items()}
        counts = {name: _count(name, count) for name, count in (num_classes or {}).items()}
        return cls(names, dtype_names or None, counts or None)

    def with_defaults(self, defaults: OutputOptions) -> OutputOptions:
        """Return these options, with what they leave open taken from others."""
        return OutputOptions.checked(
            self.names or defaults.names,
            {**(defaults.dtypes or {}), **(self.dtypes or {})},
            {**(defaults.num_classes or {}), **(self.num_classes or {})},
        )


def _dtype_name(output: str, dtype: DTypeLike) -> str:
    if name := numeric_name(dtype):
        return name
    raise DataError(f"dtypes has {dtype!r} for {output!r}, which is no numeric dtype of numpy; use one like 'float16'")


def _count(output: str, count: object) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 1:
        raise DataError(f"num_classes has {count!r} for {output!r}, which is not a positive integer")
    return int(count)
