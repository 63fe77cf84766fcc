"""The tree that ``NextGenHDFDataset`` reads: one virtual dataset per sequence, each a view of the flat data."""

from __future__ import annotations

__all__ = ["add_nextgen_tree"]

import functools
from typing import Sequence

import h5py
import numpy as np
from h5py import h5d, h5p, h5s

from ...support.arrays import offsets_of
from ..layout import data_path, stored_rows
from .lowlevel import creation_options, edit_hdf5, make_group
from .sink import Sink
from .virtual import make_virtual


def add_nextgen_tree(descriptor: int, tags: np.ndarray, sinks: Sequence[Sink]) -> None:
    """Add ``seq_names`` and ``streams`` to a file that holds the flat layout."""
    with edit_hdf5(descriptor) as file:
        _write_seq_names(file, tags)
        names = [tag.replace(b"/", b"\\") for tag in tags.tolist()]
        streams = make_group(file, "streams")
        groups = [make_group(make_group(streams, sink.stream.name), "data") for sink in sinks]
        addresses = [_create_empty_datasets(group, names, sink) for group, sink in zip(groups, sinks)]
    for sink, headers in zip(sinks, addresses):
        factor, shape = stored_rows(sink.stream)
        counts = sink.lengths * factor
        starts, used = offsets_of(counts)[:-1], counts > 0
        make_virtual(descriptor, headers[used], f"/{data_path(sink.stream.name)}", starts[used], counts[used], shape)
    with edit_hdf5(descriptor) as file:
        for sink in sinks:
            sink.stream.write_nextgen_group(file["streams"][sink.stream.name])


def _write_seq_names(file: h5py.File, tags: np.ndarray) -> None:
    # Only in this form does h5py 3 give RETURNN the str that it needs.
    text = np.array([tag.decode() for tag in tags.tolist()])
    file.create_dataset("seq_names", data=text.view(h5py.opaque_dtype(text.dtype)), track_times=False)


def _create_empty_datasets(group: h5py.Group, names: list[bytes], sink: Sink) -> np.ndarray:
    """Returns the addresses of their headers."""
    stream = sink.stream
    row_shape = stream.shape if stream.shape or stream.sparse else (1,)
    parent, datatype = group.id, h5py.h5t.py_create(stream.dtype, logical=True)
    options = creation_options(h5p.DATASET_CREATE)

    @functools.lru_cache(maxsize=4096)
    def space_of(length: int) -> h5s.SpaceID:
        return h5s.create_simple((length, *row_shape))

    addresses, link_info = np.empty(len(names), np.int64), parent.links.get_info
    for number, (name, length) in enumerate(zip(names, sink.lengths.data)):
        h5d.create(parent, name, datatype, space_of(length), options)
        addresses[number] = link_info(name).u
    return addresses
