"""How a written config reaches the classes of this package, and the user's functions."""

from __future__ import annotations

import inspect
import io
import os
import pickle
import sys
from typing import Any, Mapping

import numpy as np

from .._sisyphus import DelayedBase, gs, sis_hash_helper
from ..audio.speed import SpeedPerturbation
from ..caching import Code
from ..errors import check_choice
from ..streams import Stream
from ..support.bootstrap import loading_code
from ..support.hashing import is_our_class, resolved

OUR_CLASSES = (
    "FastHDFDataset",
    "SmsWsjMixtureEarlyAlignmentDataset",
    "SmsWsjMixtureEarlyBpeDataset",
    "SmsWsjMixtureEarlyDataset",
)
"""The names that the package ``datasets`` exports. It cannot be imported without RETURNN."""
_SUBCLASSES = {
    "MetaDataset": ("i6_hdf_recipes.datasets.meta", "ControlledMetaDataset"),
    "DistributeFilesDataset": ("i6_hdf_recipes.datasets.distributed", "DistributedHDFDataset"),
}


def dataset_class(name: str) -> DelayedBase:
    """
    Return the "class" entry of a dataset dict. It needs no prolog, and the trainer's Python need not have this package.

    :param name: the name of a class in ``i6_hdf_recipes.datasets``
    """
    check_choice("the dataset class", name, OUR_CLASSES)
    return _Imported("i6_hdf_recipes.datasets", name)


def batching_function() -> DelayedBase:
    """Return ``i6_hdf_recipes.datasets.batching.fast_batching`` as the ``torch_batching`` of a ``ReturnnConfig``."""
    return _Imported("i6_hdf_recipes.datasets.batching", "fast_batching")


class LoadPackage(DelayedBase):
    """
    A line for a prolog or epilog, after which the trainer's Python can import this package even if it lacks it.

    Put it into i6_core's ``Collection``, before an ``Import`` or ``PartialImport``. There it is in no hash.
    """

    use_for_hash = False

    def __init__(self) -> None:
        super().__init__(None)

    def get(self) -> str:
        return loading_code() + "\n"

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper("i6_hdf_recipes.LoadPackage"))


class PlainInHashes(str):
    """An ordinary string in hashes. Config writers put down its ``repr``, which a subclass chooses."""

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(str(self)))


class OurSubclass(PlainInHashes):
    """The name of a dataset of RETURNN, written as our subclass of it, which mends what that silently gets wrong."""

    def __repr__(self) -> str:
        return _import_code(*_SUBCLASSES[self])


class MetaDatasetClass(OurSubclass):
    """A source that is given such a dataset dict tells this entry by the name of its type."""


class _Imported(DelayedBase):
    """The name ``b`` from our module ``a``."""

    def get(self) -> str:
        return Code(self.b, _import_code(self.a, self.b))

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper((self.a, self.b)))


def as_code(value: Any) -> Any:
    """Return options that both config writers can put down: delayed values resolved, and other objects as ``Code``."""
    if isinstance(value, Mapping):
        return {key: as_code(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_code, value))
    value = value.item() if isinstance(value, np.generic) else resolved(value)  # The repr of those names `np`.
    if value is None or isinstance(value, (str, int, float, dict, list)) or type(value).__name__ == "CodeWrapper":
        return value
    if type(value) is SpeedPerturbation:
        return _code_of(value, f"__import__('i6_hdf_recipes').{value}")
    if is_our_class(type(value)) and isinstance(value, Stream):
        return _code_of(value, repr(value))

    pickler = _Pickler(pickled := io.BytesIO(), protocol=4)
    pickler.dump(value)
    code = f"__import__('pickle').loads({pickled.getvalue()!r})"
    if inspect.isfunction(value):  # The common case stays readable.
        code = f"__import__({value.__module__!r}, fromlist=['_']).{value.__qualname__}"
    # The folders come last, so that they hide neither the trainer's RETURNN nor its libraries.
    folders = f"__import__('sys').path.extend({_import_folders(pickler.modules)!a})"
    return _code_of(pickle.loads(pickled.getvalue()), f"{folders} or {code}")


def _code_of(value: Any, expression: str) -> Code:
    code = Code(type(value).__name__, f"({loading_code()} or {expression})")
    code.stands_for = value
    return code


class _Pickler(pickle.Pickler):
    """Notes the modules that an object needs, and resolves the paths in it, such as the arguments of a partial."""

    modules: tuple[str, ...] = ()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, DelayedBase):
            return next, (iter([resolved(value)]),)  # Unpickling then gives the value itself.
        if inspect.isfunction(value) or inspect.isclass(value):
            self.modules += (value.__module__,)
        return NotImplemented


def _import_folders(modules: tuple[str, ...]) -> list[str]:
    """Return where Sisyphus found the user's modules, and all that a setup's module may import in turn."""
    folders = []
    for name in (*modules, "sisyphus", "i6_core"):
        path = getattr(sys.modules.get(name), "__file__", None)
        if path and name.split(".")[0] != "i6_hdf_recipes":
            depth = name.count(".") + (os.path.basename(path) == "__init__.py")
            folders.append(os.path.join(gs.BASE_DIR, os.path.dirname(path), *[".."] * depth))
    # Sisyphus imports the packages inside an entry that ends in a slash, and otherwise the entry itself.
    folders += [os.path.join(gs.BASE_DIR, os.path.dirname(path)) for path in gs.IMPORT_PATHS]
    # The libraries of this Python would not work in another.
    libraries = tuple(os.path.join(prefix, "lib", "") for prefix in (sys.prefix, sys.base_prefix))
    return [folder for folder in dict.fromkeys(map(os.path.normpath, folders)) if not folder.startswith(libraries)]


def _import_code(module: str, name: str) -> str:
    return f"({loading_code()} or __import__({module!r}, fromlist=[{name!r}]).{name})"
