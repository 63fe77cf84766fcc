"""Puts the sequences of a forward pass into the order of the wanted tags."""

from __future__ import annotations

import os
import tempfile
from typing import IO, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError
from ...streams.block import Excluded
from ..gather import SequenceData
from .process_pipe import Message, read_message

_DROPPED = Excluded("dropped by the forward pass, as by max_seq_length or min_seq_length")


def in_order(
    origin: str, tags: Sequence[str], sequences: Iterable[tuple[str, Mapping[str, np.ndarray]]], may_drop: bool = False
) -> Iterator[tuple[str, SequenceData]]:
    """
    Yield each wanted tag with its data, or with an exclusion if it never comes and the config ``may_drop`` it.

    RETURNN is asked for this order, so as a rule each sequence passes straight through. But a config may batch by
    length, and a dataset may refuse an order. Sequences that come early then wait on disk, since there is no bound on
    how many do. If ``a b c`` is wanted and ``b a`` comes, b waits for a, and c is excluded once the pass has ended.
    """
    wanted = set(tags)
    position = 0
    waiting: dict[str, int] = {}  # where each starts in the file
    with tempfile.TemporaryFile() as file:
        for tag, data in sequences:
            if tag not in wanted:
                raise DataError(f"{origin} gave the tag {tag!r}, which was not asked for; keep the dataset's tags")
            if tag != tags[position]:
                waiting[tag] = file.seek(0, os.SEEK_END)
                Message(data).write(file)
                continue
            yield tag, data
            position += 1
            while position < len(tags) and tags[position] in waiting:
                yield tags[position], _take(file, waiting, tags[position])
                position += 1
        if not may_drop and (lost := [tag for tag in tags[position:] if tag not in waiting]):
            raise DataError(
                f"{origin} has lost {len(lost)} sequences, such as {lost[0]!r}; let torch_batching and forward_step "
                "pass on all, or set allow_skipping_seqs_in_forward to have them listed as excluded"
            )
        for tag in tags[position:]:
            yield tag, _take(file, waiting, tag) if tag in waiting else _DROPPED


def _take(file: IO[bytes], waiting: dict[str, int], tag: str) -> SequenceData:
    file.seek(waiting.pop(tag))
    data: SequenceData = read_message(file)
    if not waiting:
        file.truncate(0)
    return data
