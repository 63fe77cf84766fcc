"""Judges a shard that an earlier run has left."""

from __future__ import annotations

import filecmp

import numpy as np

from ..errors import DataError
from ..hdf.layout import data_path
from ..hdf.read.handle import open_structure, shard_checksum
from ..hdf.read.reader import HDFReader
from ..hdf.read.views import check_nextgen_views


def is_sound(path: str, known_checksum: str) -> bool:
    """Say whether a file is the one that had this checksum, and is undamaged."""
    return shard_checksum(path) == known_checksum and _is_intact(path)


def _is_intact(path: str) -> bool:
    """Say whether a file opens, whether its values match their checksums, and whether both layouts show them."""
    try:
        with HDFReader(path, allow_repeated_tags=True) as reader:
            reader.verify()
            if reader.files[0].has_nextgen_layout:  # No checksum covers it.
                check_nextgen_views(reader)
    except DataError:
        return False
    return True


def have_same_content(old: str, new: str) -> bool:
    """
    Say whether two files hold the same streams, tags and values, in the same layout.

    Their bytes may still differ: one may come from another release of this package or of h5py.
    """
    filecmp.clear_cache()  # It would remember the result for files of the same names, sizes and times.
    if filecmp.cmp(old, new, shallow=False):
        return True
    try:
        # Opening them together also checks that their streams agree.
        HDFReader([old, new], allow_repeated_tags=True).close()
        with HDFReader(old) as first, HDFReader(new) as second:
            return _form(first) == _form(second) and _have_same_sequences(first, second) and _is_intact(old)
    except DataError:
        return False


def _form(reader: HDFReader) -> list[object]:
    """Return what a reader hides, but what the options of a dump decide: layout, dtypes and compression."""
    (file,) = reader.files
    with open_structure(file.path) as opened:
        compressions = [opened[data_path(name)].compression for name in reader.streams if data_path(name) in opened]
    streams = [(stream.name, stream.dtype, stream.labels) for stream in reader.streams.values()]
    return [file.description is None, file.layout, compressions, streams]


def _have_same_sequences(first: HDFReader, second: HDFReader) -> bool:
    if not np.array_equal(first.packed_tags, second.packed_tags):
        return False
    for (_, ours), (_, theirs) in zip(first.blocks(), second.blocks()):
        for name, rows in ours.items():
            other = theirs[name]
            if not np.array_equal(rows.lengths, other.lengths) or rows.values.tobytes() != other.values.tobytes():
                return False
    return True
