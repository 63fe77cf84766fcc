"""The temporary copy of a dataset that is read in one pass, from which the shards are cut."""

from __future__ import annotations

import contextlib
import math
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Generator, Iterable, Sequence

import numpy as np

from ...errors import DataError
from ...streams import Stream, stored_streams
from ...streams.block import Block
from ...support.arrays import Ragged, merged_runs, split_by_size
from ..index import PER_SEQUENCE, Index

_BLOCK_BYTES = 2**21


@dataclass(frozen=True)
class CopyIndex(Index):
    """
    Says where each sequence lies in the copy.

    The copy is the bare rows of each stream in a file of their own. An HDF file would have to be opened with the tags
    and lengths of all sequences, so that each shard would pay for the whole corpus.
    """

    paths: list[str]
    """One for each stored stream."""
    starts: np.ndarray = field(metadata=PER_SEQUENCE)
    """(sequences, stored streams), in rows."""
    lengths: np.ndarray = field(metadata=PER_SEQUENCE)
    """(sequences, stored streams), in rows."""

    def blocks(self) -> Generator[Block, None, None]:
        streams = stored_streams(self.streams or ())
        sizes = self.lengths @ np.array([_row_bytes(stream) for stream in streams], np.int64)
        for part in split_by_size(sizes, _BLOCK_BYTES):
            data = {}
            for column, (stream, path) in enumerate(zip(streams, self.paths)):
                data[stream.name] = _read_rows(path, stream, self.starts[part, column], self.lengths[part, column])
            yield Block(data)


def write_copy(
    folder: str, streams: Sequence[Stream], blocks: Iterable[Block], notes: Counter[str]
) -> tuple[list[str], np.ndarray]:
    """Write the blocks, add their counts to ``notes``, and return the ``paths`` and ``lengths`` of the index."""
    names = [stream.name for stream in stored_streams(streams)]
    paths = [os.path.join(os.path.abspath(folder), f"rows.{column}") for column in range(len(names))]
    lengths = []
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(open(path, "wb")) for path in paths]
        for block in blocks:
            notes.update(block.notes)
            for name, file in zip(names, files):
                file.write(block.data[name].values.tobytes())
            lengths.append(np.stack([block.data[name].lengths for name in names], axis=1))
    return paths, np.concatenate(lengths)


def _row_bytes(stream: Stream) -> int:
    return stream.dtype.itemsize * int(math.prod(stream.shape))


def _read_rows(path: str, stream: Stream, starts: np.ndarray, lengths: np.ndarray) -> Ragged:
    row_bytes = _row_bytes(stream)
    content = bytearray()
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:  # A job removes it after its report.
        for _, start, count in merged_runs(starts, lengths):
            file.seek(start * row_bytes)
            content += file.read(count * row_bytes)
    if len(content) != lengths.sum() * row_bytes:
        raise DataError(f"the temporary copy {path} is cut short or gone; start the dump again from its plan")
    return Ragged(np.frombuffer(content, stream.dtype).reshape(-1, *stream.shape), lengths)
