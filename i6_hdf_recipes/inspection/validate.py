"""Finds everything that is wrong with HDF files."""

from __future__ import annotations

__all__ = ["validate"]

import functools
import os
from typing import Callable

import numpy as np

from ..errors import DataError
from ..hdf.layout import nextgen_name
from ..hdf.read.file import HDFFile, read_seq_names
from ..hdf.read.handle import damage_as_data_error, open_structure
from ..hdf.read.reader import HDFReader
from ..hdf.read.storage import PerSequence
from ..hdf.shards import expand_folders, folder_fault
from ..streams import Stream
from ..support.files import Paths, as_list, path_of
from ..support.tags import unpack_tags
from .stock import stock_reader_problems


def validate(files: Paths, *, allow_non_finite: bool = False) -> list[str]:
    """
    Read the files whole, and check that they can serve as the shards of one dataset.

    :param files: HDF files, or the folders of dumps
    :return: one message per fault, with its remedy
    """
    folders = filter(os.path.isdir, map(path_of, as_list(files)))
    faults = [fault for folder in folders if (fault := folder_fault(folder))]
    readable = []
    for path in expand_folders(files, allow_partial=True):
        try:
            with HDFReader(path, allow_repeated_tags=True) as reader:
                readable.append(path)
                for check in (reader.verify, lambda: _check_structure(reader.files[0])):
                    faults += _fault_of(check)
                faults += _value_faults(reader, allow_non_finite)
        except DataError as error:
            faults.append(str(error))
    if readable:
        faults += _fault_of(lambda: _check_agreement(readable))
    return list(dict.fromkeys(faults))


def _fault_of(check: Callable[[], None]) -> list[str]:
    try:
        check()
    except DataError as error:
        return [str(error)]
    return []


def _check_structure(file: HDFFile) -> None:
    problems = stock_reader_problems(file)
    for reader, applies in (("HDFDataset", file.has_flat_layout), ("NextGenHDFDataset", file.has_nextgen_layout)):
        if applies and problems[reader]:
            raise DataError(f"{file.path}: {reader} cannot open it ({problems[reader]}); repair it with i6-hdf convert")
    for name, column in file.columns.items():
        if column.unused_rows:
            raise DataError(
                f"{file.path}: stream {name!r} has {column.unused_rows} rows more than its lengths add up to; "
                "dump it again"
            )
    if file.has_flat_layout and file.has_nextgen_layout:
        with damage_as_data_error(file.path, "its NextGen layout"), open_structure(file.path) as opened:
            if not np.array_equal(read_seq_names(opened), file.tags):
                raise ValueError("seq_names differs from seqTags")
            names = [nextgen_name(tag) for tag in unpack_tags(file.tags)]
            for name, column in file.columns.items():
                lengths = PerSequence(file.handle, opened["streams"][name]["data"], names).lengths
                if column.stream.has_time_axis and not np.array_equal(lengths, column.lengths):
                    raise ValueError(f"the lengths of stream {name!r} differ from seqLengths")


def _value_faults(reader: HDFReader, allow_non_finite: bool) -> list[str]:
    """The first fault of each stream."""
    file = reader.files[0]

    def check(stream: Stream, rows: np.ndarray) -> None:
        if stream.num_classes != 1 or file.description:  # Other writers declare 1 if they do not know.
            stream.check(rows)
        if rows.dtype.kind in "fc" and not allow_non_finite and not np.isfinite(rows).all():
            raise DataError(
                "it holds NaN or infinity; correct the input, or leave it out with i6-hdf convert --segments"
            )

    faults: dict[str, str] = {}
    for positions, data in reader.blocks():
        for name, stream in reader.streams.items():
            if name not in faults and (fault := data[name].first_fault(functools.partial(check, stream))):
                faults[name] = f"{file.path}: stream {name!r}, sequence {reader.tag(positions[fault[0]])!r}: {fault[1]}"
    return list(faults.values())


def _check_agreement(paths: list[str]) -> None:
    with HDFReader(paths) as reader:  # It refuses repeated tags, and streams that differ in more than their dtype.
        reader.check_same_labels()
        first = reader.files[0]
        for file in reader.files[1:]:
            for name, column in file.columns.items():
                if column.stored_dtype != first.columns[name].stored_dtype:
                    raise DataError(
                        f"stream {name!r} is {first.columns[name].stored_dtype} in {first.path}, but "
                        f"{column.stored_dtype} in {file.path}; merge them with i6-hdf convert"
                    )
