"""Audio, alignment, text and speaker in one dump, joined by tag; and the same inputs from a job each."""

import i6_hdf_recipes as hdf

from .common import register, sample


def py():
    corpus, words = sample("speech/corpus.xml"), sample("speech/words.txt")
    sources = [
        hdf.BlissAudioSource(corpus),
        hdf.RasrAlignmentSource(
            sample("rasr/corpus/alignment.cache.bundle"), sample("rasr/corpus/state-tying.monophone")
        ),
        hdf.BlissWordSource(corpus, words),
        hdf.BlissSpeakerSource(corpus),
    ]
    samples_per_frame = hdf.LengthMatch("audio", reference="classes", factor=80, tolerance=200, fix="pad")
    register("joined", hdf.DumpNextGenHDFJob(sources, match_lengths=samples_per_frame))

    register("joined/audio", hdf.BlissAudioDumpHDFJob(corpus, dtype="float32", sample_rate=16000))
    register("joined/words", hdf.BlissWordDumpHDFJob(corpus, words))
    register("joined/phonemes", hdf.BlissPhonemeDumpHDFJob(corpus, sample("rasr/corpus/lexicon.xml")))
    register("joined/speakers", hdf.BlissSpeakerDumpHDFJob(corpus))
    register("joined/embeddings", hdf.ArrayDumpHDFJob(sample("speech/embeddings.npz"), "embedding"))
