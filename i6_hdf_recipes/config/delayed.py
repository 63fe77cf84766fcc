"""The values of a config that are known only once the files exist. Their hashes enter the ids of trainings."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn

from .._sisyphus import DelayedBase, DelayedGetItem, sis_hash_helper
from ..errors import DataError, check_choice
from ..streams import Stream
from .part import Part
from .views import View


def part_key(number: int) -> str:
    """
    Return the key of a sub-dataset in a ``MetaDataset``.

    :param number: the position of its files in the join
    """
    return f"dump{number}"


class _Printable(DelayedBase):
    """A delayed value that can be printed before it is known, and that says so when it is used too early."""

    def placeholder(self) -> str:
        """Return the words that stand for the value."""
        raise NotImplementedError

    def __getitem__(self, key: Any) -> _Item:
        return _Item(self, key)

    def __iter__(self) -> NoReturn:
        # Without this method, Python would iterate by asking for the items 0, 1, 2, ... for ever.
        raise DataError(
            f"cannot iterate over <{self.placeholder()}>, which is known only when a config is written. "
            "To get extern_data as a dict, name the streams: with streams=[...], or with select(...)"
        )

    def keys(self) -> NoReturn:
        """Give the same message to those who take the value for a dict, or unpack it with ``**``."""
        self.__iter__()

    items = values = keys

    def __repr__(self) -> str:
        return f"<{self.placeholder()}>"

    def __str__(self) -> str:
        return repr(self)


class _Item(_Printable):
    """``whole[key]``, with the hash of the ``DelayedGetItem`` that Sisyphus would make of it."""

    def __init__(self, whole: _Printable, key: Any) -> None:
        super().__init__(whole, key)  # DelayedBase keeps them as a and b.

    def get(self) -> Any:
        whole = self.a.get()
        key = self.b.get() if isinstance(self.b, DelayedBase) else self.b
        if isinstance(whole, dict):
            check_choice(f"the key into {self.a.placeholder()}", key, whole)
        return whole[key]

    def placeholder(self) -> str:
        return f"{self.b!r} of {self.a.placeholder()}"

    def __repr__(self) -> str:
        # Like Sisyphus's own delayed values, a known one shows as its value, on which code in jobs relies.
        return str(self.get()) if self.is_set() else super().__repr__()

    def __format__(self, format_spec: str) -> str:
        # A placeholder must not end up in a path or a config, so an f-string fails while the value is unknown.
        return format(self.get(), format_spec)

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(DelayedGetItem(self.a, self.b)))


class FromView(_Printable):
    """A value that is read from the reports or headers of a view's files."""

    label: ClassVar[str]
    """Stands for the kind of value in hashes, so it must never change."""

    def __init__(self, view: View) -> None:
        """:param view: the streams that the value is about"""
        super().__init__(None)
        self.view = view

    def is_set(self) -> bool:
        """Say whether the reports and files that the value is read from exist."""
        return all(path.available() for part in self.view.parts() for path in part.described_by())

    def placeholder(self) -> str:
        """Return the words that stand for the value."""
        return f"{self.label} from {', '.join(part.described_by()[0].get_path() for part in self.view.parts())}"

    def hashed_as(self) -> Any:
        """Return what tells this value apart from the others of the same view."""
        return self.label

    def read_streams(self) -> dict[str, Stream]:
        """Return the view's streams, under the names that it gives them."""
        headers = [part.read_header() for part in self.view.parts()]
        return {name: headers[part].streams[stream] for name, (part, stream) in self.view.read_origins().items()}

    def _sis_hash(self) -> bytes:
        as_reports = self.view.as_reports()
        if as_reports is not None:
            return bytes(sis_hash_helper(("i6_hdf_recipes.FromReports", self.hashed_as(), *as_reports)))
        return bytes(sis_hash_helper(("i6_hdf_recipes.HDFData", self.hashed_as(), self.view.identity())))


class StreamNames(FromView):
    """The list of the streams' names."""

    label = "names"

    def get(self) -> list[str]:
        """Read the names."""
        return list(self.view.read_origins())


class SortKey(FromView):
    """The name of the first stream that has lengths to sort by, or None."""

    label = "sort_by"

    def get(self) -> str | None:
        """Read which stream that is."""
        return next((name for name, stream in self.read_streams().items() if stream.has_time_axis), None)


class DataMap(FromView):
    """The ``data_map`` of a ``MetaDataset``."""

    label = "data_map"

    def get(self) -> dict[str, tuple[str, str]]:
        """Read the map from each data key to its sub-dataset and stream."""
        return {name: (part_key(part), stream) for name, (part, stream) in self.view.read_origins().items()}


class StoredNames(FromView):
    """For each part, the ``streams`` that ``FastHDFDataset`` is to load from it."""

    label = "streams"

    def get(self) -> list[list[str]]:
        """Read the sorted names that the streams have in their files."""
        names: list[list[str]] = [[] for _ in self.view.parts()]
        for part, stream in sorted(self.view.read_origins().values()):
            names[part].append(stream)
        return names


class NewNames(FromView):
    """For each part, the ``rename_streams`` of ``FastHDFDataset``."""

    label = "rename_streams"

    def get(self) -> list[dict[str, str]]:
        """Read the maps from the names in the files to the new ones."""
        new_names: list[dict[str, str]] = [{} for _ in self.view.parts()]
        for name, (part, stream) in self.view.read_origins().items():
            if name != stream:
                new_names[part][stream] = name
        return new_names


class Templates(FromView):
    """All of ``extern_data``, with a time dim of its own for each stream."""

    label = "extern_data"

    def __init__(self, view: View, reader: str) -> None:
        """
        :param view: the streams to describe
        :param reader: the reader, on which the shapes depend
        """
        super().__init__(view)
        self.reader = reader

    def get(self) -> dict[str, dict[str, Any]]:
        """Read the entry of each stream."""
        headers = [part.read_header() for part in self.view.parts()]
        origins = self.view.read_origins()
        entries = {name: headers[part].template(stream, self.reader) for name, (part, stream) in origins.items()}
        if isinstance(self.view, Part) and self.view.chosen is None:
            # A stock reader that stands alone also gives the sizes of packed streams.
            for stream in headers[0].streams.values():
                for name, template in stream.templates(self.reader).items():
                    entries.setdefault(name, template)
        return entries

    def hashed_as(self) -> str:
        """Return the reader, which tells this value apart in hashes."""
        return self.reader
