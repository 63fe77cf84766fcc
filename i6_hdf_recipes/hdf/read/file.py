"""The index of one HDF file, whoever wrote it."""

from __future__ import annotations

__all__ = ["Column", "HDFFile", "read_seq_names"]

import json
import math
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
import xxhash

from ...errors import DataError, check_choice
from ...streams import SegmentAlignmentStream, Stream
from ...streams.describe import inferred_stream, stream_from_description
from ...support.arrays import offsets_of
from .. import layout as fmt
from .handle import HDF5_ERRORS, Handle, open_structure
from .storage import PerSequence, Storage, storage_of

MAX_EXPANSION = 1100
"""A compressed dataset may claim this many times the file's size. gzip reaches 1032 at most."""
_PARSERS = ("feature_sequence", "sparse", "segment_alignment")


@dataclass
class Column:
    """One stream of one file. Starts and lengths count stored rows, as in ``seqLengths``."""

    stream: Stream
    storage: Storage
    stored_dtype: np.dtype
    starts: np.ndarray
    lengths: np.ndarray
    declared: tuple[int, int]
    """The (dim, ndim) that RETURNN reports."""
    labels: list[str] | None
    """As stored, even if they are placeholders."""
    unused_rows: int = 0

    def cache_bytes(self) -> int:
        """The size of the values, or 0 if the sequences are too long to gain from a cache."""
        size = int(self.lengths.sum()) * self.stored_dtype.itemsize * math.prod(fmt.stored_rows(self.stream)[1])
        return size if size < len(self.lengths) * self.storage.cache_below else 0


class HDFFile:
    """Reads and checks everything but the values. No HDF5 file stays open."""

    def __init__(self, path: str, keep_open: bool = False) -> None:
        self.path = path
        self.handle = Handle(path, keep_open)
        self.columns: dict[str, Column] = {}
        self.description: dict[str, Any] | None = None
        """None in the files of other writers."""
        self.notes: dict[str, Any] = {}
        try:
            with open_structure(path) as file:
                self._load(file)
        except HDF5_ERRORS as error:
            self.handle.close()
            if isinstance(error, DataError):
                raise DataError(f"{path}: {error}") from None
            raise DataError(
                f"{path} is not a RETURNN HDF file, or is cut short or corrupt ({error}); restore it or dump it again"
            ) from error

    def verify(self) -> None:
        """Compare all values with their checksums. Files of other writers have none."""
        for described in self.description["streams"] if self.description else ():
            column = self.columns[described["name"]]
            total = int(column.lengths.sum())
            step = max(1, 2**20 // (column.stored_dtype.itemsize * math.prod(column.stream.shape)))
            checksum = xxhash.xxh3_64()
            for start in range(0, total, step):
                checksum.update(column.storage.read(start, min(step, total - start)).ravel().view(np.uint8).data)
            if checksum.hexdigest() != described["checksum"]:
                raise DataError(
                    f"{self.path}: stream {column.stream.name!r} does not match its checksum, so its values have "
                    "changed since they were written; restore the file or dump it again"
                )

    def _load(self, file: h5py.File) -> None:
        self.has_flat_layout = "seqTags" in file and "seqLengths" in file
        self.has_nextgen_layout = "seq_names" in file and "streams" in file
        if fmt.DESCRIPTION in file.attrs:
            self.description = json.loads(file.attrs[fmt.DESCRIPTION])
            if (version := self.description["format_version"]) > fmt.FORMAT_VERSION:
                raise DataError(f"format version {version} is newer than this release; update i6_hdf_recipes")
        if self.has_flat_layout:
            self._load_flat(file)
        elif self.has_nextgen_layout:
            self._load_nextgen(file)
        else:
            raise DataError("it has neither seqTags and seqLengths nor seq_names and streams; pass a RETURNN HDF file")
        if self.tags.view(np.uint8).max(initial=0) > 127:
            self.tags.tobytes().decode()  # RETURNN needs UTF-8 too.
        if fmt.NOTES in file:
            self.notes = json.loads(self._whole(file[fmt.NOTES]).tobytes())

    def _load_flat(self, file: h5py.File) -> None:
        stored_tags, lengths = self._whole(file["seqTags"]), self._whole(file["seqLengths"])
        self.tags = _as_bytes(stored_tags)
        sizes = dict(file["targets/size"].attrs) if "targets" in file else {}
        targets = sorted({*sizes, *file["targets/data"]}) if "targets" in file else []
        paths = {fmt.INPUT_STREAM: "inputs"} if "inputs" in file else {}
        paths.update({name: f"targets/data/{name}" for name in targets})
        if lengths.ndim == 1:
            lengths = np.repeat(lengths[:, None], len(paths), axis=1)
        columns = len(paths) if "targets" in file else max(lengths.shape[1], 1)
        if lengths.shape != (len(self.tags), columns) or lengths.dtype.kind not in "iu" or not paths:
            raise DataError(
                f"seqLengths has shape {lengths.shape}, but there are {len(self.tags)} tags and {len(paths)} "
                "streams; the file is incomplete, so dump it again"
            )
        index = [stored_tags, lengths]
        for number, (name, path) in enumerate(paths.items()):
            dataset = file[path]
            stored_labels = file.get("labels" if path == "inputs" else f"targets/labels/{name}")
            labels = None
            if stored_labels is not None:
                index.append(self._whole(stored_labels))
                labels = [label.decode("utf-8", "replace") for label in _as_bytes(index[-1]).tolist()]
            declared = _declared(file, dataset, None if path == "inputs" else sizes[name])
            stream = inferred_stream(name, dataset.shape[1:], dataset.dtype, declared, labels)
            counts = lengths[:, number].astype(np.int64)
            starts = self._starts(name, counts, dataset)
            storage, unused = storage_of(dataset, self.handle), len(dataset) - int(counts.sum())
            self.columns[name] = Column(stream, storage, dataset.dtype, starts, counts, declared, labels, unused)
        if self.description:
            self._apply_description(self.description, index)

    def _apply_description(self, description: dict[str, Any], index: list[np.ndarray]) -> None:
        if fmt.index_checksum(description["streams"], index) != description["index_checksum"]:
            raise DataError("its tags, lengths or labels do not match their checksum; restore it or dump it again")
        columns = {}
        for described in description["streams"]:
            column = columns[described["name"]] = self.columns[described["name"]]
            stored = column.stream.shape, column.stored_dtype
            column.stream = stream_from_description(described, column.labels)
            if stored != (fmt.stored_rows(column.stream)[1], column.stream.dtype):
                raise DataError(f"stream {column.stream.name!r} differs from its description; dump the file again")
        self.columns = columns

    def _load_nextgen(self, file: h5py.File) -> None:
        self.tags = read_seq_names(file)
        names = [fmt.nextgen_name(tag.decode()) for tag in self.tags.tolist()]
        if not names or not len(file["streams"]):
            raise DataError("it holds no sequences; leave this file out")
        for name, group in file["streams"].items():
            parser = group.attrs["parser"]
            parser = parser.decode() if isinstance(parser, bytes) else parser
            check_choice(f"the parser of stream {name!r}", parser, _PARSERS)
            storage = PerSequence(self.handle, group["data"], names)
            self._check_size(name, int(storage.lengths.max()) * math.prod(storage.shape), compressed=True)
            labels = None
            if parser == "feature_sequence":
                declared = (storage.shape[-1] if storage.shape else 1), 2
            else:
                feature_names = group["feature_names"]
                declared = len(feature_names), 1
                if feature_names.dtype.kind in "SO" and feature_names.id.get_storage_size():
                    labels = [x.decode("utf-8", "replace") for x in _as_bytes(self._whole(feature_names)).tolist()]
            if parser == "segment_alignment":
                stream: Stream = SegmentAlignmentStream(name, declared[0], storage.dtype, labels=labels)
            else:
                stream = inferred_stream(name, storage.shape, storage.dtype, declared, labels)
            numbers = np.arange(len(names))
            self.columns[name] = Column(stream, storage, storage.dtype, numbers, storage.lengths, declared, labels)

    def _starts(self, name: str, lengths: np.ndarray, dataset: h5py.Dataset) -> np.ndarray:
        self._check_size(dataset.name, dataset.nbytes, compressed=not _is_stored_in_full(dataset))
        offsets = offsets_of(lengths)
        bad = np.flatnonzero((lengths < 0) | (lengths > len(dataset)) | (offsets[1:] > len(dataset)))
        if bad.size:
            raise DataError(
                f"stream {name!r}, sequence {self.tags[bad[0]].decode()!r}: its length {lengths[bad[0]]} does not fit "
                f"the {len(dataset)} stored rows; the file is incomplete, so dump it again"
            )
        return offsets[:-1]

    def _whole(self, dataset: h5py.Dataset) -> np.ndarray:
        self._check_size(dataset.name, dataset.nbytes, compressed=not _is_stored_in_full(dataset))
        return np.asarray(dataset[...])

    def _check_size(self, name: str, size: int, compressed: bool) -> None:
        if size > self.handle.size * (MAX_EXPANSION if compressed else 1):
            raise DataError(f"{name} claims {size} bytes, more than the file can hold; restore it or dump it again")


def read_seq_names(file: h5py.File) -> np.ndarray:
    """The tags of the NextGen layout, in any of the forms that writers use."""
    names = file["seq_names"]
    if isinstance(names, h5py.Group):
        return _as_bytes(np.array(list(names)))
    if names.nbytes > file.id.get_filesize() * MAX_EXPANSION:
        raise ValueError(f"seq_names claims {names.nbytes} bytes")
    return _as_bytes(names[...])


def _is_stored_in_full(dataset: h5py.Dataset) -> bool:
    return not dataset.is_virtual and not dataset.external and not dataset.id.get_create_plist().get_nfilters()


def _declared(file: h5py.File, dataset: h5py.Dataset, size: Any) -> tuple[int, int]:
    if size is None:
        return int(file.attrs.get("inputPattSize", 1) if dataset.ndim == 1 else dataset.shape[1]), dataset.ndim
    return (int(size), dataset.ndim) if np.ndim(size) == 0 else (int(size[0]), int(size[1]))


def _as_bytes(strings: np.ndarray) -> np.ndarray:
    """Strings of any HDF5 flavour as an array of UTF-8, each cut at its first NUL."""
    if strings.dtype.kind == "O":
        strings = strings.astype("S")
    elif strings.dtype.kind == "U":
        strings = np.char.encode(strings, "utf-8")
    elif strings.dtype.kind != "S":
        return np.array([str(value).encode() for value in strings.tolist()], "S")
    strings = np.ascontiguousarray(strings).view(f"S{strings.itemsize}")
    characters = strings.view(np.uint8).reshape(len(strings), strings.itemsize)
    parts = (characters[start : start + 2**16] for start in range(0, len(strings), 2**16))
    if any(((part[:, :-1] == 0) & (part[:, 1:] != 0)).any() for part in parts):
        return np.array([string.split(b"\0")[0] for string in strings.tolist()])
    return strings
