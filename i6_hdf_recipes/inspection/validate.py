"""Finds everything that is wrong with HDF files."""

from __future__ import annotations

import contextlib
import logging
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Iterator, Mapping

import numpy as np

from ..errors import DataError
from ..hdf.layout import H5PY2_LAYOUT
from ..hdf.read.file import HDFFile
from ..hdf.read.reader import HDFReader
from ..hdf.read.views import check_nextgen_views
from ..hdf.shards import expand_folders, folder_fault
from ..streams import Stream
from ..support.arrays import Ragged
from ..support.files import Paths, as_list, path_of
from .stock import stock_reader_problems

_logger = logging.getLogger("i6_hdf_recipes")


@dataclass
class Findings:
    """What :func:`examine` has found."""

    faults: list[str] = field(default_factory=list)
    """One message per fault, with its remedy."""
    notices: list[str] = field(default_factory=list)
    """What is no fault, but worth knowing, such as a check that could not be made."""


def validate(files: Paths, *, allow_non_finite: bool = False) -> list[str]:
    """
    Read the files whole, and check that they can serve as the shards of one dataset.

    What is no fault but worth knowing is logged as a warning: a count of -inf, or checksums that cannot be checked.

    :param files: HDF files, or the folders of dumps
    :param allow_non_finite: accept NaN and +inf too. -inf is always accepted, as log probabilities hold it.
    :return: one message per fault, with its remedy
    """
    findings = examine(files, allow_non_finite=allow_non_finite)
    for notice in findings.notices:
        _logger.warning("%s", notice)
    return findings.faults


def examine(files: Paths, *, allow_non_finite: bool = False) -> Findings:
    """
    Do what :func:`validate` does, but return the notices too.

    :param files: HDF files, or the folders of dumps
    :param allow_non_finite: accept NaN and +inf
    """
    findings = Findings()
    for folder in filter(os.path.isdir, map(path_of, as_list(files))):
        if fault := folder_fault(folder):
            findings.faults.append(fault)
    readable = []
    for path in expand_folders(files, allow_partial=True):
        with _noting_fault(findings), HDFReader(path, allow_repeated_tags=True, restore_shapes=True) as reader:
            readable.append(path)
            findings.notices += _notices_about(reader.files[0])
            with _noting_fault(findings):
                reader.verify()
            with _noting_fault(findings):
                _check_structure(reader)
            _examine_values(reader, allow_non_finite, findings)
    if readable:
        with _noting_fault(findings):
            _check_agreement(readable)
    findings.faults = list(dict.fromkeys(findings.faults))  # Several checks can stumble over one fault.
    return findings


@contextlib.contextmanager
def _noting_fault(findings: Findings) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        findings.faults.append(str(error))


def _notices_about(file: HDFFile) -> list[str]:
    notices = []
    if file.description and not file.can_verify:
        notices.append(
            f"{file.path}: its {file.checksum_algorithm} checksums were not checked, since this Python cannot "
            "compute them; run pip install xxhash"
        )
    if file.layout == H5PY2_LAYOUT:
        notices.append(f"{file.path} has the layout {H5PY2_LAYOUT!r}, so NextGenHDFDataset opens it only under h5py 2")
    return notices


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


def _examine_values(reader: HDFReader, allow_non_finite: bool, findings: Findings) -> None:
    """Note the first fault of each stream, and its count of -inf."""
    (file,) = reader.files
    faults: dict[str, str] = {}
    minus_infinities: Counter[str] = Counter()
    for positions, data in reader.blocks():
        for name, stream in reader.streams.items():
            if name in faults:
                continue
            # Other writers declare 1 class if they do not know the number.
            checks_labels = stream.num_classes != 1 or file.description is not None
            fault = _first_bad_sequence(stream, data) or _first_bad_value(
                stream, data[name], checks_labels, allow_non_finite
            )
            if fault:
                faults[name] = f"{file.path}: stream {name!r}, sequence {reader.tag(positions[fault[0]])!r}: {fault[1]}"
            elif stream.dtype.kind == "f":
                minus_infinities[name] += int(np.count_nonzero(data[name].values == -np.inf))
    findings.faults += faults.values()
    for name, count in (+minus_infinities).items():
        findings.notices.append(f"{file.path}: stream {name!r} holds {count} values of -inf, as log probabilities may")


def _first_bad_sequence(stream: Stream, data: Mapping[str, Ragged]) -> tuple[int, DataError] | None:
    """Find a sequence of a packed stream whose sizes do not fit, or whose audio does not decode."""
    if stream.is_packed:
        for number, rows in enumerate(zip(*(data[stored.name].split() for stored in stream.stored()))):
            try:
                stream.unpack(rows)
            except DataError as error:
                return number, error
    return None


def _first_bad_value(
    stream: Stream, sequences: Ragged, checks_labels: bool, allow_non_finite: bool
) -> tuple[int, DataError] | None:
    def check(rows: np.ndarray) -> None:
        if checks_labels:
            stream.check(rows)
        if rows.dtype.kind in "fc" and not allow_non_finite and not (np.isfinite(rows) | (rows == -np.inf)).all():
            raise DataError("it holds NaN or +inf; correct the input, or leave it out with i6-hdf convert --segments")

    return sequences.first_fault(check)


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
