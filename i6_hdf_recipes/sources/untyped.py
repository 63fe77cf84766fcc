"""The untyped index, for the sources that do not have their own yet."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Iterator

import numpy as np

from ..streams import Stream


@dataclass
class UntypedIndex:
    origin: str
    streams: list[Stream]
    tags: np.ndarray
    locations: np.ndarray
    context: Any = None
    files: list[str] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, rows: np.ndarray) -> UntypedIndex:
        return dataclasses.replace(self, tags=self.tags[rows], locations=self.locations[rows], files=[], excluded={})

    def sequence_files(self) -> Iterator[str]:
        return iter(self.files)

    def shared_values(self) -> Iterator[object]:
        return iter(())
