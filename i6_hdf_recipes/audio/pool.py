"""Keeps recordings open until a shard has read their last segment."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Iterable, Iterator

from .faults import UnreadableError
from .recording import Recording, open_recording

MAX_OPEN_RECORDINGS = 200
"""How many recordings may wait for later segments. It stays well below the usual limit of 1,024 open files."""
MAX_DECODED_BYTES = 2**29
"""How many bytes of decoded samples may wait for later segments, beside those of the current recording."""


class RecordingPool:
    """Opens each recording once, even if the segments of several recordings alternate."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._uses_left = Counter(paths)  # There is one path for each segment.
        self._open: dict[str, Recording] = {}
        self._faults: dict[str, str] = {}

    @contextlib.contextmanager
    def use(self, path: str) -> Iterator[Recording]:
        """Give a recording for one segment, and close it afterwards if that was its last."""
        try:
            yield self._get(path)
        finally:
            self._uses_left[path] -= 1
            if not self._uses_left[path] and path in self._open:
                self._open.pop(path).close()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _get(self, path: str) -> Recording:
        if path in self._faults:
            raise UnreadableError(self._faults[path])
        if path not in self._open:
            self._make_room()
            try:
                self._open[path] = open_recording(path)
            except UnreadableError as error:
                self._faults[path] = str(error)
                raise
        return self._open[path]

    def _make_room(self) -> None:
        # The newest go first. If the segments cycle through the recordings, dropping the oldest would keep none.
        while len(self._open) >= MAX_OPEN_RECORDINGS or self._decoded_bytes() > MAX_DECODED_BYTES:
            self._open.popitem()[1].close()

    def _decoded_bytes(self) -> int:
        return sum(recording.decoded_bytes for recording in self._open.values())
