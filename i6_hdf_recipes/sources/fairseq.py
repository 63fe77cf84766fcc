"""The text files that fairseq keeps beside its features and cluster ids. Only the order of lines ties them together."""

from __future__ import annotations

import itertools
import re
import warnings
from typing import Iterable, Iterator

import numpy as np

from ..errors import DataError, DataWarning
from ..support.files import AnyPath, held_in_memory, path_of, read_lines
from ..support.tags import pack_tags

_COUNT = re.compile("[0-9]{1,12}")
_SECOND_COLUMN = re.compile(r'\t|[,; ]"?[0-9]+"?$')
_AUDIO_SUFFIX = re.compile(r"\.(flac|wav|ogg|opus|mp3|m4a|sph)$", re.IGNORECASE)


def read_sequences(tags_file: AnyPath, lengths_file: AnyPath) -> tuple[np.ndarray, np.ndarray]:
    """Return the tag and the number of frames of each sequence."""
    with held_in_memory(lengths_file):
        lengths = np.fromiter(_counts(lengths_file), np.int64)
    tags, name = read_tags_or_manifest(tags_file), path_of(tags_file)
    if len(tags) != len(lengths):
        hint = "" if _is_named_like_a_manifest(name) else ". A manifest's name must end in .tsv"
        raise DataError(
            f"{name} has {len(tags)} tags, but {path_of(lengths_file)} has {len(lengths)} lengths; "
            f"pass files that belong together{hint}"
        )
    return tags, lengths


def read_tags_or_manifest(path: AnyPath) -> np.ndarray:
    """
    Return the tags of a plain list, or those of a manifest. The caller must compare their number with its data.

    A manifest's name ends in ``.tsv``. It has a line with a root folder, and then lines like ``a/b.flac<tab>16000``,
    whose tag is ``a/b``. Either the root or the sample counts may be missing.
    """
    name, lines = path_of(path), read_lines(path)
    head = list(itertools.islice(lines, 2))
    lines = itertools.chain(head, lines)
    tags: Iterable[str] = _whole_lines(lines, name)
    if _is_named_like_a_manifest(name):
        if any("\t" in line for _, line in head):
            tags = map(_tag_of, _audio_files(lines, name))
        elif len(head) == 2 and _is_root(*(_unquoted(line) for _, line in head)):
            tags = map(_tag_of, _files_without_counts(lines, name))
    with held_in_memory(path):
        return pack_tags(tags, name)


def _is_root(first: str, second: str) -> bool:
    """Tell a root folder from the first tag of a plain list, which looks like the second one."""
    if _AUDIO_SUFFIX.search(first):
        return False
    return bool(_AUDIO_SUFFIX.search(second)) or (first.startswith("/") and not second.startswith("/"))


def _unquoted(cell: str) -> str:
    return cell.strip(' "')  # A spreadsheet may add quotes.


def _is_named_like_a_manifest(name: str) -> bool:
    return name.lower().endswith((".tsv", ".tsv.gz"))


def _whole_lines(lines: Iterable[tuple[int, str]], name: str) -> Iterator[str]:
    has_warned = False
    for _, tag in lines:
        if "\t" in tag and not has_warned:
            has_warned = True
            remedy = "remove the other columns, or give a manifest of fairseq a name that ends in .tsv"
            warnings.warn(f"{name}: the tag {tag!r:.80} holds a tab; {remedy}", DataWarning, stacklevel=2)
        yield tag


def _counts(path: AnyPath) -> Iterator[int]:
    for number, line in read_lines(path):
        if not _COUNT.fullmatch(line):
            raise DataError(
                f"{path_of(path)}, line {number}: {line[:80]!r} is not a number of frames; "
                "write one whole number on each line, in digits alone"
            )
        yield int(line)


def _tag_of(audio_file: str) -> str:
    return _AUDIO_SUFFIX.sub("", audio_file)


def _audio_files(lines: Iterable[tuple[int, str]], name: str) -> Iterator[str]:
    for position, (number, line) in enumerate(lines):
        audio_file, *others = map(_unquoted, line.split("\t"))
        if any(others):
            yield audio_file
        elif position > 0:  # The first line is the root folder, which is no part of a tag.
            raise DataError(
                f"{name}, line {number}: {line[:80]!r} has no second column, unlike the lines before it; "
                "after the root folder, each line is a path, a tab and a number"
            )


def _files_without_counts(lines: Iterable[tuple[int, str]], name: str) -> Iterator[str]:
    for number, line in itertools.islice(lines, 1, None):
        if _SECOND_COLUMN.search(line):
            raise DataError(
                f"{name}, line {number}: {line[:80]!r} seems to have a second column; after the root folder, give "
                "every line a tab and its number of samples, or none"
            )
        yield _unquoted(line)
