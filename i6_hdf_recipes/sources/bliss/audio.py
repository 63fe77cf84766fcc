"""The audio of a Bliss corpus."""

from __future__ import annotations

import contextlib
import numbers
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Iterator

import numpy as np

from ...audio.codecs import CODECS
from ...audio.containers import UnreadableError
from ...audio.pool import RecordingPool
from ...audio.recording import NO_FILE, Recording, check_file, open_recording
from ...audio.samples import convert_samples, cut_segment
from ...errors import DataError, MissingFileError, check_choice, require
from ...streams import DenseStream, EncodedAudioStream, Stream
from ...streams.block import Block, Excluded
from ...support.files import AnyPath, find_beside
from ...support.tag_search import find_tags
from ...support.tags import unpack_tags
from ..base import BlockSource
from ..gather import SequenceData, blocks_from_sequences
from ..index import PER_SEQUENCE, Index, Scan, SequenceFiles
from .corpus import BlissSegment
from .segments import read_column

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

ON_UNREADABLE = ("error", "exclude")
_SPAN = np.dtype([("start", np.float64), ("end", np.float64), ("track", np.int32)])


@dataclass(frozen=True)
class AudioIndex(Index):
    """Where each segment lies in which recording."""

    streams: list[Stream]
    recordings: SequenceFiles = field(metadata=PER_SEQUENCE)
    spans: np.ndarray = field(metadata=PER_SEQUENCE)
    """Records of start and end in seconds, and track."""
    rate: int | None
    """That of the dump, in Hz. It is unknown only if none of the segments is wanted."""


class BlissAudioSource(BlockSource[AudioIndex]):
    """Gives each segment's samples as (samples, 1), cut as RASR cuts them."""

    def __init__(
        self,
        corpus: AnyPath,
        *,
        name: str = "audio",
        dtype: DTypeLike = "int16",
        channel: int | str | None = None,
        sample_rate: int | None = None,
        codec: str | None = None,
        on_unreadable: str = "error",
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param name: of the stream
        :param dtype: "int16", or "float32" for samples between -1 and 1
        :param channel: a number from 0, or "mix" for the mean of all; by default each segment's ``track``
        :param sample_rate: resample each segment after cutting it; without it all recordings must have one rate
        :param codec: "flac" (lossless) or "ogg" (Vorbis) stores each segment encoded; our readers give samples again
        :param on_unreadable: "exclude" leaves out and lists the segments of a missing or damaged recording
        """
        check_choice("dtype", DenseStream(name, 1, dtype).dtype.name, ("int16", "float32"))
        check_choice("codec", codec, (None, *CODECS))
        check_choice("on_unreadable", on_unreadable, ON_UNREADABLE)
        if channel not in (None, "mix") and not (isinstance(channel, numbers.Integral) and int(channel) >= 0):
            raise DataError(f"channel is {channel!r}; pass a number from 0, or 'mix'")
        if sample_rate is not None and (sample_rate < 1000 or sample_rate % 1):
            raise DataError(f"sample_rate is {sample_rate}; pass a whole number of Hz, at least 1000")
        self.corpus = corpus
        self.name = name
        self.dtype = dtype
        self.channel = channel
        self.sample_rate = sample_rate
        self.codec = codec
        self.on_unreadable = on_unreadable

    def stream_names(self) -> list[str]:
        """Return the name of the one stream."""
        return [self.name]

    def index(self, scan: Scan) -> AudioIndex:
        """
        Read the corpus, and find the recordings and the sample rate.

        :param scan: takes the corpus files as inputs, and the segments that are already known to be unreadable
        """
        require("soundfile", "audio")
        file_numbers: dict[tuple[str | None, str], int] = {}

        def locate(segment: BlissSegment) -> tuple[int, tuple[float, float, int]]:
            number = file_numbers.setdefault((segment.audio, segment.file), len(file_numbers))
            return number, (segment.start, segment.end, segment.track)

        origin, tags, places = read_column(self.corpus, scan, locate)
        paths = [_audio_path(audio, corpus_file) for audio, corpus_file in file_numbers]
        recordings = SequenceFiles(paths, [number for number, _ in places])
        spans = np.array([span for _, span in places], _SPAN)

        rows = np.arange(len(tags)) if scan.wanted is None else find_tags(scan.wanted, tags)
        rows = rows[rows >= 0]
        rate = None if self.sample_rate is None else int(self.sample_rate)
        if rate is None or self.on_unreadable == "exclude":
            first_rate = self._check_recordings(origin, tags[rows], recordings[rows], scan)
            rate = rate or first_rate
        return AudioIndex(origin, [self._stream(rate)], tags, recordings, spans, rate)

    def blocks(self, index: AudioIndex) -> Iterator[Block]:
        """
        Cut the segments of one shard.

        :param index: the shard's part of the index
        """
        notes: Counter[str] = Counter()
        return blocks_from_sequences(index.origin, index.streams, self._sequences(index, notes), notes)

    def _stream(self, rate: int | None) -> Stream:
        if self.codec is None or rate is None:
            return DenseStream(self.name, 1, self.dtype, sample_rate=rate)
        return EncodedAudioStream(self.name, 1, self.dtype, codec=self.codec, sample_rate=rate)

    def _check_recordings(self, origin: str, tags: np.ndarray, recordings: SequenceFiles, scan: Scan) -> int | None:
        """
        Return the sample rate of the first of these segments' recordings that can be read.

        With "exclude", the segments of those before it are excluded here, and so are those of all missing and empty
        files. That takes no decoding, and the plan can then share out the rest evenly.
        """
        rate = None
        faults: dict[str, UnreadableError] = {}
        checked: set[str] = set()
        for tag, path in zip(unpack_tags(tags), recordings):
            try:
                if path not in checked and rate is None:
                    with contextlib.closing(open_recording(path)) as recording:
                        rate = recording.rate
                elif path not in checked:
                    check_file(path)
            except UnreadableError as error:
                faults[path] = UnreadableError(str(error))  # The original would keep its traceback in memory.
            checked.add(path)
            if path in faults:
                scan.excluded[tag] = self._exclude_or_raise(origin, tag, path, faults[path]).reason
            elif self.on_unreadable == "error":
                break
        if faults and rate is None:
            path, fault = next(iter(faults.items()))
            raise DataError(
                f"{origin}: none of its {len(faults)} wanted recordings can be read, such as {path}: {fault}"
            )
        return rate

    def _sequences(self, index: AudioIndex, notes: Counter[str]) -> Iterator[tuple[str, SequenceData]]:
        with contextlib.closing(RecordingPool(index.recordings)) as pool:
            for tag, path, span in zip(unpack_tags(index.tags), index.recordings, index.spans):
                counts: Counter[str] = Counter()
                try:
                    with pool.use(path) as recording:
                        if self.sample_rate is None and recording.rate != index.rate:
                            raise DataError(
                                f"{_where(index.origin, tag, path)}: it has {recording.rate} Hz, "
                                f"the first recording {index.rate} Hz; set sample_rate"
                            )
                        samples = self._read(recording, span, counts)
                except UnreadableError as error:
                    yield tag, self._exclude_or_raise(index.origin, tag, path, error)
                    continue
                for what, count in counts.items():
                    notes[f"stream {self.name!r}: {what}"] += count
                yield tag, {self.name: samples[:, None]}

    def _read(self, recording: Recording, span: np.void, counts: Counter[str]) -> np.ndarray:
        start, end, track = span.item()
        samples = cut_segment(recording, start, end, track if self.channel is None else self.channel, counts)
        new_rate = int(self.sample_rate or recording.rate)
        samples = convert_samples(samples, recording.rate, new_rate, np.dtype(self.dtype), counts)
        if self.codec == "flac" and samples.dtype == np.float32:  # Lossy decoding and resampling can overshoot.
            counts["samples clipped to the range of FLAC"] += int(np.count_nonzero(np.abs(samples) > 1))
            samples = samples.clip(-1, 1)
        return samples

    def _exclude_or_raise(self, origin: str, tag: str, path: str, error: UnreadableError) -> Excluded:
        if self.on_unreadable == "error":
            raise DataError(
                f"{_where(origin, tag, path)}: {error}. To leave out such segments, set on_unreadable='exclude'"
            ) from None
        fault = str(error).rpartition("; ")[0]  # The remedy is left out.
        return Excluded(f"unreadable recording: {path} ({fault})")


def _audio_path(audio: str | None, corpus_file: str) -> str:
    """Return the absolute path of a recording. That it is missing is reported later, and only if it is wanted."""
    if not audio:
        return NO_FILE
    if os.path.isabs(audio):
        return audio
    try:
        return find_beside(audio, corpus_file)
    except MissingFileError:
        return os.path.join(os.path.dirname(corpus_file), audio)


def _where(origin: str, tag: str, path: str) -> str:
    return f"{origin}, segment {tag!r}, recording {path}"
