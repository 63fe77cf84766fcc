"""
Which streams of which files an ``HDFData`` stands for: a small tree of selections, renamings and joins.

The names of some streams are known only once their files exist. So each question has two forms: ``known_origins`` is
for the time when the graph is built and may give None, and ``read_origins`` is for the time when a config is written.
"""

from __future__ import annotations

__all__ = ["Joined", "Origin", "Part", "Renamed", "Selected", "View"]

import abc
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Dict, NamedTuple, Optional, Sequence

from .._sisyphus import tk
from ..errors import DataError, check_choice
from .headers import Header, read_file_headers, read_report


class Origin(NamedTuple):
    """Where a stream comes from."""

    part: int
    """The position of its files in :meth:`View.parts`."""
    stream: str
    """Its name in these files."""


Origins = Dict[str, Origin]
NamesOf = Callable[["Part"], Optional[Sequence[str]]]


class View(abc.ABC):
    """A node of the tree."""

    @abc.abstractmethod
    def parts(self) -> list[Part]:
        """Return the sets of files, in the order in which they were joined."""

    @abc.abstractmethod
    def known_names(self) -> list[str] | None:
        """Return the names of the streams, if they are known without reading a file."""

    @abc.abstractmethod
    def identity(self) -> tuple[Any, ...]:
        """Return what stands for this view in a hash. Any change here changes the ids of trainings."""

    @abc.abstractmethod
    def origins(self, names_of: NamesOf) -> Origins | None:
        """
        Return the origin of each stream, or None if that depends on names that are unknown.

        :param names_of: gives the names of a part's streams, or None
        """

    def known_origins(self) -> Origins | None:
        """Return the origin of each stream, if all are known without reading a file."""
        return self.origins(Part.known_names)

    def read_origins(self) -> Origins:
        """Return the origin of each stream, from the reports and files."""
        origins = self.origins(lambda part: list(part.read_header().streams))
        assert origins is not None
        return origins

    def as_reports(self) -> tuple[list[tk.Path], list[str] | None] | None:
        """
        Return the reports and the sorted choice of streams, if this view is no more than a choice among whole dumps.

        Release 1.0 had only such views, and hashed them in this form.
        """
        return None

    def select(self, names: Sequence[str]) -> View:
        """
        Return a view of some streams.

        :param names: the streams to keep
        """
        _check_names(names, self.known_names())
        return Selected(self, tuple(names))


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
        _check_names(names, self.known_names())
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


@dataclass(frozen=True)
class Selected(View):
    """Some streams of a join or a renaming."""

    view: View
    chosen: tuple[str, ...]

    def parts(self) -> list[Part]:
        """Return the sets of files."""
        return self.view.parts()

    def known_names(self) -> list[str]:
        """Return the names of the streams, or None if they are not known yet."""
        return list(self.chosen)

    def identity(self) -> tuple[Any, ...]:
        """Return what stands for this view in a hash."""
        return "select", self.view.identity(), sorted(self.chosen)

    def origins(self, names_of: NamesOf) -> Origins | None:
        """
        Return the origin of each stream, or None.

        :param names_of: gives the names of a part's streams, or None
        """
        origins = self.view.origins(names_of)
        if origins is None:
            return None
        _check_names(self.chosen, list(origins))
        # The order of the choice is in no hash, so it must not decide which stream comes first and is sorted by.
        return {name: origin for name, origin in origins.items() if name in self.chosen}

    def as_reports(self) -> tuple[list[tk.Path], list[str] | None] | None:
        """Return this view in the form of release 1.0, if it has one."""
        inner = self.view.as_reports()
        if inner is None:
            return None
        return inner[0], sorted(self.chosen)


@dataclass(frozen=True)
class Renamed(View):
    """The same streams, some under new names. All are renamed at once, so two can swap their names."""

    view: View
    new_names: dict[str, str]

    def __post_init__(self) -> None:
        self.known_names()  # This shows a mistake in the line that makes it, if it can be known there.

    def parts(self) -> list[Part]:
        """Return the sets of files."""
        return self.view.parts()

    def known_names(self) -> list[str] | None:
        """Return the names of the streams, or None if they are not known yet."""
        names = self.view.known_names()
        return None if names is None else self._renamed(names)

    def identity(self) -> tuple[Any, ...]:
        """Return what stands for this view in a hash."""
        return "rename", self.view.identity(), self.new_names

    def origins(self, names_of: NamesOf) -> Origins | None:
        """
        Return the origin of each stream, or None.

        :param names_of: gives the names of a part's streams, or None
        """
        origins = self.view.origins(names_of)
        if origins is None:
            return None
        return dict(zip(self._renamed(list(origins)), origins.values()))

    def _renamed(self, names: list[str]) -> list[str]:
        _check_names(list(self.new_names), names)
        renamed = [self.new_names.get(name, name) for name in names]
        for name in renamed:
            if renamed.count(name) > 1:
                raise DataError(f"two streams would be named {name!r}; rename both, or select one of them first")
        return renamed


@dataclass(frozen=True)
class Joined(View):
    """The streams of several views, for the sequences of the first."""

    views: tuple[View, ...]

    def __post_init__(self) -> None:
        _check_no_clash([view.known_names() or [] for view in self.views])

    def parts(self) -> list[Part]:
        """Return the sets of files."""
        return [part for view in self.views for part in view.parts()]

    def known_names(self) -> list[str] | None:
        """Return the names of the streams, or None if they are not known yet."""
        names: list[str] = []
        for view in self.views:
            some = view.known_names()
            if some is None:
                return None
            names += some
        return names

    def identity(self) -> tuple[Any, ...]:
        """Return what stands for this view in a hash."""
        return "join", [view.identity() for view in self.views]

    def origins(self, names_of: NamesOf) -> Origins | None:
        """
        Return the origin of each stream, or None.

        :param names_of: gives the names of a part's streams, or None
        """
        joined: Origins = {}
        names, parts_before = [], 0
        for view in self.views:
            origins = view.origins(names_of)
            if origins is None:
                return None
            joined.update({name: Origin(parts_before + part, stream) for name, (part, stream) in origins.items()})
            names.append(list(origins))
            parts_before += len(view.parts())
        _check_no_clash(names)
        return joined

    def as_reports(self) -> tuple[list[tk.Path], list[str] | None] | None:
        """Return this view in the form of release 1.0, if it has one."""
        reports = []
        for view in self.views:
            if not isinstance(view, Part) or view.report is None or view.chosen is not None:
                return None
            reports.append(view.report)
        return reports, None


def _check_names(names: Sequence[str], known: Sequence[str] | None) -> None:
    if known is not None:
        for name in names:
            check_choice("the stream", name, known)


def _check_no_clash(names_by_side: Sequence[Sequence[str]]) -> None:
    side_of: dict[str, int] = {}
    for side, names in enumerate(names_by_side):
        for name in names:
            if side_of.setdefault(name, side) != side:
                raise DataError(
                    f"sides {side_of[name]} and {side} of a join both have a stream {name!r}; "
                    "name them differently, or leave one out"
                )
