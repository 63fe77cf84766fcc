"""The sources of a conversion whose options are given once, for several groups of HDF files."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..hdf.shards import expand_folders
from ..sources.hdf import HDFSource, restores_shapes


def conversion_sources(
    groups: Sequence[tuple[str, list[str]]],
    streams: Sequence[str] | None,
    rename_streams: Mapping[str, str],
    num_classes: Mapping[str, int],
    **options: Any,
) -> tuple[list[HDFSource], str]:
    """
    Return a source for each group, with the options that are about its own streams, and the first file's layout.

    A group is a new name for its only stream, or "", and its files. All sources get the other ``options``.
    """
    restores = restores_shapes(streams, [*rename_streams, *num_classes])
    sources, layouts, available = [], [], []
    for new_name, files in groups:
        with HDFReader(expand_folders(files[0])[0], allow_repeated_tags=True, restore_shapes=restores) as reader:
            layouts.append(reader.files[0].layout)
            available += list(reader.streams)
            names = [name for name in streams or reader.streams if name in reader.streams]
        if new_name and len(names) != 1:
            raise DataError(f"{new_name}= can name only one stream, but {files[0]} gives {names}; use --rename-stream")
        if names:
            renames = {old: new for old, new in rename_streams.items() if old in names}
            options["rename_streams"] = {names[0]: new_name} if new_name else renames
            options["num_classes"] = {name: num_classes[name] for name in names if name in num_classes}
            sources.append(HDFSource(files, streams=names if streams else None, **options))
    for name in [*(streams or ()), *rename_streams, *num_classes]:
        if name not in available:
            raise DataError(f"{groups[0][1][0]} has no stream {name!r}; choose from {available}")
    return sources, layouts[0]
