"""
Which keys of which files an ``HDFData`` stands for: a small tree of the calls that made it.

The names of some streams are known only once their files exist. So ``keys(read=False)`` gives what is known while the
graph is built, and ``keys(read=True)`` gives all, when a config is written. Each ``identity`` is in job ids.
"""

from __future__ import annotations

import abc
import os
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Dict, Iterable, NamedTuple, Sequence

from .._sisyphus import sis_hash_helper
from ..errors import DataError, check_choice
from ..streams import check_no_clash
from ..support.hashing import normalise
from .files import Files, Side, header_of


class Key(NamedTuple):
    """Where a data key comes from: a stream of one side of the join, and the steps that derive it from that."""

    side: int
    stream: str
    steps: tuple[Derived, ...] = ()

    @property
    def source(self) -> Key:
        """The key that a derived one is made from."""
        return self._replace(steps=self.steps[:-1])

    def derives(self, kind: str) -> bool:
        return any(kind in step.options for step in self.steps)


class Keys(Dict[str, Key]):
    """Data keys by name. If it is *open*, there are more, whose names are not known yet."""

    def __init__(self, items: Iterable[tuple[str, Key]] = (), is_open: bool = False) -> None:
        super().__init__(items)
        self.is_open = is_open

    def __missing__(self, name: str) -> Key:
        if not self.is_open:
            check_choice("the stream", name, self)
        return Key(0, name)  # A stand-in. Origins count only once the names of all sides are known.


class View(abc.ABC):
    is_whole = False
    """Whether it gives the streams of one side, all of them, and as they are stored."""

    def __post_init__(self) -> None:
        self.keys(read=False)  # This shows a mistake in the line that makes it, if it can be known there.

    @abc.abstractmethod
    def sides(self) -> list[Side]:
        """Return the files, in the order in which they were joined."""

    @abc.abstractmethod
    def keys(self, read: bool) -> Keys:
        """Return the data keys, from the files or else from what is known without them."""

    @abc.abstractmethod
    def identity(self) -> tuple[Any, ...]:
        """Return what stands for this view in a hash."""

    def all_files(self) -> list[Files]:
        return [files for side in self.sides() for files in side]

    def derives(self) -> bool:
        return any(key.steps for key in self.keys(read=False).values())

    def known_streams(self) -> Keys | None:
        """Return the keys if all are stored streams whose origins are known without reading a file."""
        is_known = all(files.known_names() is not None for files in self.all_files())
        return self.keys(read=False) if is_known and not self.derives() else None

    def select(self, names: Sequence[str]) -> View:
        return Selected(self, tuple(names))


@dataclass(frozen=True, eq=False)
class Stored(View):
    files: Files

    @property
    def is_whole(self) -> bool:  # type: ignore[override]
        return self.files.chosen is None

    def sides(self) -> list[Side]:
        return [(self.files,)]

    def keys(self, read: bool) -> Keys:
        names = header_of((self.files,)).streams if read else self.files.known_names()
        return Keys(((name, Key(0, name)) for name in names or ()), names is None)

    def identity(self) -> tuple[Any, ...]:
        files = self.files
        chosen = None if files.chosen is None else sorted(files.chosen)
        if files.report is not None:
            return "dump", files.report, chosen
        return "files", list(files.paths), chosen, files.dims, files.restore_shapes

    def select(self, names: Sequence[str]) -> View:
        super().select(names)  # It checks the names.
        # The files themselves take the choice, since they may differ in their other streams.
        return Stored(replace(self.files, chosen=tuple(names)))


@dataclass(frozen=True, eq=False)
class _Changed(View):
    view: View

    def sides(self) -> list[Side]:
        return self.view.sides()


@dataclass(frozen=True, eq=False)
class Selected(_Changed):
    chosen: tuple[str, ...]

    def keys(self, read: bool) -> Keys:
        keys = self.view.keys(read)
        chosen = {name: keys[name] for name in self.chosen}
        # The order of the choice is in no hash, so it must not decide which stream comes first and is sorted by.
        return Keys((name, chosen[name]) for name in {**keys, **chosen} if name in chosen)

    def identity(self) -> tuple[Any, ...]:
        return "select", self.view.identity(), sorted(self.chosen)


@dataclass(frozen=True, eq=False)
class Renamed(_Changed):
    """All keys are renamed at once, so two can swap their names."""

    new_names: dict[str, str]

    def keys(self, read: bool) -> Keys:
        keys = self.view.keys(read)
        pairs = [(self.new_names.get(name, name), keys[name]) for name in {**keys, **self.new_names}]
        check_no_clash((name for name, _ in pairs), remedy="rename both, or select one of them first")
        return Keys(pairs, keys.is_open)

    def identity(self) -> tuple[Any, ...]:
        return "rename", self.view.identity(), self.new_names


@dataclass(frozen=True, eq=False)
class Derived(_Changed):
    """One more key, or one in place of the key of that name."""

    name: str
    source: str
    options: dict[str, Any]
    """The entry of ``FastHDFDataset``'s ``derive``, without its "from"."""

    @property
    def keeps_shape(self) -> bool:
        return self.options.keys() in ({"delay"}, {"function"})

    def keys(self, read: bool) -> Keys:
        keys = self.view.keys(read)
        source = keys[self.source]
        if self.name in keys and self.name != self.source:
            raise DataError(f"there is a stream {self.name!r} already; choose another name, or leave that one out")
        keys[self.name] = source._replace(steps=(*source.steps, self))
        return keys

    def identity(self) -> tuple[Any, ...]:
        return "derive", self.view.identity(), self.name, self.source, normalise(self.options, for_job=True)


@dataclass(frozen=True, eq=False)
class Joined(View):
    """The keys of several views, for the sequences of the first."""

    views: tuple[View, ...]

    def sides(self) -> list[Side]:
        return [side for view in self.views for side in view.sides()]

    def keys(self, read: bool) -> Keys:
        joined, sides_before = Keys(), 0
        view_of: dict[str, int] = {}
        for number, view in enumerate(self.views):
            keys = view.keys(read)
            for name, key in keys.items():
                if name in joined:
                    raise DataError(
                        f"sides {view_of[name]} and {number} of a join both have a stream {name!r}; "
                        "name them differently, or leave one out"
                    )
                joined[name], view_of[name] = key._replace(side=sides_before + key.side), number
            joined.is_open |= keys.is_open
            sides_before += len(view.sides())
        return joined

    def identity(self) -> tuple[Any, ...]:
        return "join", [view.identity() for view in self.views]


@dataclass(frozen=True, eq=False)
class Concatenated(View):
    """The sequences of several views that are made alike. One dataset reads them all."""

    views: tuple[View, ...]

    def __post_init__(self) -> None:
        if len({(len(view.sides()), *(side[0].restore_shapes for side in view.sides())) for view in self.views}) > 1:
            raise DataError(
                "the corpora of a concat differ in their joins or in restore_shapes; concat their files first, "
                "and join after that"
            )
        for side in self.sides():
            counts = Counter(os.path.realpath(path.get_path()) for files in side for path in files.paths)
            for path, count in counts.items():
                if count > 1 or os.path.dirname(path) in counts:  # A dump's folder stands for its shards.
                    raise DataError(
                        f"{path} is twice in a concat; leave one out, or repeat it in a dump with on_repeated='number'"
                    )
        super().__post_init__()

    @property
    def is_whole(self) -> bool:  # type: ignore[override]
        return all(view.is_whole for view in self.views)

    def sides(self) -> list[Side]:
        return [sum(parts, ()) for parts in zip(*(view.sides() for view in self.views))]

    def keys(self, read: bool) -> Keys:
        first, *others = sorted((view.keys(read) for view in self.views), key=lambda keys: keys.is_open)
        has_origins = read or all(files.known_names() is not None for files in self.all_files())
        for keys in others:
            if not keys.is_open and set(keys) != set(first):
                raise DataError(
                    f"the corpora of a concat have the streams {list(first)} and {list(keys)}; select the common ones"
                )
            for name in first if has_origins else ():
                if _recipe_of(first[name]) != _recipe_of(keys[name]):
                    raise DataError(
                        f"the corpora of a concat store or derive {name!r} differently; derive after the concat, and "
                        "store a stream under one name, as ConvertHDFJob(files, rename_streams=...) can"
                    )
        return first

    def identity(self) -> tuple[Any, ...]:
        return "concat", [view.identity() for view in self.views]


def _recipe_of(key: Key) -> tuple[int, str, bytes]:
    return key.side, key.stream, sis_hash_helper(normalise([step.options for step in key.steps], for_job=True))
