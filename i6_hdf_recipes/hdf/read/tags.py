"""The tags of several files as one list, which is read when asked."""

from __future__ import annotations

import bisect
import os
from typing import Callable, Iterator, Sequence

import numpy as np

from ...support.arrays import offsets_of
from ...support.tag_search import first_repeat, may_repeat
from ...support.tags import join_tags
from ..shards import read_report, reported_checksums
from .file import HDFFile

_FEW_BYTES = 2**23
_READS_BEFORE_HOLDING = 1000


class AllTags:
    """Has of an array of tags its length, its slices and ``item``. It holds them only if they are few and in demand."""

    def __init__(self, files: Sequence[HDFFile]) -> None:
        self._files = files
        self.file_starts: list[int] = offsets_of(np.array([len(file) for file in files])).tolist()
        """The position of each file's first sequence, and then the number of all."""
        self.item: Callable[[int], bytes] = self._read_item
        self._reads = 0

    def __len__(self) -> int:
        return self.file_starts[-1]

    def __getitem__(self, positions: slice) -> np.ndarray:
        start, stop, _ = positions.indices(len(self))
        firsts = zip(self._files, self.file_starts)
        parts = [file.tags[max(start - first, 0) : max(stop - first, 0)] for file, first in firsts]
        return join_tags([part for part in parts if len(part)])

    def _read_item(self, position: int) -> bytes:
        self._reads += 1
        # In an epoch of tiny sequences, a system call for each tag would take a fifth of the time.
        if self._reads == _READS_BEFORE_HOLDING and self._num_bytes() <= _FEW_BYTES:
            self.item = self[:].item
        if position < 0:
            position = range(len(self))[position]
        number = bisect.bisect_right(self.file_starts, position) - 1
        return self._files[number].tags.item(position - self.file_starts[number])

    def file_of(self, position: int) -> HDFFile:
        return self._files[bisect.bisect_right(self.file_starts, position) - 1]

    def pieces(self) -> Iterator[np.ndarray]:
        return (file.tags[rows] for file in self._files for rows in file.slices())

    def describe_repeat(self) -> str | None:
        """Return a sentence on the first tag that occurs again, or None if all differ."""
        if self._are_of_one_dump() or not may_repeat(self.pieces(), len(self)):
            return None
        if (repeat := first_repeat(self[:])) is None:
            return None
        first, second = (self.file_of(position).path for position in repeat)
        where = f"twice in {first}" if first == second else f"in both {first} and {second}"
        return f"the tag {self.item(repeat[0]).decode()!r} occurs {where}"

    def _num_bytes(self) -> int:
        return sum(len(file) * file.tags.dtype.itemsize for file in self._files)

    def _are_of_one_dump(self) -> bool:
        """A writer has ruled out repeats in its file, and a plan among its shards. The checksums cover the tags."""
        checksums = {file.description["index_checksum"] for file in self._files if file.description and file.can_verify}
        if len(checksums) != len(self._files):
            return False
        folder = os.path.dirname(os.path.realpath(self._files[0].handle.absolute_path))
        return len(checksums) == 1 or checksums <= set(reported_checksums(read_report(folder)).values())
