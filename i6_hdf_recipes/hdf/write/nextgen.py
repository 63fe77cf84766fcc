"""The tree that ``NextGenHDFDataset`` reads: one virtual dataset per sequence, each a view of the flat data."""

from __future__ import annotations

import functools

import h5py
import numpy as np
from h5py import h5d, h5p, h5s

from ...support.arrays import offsets_of
from ...support.tags import unpack_tags
from ..layout import H5PY2_LAYOUT, data_path, nextgen_name
from .flat import Content
from .lowlevel import UnexpectedHDF5Error, creation_options, edit_hdf5, make_group
from .sink import Sink
from .virtual import make_virtual

_NAMES_CHUNK_BYTES = 2**19
"""Fits into the cache that HDF5 gives a dataset by default, as it must: RETURNN reads the names one by one."""


def add_nextgen_tree(descriptor: int, content: Content, layout: str, slowly: bool) -> None:
    """Add ``seq_names`` and ``streams`` to a closed flat file. ``slowly`` makes copies, and so assumes nothing."""
    headers = {}
    with edit_hdf5(descriptor) as file:
        _write_seq_names(file, content.tags, layout)
        streams = make_group(file, "streams")
        for sink in content.sinks:
            group = make_group(make_group(streams, sink.stream.name), "data")
            if slowly:
                _copy_sequences(group, content.tags, sink)
            else:
                headers[sink] = _create_empty_datasets(group, content.tags, sink)
    for sink, addresses in headers.items():
        counts = sink.stored_lengths()
        has_rows = counts > 0  # A mapping cannot be empty, so those datasets stay as they are.
        source, starts = f"/{data_path(sink.stream.name)}", offsets_of(counts)[:-1][has_rows]
        make_virtual(descriptor, addresses[has_rows], source, starts, counts[has_rows], sink.stream.stored_rows()[1])
    with edit_hdf5(descriptor) as file:
        for sink in headers:
            _check_one_view(file, content.tags, sink)
        for sink in content.sinks:
            sink.stream.write_nextgen_group(file["streams"][sink.stream.name])


def _write_seq_names(file: h5py.File, tags: np.ndarray, layout: str) -> None:
    """RETURNN needs each name as a str. h5py 2 gives that for variable-length strings, h5py 3 for an opaque U array."""
    if layout == H5PY2_LAYOUT:
        file.create_dataset("seq_names", data=tags.astype(object), dtype=h5py.string_dtype(), track_times=False)
        return
    text = np.dtype(f"U{max(map(len, unpack_tags(tags)))}")
    opaque = h5py.opaque_dtype(text)
    step = min(len(tags), _NAMES_CHUNK_BYTES // text.itemsize)
    # A U array pads all tags to the longest. Where that is most of it, it is compressed.
    options = {"chunks": (step,), "compression": "gzip", "compression_opts": 1} if tags.dtype == object else {}
    dataset = file.create_dataset("seq_names", tags.shape, opaque, track_times=False, **options)
    for start in range(0, len(tags), step):
        dataset[start : start + step] = np.array(list(unpack_tags(tags[start : start + step])), text).view(opaque)


def _copy_sequences(group: h5py.Group, tags: np.ndarray, sink: Sink) -> None:
    flat, offsets = group.file[data_path(sink.stream.name)], offsets_of(sink.stored_lengths())
    for tag, start, end in zip(unpack_tags(tags), offsets, offsets[1:]):
        rows = flat[start:end].reshape(-1, *sink.stream.nextgen_row_shape())
        group.create_dataset(nextgen_name(tag), data=rows, track_times=False)


def _create_empty_datasets(group: h5py.Group, tags: np.ndarray, sink: Sink) -> np.ndarray:
    """Create a dataset without storage for each sequence, and return the addresses of their headers."""
    row_shape = sink.stream.nextgen_row_shape()
    parent, datatype = group.id, h5py.h5t.py_create(sink.stream.dtype, logical=True)
    options = creation_options(h5p.DATASET_CREATE)

    @functools.lru_cache(maxsize=4096)
    def space_of(length: int) -> h5s.SpaceID:
        return h5s.create_simple((length, *row_shape))

    addresses, link_info = np.empty(len(tags), np.int64), parent.links.get_info
    names = (nextgen_name(tag).encode() for tag in unpack_tags(tags))
    for number, (name, length) in enumerate(zip(names, sink.lengths.data)):
        h5d.create(parent, name, datatype, space_of(length), options)
        addresses[number] = link_info(name).u
    return addresses


def _check_one_view(file: h5py.File, tags: np.ndarray, sink: Sink) -> None:
    """Have HDF5 read the end of a stream through the view that we wrote. All views are made alike."""
    if not sink.size:
        return
    last = np.flatnonzero(sink.lengths)[-1]
    try:
        view = file["streams"][sink.stream.name]["data"][nextgen_name(tags[last].decode())]
        expected = file[data_path(sink.stream.name)][-sink.stream.stored_rows()[0] :]
        is_right = view.is_virtual and view[-1:].tobytes() == expected.tobytes()
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise UnexpectedHDF5Error(f"cannot read our virtual datasets ({error})") from error
    if not is_right:
        raise UnexpectedHDF5Error("misreads our virtual datasets")
