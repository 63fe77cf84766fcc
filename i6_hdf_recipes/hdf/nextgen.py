"""The tree that ``NextGenHDFDataset`` reads: one virtual dataset per sequence, each a view of the flat data."""

from __future__ import annotations

__all__ = ["write_nextgen_tree"]

import functools
from typing import Sequence

import h5py
import numpy as np
from h5py import h5d, h5p, h5s

from .layout import data_path, stored_rows
from .lowlevel import creation_options, make_group
from .sink import Sink


def write_nextgen_tree(file: h5py.File, tags: np.ndarray, sinks: Sequence[Sink]) -> None:
    """Add ``seq_names`` and ``streams`` to a file that holds the flat layout."""
    encoded = tags.tolist()
    # Only in this form does h5py 3 give RETURNN the str that it needs.
    text = np.array([tag.decode() for tag in encoded])
    file.create_dataset("seq_names", data=text.view(h5py.opaque_dtype(text.dtype)), track_times=False)
    del text
    names = [tag.replace(b"/", b"\\") for tag in encoded]
    streams = make_group(file, "streams")
    for sink in sinks:
        group = make_group(streams, sink.stream.name)
        _link_sequences(make_group(group, "data"), names, sink, file[data_path(sink.stream.name)])
        sink.stream.write_nextgen_group(group)


def _link_sequences(group: h5py.Group, names: list[bytes], sink: Sink, flat: h5py.Dataset) -> None:
    stream = sink.stream
    factor, stored_shape = stored_rows(stream)
    row_shape = stream.shape if stream.shape or stream.sparse else (1,)
    origin = (0,) * len(stored_shape)
    parent, datatype, source, source_name = group.id, flat.id.get_type().copy(), flat.id.get_space(), flat.name.encode()
    source_name = source_name.replace(b"%", b"%%")  # HDF5 reads it as a format string
    template = creation_options(h5p.DATASET_CREATE)

    @functools.lru_cache(maxsize=4096)
    def space_of(length: int) -> h5s.SpaceID:
        return h5s.create_simple((length, *row_shape))

    start = 0
    for name, length in zip(names, sink.lengths.tolist()):
        space, options = space_of(length), template.copy()
        if length:
            source.select_hyperslab((start, *origin), (length * factor, *stored_shape))
            options.set_virtual(space, b".", source_name, source)
            start += length * factor
        h5d.create(parent, name, datatype, space, options)
