"""Writers for scripts and forward passes."""

from __future__ import annotations

import weakref
from typing import Iterable, Mapping, Sequence, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ...errors import DataError, check_choice, located
from ...streams import Stream
from ...support.files import AnyPath, path_of
from ...support.tags import check_tag, pack_tags
from ..layout import LAYOUTS, check_nextgen_tags, has_nextgen_tree, nextgen_name
from .builder import FileBuilder
from .sequences import convert_sequence, unpad_batch

_W = TypeVar("_W", bound="HDFWriter")


class HDFWriter:
    """
    Writes a file for ``HDFDataset`` and ``FastHDFDataset``.

    The file appears on :meth:`close`, or when the ``with`` block ends without an exception. A call that raises a
    :class:`DataError` adds nothing, and the writer can be used further.
    """

    layout = "flat"

    def __init__(self, path: AnyPath, streams: Iterable[Stream], *, compression: str | None = None) -> None:
        """
        :param path: a file that is already there is replaced, but only by a whole one
        :param streams: what each sequence consists of
        :param compression: None or "gzip"
        """
        self.path = path_of(path)
        self.streams = tuple(streams)
        self._builder = FileBuilder(self.path, self.streams, self.layout, compression)
        self._is_nextgen = has_nextgen_tree(self.layout)
        self._tags: dict[str, str] = {}  # by the name that each takes up in the file
        self._discard = weakref.finalize(self, self._builder.discard)
        self._state = "open"

    @property
    def non_finite(self) -> dict[str, int]:
        """How many values of each stream are NaN or infinite. It is complete once the writer is closed."""
        return self._builder.non_finite

    def add(self, tag: str, data: Mapping[str, ArrayLike]) -> None:
        """
        Add one sequence.

        :param tag: its name, which no other sequence has
        :param data: an array, tensor or list for every stream
        """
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

        :param tags: one for each of the B sequences
        :param data: per stream (B, T, ...), or (B, ...) if it has no time axis
        :param lengths: (B,) for each stream with a time axis, or a single (B,) for all of them. A stream with two
            variable axes takes (B, 2).
        """
        keys: dict[str, str] = {}
        with located(self.path):
            if isinstance(tags, str):
                raise DataError(f"tags is the string {tags!r}; pass a list of tags")
            sequences = unpad_batch(self.streams, tags, data, lengths)
            for tag in tags:  # Each must be new to the batch, and to the file.
                self._key(tag, keys)
                keys[self._key(tag, self._tags)] = tag
            batch = [convert_sequence(self.streams, tag, sequence) for tag, sequence in zip(tags, sequences)]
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
        """Check a new tag, and return the name that it takes up in the file."""
        if self._state != "open":
            raise DataError(f"cannot add {tag!r}, because the writer is no longer open")
        check_tag(tag)
        key = nextgen_name(tag) if self._is_nextgen else tag
        if key in taken and taken[key] == tag:
            raise DataError(f"the tag {tag!r} occurs twice; give each sequence its own tag")
        if key in taken or (key == "." and self._is_nextgen):
            check_nextgen_tags(pack_tags([taken.get(key, tag), tag]))
        return key

    def _append(self, key: str, tag: str, arrays: list[np.ndarray]) -> None:
        try:
            self._builder.add_sequence(arrays)
            self._tags[key] = tag
        except BaseException:  # The streams may now be out of step.
            self._state = "failed"
            self._discard()
            raise


class NextGenHDFWriter(HDFWriter):
    """Writes a file that ``NextGenHDFDataset`` reads as well."""

    layout = "nextgen"

    def __init__(
        self, path: AnyPath, streams: Iterable[Stream], *, compression: str | None = None, layout: str | None = None
    ) -> None:
        """
        :param path: a file that is already there is replaced, but only by a whole one
        :param streams: what each sequence consists of
        :param compression: None or "gzip"
        :param layout: "nextgen", the default, for a training under h5py 3; or "nextgen-h5py2"
        """
        if layout is not None:
            check_choice("layout", layout, [name for name in LAYOUTS if has_nextgen_tree(name)])
            self.layout = layout
        super().__init__(path, streams, compression=compression)
