"""What all sources on a Bliss corpus do to make their index."""

from __future__ import annotations

from typing import Callable, Iterator, NamedTuple

import numpy as np

from ...errors import DataError
from ...support.files import AnyPath
from ...support.tags import pack_tags, unpack_tags
from ..index import Scan
from .corpus import BlissCorpus, BlissSegment


class CorpusColumn(NamedTuple):
    """One value of each segment of a corpus."""

    origin: str
    """The absolute path of the corpus file."""
    tags: np.ndarray
    """As :func:`pack_tags` gives them."""
    values: np.ndarray
    """(segments,) Python objects, in an array so that an index can cut them for a shard."""


def read_column(path: AnyPath, scan: Scan, value_of: Callable[[BlissSegment], object]) -> CorpusColumn:
    """
    Read a corpus, and keep only what a source needs of each segment.

    :param path: the corpus file
    :param scan: takes that file, and those that it includes, as inputs
    :param value_of: gives the value to keep
    """
    corpus = BlissCorpus(path, scan)
    tags, values = [], []
    for segment in corpus:
        tags.append(segment.tag)
        values.append(value_of(segment))
    return CorpusColumn(corpus.path, pack_tags(tags, corpus.path), np.fromiter(values, object, len(values)))


def transcriptions_of(origin: str, tags: np.ndarray, orths: np.ndarray) -> Iterator[tuple[str, str]]:
    """
    Yield the tag and the transcription of each segment of a shard, and refuse a segment that has none.

    :param origin: names the corpus in the message
    :param tags: those of the shard
    :param orths: the ``orth`` of each
    """
    for tag, orth in zip(unpack_tags(tags), orths):
        if orth is None:
            raise DataError(
                f"{origin}, segment {tag!r} has no <orth>; add one, or leave the segment out of the segment list"
            )
        yield tag, orth
