"""``HDFData`` and the entries of a RETURNN config. Nothing here imports a job."""

__all__ = ["HDFData", "LoadPackage", "batching_function", "dataset_class", "meta_dataset", "meta_extern_data"]

from .data import HDFData
from .imports import LoadPackage, batching_function, dataset_class
from .meta import meta_dataset, meta_extern_data
