"""Reads many sequences at once, for a reader and for an excerpt."""

from __future__ import annotations

from typing import Callable, Iterator, Sequence

import numpy as np

from ...streams import Stream
from ...support.arrays import Ragged, merged_runs, split_by_size

_BLOCK_BYTES = 2**21

ReadRows = Callable[[int, int], np.ndarray]
"""Takes the first stored row and the number of rows."""


def read_blocks(
    streams: Sequence[Stream],
    readers: Sequence[Sequence[ReadRows]],
    file_numbers: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
) -> Iterator[tuple[slice, list[Ragged]]]:
    """
    Yield a few megabytes at a time: which of the sequences, and their rows in each stored stream.

    ``readers`` has a function for each file and stream. ``starts`` and ``counts`` are (sequences, streams), and
    count stored rows.
    """
    row_bytes = [stream.stored_row_bytes for stream in streams]
    for part in split_by_size(counts @ row_bytes, _BLOCK_BYTES):
        data = []
        for column, stream in enumerate(streams):
            runs = merged_runs(starts[part, column], counts[part, column], file_numbers[part])
            pieces = [readers[number][column](start, count) for number, start, count in runs]
            values = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            values = values.astype(stream.dtype, copy=False).reshape(-1, *stream.shape)
            data.append(Ragged(values, counts[part, column] // stream.stored_rows()[0]))
        yield part, data


def rows_by_file(file_numbers: np.ndarray) -> list[np.ndarray]:
    """Return for each file up to the last that occurs where it occurs: [2, 0, 2] gives [1], [], [0, 2]."""
    return np.split(np.argsort(file_numbers, kind="stable"), np.bincount(file_numbers).cumsum()[:-1])
