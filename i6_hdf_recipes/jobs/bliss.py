"""Dump jobs for Bliss corpora."""

from __future__ import annotations

__all__ = ["BlissAudioDumpHDFJob", "BlissPhonemeDumpHDFJob", "BlissSpeakerDumpHDFJob", "BlissWordDumpHDFJob"]

import json
from typing import TYPE_CHECKING

from ..hdf.read.reader import HDFReader
from ..sources.bliss import BlissAudioSource, BlissPhonemeSource, BlissSpeakerSource, BlissWordSource
from ..support.atomic import write_text
from ..support.files import AnyPath
from .dump import DumpHDFJob, DumpOptions

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from typing_extensions import Unpack


class BlissAudioDumpHDFJob(DumpHDFJob):
    """Dumps each segment's samples, cut as RASR cuts them."""

    def __init__(
        self,
        corpus: AnyPath,
        *,
        name: str = "audio",
        dtype: DTypeLike = "int16",
        channel: int | None = None,
        sample_rate: int | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """See :class:`BlissAudioSource`."""
        source = BlissAudioSource(corpus, name=name, dtype=dtype, channel=channel, sample_rate=sample_rate)
        super().__init__(source, **options)
        self.rqmt = {"cpu": 1, "mem": 2, "time": 8}


class BlissWordDumpHDFJob(DumpHDFJob):
    """Dumps each transcription as words."""

    def __init__(
        self,
        corpus: AnyPath,
        vocab: AnyPath,
        *,
        name: str = "words",
        unknown: str | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """See :class:`BlissWordSource`."""
        super().__init__(BlissWordSource(corpus, vocab, name=name, unknown=unknown), **options)


class BlissPhonemeDumpHDFJob(DumpHDFJob):
    """Dumps each transcription as phonemes."""

    def __init__(
        self,
        corpus: AnyPath,
        lexicon: AnyPath,
        *,
        name: str = "phonemes",
        word_separator: str | None = None,
        unknown: str | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """See :class:`BlissPhonemeSource`."""
        source = BlissPhonemeSource(corpus, lexicon, name=name, word_separator=word_separator, unknown=unknown)
        super().__init__(source, **options)


class BlissSpeakerDumpHDFJob(DumpHDFJob):
    """Dumps each segment's speaker. ``out_speakers`` is their table, which another corpus can take as ``speakers``."""

    def __init__(
        self,
        corpus: AnyPath,
        *,
        name: str = "speaker",
        speakers: AnyPath | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """See :class:`BlissSpeakerSource`."""
        super().__init__(BlissSpeakerSource(corpus, name=name, speakers=speakers), **options)
        self.out_speakers = self.output_path("speakers.json")

    def report(self) -> None:
        super().report()
        with HDFReader(self.out_hdf_files[0]) as reader:
            (stream,) = reader.streams.values()
        table = {speaker: number for number, speaker in enumerate(stream.labels or ()) if speaker}
        write_text(self.out_speakers.get_path(), [json.dumps(table, indent=0, ensure_ascii=False), "\n"])
