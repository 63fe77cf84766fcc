"""The audio of a Bliss corpus."""

from __future__ import annotations

import contextlib
import functools
import numbers
import os
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...audio.codecs import CODECS
from ...audio.faults import DOUBTS, UnreadableError
from ...audio.files import AudioFile, read_audio
from ...audio.pool import RecordingPool
from ...audio.recording import NO_FILE, Recording, check_file, open_recording
from ...audio.samples import convert_samples, one_channel, sample_range
from ...errors import DataError, MissingFileError, check_choice, require
from ...streams import DenseStream, EncodedAudioStream, Stream
from ...streams.block import Excluded
from ...support.files import AnyPath, find_beside
from ..audio_files import ON_UNREADABLE, check_audio_options, exclude_or_raise, wanted_locations
from ..base import Source
from ..index import current_scan
from ..locations import Locations
from .corpus import BlissCorpus

ON_DOUBTFUL = (*ON_UNREADABLE, "accept")


class _Span(NamedTuple):
    path: str
    start: float
    end: float
    track: int


class BlissAudioSource(Source):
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
        on_doubtful: str = "error",
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param name: of the stream
        :param dtype: "int16", or "float32" for samples between -1 and 1
        :param channel: a number from 0, or "mix" for the mean of all; by default each segment's ``track``
        :param sample_rate: resample each segment after cutting it; without it all recordings must have one rate
        :param codec: "flac" (lossless) or "ogg" (Vorbis) stores each segment encoded; our readers give samples again
        :param on_unreadable: "exclude" leaves out and lists the segments of a missing or damaged recording
        :param on_doubtful: "accept" or "exclude" for segments whose samples may be shifted or incomplete
        """
        check_audio_options(dtype, sample_rate, on_unreadable)
        check_choice("codec", codec, (None, *CODECS))
        check_choice("on_doubtful", on_doubtful, ON_DOUBTFUL)
        if channel not in (None, "mix") and not (isinstance(channel, numbers.Integral) and int(channel) >= 0):
            raise DataError(f"channel is {channel!r}; pass a number from 0, or 'mix'")
        self.corpus = corpus
        self.name = name
        self.dtype = dtype
        self.channel = channel
        self.sample_rate = sample_rate
        self.codec = codec
        self.on_unreadable = on_unreadable
        self.on_doubtful = on_doubtful

    def stream_names(self) -> list[str]:
        return [self.name]

    def default_rqmt(self) -> dict[str, float]:
        return {"mem": 2, "time": 4}

    def tags(self) -> Locations:
        require("soundfile", "audio")
        corpus, path_of = BlissCorpus(self.corpus), functools.lru_cache(maxsize=None)(_audio_path)
        spans = ((it.tag, _Span(path_of(it.audio, it.file), it.start, it.end, it.track)) for it in corpus)
        found = Locations(spans, origin=corpus.path, file_of=lambda span: span.path)
        rate = None if self.sample_rate is None else int(self.sample_rate)
        if rate is None or self.on_unreadable == "exclude":
            first_rate = self._check_recordings(found)
            rate = rate or first_rate  # It stays unknown only if no segment is wanted.
        if self.codec is None or rate is None:
            found.streams = [DenseStream(self.name, 1, self.dtype, sample_rate=rate)]
        else:
            found.streams = [EncodedAudioStream(self.name, 1, self.dtype, codec=self.codec, sample_rate=rate)]
        return found

    def read(self, tags: Locations) -> Iterator[dict[str, Any] | Excluded]:
        (stream,) = tags.streams or ()
        with contextlib.closing(RecordingPool(span.path for span in tags.values())) as pool:
            for tag, span in tags.items():
                where = f"{tags.origin}, segment {tag!r}"
                notes: set[str] = set()
                counts: Counter[str] = Counter()
                try:
                    with pool.use(span.path) as recording:
                        if self.sample_rate is None and recording.rate != stream.sample_rate:
                            raise DataError(
                                f"{where}, {span.path}: it has {recording.rate} Hz, "
                                f"the first recording {stream.sample_rate} Hz; set sample_rate"
                            )
                        value = self._cut(recording, span, stream, notes, counts)
                except UnreadableError as error:
                    yield exclude_or_raise(self.on_unreadable, where, span.path, error)
                    continue
                if excluded := self._settle_doubts(notes, where, span.path):
                    yield excluded
                    continue
                counts.update(f"segments of a recording {note}" for note in notes)
                tags.notes.update({f"stream {self.name!r}: {what}": count for what, count in counts.items()})
                yield {self.name: value}

    def _check_recordings(self, found: Locations) -> int | None:
        """
        Return the sample rate of the first wanted recording that can be read.

        With "exclude", the segments of those before it are excluded here, and so are those of all missing and empty
        files. That takes no decoding, and the plan can then share out the rest evenly.
        """
        rate = None
        faults: dict[str, str | None] = {}
        for tag, (path, *_) in wanted_locations(found):
            try:
                if path not in faults and rate is None:
                    with contextlib.closing(open_recording(path)) as recording:
                        rate = recording.rate
                elif path not in faults:
                    check_file(path)
            except UnreadableError as error:
                faults[path] = str(error)
            if fault := faults.setdefault(path, None):
                excluded = exclude_or_raise(self.on_unreadable, f"{found.origin}, segment {tag!r}", path, fault)
                current_scan().excluded[tag] = excluded.reason
            elif self.on_unreadable == "error":
                break
        if faults and rate is None:
            path, fault = next(iter(faults.items()))
            raise DataError(
                f"{found.origin}: none of its {len(faults)} wanted recordings can be read, such as {path}: {fault}"
            )
        return rate

    def _cut(
        self, recording: Recording, span: _Span, stream: Stream, notes: set[str], counts: Counter[str]
    ) -> np.ndarray | AudioFile:
        wanted = sample_range(recording, span.start, span.end, notes, counts)
        channel = span.track if self.channel is None else self.channel
        # RASR's cut often drops the last sample if the end is just the duration. That is not worth a lossy encoding.
        ends_at_duration = stream.is_lossy and abs(span.end - recording.length / recording.rate) < 1e-6
        is_whole = len(wanted) == recording.length or (ends_at_duration and not wanted.start)
        is_whole = is_whole and recording.channels == 1 and channel in (0, "mix")
        if is_whole and isinstance(stream, EncodedAudioStream) and recording.codec == self.codec:
            file = read_audio(Path(span.path).read_bytes())
            if stream.can_copy(file):
                return file
        samples = one_channel(recording.read(wanted.start, len(wanted)), channel)
        rate = stream.sample_rate or recording.rate
        samples, clipped = convert_samples(
            samples, recording.rate, rate, stream.dtype, notes, clip=self.codec == "flac"
        )
        counts["samples clipped to " + ("16 bits" if stream.dtype == np.int16 else "the range of FLAC")] += clipped
        return samples

    def _settle_doubts(self, notes: set[str], where: str, path: str) -> Excluded | None:
        doubts = sorted(notes & DOUBTS.keys())
        if not doubts or self.on_doubtful == "accept":
            return None
        if self.on_doubtful == "exclude":
            return Excluded(f"doubtful recording: {path} (one {doubts[0]})")
        raise DataError(
            f"{where}: {path} is a recording {doubts[0]}. Set on_doubtful='accept' to {DOUBTS[doubts[0]]}, "
            "or 'exclude' to leave out such segments"
        )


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
