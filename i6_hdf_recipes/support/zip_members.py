"""Reads the members of a zip archive one by one, and checks its directory, which no checksum covers."""

from __future__ import annotations

import os
import struct
import zipfile
import zlib
from typing import IO, Sequence

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, ValueError)

_LOCAL_HEADER = struct.Struct("<4s22xHH")
"""What comes before a member's name: a signature, and at its end the sizes of the name and of an extra field."""

_ENTRY_SIGNATURE = b"PK\x01\x02"


def check_directory(file: IO[bytes], members: Sequence[zipfile.ZipInfo], suffix: str) -> None:
    """Raise a ``ValueError`` if damage to the directory hides a member from one who reads all with a suffix."""
    for member in members:
        # If the size of one of these fields is damaged, zipfile takes the entries that follow for a part of it.
        if _ENTRY_SIGNATURE in member.comment or member.extra.startswith(_ENTRY_SIGNATURE):
            raise ValueError(f"the entry of {member.filename!r} in the zip directory runs into the next one")
        if not member.filename.endswith(suffix):
            _seek_content(file, member)  # The other names are checked when their members are read.


def read_zip_member(file: IO[bytes], member: zipfile.ZipInfo) -> bytes:
    """
    Return the content of a member. Damage raises one of :data:`ZIP_ERRORS`.

    A ``ZipFile`` would first parse the whole directory, so that each shard would pay for all members of the corpus.
    ``ZipExtFile`` is what its ``open`` returns: it unpacks the data and checks the CRC.
    """
    if member.flag_bits & 1:
        raise ValueError("it is encrypted")
    _seek_content(file, member)
    with zipfile.ZipExtFile(file, "r", member) as stream:
        return stream.read()


def _seek_content(file: IO[bytes], member: zipfile.ZipInfo) -> None:
    """Move past the member's own header, having checked that it is the one that the directory names."""
    file.seek(member.header_offset)
    signature, name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    # No checksum covers the name in the directory, but the name is stored here a second time. Old zip tools use cp437.
    name = file.read(name_size)
    is_same_name = name == member.orig_filename.encode() or name.decode("cp437") == member.orig_filename
    if signature != b"PK\x03\x04" or not is_same_name:
        raise ValueError(f"{member.filename!r} is not where the zip directory says")
    file.seek(extra_size, os.SEEK_CUR)
