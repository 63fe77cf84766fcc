"""Which files can be read as one corpus."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ...errors import DataError
from ...streams import Stream
from ...support.arrays import cast_checked
from .file import HDFFile


def common_streams(files: Sequence[HDFFile], chosen: list[str] | None) -> dict[str, Stream]:
    """Return a stream for the sequences of all files under each chosen name, or refuse files that disagree."""
    names = list(files[0].streams) if chosen is None else chosen
    if not names:
        raise DataError(f"no streams were chosen; choose from {list(files[0].streams)}")
    for file in files:
        if not set(names) <= set(file.streams) or (chosen is None and len(file.streams) != len(names)):
            raise DataError(
                f"{file.path} has the streams {list(file.streams)}, not {names}; choose from those that every file has"
            )
    return {name: _common_stream(files, name) for name in names}


def check_same_labels(files: Sequence[HDFFile], name: str, *, allow_placeholders: bool = False) -> None:
    """
    Refuse files that name the classes of a stream differently. A file without such names agrees with any.

    Other writers make up names, each in its own way. If that is allowed, only a name for two different ids is refused.
    """
    named = [file for file in files if file.streams[name].labels]
    for file in named[1:]:
        ours, theirs = (each.streams[name].labels or () for each in (named[0], file))
        if ours == theirs:
            continue
        if not allow_placeholders or {our for our, their in zip(ours, theirs) if our != their}.intersection(theirs):
            raise DataError(
                f"{named[0].path} and {file.path} name the classes of {name!r} differently; "
                "dump both with the same vocabulary"
            )


def _common_stream(files: Sequence[HDFFile], name: str) -> Stream:
    # A file without a sample rate agrees with any, so one that has a rate is the stricter reference.
    reference = next((file for file in files if file.streams[name].sample_rate), files[0])
    stream = files[0].streams[name]
    for file in files:
        if reason := reference.streams[name].disagreement(file.streams[name]):
            raise DataError(
                f"stream {name!r} of {reference.path} does not go with that of {file.path}: {reason}; "
                "read them separately, or dump them alike"
            )
        stream = stream.merged(file.streams[name])
    for file in files:
        _check_nothing_is_rounded(file, stream)
    return stream


def _check_nothing_is_rounded(file: HDFFile, common: Stream) -> None:
    """Beside floats, 64-bit integers become float64, whose 53 bits may or may not be enough for them."""
    column = file.columns[common.name]
    if common.dtype.kind not in "fc" or column.stored_dtype.kind not in "iu" or column.stored_dtype.itemsize < 8:
        return
    read = column.storage.reader(column.offsets)
    for number in range(len(file)):
        try:
            cast_checked(read(number), np.dtype(np.float64))
        except DataError as error:
            raise DataError(
                f"{file.where(common.name, number)}: {error}. "
                "Other files hold this stream in another dtype, so read them separately"
            ) from None
