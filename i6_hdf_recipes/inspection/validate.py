"""Finds everything that is wrong with HDF files."""

from __future__ import annotations

import contextlib
import os
from typing import Callable, Iterator, Mapping

import numpy as np

from ..errors import DataError, located, logger
from ..hdf.layout import H5PY2_LAYOUT
from ..hdf.read.reader import HDFReader
from ..hdf.read.views import check_nextgen_views
from ..hdf.shards import expand_folders, shard_numbers, shard_path
from ..streams import Stream
from ..support.arrays import Ragged
from ..support.files import Paths, as_list, path_of
from .stock import stock_reader_problems


def validate(files: Paths, *, allow_non_finite: bool = False) -> list[str]:
    """
    Read the files whole, and check that they can serve as the shards of one dataset.

    What is no fault but worth knowing is logged as a warning: a count of -inf, or checksums that cannot be checked.

    :param files: HDF files, or the folders of dumps
    :param allow_non_finite: accept NaN and +inf too. -inf is always accepted, as log probabilities hold it.
    :return: one message per fault, with its remedy
    """
    return find_faults(files, allow_non_finite, logger.warning)


def find_faults(files: Paths, allow_non_finite: bool, notify: Callable[[str], object]) -> list[str]:
    """Do what :func:`validate` does, but hand what it would log to a function."""
    faults: list[str] = []

    @contextlib.contextmanager
    def noting_fault() -> Iterator[None]:
        try:
            yield
        except DataError as error:
            faults.append(str(error))

    paths, readable = [], []
    for path in map(path_of, as_list(files)):
        with noting_fault():
            expand_folders(path)
        # The shards of a folder that is refused as a whole may have faults of their own.
        paths += [shard_path(path, number) for number in shard_numbers(path)] if os.path.isdir(path) else [path]
    for path in paths:
        with noting_fault(), HDFReader(path, allow_repeated_tags=True, restore_shapes=True) as reader:
            readable.append(path)
            (file,) = reader.files
            if file.description and not file.can_verify:
                notify(f"{path}: its {file.checksum_algorithm} checksums were not checked; run pip install xxhash")
            if file.layout == H5PY2_LAYOUT:
                notify(f"{path} has the layout {H5PY2_LAYOUT!r}, so NextGenHDFDataset opens it only under h5py 2")
            with noting_fault():
                reader.verify()
            with noting_fault():
                _check_structure(reader)
            faults += _faults_in_values(reader, allow_non_finite, notify)
    if readable:
        with noting_fault():
            _check_agreement(readable)
    return list(dict.fromkeys(faults))  # Several checks can stumble over one fault.


def _check_structure(reader: HDFReader) -> None:
    (file,) = reader.files
    problems = stock_reader_problems(file)
    for name, applies in (("HDFDataset", file.has_flat_layout), ("NextGenHDFDataset", file.layout == "nextgen")):
        if applies and problems[name]:
            raise DataError(f"{file.path}: {name} cannot open it ({problems[name]}); repair it with i6-hdf convert")
    for name, column in file.columns.items():
        if column.unused_rows:
            raise DataError(
                f"{file.path}: stream {name!r} has {column.unused_rows} rows more than its lengths add up to; "
                "dump it again"
            )
    if file.has_flat_layout and file.has_nextgen_layout:
        check_nextgen_views(reader)


def _faults_in_values(reader: HDFReader, allow_non_finite: bool, notify: Callable[[str], object]) -> list[str]:
    """Return the first fault of each stream, and tell its count of -inf."""
    faults = []
    for name, stream in reader.streams.items():
        try:
            blocks = reader.blocks(streams=[name])
            if count := sum(_check_block(reader, stream, *block, allow_non_finite) for block in blocks):
                notify(
                    f"{reader.files[0].path}: stream {name!r} holds {count} values of -inf, as log probabilities may"
                )
        except DataError as error:
            faults.append(str(error))
    return faults


def _check_block(
    reader: HDFReader, stream: Stream, positions: np.ndarray, data: Mapping[str, Ragged], allow_non_finite: bool
) -> int:
    """Return how many values are -inf."""

    def check(rows: np.ndarray) -> int:
        if reader.declares_classes(stream.name):
            stream.check(rows)
        if rows.dtype.kind not in "fc":
            return 0
        if not allow_non_finite and not (np.isfinite(rows) | (rows == -np.inf)).all():
            raise DataError("it holds NaN or +inf; correct the input, or leave it out with i6-hdf convert --segments")
        return int(np.count_nonzero(rows == -np.inf))

    if stream.is_packed:  # Its sizes must fit, and its audio or text must decode.
        for position, rows in zip(positions, zip(*(data[stored.name].split() for stored in stream.stored()))):
            with located(reader.where(stream.name, position)):
                stream.unpack(rows)
    return data[stream.name].apply(check, lambda number: reader.where(stream.name, positions[number]))


def _check_agreement(paths: list[str]) -> None:
    # The reader refuses repeated tags, and streams that differ in more than their dtype.
    with HDFReader(paths, restore_shapes=True) as reader:
        reader.check_same_labels()
        first = reader.files[0]
        for file in reader.files[1:]:
            for name, column in file.columns.items():
                if column.stored_dtype != first.columns[name].stored_dtype:
                    raise DataError(
                        f"stream {name!r} is {first.columns[name].stored_dtype} in {first.path}, but "
                        f"{column.stored_dtype} in {file.path}; merge them with i6-hdf convert"
                    )
