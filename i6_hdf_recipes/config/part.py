"""The leaf of an ``HDFData``'s tree of views: one set of files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Sequence

from .._sisyphus import tk
from ..errors import DataError
from .headers import Header, read_file_headers, read_report
from .views import NamesOf, Origin, Origins, View, check_names


@dataclass(frozen=True)
class Part(View):
    """One set of files that hold the same streams: a dump's shards, or the files of any writer."""

    files: tuple[tk.Path, ...]
    report: tk.Path | None = None
    """Only a dump has a report, and with it the next three fields."""
    layout: str | None = None
    names: tuple[str, ...] | None = None
    equal_lengths: Sequence[Sequence[str]] = ()
    dims: dict[str, Any] = field(default_factory=dict)
    """The user's numbers of classes, for files that do not declare them."""
    restore_shapes: bool = False
    chosen: tuple[str, ...] | None = None

    def parts(self) -> list[Part]:
        """Return the sets of files."""
        return [self]

    def known_names(self) -> list[str] | None:
        """Return the names of the streams, or None if they are not known yet."""
        for names in (self.chosen, self.names):
            if names is not None:
                return list(names)
        return None

    def identity(self) -> tuple[Any, ...]:
        """Return what stands for this view in a hash."""
        if self.report is not None:
            return "dump", self.report, self._sorted_choice()
        return "files", list(self.files), self._sorted_choice(), self.dims, self.restore_shapes

    def origins(self, names_of: NamesOf) -> Origins | None:
        """
        Return the origin of each stream, or None.

        :param names_of: gives the names of a part's streams, or None
        """
        names = names_of(self)
        if names is None:
            return None
        return {name: Origin(0, name) for name in names}

    def as_reports(self) -> tuple[list[tk.Path], list[str] | None] | None:
        """Return this view in the form of release 1.0, if it has one."""
        if self.report is None:
            return None
        return [self.report], self._sorted_choice()

    def select(self, names: Sequence[str]) -> Part:
        """
        Return the same files with only some streams.

        :param names: the streams to keep
        """
        # The names can only be those in the files, so their origins are known even before the files exist.
        check_names(names, self.known_names())
        return replace(self, chosen=tuple(names))

    def described_by(self) -> list[tk.Path]:
        """Return the files that :meth:`read_header` reads."""
        return list(self.files) if self.report is None else [self.report]

    def read_header(self) -> Header:
        """Return the description of the chosen streams."""
        for path in self.described_by():
            if not path.available():
                raise DataError(
                    f"{path.get_path()} is not written yet; check the path, or use this value in a job, "
                    "such as a training"
                )
        if self.report is None:
            paths = [file.get_path() for file in self.files]
            return read_file_headers(paths, self.chosen, self.dims, self.restore_shapes)
        return read_report(self.report.get_path(), self.chosen, self.equal_lengths)

    def _sorted_choice(self) -> list[str] | None:
        return None if self.chosen is None else sorted(self.chosen)
