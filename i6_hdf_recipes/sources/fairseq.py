"""The text files that fairseq keeps beside an ``.npy`` file of all frames. Only the order of lines ties them to it."""

from __future__ import annotations

__all__ = ["read_sequences"]

import re
from typing import Iterator

import numpy as np

from ..errors import DataError
from ..support.files import AnyPath, path_of, read_lines
from ..support.tags import pack_tags, read_tags

_COUNT = re.compile("[0-9]{1,12}")
_AUDIO_SUFFIX = re.compile(r"\.(flac|wav|ogg|opus|mp3|m4a|sph)$", re.IGNORECASE)


def read_sequences(tags_file: AnyPath, lengths_file: AnyPath) -> tuple[np.ndarray, np.ndarray]:
    """
    Return the tag and the number of frames of each sequence.

    :param tags_file: a list of tags, or a manifest if its name ends in ``.tsv``. A manifest has a line with a root
        folder, and then lines like ``a/b.flac<tab>16000``, whose tag is ``a/b``.
    :param lengths_file: has one number per line
    """
    lengths = np.fromiter(_counts(lengths_file), np.int64)
    name = path_of(tags_file)
    is_manifest = name.lower().endswith((".tsv", ".tsv.gz"))
    tags = pack_tags(_manifest_tags(tags_file), name) if is_manifest else read_tags(tags_file)
    if len(tags) != len(lengths):
        hint = "" if is_manifest else ". A manifest's name must end in .tsv"
        raise DataError(
            f"{name} has {len(tags)} tags, but {path_of(lengths_file)} has {len(lengths)} lengths; "
            f"pass files that belong together{hint}"
        )
    return tags, lengths


def _counts(path: AnyPath) -> Iterator[int]:
    for number, line in read_lines(path):
        if not _COUNT.fullmatch(line):
            raise DataError(
                f"{path_of(path)}, line {number}: {line[:80]!r} is not a number of frames; "
                "write one whole number on each line, in digits alone"
            )
        yield int(line)


def _manifest_tags(path: AnyPath) -> Iterator[str]:
    for position, (number, line) in enumerate(read_lines(path)):
        audio_file, *others = (cell.strip(' "') for cell in line.split("\t"))  # A spreadsheet may add quotes.
        if any(others):
            yield _AUDIO_SUFFIX.sub("", audio_file)
        elif position > 0:  # The first line is the root folder, which is no part of a tag.
            raise DataError(
                f"{path_of(path)}, line {number}: {line[:80]!r} has no second column; after the root folder, each "
                "line is a path, a tab and a number. Give a plain list of tags a name that does not end in .tsv"
            )
