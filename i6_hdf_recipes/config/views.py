"""
Which streams of which files an ``HDFData`` stands for: a small tree of selections, renamings and joins.

The names of some streams are known only once their files exist. So each question has two forms: ``known_origins`` is
for the time when the graph is built and may give None, and ``read_origins`` is for the time when a config is written.
"""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Dict, NamedTuple, Optional, Sequence

from .._sisyphus import tk
from ..errors import DataError, check_choice

if TYPE_CHECKING:
    from .part import Part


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
        return self.origins(lambda part: part.known_names())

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
        check_names(names, self.known_names())
        return Selected(self, tuple(names))


@dataclass(frozen=True)
class Selected(View):
    """Some streams of a join or a renaming."""

    view: View
    chosen: tuple[str, ...]

    def parts(self) -> list[Part]:
        """Return the sets of files."""
        return self.view.parts()

    def known_names(self) -> list[str]:
        """Return the names of the chosen streams."""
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
        check_names(self.chosen, list(origins))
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
        check_names(list(self.new_names), names)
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
            inner = view.as_reports()
            if inner is None or inner[1] is not None:  # That form has no choice of streams for a single side.
                return None
            reports += inner[0]
        return reports, None


def check_names(names: Sequence[str], known: Sequence[str] | None) -> None:
    """
    Refuse a name that is no stream's.

    :param names: what the user asked for
    :param known: the names of the streams, or None if the check has to wait
    """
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
