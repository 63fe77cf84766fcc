"""The values of a config that are known only once the files exist. Their hashes enter the ids of trainings."""

from __future__ import annotations

from typing import Any, Callable, NoReturn

from .._sisyphus import DelayedBase, DelayedGetItem, sis_hash_helper
from ..errors import DataError, check_choice
from .views import View


class _Printable(DelayedBase):
    """A delayed value that can be printed before it is known, and that says so when it is used too early."""

    def placeholder(self) -> str:
        raise NotImplementedError

    def __getitem__(self, key: Any) -> _Item:
        return _Item(self, key)

    def __iter__(self) -> NoReturn:
        # Without this method, Python would iterate by asking for the items 0, 1, 2, ... for ever.
        raise DataError(
            f"cannot iterate over <{self.placeholder()}>, which is known only when a config is written. "
            "To get extern_data as a dict, name the streams: with streams=[...], or with select(...)"
        )

    keys = items = values = __iter__  # For those who take it for a dict, or unpack it with **.

    def __repr__(self) -> str:
        return f"<{self.placeholder()}>"

    def __str__(self) -> str:
        return repr(self)


class _Item(_Printable):
    """``a[b]``, with the hash of the ``DelayedGetItem`` that Sisyphus would make of it."""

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
    """``read(view, *args)``. Its hash holds the view and ``hashed_as``, which is by default the label."""

    def __init__(self, label: str, read: Callable[..., Any], view: View, *args: Any, hashed_as: Any = None) -> None:
        super().__init__(None)
        self.label, self.read, self.view, self.args = label, read, view, args
        self.hashed_as = hashed_as or label

    def get(self) -> Any:
        return self.read(self.view, *self.args)

    def is_set(self) -> bool:
        return all(path.available() for files in self.view.all_files() for path in files.described_by())

    def placeholder(self) -> str:
        return f"{self.label} from {', '.join(files.described_by()[0].get_path() for files in self.view.all_files())}"

    def _sis_hash(self) -> bytes:
        identity = self.view.identity()
        if as_reports := _as_reports(identity):  # The name is that of no class, but the ids of trainings hold it.
            return bytes(sis_hash_helper(("i6_hdf_recipes.FromReports", self.hashed_as, *as_reports)))
        return bytes(sis_hash_helper(("i6_hdf_recipes.HDFData", self.hashed_as, identity)))


def _as_reports(identity: tuple[Any, ...]) -> tuple[list[Any], list[str] | None] | None:
    """A view that is no more than a choice among whole dumps is hashed as their reports and that choice."""
    kind, inner, *rest = identity
    if kind == "dump":
        return [inner], rest[0]
    if kind == "select" and (chosen_from := _as_reports(inner)):
        return chosen_from[0], rest[0]
    if kind == "join":
        wholes = [side[0] for side in map(_as_reports, inner) if side and side[1] is None]
        if len(wholes) == len(inner):
            return [report for reports in wholes for report in reports], None
    return None
