"""
Refuses another writer's file whose structure lies partly in further files.

The structure is read through a Python file object (see handle.py). HDF5 would use that same object for any file that
is referred to, and so find the wrong dataset, or none, or crash. Values are read by the file's name, so they may be
virtual.
"""

from __future__ import annotations

import re

import h5py

from ...errors import DataError

_GROUPS = re.compile(r"/targets(/data|/labels|/size)?|/streams(/[^/]+)?")
"""The groups to look into. Those with a dataset for each sequence are too large."""
_READ_WHOLE = re.compile(r"/(seqTags|seqLengths|seq_names|labels|targets/labels/[^/]+|streams/[^/]+/feature_names)")
_USED = re.compile(rf"{_GROUPS.pattern}|{_READ_WHOLE.pattern}|/inputs|/targets/data/[^/]+|/streams/[^/]+/data")


def check_stands_alone(group: h5py.Group, path: str = "") -> None:
    """Refuse links into other files, and virtual tags, lengths or labels that come from other files."""
    for name in group:
        own_path = f"{path}/{name}"
        if not _USED.fullmatch(own_path):
            continue
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            raise _elsewhere(own_path, link.filename)
        if _GROUPS.fullmatch(own_path):
            check_stands_alone(group[name], own_path)
        elif _READ_WHOLE.fullmatch(own_path) and getattr(group[name], "is_virtual", False):
            for source in group[name].virtual_sources():
                if source.file_name != ".":  # That name stands for the same file.
                    raise _elsewhere(own_path, source.file_name)


def _elsewhere(path: str, other_file: str) -> DataError:
    return DataError(f"{path} lies in another file, {other_file}; pass the files themselves, in a list or as a join")
