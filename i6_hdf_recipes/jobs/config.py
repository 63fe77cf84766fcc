"""
How a written config reaches the classes of this package.

Training jobs are pickled with these objects, so no class here may move or change its attributes.
"""

from __future__ import annotations

__all__ = ["FromReports", "LoadPackage", "MetaDatasetClass", "batching_function", "dataset_class"]

from typing import Any, ClassVar, Sequence

from .._sisyphus import DelayedBase, sis_hash_helper, tk
from ..caching import Code
from ..errors import check_choice
from ..support.bootstrap import loading_code
from ..support.files import as_list
from .delayed import DataMap, FromView, SortKey, StreamNames, Templates
from .part import Part
from .views import Joined, View

OUR_CLASSES = (
    "FastHDFDataset",
    "SmsWsjMixtureEarlyAlignmentDataset",
    "SmsWsjMixtureEarlyBpeDataset",
    "SmsWsjMixtureEarlyDataset",
)
"""The names that the package ``datasets`` exports. It cannot be imported without RETURNN."""


def dataset_class(name: str) -> DelayedBase:
    """
    Return the "class" entry of a dataset dict in a ``ReturnnConfig``.

    It needs no prolog, and the trainer's Python need not have this package.

    :param name: the name of a class in ``i6_hdf_recipes.datasets``
    """
    check_choice("the dataset class", name, OUR_CLASSES)
    return _DatasetClass(name)


def batching_function() -> DelayedBase:
    """Return ``i6_hdf_recipes.datasets.batching.fast_batching`` as the ``torch_batching`` of a ``ReturnnConfig``."""
    return _BatchingFunction("fast_batching")


class LoadPackage(DelayedBase):
    """
    A line for a prolog or epilog, after which the trainer's Python can import this package even if it lacks it.

    Put it into i6_core's ``Collection``, before an ``Import`` or ``PartialImport``. There it is in no hash.
    """

    use_for_hash = False

    def __init__(self) -> None:
        super().__init__(None)

    def get(self) -> str:
        """Return the line of code."""
        return loading_code() + "\n"

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper("i6_hdf_recipes.LoadPackage"))


class MetaDatasetClass(str):
    """
    The string "MetaDataset", also in hashes, which is written into a config as our subclass of that dataset.

    The subclass mends what RETURNN's own class silently ignores, and this way the ids of trainings stay as they were.
    """

    def __new__(cls, value: str = "MetaDataset") -> MetaDatasetClass:
        return super().__new__(cls, value)

    def __repr__(self) -> str:
        return _import_code("i6_hdf_recipes.datasets.meta", "ControlledMetaDataset")

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(str(self)))


class _Imported(DelayedBase):
    """Something that a config imports from one of our modules. Its name is the attribute ``a``."""

    module: ClassVar[str]

    def get(self) -> str:
        return Code(self.a, _import_code(self.module, self.a))

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper((self.module, self.a)))


class _DatasetClass(_Imported):
    """One of our dataset classes."""

    module = "i6_hdf_recipes.datasets"


class _BatchingFunction(_Imported):
    """One of our batching functions."""

    module = "i6_hdf_recipes.datasets.batching"


def _import_code(module: str, name: str) -> str:
    return f"({loading_code()} or __import__({module!r}, fromlist=[{name!r}]).{name})"


class FromReports(DelayedBase):
    """A delayed value of release 1.0, kept for the jobs that were pickled with it. It asks its successor."""

    def __init__(self, what: str, reports: list[tk.Path], streams: Sequence[str] | None = None) -> None:
        """
        :param what: "names", "sort_by", "data_map", or a reader for its ``extern_data``
        :param reports: the reports of the dumps
        :param streams: the streams to consider; by default all
        """
        super().__init__(what, reports)
        self.chosen = None if streams is None else sorted(as_list(streams))

    def is_set(self) -> bool:
        """Say whether the reports and files that the value is read from exist."""
        return self._successor().is_set()

    def get(self) -> Any:
        """Read the value from the reports."""
        return self._successor().get()

    def __repr__(self) -> str:
        return repr(self._successor())

    __str__ = __repr__

    def _sis_hash(self) -> bytes:
        return self._successor()._sis_hash()

    def _successor(self) -> FromView:
        view: View = Joined(tuple(Part(files=(), report=report) for report in self.b))
        if self.chosen is not None:
            view = view.select(self.chosen)
        for successor in (StreamNames, SortKey, DataMap):
            if successor.label == self.a:
                return successor(view)
        return Templates(view, reader=self.a)
