"""How a written config reaches the classes of this package."""

from __future__ import annotations

from typing import ClassVar

from .._sisyphus import DelayedBase, sis_hash_helper
from ..caching import Code
from ..errors import check_choice
from ..support.bootstrap import loading_code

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
