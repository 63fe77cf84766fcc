"""
How values pass between our process and RETURNN's, which may have other versions of Python and numpy.

A message is a pickle, followed by the bytes of its arrays. Those go from an array straight into the pipe, and from
there into the new array. Only this package writes into the pipes, so no user's file is ever unpickled.
"""

from __future__ import annotations

import inspect
import io
import pickle
import struct
from typing import IO, Any

import numpy as np

GREETING = b"i6_hdf_recipes is listening\n"
"""The first thing that RETURNN's process sends. A script that starts it may have printed something before."""
_NUMBER = struct.Struct("<Q")


class Message(pickle.Pickler):
    """One value, ready to be sent. It refers to the value's arrays, which must not change until it is written."""

    def __init__(self, value: object) -> None:
        self.packages: set[str] = set()
        """The top-level packages of the functions and classes in the value."""
        self._pickled = io.BytesIO()
        self._arrays: list[pickle.PickleBuffer] = []
        super().__init__(self._pickled, protocol=5, buffer_callback=self._arrays.append)
        self.dump(value)

    def write(self, pipe: IO[bytes]) -> None:
        """Send the number of parts, the size of each, and then the parts."""
        parts = [self._pickled.getbuffer(), *(array.raw() for array in self._arrays)]
        pipe.write(b"".join(map(_NUMBER.pack, [len(parts), *map(len, parts)])))
        for part in parts:
            pipe.write(part)
        pipe.flush()

    def reducer_override(self, value: Any) -> Any:
        """Replace numpy's own way to pickle, which names private modules that other versions lack."""
        if isinstance(value, (np.ndarray, np.generic)) and not value.dtype.hasobject:
            raw = pickle.PickleBuffer(np.ascontiguousarray(value).reshape(-1).view(np.uint8))  # type: ignore[arg-type]
            return _rebuild_array, (raw, value.dtype.str, value.shape, isinstance(value, np.generic))
        if inspect.isclass(value) or inspect.isfunction(value):
            if value.__module__ == "__main__":
                raise pickle.PicklingError(f"{value.__qualname__} is defined in the main script")
            self.packages.add(str(value.__module__).partition(".")[0])
        return NotImplemented


def read_message(pipe: IO[bytes]) -> Any:
    """Return the value of the next message. Raise ``EOFError`` if the other process has ended."""
    (count,) = _NUMBER.unpack(_read(pipe, _NUMBER.size).data)
    sizes = [size for (size,) in _NUMBER.iter_unpack(_read(pipe, count * _NUMBER.size).data)]
    pickled, *arrays = (_read(pipe, size).data for size in sizes)
    return pickle.loads(pickled, buffers=arrays)


def skip_to_greeting(pipe: IO[bytes]) -> None:
    """Read up to the first message. Raise ``EOFError`` if the other process ends without a greeting."""
    if not any(line.endswith(GREETING) for line in pipe):
        raise EOFError


def _read(pipe: Any, size: int) -> np.ndarray:
    data = np.empty(size, np.uint8)
    if pipe.readinto(data) != size:
        raise EOFError
    return data


def _rebuild_array(raw: Any, dtype: str, shape: tuple[int, ...], is_scalar: bool) -> Any:
    array = np.ndarray(shape, dtype, raw)
    return array[()] if is_scalar else array
