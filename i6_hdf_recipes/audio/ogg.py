"""Checks the pages of an Ogg file. Decoders pass over a damaged one, and stop without a word where the file does."""

from __future__ import annotations

import os
from typing import IO

from .codecs import ogg_page_checksum
from .containers import CUT_SHORT, UnreadableError, tag_size

_HEADER_SIZE = 27
_MAX_PAGE_SIZE = 2**16
_FIRST_PAGE, _LAST_PAGE = 2, 4


def ogg_links(file: IO[bytes]) -> list[tuple[int, int]]:
    """
    Return the start and end of each of the Ogg files that were joined into this one. Mostly there is only one.

    :param file: it is refused if a page is damaged, or if the last one is incomplete or not marked as the last
    """
    file_size = file.seek(0, os.SEEK_END)
    starts: list[int] = []
    position, flags = 0, 0
    while position < file_size:
        file.seek(position)
        header = file.read(_HEADER_SIZE)
        if size := tag_size(header):
            position = min(position + size, file_size)
            continue
        if not header.startswith(b"OggS"):
            if b"OggS" in file.read(_MAX_PAGE_SIZE):
                raise _damaged(position)
            break  # Other bytes after the last page do no harm.
        sizes = file.read(header[-1])  # The header's last byte says how many follow. Their sum is the content's size.
        page = header + sizes + file.read(sum(sizes))
        if len(page) < _HEADER_SIZE + header[-1] + sum(sizes):
            raise UnreadableError(CUT_SHORT)
        if ogg_page_checksum(page) != page[22:26]:
            raise _damaged(position)
        # A link with several streams, such as sound and pictures, begins with the first pages of all of them.
        if header[5] & _FIRST_PAGE and not flags & _FIRST_PAGE:
            starts.append(position)
        flags = header[5]
        position += len(page)
    if not flags & _LAST_PAGE:
        raise UnreadableError(CUT_SHORT)
    return list(zip(starts, [*starts[1:], position]))


def _damaged(position: int) -> UnreadableError:
    return UnreadableError(f"it is damaged in its page at byte {position}; restore the file")
