"""
The names that modules had in release 1.0.

A Sisyphus job is pickled when it is set up, with the module paths of its sources and streams. These aliases let a job
of that release be loaded, and so resumed, by this one. A module that became a package of the same name needs no alias,
since the package exports its classes.
"""

from __future__ import annotations

__all__ = ["register_old_modules"]

import importlib
import sys

_MOVED_MODULES = {
    "arrays": "support.arrays",
    "atomic": "support.atomic",
    "files": "support.files",
    "hashing": "support.hashing",
    "hdf.builder": "hdf.write.builder",
    "hdf.describe": "streams.describe",
    "hdf.file": "hdf.read.file",
    "hdf.folders": "hdf.shards",
    "hdf.handle": "hdf.read.handle",
    "hdf.lowlevel": "hdf.write.lowlevel",
    "hdf.nextgen": "hdf.write.nextgen",
    "hdf.reader": "hdf.read.reader",
    "hdf.sink": "hdf.write.sink",
    "hdf.storage": "hdf.read.storage",
    "hdf.virtual": "hdf.write.virtual",
    "hdf.writer": "hdf.write.writer",
    "rasr": "sources.rasr",
    "rasr.alignment": "sources.rasr.alignment",
    "rasr.allophones": "sources.rasr.allophones",
    "rasr.archive": "sources.rasr.archive",
    "rasr.caches": "sources.rasr.caches",
    "rasr.corpus": "sources.bliss.corpus",
    "rasr.dense": "sources.rasr.dense",
    "rasr.flow": "sources.rasr.flow",
    "rasr.lexicon": "sources.bliss.lexicon",
    "rasr.lockstep": "sources.rasr.lockstep",
    "rasr.xml": "sources.bliss.xml",
    "sms_wsj": "sources.sms_wsj",
    "sms_wsj.corpus": "sources.sms_wsj.corpus",
    "sms_wsj.labels": "sources.sms_wsj.labels",
    "sms_wsj.mixing": "sources.sms_wsj.mixing",
    "sms_wsj.signals": "sources.sms_wsj.signals",
    "sms_wsj.store": "sources.sms_wsj.store",
    "sources.audio": "sources.bliss.audio",
    "sources.columns": "sources.text.columns",
    "sources.factored": "sources.rasr.factored",
    "sources.lines": "sources.text.lines",
    "sources.lookup": "sources.text.lookup",
    "sources.recording": "sources.bliss.recording",
    "tags": "support.tags",
    "vocabulary": "sources.text.vocabulary",
}


def register_old_modules() -> None:
    """Make each old module name import the module that took its place."""
    for old_name, new_name in _MOVED_MODULES.items():
        sys.modules[f"{__package__}.{old_name}"] = importlib.import_module(f"{__package__}.{new_name}")
