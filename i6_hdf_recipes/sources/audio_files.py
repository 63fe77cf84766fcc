"""How a source stores whole audio files: as they are where a stream can hold their codec, and otherwise as samples."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..audio.faults import OUT_OF_RANGE, UnreadableError
from ..audio.files import AudioFile
from ..audio.samples import convert_samples
from ..errors import DataError, check_choice
from ..streams import DenseStream, EncodedAudioStream, Stream
from ..streams.block import Excluded
from ..support.tags import unpack_tags
from .index import current_scan
from .locations import Locations

ON_UNREADABLE = ("error", "exclude")


def check_audio_options(dtype: DTypeLike | None, sample_rate: int | None, on_unreadable: str) -> None:
    if dtype is not None:
        check_choice("dtype", DenseStream("audio", 1, dtype).dtype.name, ("int16", "float32"))
    if sample_rate is not None and (isinstance(sample_rate, str) or sample_rate < 1000 or sample_rate % 1):
        raise DataError(f"sample_rate is {sample_rate!r}; pass a whole number of Hz, at least 1000")
    check_choice("on_unreadable", on_unreadable, ON_UNREADABLE)


def wanted_locations(found: Locations) -> Iterator[tuple[str, Any]]:
    """Yield the tags and locations that the dump asks for. Only their files may decide a stream, or be an error."""
    wanted = current_scan().wanted
    return ((tag, found[tag]) for tag in (found if wanted is None else unpack_tags(wanted)) if tag in found)


def exclude_or_raise(on_unreadable: str, where: str, file: str, error: UnreadableError | str) -> Excluded:
    """Act on a file that cannot be read. ``where`` names the source and the sequence."""
    if on_unreadable == "error":
        raise DataError(f"{where}, {file}: {error}. To leave out such sequences, set on_unreadable='exclude'") from None
    fault = str(error).rpartition("; ")[0]  # The remedy is left out.
    return Excluded(f"unreadable recording: {file} ({fault})")


def stream_for_audio(
    name: str, files: Sequence[AudioFile], *, sample_rate: int | None = None, dtype: DTypeLike | None = None
) -> Stream:
    """Return the stream for a corpus of which these files are examples. ``sample_rate`` may resample, so it decodes."""
    rate, channels = int(sample_rate or files[0].rate), files[0].channels
    if dtype is None:
        dtype = "int16" if all(file.dtype == "int16" for file in files) else "float32"
    if files[0].codec and sample_rate is None:
        stream = EncodedAudioStream(name, channels, dtype, codec=files[0].codec, sample_rate=rate)
        if all(map(stream.can_copy, files)):
            return stream
    return DenseStream(name, channels, dtype, sample_rate=rate)


def audio_value(
    stream: Stream,
    audio: AudioFile,
    *,
    sample_rate: int | None = None,
    dtype: DTypeLike | None = None,
    notes: Counter[str] | None = None,
) -> AudioFile | np.ndarray:
    """Return what to give that stream for a file. Nothing is lost unless one of the user's two options asks for it."""
    if audio.rate != stream.sample_rate and sample_rate is None:
        raise DataError(f"it has {audio.rate} Hz, the first file {stream.sample_rate} Hz; set sample_rate to resample")
    if audio.channels != stream.dim:
        raise DataError(f"it has {audio.channels} channel(s), the first file {stream.dim}; dump them apart")
    if stream.dtype.kind == "i" and audio.dtype != "int16" and dtype is None:
        raise DataError("its samples do not fit into 16 bits, as those of the first file do; set dtype='float32'")
    if isinstance(stream, EncodedAudioStream):
        if stream.can_copy(audio):
            return audio
        if stream.is_lossy or audio.dtype != "int16":
            raise DataError(
                f"it cannot be stored as {stream.codec}, as the first file is; "
                f"set sample_rate={audio.rate} to store all files as samples"
            )
    doubts: set[str] = set()
    samples, clipped = convert_samples(audio.samples(), audio.rate, stream.sample_rate or 0, stream.dtype, doubts)
    if doubts:
        raise DataError(f"it is a recording {OUT_OF_RANGE}; set dtype='float32'")
    if notes is not None:
        notes[f"stream {stream.name!r}: samples clipped to 16 bits"] += clipped
    return samples
