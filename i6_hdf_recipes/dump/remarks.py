"""What a dump has to tell its user."""

from __future__ import annotations

import contextlib
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping

from ..errors import DataWarning


@dataclass
class Remarks:
    """The exclusions, counts and warnings of the plan or of one shard. The report adds them all up."""

    excluded: dict[str, str] = field(default_factory=dict)
    """The reason for each tag that was left out."""
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    models: list[dict[str, Any]] = field(default_factory=list)
    same_length: list[list[str]] = field(default_factory=list)

    def add(self, stored: Mapping[str, Any]) -> None:
        """Add other remarks, as :meth:`as_json` gave them."""
        self.models += stored.get("models", ())
        self.same_length += stored.get("same_length", ())
        self.excluded.update(stored.get("excluded", {}))
        self.counts.update(stored.get("counts", {}))
        self.warnings = list(dict.fromkeys([*self.warnings, *stored.get("warnings", ())]))

    def as_json(self) -> dict[str, Any]:
        """Return the form in which a shard or a job's plan stores the remarks; an empty dict if there are none."""
        counts = {note: count for note, count in sorted(self.counts.items()) if count}
        stored: dict[str, Any] = {"excluded": self.excluded, "counts": counts}
        stored.update({name: value for name in ("warnings", "models", "same_length") if (value := getattr(self, name))})
        return stored if any(stored.values()) else {}

    @contextlib.contextmanager
    def recording_warnings(self) -> Iterator[None]:
        """Record the data warnings of a ``with`` block. The user gets each of them once, when the block has ended."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            yield
        for warning in {str(warning.message): warning for warning in caught}.values():
            if warning.category is DataWarning:
                self.warnings.append(str(warning.message))
            warnings.warn(warning.message, stacklevel=3)
