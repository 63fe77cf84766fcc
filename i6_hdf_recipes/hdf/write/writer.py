"""Writers for scripts and forward passes."""

from __future__ import annotations

__all__ = ["HDFWriter", "NextGenHDFWriter", "convert_sequence"]

import weakref
from typing import TYPE_CHECKING, Any, ClassVar, Iterable, Mapping, Sequence, TypeVar

import numpy as np

from ...errors import DataError
from ...streams import Stream
from ...support.arrays import cast_checked
from ...support.files import AnyPath, path_of
from ...support.tags import check_tag, pack_tags
from ..layout import check_nextgen_tags, nextgen_name
from .builder import FileBuilder

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_W = TypeVar("_W", bound="HDFWriter")


class HDFWriter:
    """
    Writes a file for ``HDFDataset`` and ``FastHDFDataset``.

    The file appears on :meth:`close`, or when the ``with`` block ends without an exception. A call that raises a
    :class:`DataError` adds nothing, and the writer can be used further.
    """

    layout: ClassVar[str] = "flat"

    def __init__(self, path: AnyPath, streams: Iterable[Stream], *, compression: str | None = None) -> None:
        """
        :param path: a file that is already there is replaced, but only by a whole one
        :param compression: None or "gzip"
        """
        self.path = path_of(path)
        self.streams = tuple(streams)
        self._builder = FileBuilder(self.path, self.streams, self.layout, compression)
        self._sinks = list(self._builder.sinks.values())
        self._tags: dict[str, str] = {}  # by the name that must be unique
        self._discard = weakref.finalize(self, self._builder.discard)
        self._state = "open"

    @property
    def non_finite(self) -> dict[str, int]:
        """How many values of each stream are NaN or infinite. Complete once the writer is closed."""
        return {sink.stream.name: sink.non_finite for sink in self._sinks}

    def add(self, tag: str, data: Mapping[str, ArrayLike]) -> None:
        """Add one sequence, with an array or list for every stream."""
        try:
            key, arrays = self._key(tag, self._tags), convert_sequence(self.streams, tag, data)
        except DataError as error:
            raise DataError(f"{self.path}: {error}") from None
        self._append(key, tag, arrays)

    def add_batch(
        self, tags: Sequence[str], data: Mapping[str, ArrayLike], lengths: Mapping[str, ArrayLike] | ArrayLike = ()
    ) -> None:
        """
        Add a padded batch, as a forward pass gives it. The padding is neither checked nor stored.

        :param data: per stream (B, T, ...), or (B, ...) if it has no time axis
        :param lengths: (B,) for each stream with a time axis, or a single (B,) for all of them
        """
        keys: dict[str, str] = {}
        try:
            if isinstance(tags, str):
                raise DataError(f"tags is the string {tags!r}; pass a list of tags")
            _check_names(self.streams, "the batch", data)
            columns = {stream.name: _unpad(stream, data[stream.name], lengths, tags) for stream in self.streams}
            for tag in tags:
                self._key(tag, keys)
                keys[self._key(tag, self._tags)] = tag
            batch = [
                convert_sequence(self.streams, tag, dict(zip(columns, values)))
                for tag, *values in zip(tags, *columns.values())
            ]
        except DataError as error:
            raise DataError(f"{self.path}: {error}") from None
        for (key, tag), arrays in zip(keys.items(), batch):
            self._append(key, tag, arrays)

    def close(self) -> None:
        """Complete the file and give it its name."""
        if self._state == "closed":
            return
        if self._state != "open":
            raise DataError(f"{self.path} was not written, because the writer {self._state}")
        self._state = "failed"
        try:
            self._builder.finish(pack_tags(self._tags.values()))
        finally:
            self._discard()
        self._state = "closed"

    def discard(self) -> None:
        """Give up: no file appears."""
        if self._state == "open":
            self._state = "was discarded"
        self._discard()

    def __len__(self) -> int:
        return len(self._tags)

    def __enter__(self: _W) -> _W:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        if exception_type is not None or self._state == "was discarded":
            self.discard()
        else:
            self.close()

    def _key(self, tag: str, taken: Mapping[str, str]) -> str:
        if self._state != "open":
            raise DataError(f"cannot add {tag!r}, because the writer is no longer open")
        check_tag(tag)
        key = tag if self.layout == "flat" else nextgen_name(tag)
        if key in taken and taken[key] == tag:
            raise DataError(f"the tag {tag!r} occurs twice; give each sequence its own tag")
        if key in taken or (key == "." and self.layout == "nextgen"):
            check_nextgen_tags(pack_tags([taken.get(key, tag), tag]))
        return key

    def _append(self, key: str, tag: str, arrays: list[np.ndarray]) -> None:
        try:
            for sink, rows in zip(self._sinks, arrays):
                sink.append(rows)
            self._tags[key] = tag
        except BaseException:  # The streams may now be out of step.
            self._state = "failed"
            self._discard()
            raise


class NextGenHDFWriter(HDFWriter):
    """Writes a file that ``NextGenHDFDataset`` reads as well."""

    layout = "nextgen"


def convert_sequence(streams: Sequence[Stream], tag: str, data: Mapping[str, ArrayLike]) -> list[np.ndarray]:
    """The checked rows of each stream."""
    if type(data) is not dict or len(data) != len(streams):
        _check_names(streams, f"sequence {tag!r}", data)
    arrays = []
    for stream in streams:
        if stream.name not in data:
            _check_names(streams, f"sequence {tag!r}", data)
        try:
            arrays.append(stream.checked(stream.convert(data[stream.name])))
        except DataError as error:
            raise DataError(f"stream {stream.name!r}, sequence {tag!r}: {error}") from None
    return arrays


def _check_names(streams: Sequence[Stream], where: str, data: object) -> None:
    names = [stream.name for stream in streams]
    if not isinstance(data, Mapping):
        raise DataError(f"{where} is a {type(data).__name__}; pass a dict with the keys {names}")
    faults = [f"lacks the stream {name!r}" for name in names if name not in data]
    faults += [f"has the unknown stream {name!r}" for name in data if name not in names]
    if faults:
        raise DataError(f"{where} {' and '.join(faults)}; pass exactly {names}")


def _unpad(stream: Stream, padded: Any, lengths: Any, tags: Sequence[str]) -> Any:
    where = f"stream {stream.name!r}"
    if not hasattr(padded, "__len__") or getattr(padded, "ndim", 1) == 0 or len(padded) != len(tags):
        raise DataError(f"{where}: expected a batch of {len(tags)} sequences; pass one for each tag")
    if not stream.has_time_axis:
        return padded
    lengths = np.asarray(lengths.get(stream.name, ()) if isinstance(lengths, Mapping) else lengths)
    if lengths.shape != (len(tags),):
        raise DataError(f"{where}: expected {len(tags)} lengths, got shape {lengths.shape}; pass one for each tag")
    sequences = []
    for tag, sequence, length in zip(tags, padded, cast_checked(lengths, np.dtype(np.int64)).tolist()):
        frames = len(sequence) if np.ndim(sequence) else -1
        if not 0 <= length <= frames:
            raise DataError(f"{where}, sequence {tag!r}: length {length} is outside the padded batch; check lengths")
        sequences.append(sequence[:length])
    return sequences
