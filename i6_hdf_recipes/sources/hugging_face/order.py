"""Puts sequences that were read in the order of their files into the order that a dump asks for."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections import Counter
from typing import Iterable, Iterator, Sequence

import numpy as np

from ...streams import Stream, stored_streams
from ...streams.block import Block
from ...support.arrays import Ragged, merged_runs, offsets_of, split_by_size

_BLOCK_BYTES = 2**21


def reordered(blocks: Iterable[Block], streams: Sequence[Stream], order: np.ndarray) -> Iterator[Block]:
    """
    Yield the sequences of some checked blocks as ``order`` lists their positions. They wait in temporary files.

    Reading them in that order would unpack a whole row group of Parquet for each.
    """
    stored = stored_streams(streams)
    parts: list[list[np.ndarray]] = []
    reasons: dict[int, str] = {}
    notes: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in stored]
        done = 0
        for block in blocks:
            for stream, file in zip(stored, files):
                file.write(block.data[stream.name].values.tobytes())
            parts.append([block.data[stream.name].lengths for stream in stored])
            reasons.update((done + position, reason) for position, reason in block.excluded.items())
            notes += block.notes
            done += len(block)
        lengths = np.concatenate(parts, axis=1)
        sizes = lengths * np.array([[stream.dtype.itemsize * np.prod(stream.shape, dtype=int)] for stream in stored])
        starts = [offsets_of(row) for row in sizes]
        for part in split_by_size(sizes.sum(0)[order], _BLOCK_BYTES):
            chosen, data = order[part], {}
            for number, (stream, file) in enumerate(zip(stored, files)):
                file.flush()
                runs = merged_runs(starts[number][chosen], sizes[number][chosen])
                content = b"".join(os.pread(file.fileno(), size, start) for _, start, size in runs)
                values = np.frombuffer(content, stream.dtype).reshape(-1, *stream.shape)
                data[stream.name] = Ragged(values, lengths[number][chosen])
            excluded = {new: reasons[old] for new, old in enumerate(chosen.tolist()) if old in reasons}
            yield Block(data, excluded, notes)
            notes = Counter()
