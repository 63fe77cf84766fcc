"""Reads one member of a zip archive without parsing the archive's directory."""

from __future__ import annotations

__all__ = ["read_zip_member"]

import os
import struct
import zipfile
from typing import IO

_LOCAL_HEADER = struct.Struct("<4s22xHH")
"""What comes before a member's name: a signature, and at its end the sizes of the name and of an extra field."""


def read_zip_member(file: IO[bytes], member: zipfile.ZipInfo) -> bytes:
    """
    Return the content of a member. Damage raises a ``ValueError``, or whatever ``zipfile`` raises.

    A ``ZipFile`` would first parse the whole directory, so that each shard would pay for all members of the corpus.
    ``ZipExtFile`` is what its ``open`` returns: it unpacks the data and checks the CRC.

    :param file: the open archive
    :param member: its entry in the directory, as the plan has read it
    """
    if member.flag_bits & 1:
        raise ValueError("it is encrypted")
    file.seek(member.header_offset)
    signature, name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    # No checksum covers the name in the directory, but the name is stored here a second time. Old zip tools use cp437.
    name = file.read(name_size)
    is_same_name = name == member.filename.encode() or name.decode("cp437") == member.filename
    if signature != b"PK\x03\x04" or not is_same_name:
        raise ValueError("it is not where the zip directory says")
    file.seek(extra_size, os.SEEK_CUR)
    with zipfile.ZipExtFile(file, "r", member) as stream:
        return stream.read()
