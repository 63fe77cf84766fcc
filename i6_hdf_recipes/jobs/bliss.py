"""Dump jobs for Bliss corpora."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from numpy.typing import DTypeLike

from ..hdf.read.reader import HDFReader
from ..sources.bliss import BlissAudioSource, BlissPhonemeSource, BlissSpeakerSource, BlissWordSource
from ..support.atomic import write_text
from ..support.files import AnyPath
from .dump import DumpHDFJob, DumpOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BlissAudioDumpHDFJob(DumpHDFJob):
    """Dumps each segment's samples, cut as RASR cuts them."""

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
        **options: Unpack[DumpOptions],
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
        :param options: those of :class:`DumpHDFJob`
        """
        source = BlissAudioSource(
            corpus,
            name=name,
            dtype=dtype,
            channel=channel,
            sample_rate=sample_rate,
            codec=codec,
            on_unreadable=on_unreadable,
            on_doubtful=on_doubtful,
        )
        super().__init__(source, **options)


class BlissWordDumpHDFJob(DumpHDFJob):
    """Dumps each transcription as words."""

    def __init__(
        self,
        corpus: AnyPath,
        vocab: AnyPath,
        *,
        name: str = "words",
        unknown: str | None = None,
        encoding: str | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param vocab: a vocabulary file
        :param name: of the stream
        :param unknown: the word that stands for those outside the vocabulary; without it they are an error
        :param encoding: of the vocabulary
        :param options: those of :class:`DumpHDFJob`
        """
        super().__init__(BlissWordSource(corpus, vocab, name=name, unknown=unknown, encoding=encoding), **options)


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
        """
        :param corpus: a Bliss corpus
        :param lexicon: a Bliss lexicon
        :param name: of the stream
        :param word_separator: a word of the lexicon to put between words, such as "[SILENCE]"
        :param unknown: the word that stands for those outside the lexicon; without it they are an error
        :param options: those of :class:`DumpHDFJob`
        """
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
        encoding: str | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        :param corpus: a Bliss corpus
        :param name: of the stream
        :param speakers: a vocabulary that numbers them; by default those of the whole corpus, in sorted order
        :param encoding: of that vocabulary
        :param options: those of :class:`DumpHDFJob`
        """
        super().__init__(BlissSpeakerSource(corpus, name=name, speakers=speakers, encoding=encoding), **options)
        self.out_speakers = self.output_path("speakers.json")

    def report(self) -> None:
        super().report()
        with HDFReader(self.out_hdf_files[0]) as reader:
            (stream,) = reader.streams.values()
        table = {speaker: number for number, speaker in enumerate(stream.labels or ()) if speaker}
        write_text(self.out_speakers.get_path(), [json.dumps(table, indent=0, ensure_ascii=False), "\n"])
