"""Whether the two layouts of one file hold the same. The checksums cover only the flat one."""

from __future__ import annotations

import h5py
import numpy as np
from h5py import h5d, h5s

from ...errors import DataError
from ...streams import Stream
from ..layout import nextgen_name
from .file import HDFFile
from .handle import damage_as_data_error, open_structure
from .reader import HDFReader
from .tables import open_tags

_REMEDY = "write the file anew with i6-hdf convert, which reads the flat layout"


def check_nextgen_views(reader: HDFReader) -> None:
    """Read every sequence as ``NextGenHDFDataset`` does, and raise a :class:`DataError` for the first that differs."""
    (file,) = reader.files
    with damage_as_data_error(file.path, "its NextGen layout"), open_structure(file.path) as opened:
        if not np.array_equal(open_tags(opened["seq_names"], file.handle, None)[:], file.tags[:]):
            raise DataError(f"{file.path}: seq_names differs from seqTags; {_REMEDY}")
        groups = {name: _checked_group(file, opened, name) for name in file.columns}
        for positions, data in reader.blocks():
            tags = [reader.tag(position) for position in positions]
            for name, sequences in data.items():
                stream = file.columns[name].stream
                for tag, rows in zip(tags, sequences.split()):
                    if problem := _difference(groups[name], tag, stream, rows):
                        raise DataError(f"{file.path}: stream {name!r}, sequence {tag!r}: {problem}; {_REMEDY}")


def _checked_group(file: HDFFile, opened: h5py.File, name: str) -> h5py.Group:
    """Return the group of a stream's sequences, after comparing its number of classes."""
    group, num_classes = opened["streams"][name], file.columns[name].stream.num_classes
    if file.description and num_classes and len(group["feature_names"]) != num_classes:
        raise DataError(
            f"{file.path}: stream {name!r} has {len(group['feature_names'])} classes in the NextGen layout, "
            f"but {num_classes} in the flat one; {_REMEDY}"
        )
    return group["data"]


def _difference(group: h5py.Group, tag: str, stream: Stream, rows: np.ndarray) -> str | None:
    try:
        dataset = h5d.open(group.id, nextgen_name(tag).encode())
    except KeyError:
        return "the NextGen layout lacks it"
    shape = (len(rows), *stream.nextgen_row_shape())
    if dataset.shape != shape or dataset.dtype.newbyteorder("=") != rows.dtype:
        return f"it is {dataset.dtype} {dataset.shape} in the NextGen layout, but {rows.dtype} {shape} in the flat one"
    values = np.empty(shape, rows.dtype)
    if values.size:
        dataset.read(h5s.ALL, h5s.ALL, values)
    if values.tobytes() != rows.tobytes():  # As bytes, NaN equals itself.
        return "its values in the NextGen layout differ from those in the flat one"
    return None
