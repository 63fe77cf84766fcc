"""The audio of a Bliss corpus."""

from __future__ import annotations

__all__ = ["BlissAudioSource"]

import contextlib
import math
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Iterator

import numpy as np

from ...errors import DataError, check_choice, require
from ...streams import DenseStream
from ...streams.block import Block
from ...support.arrays import Ragged
from ...support.files import AnyPath, find_beside
from ...support.tags import find_tags
from ..base import BlockSource
from ..index import PER_SEQUENCE, Index, Scan, SequenceFiles
from .corpus import BlissSegment
from .recording import Recording
from .segments import read_column

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

MAX_OPEN_RECORDINGS = 200
MAX_DECODED_BYTES = 2**29
"""Of lossy recordings that wait for later segments, beside the current one."""


@dataclass(frozen=True)
class AudioIndex(Index):
    """Where each segment lies in which recording."""

    segments: np.ndarray = field(metadata=PER_SEQUENCE)
    recordings: SequenceFiles = field(metadata=PER_SEQUENCE)
    rate: int


class BlissAudioSource(BlockSource[AudioIndex]):
    """Samples as (samples, 1), cut as RASR cuts them: from ceil(start * rate) up to floor(end * rate)."""

    def __init__(
        self,
        corpus: AnyPath,
        *,
        name: str = "audio",
        dtype: DTypeLike = "int16",
        channel: int | None = None,
        sample_rate: int | None = None,
    ) -> None:
        """
        :param dtype: "int16", or "float32" for samples between -1 and 1
        :param channel: counted from 0; by default each segment's ``track``
        :param sample_rate: resample each segment after cutting it; without it all recordings must have one rate
        """
        check_choice("dtype", np.dtype(dtype).name, ("int16", "float32"))
        if (channel is not None and channel < 0) or (sample_rate is not None and sample_rate < 1000):
            raise DataError(f"channel is {channel} and sample_rate is {sample_rate}; pass at least 0, and 1000 Hz")
        self.corpus = corpus
        self.name = name
        self.dtype = dtype
        self.channel = channel
        self.sample_rate = sample_rate

    def stream_names(self) -> list[str]:
        return [self.name]

    def index(self, scan: Scan) -> AudioIndex:
        require("soundfile", "audio")
        origin, tags, segments = read_column(self.corpus, scan, lambda segment: segment._replace(orth=None))
        numbers: dict[tuple[str | None, str], int] = {}
        positions = [numbers.setdefault((segment.audio, segment.file), len(numbers)) for segment in segments]
        paths = []
        for audio, file in numbers:
            try:
                paths.append(_audio_path(audio, file))
            except DataError:  # It is reported if the recording is wanted.
                paths.append(os.devnull)
        rate = self.sample_rate or 0
        rows = np.arange(len(tags)) if scan.wanted is None else find_tags(scan.wanted, tags)
        if self.sample_rate is None and (rows >= 0).any():
            segment = segments[rows[rows >= 0][0]]
            with _located(segment), contextlib.closing(_open(segment)) as recording:
                rate = recording.rate
        stream = DenseStream(self.name, 1, self.dtype)
        return AudioIndex(origin, [stream], tags, segments, SequenceFiles(paths, positions), rate)

    def blocks(self, index: AudioIndex) -> Iterator[Block]:
        remaining = Counter((segment.file, segment.audio) for segment in index.segments)
        recordings: dict[tuple[str, str | None], Recording] = {}
        try:
            for segment in index.segments:
                key = segment.file, segment.audio
                notes: Counter[str] = Counter()
                with _located(segment):
                    if key not in recordings:
                        _make_room(recordings)
                        recordings[key] = _open(segment)
                    samples = self._read(recordings[key], segment, index.rate, notes)
                remaining[key] -= 1
                if not remaining[key]:
                    recordings.pop(key).close()
                yield Block({self.name: Ragged(samples[:, None], np.array([len(samples)]))}, notes=notes)
        finally:
            for recording in recordings.values():
                recording.close()

    def _read(self, recording: Recording, segment: BlissSegment, rate: int, notes: Counter[str]) -> np.ndarray:
        if recording.rate != rate and self.sample_rate is None:
            raise DataError(f"it has {recording.rate} Hz, the first recording {rate} Hz; set sample_rate")
        channel = segment.track if self.channel is None else self.channel
        if channel >= recording.channels:
            raise DataError(f"it has {recording.channels} channels, so no channel {channel}; choose another")
        start, stop = math.ceil(segment.start * recording.rate), recording.length
        if start > recording.length:
            raise DataError(f"it ends before the segment starts at {segment.start} s; correct the corpus or the audio")
        if math.isfinite(segment.end):
            stop = math.floor(segment.end * recording.rate)
            if stop > recording.length:
                notes[f"stream {self.name!r}: segments that end after their recording, and were cut there"] += 1
        count = max(min(stop, recording.length) - start, 0)
        as_stored = np.dtype(self.dtype) == np.int16 and recording.is_16_bit and recording.rate == rate
        samples = recording.read(start, count, channel, "int16" if as_stored else "float32")
        if recording.rate != rate and count:
            samples = require("soxr", "audio").resample(np.ascontiguousarray(samples), recording.rate, rate)
        if samples.dtype != self.dtype:
            scaled = np.rint(samples * 32768)
            samples = scaled.clip(-32768, 32767)
            notes[f"stream {self.name!r}: samples clipped to 16 bits"] += int(np.count_nonzero(samples != scaled))
        return np.asarray(samples)


def _make_room(recordings: dict[tuple[str, str | None], Recording]) -> None:
    while len(recordings) >= MAX_OPEN_RECORDINGS or (
        sum(held.decoded.nbytes for held in recordings.values() if held.decoded is not None) > MAX_DECODED_BYTES
    ):
        recordings.popitem()[1].close()


def _open(segment: BlissSegment) -> Recording:
    return Recording(_audio_path(segment.audio, segment.file))


def _audio_path(audio: str | None, corpus_file: str) -> str:
    if not audio:
        raise DataError("its recording has no attribute 'audio'; add it")
    return find_beside(audio, corpus_file)


@contextlib.contextmanager
def _located(segment: BlissSegment) -> Iterator[None]:
    where = f"{segment.file}, segment {segment.tag!r}, recording {segment.audio}"
    try:
        yield
    except DataError as error:
        raise DataError(f"{where}: {error}") from None
    except (RuntimeError, TypeError) as error:
        raise DataError(f"{where}: {error}; restore the file, or convert it to WAV, FLAC or Ogg") from error
