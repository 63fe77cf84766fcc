"""Quick and safe HDF dumps for RETURNN, as Sisyphus jobs, from the command line or from Python."""

from __future__ import annotations

# The names that need Sisyphus are not listed, so that a star import works without it.
__all__ = [
    "DataError",
    "DataWarning",
    "DenseStream",
    "DumpResult",
    "EncodedAudioStream",
    "HDFReader",
    "HDFWriter",
    "LengthMatch",
    "MissingDependencyError",
    "NextGenHDFWriter",
    "ScalarStream",
    "SegmentAlignmentStream",
    "SparseStream",
    "SpeedPerturbation",
    "Stream",
    "StringStream",
    "TextFile",
    "VectorStream",
    "dump_hdf",
    "info",
    "path_of",
    "validate",
]

import importlib
from typing import TYPE_CHECKING

from . import sources
from .audio.speed import SpeedPerturbation
from .dump import DumpResult, LengthMatch, dump_hdf
from .errors import DataError, DataWarning, MissingDependencyError
from .hdf import HDFReader, HDFWriter, NextGenHDFWriter
from .inspection.info import info
from .inspection.validate import validate
from .sources import *  # noqa: F403
from .streams import (
    DenseStream,
    EncodedAudioStream,
    ScalarStream,
    SegmentAlignmentStream,
    SparseStream,
    Stream,
    StringStream,
    VectorStream,
)
from .support.files import TextFile, path_of
from .version import __version__ as __version__

__all__ += sources.__all__

_NEED_SISYPHUS = {
    "DelayedCachedFile": ".caching",
    "DelayedCachedFormat": ".caching",
    "cache_dataset_files": ".caching",
    "ArrayDumpHDFJob": ".jobs",
    "BlissAudioDumpHDFJob": ".jobs",
    "BlissPhonemeDumpHDFJob": ".jobs",
    "BlissSpeakerDumpHDFJob": ".jobs",
    "BlissWordDumpHDFJob": ".jobs",
    "ContextPriorsJob": ".jobs",
    "ConvertHDFJob": ".jobs",
    "DumpHDFJob": ".jobs",
    "DumpNextGenHDFJob": ".jobs",
    "DurationDumpHDFJob": ".jobs",
    "FactoredHybridDumpNextGenHDFJob": ".jobs",
    "HDFData": ".config",
    "LabelPriorsJob": ".jobs",
    "LoadPackage": ".config",
    "MeanVarianceJob": ".jobs",
    "NetworkPriorsJob": ".jobs",
    "PosteriorPriorsJob": ".jobs",
    "RasrDumpNextGenHDFJob": ".jobs",
    "ReturnnDatasetDumpHDFJob": ".jobs",
    "SmsWsjDumpHDFJob": ".jobs",
    "TextDumpHDFJob": ".jobs",
    "batching_function": ".config",
    "dataset_class": ".config",
    "meta_dataset": ".config",
    "meta_extern_data": ".config",
}

if TYPE_CHECKING:
    from .caching import (
        DelayedCachedFile as DelayedCachedFile,
        DelayedCachedFormat as DelayedCachedFormat,
        cache_dataset_files as cache_dataset_files,
    )
    from .config import *  # noqa: F403
    from .jobs import *  # noqa: F403
else:
    # These names are imported on first use, so that all others work without Sisyphus.

    def __getattr__(name: str) -> object:
        if name not in _NEED_SISYPHUS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_NEED_SISYPHUS[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_NEED_SISYPHUS})
