"""Sets up a job of many sources in four shards, without running it. Release 1.0 can build it too."""

import os

from config.graph_tools import ALIGNMENTS, CART, FEATURES, SETUP, result, sample
from sisyphus import tk

import i6_hdf_recipes as hdf


def copy_of_classes(tag, data):
    return {"copy": data["classes"]}


def build():
    corpus = sample("speech/corpus.xml")
    alignment = hdf.RasrAlignmentSource(ALIGNMENTS, CART)
    words = hdf.Tokens("text", tk.Path(f"{SETUP}/text"), tk.Path(f"{SETUP}/vocab"))
    sources = [
        alignment,
        hdf.RasrFeatureSource(FEATURES),
        hdf.FactoredHybridSource(ALIGNMENTS, sample("rasr/corpus/lexicon.xml"), "none"),
        hdf.TransformedSource(alignment, copy_of_classes, hdf.SparseStream("copy", 100)),
        hdf.BlissAudioSource(corpus),
        hdf.BlissWordSource(corpus, sample("speech/words.txt")),
        hdf.BlissSpeakerSource(corpus),
        hdf.ArraySource(sample("speech/embeddings.npz"), "embedding"),
        hdf.TextSource(words, tags=sample("rasr/corpus/segments")),
        hdf.HDFSource(tk.Path(f"{SETUP}/a.hdf")),
    ]
    parallel = int(os.environ.get("PARALLEL", 4))
    return hdf.DumpHDFJob(sources, num_shards=4, match_lengths=hdf.LengthMatch("copy", "classes"), parallel=parallel)


def set_up():
    job = build()
    job._sis_setup_directory()
    result({"folder": job._sis_path(), "write_tasks": len(job._sis_tasks()[1].task_ids())})
