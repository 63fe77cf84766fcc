"""Sets up a job of many sources in four shards, without running it."""

import contextlib
import os

from config.graph_tools import ALIGNMENTS, CART, FEATURES, SETUP, result, sample
from sisyphus import tk

import i6_hdf_recipes as hdf


def copy_of_classes(tag, data):
    return {"copy": data["classes"]}


class Lines(hdf.Source):
    def __init__(self, path):
        self.path = path

    def tags(self):
        with open(f"{SETUP}/scans", "a") as file:
            file.write("x")
        with open(hdf.path_of(self.path)) as file:
            return {line.strip(): {"line": number} for number, line in enumerate(file)}

    def streams(self):
        return [hdf.ScalarStream(name, "int32") for name in ("line", "threads", "open_on_node")]

    def read(self, tags):
        on_node = 0
        for name in os.listdir("/proc/self/fd"):
            with contextlib.suppress(FileNotFoundError):  # Sisyphus's logging thread opens and closes files meanwhile.
                on_node += "/node-disk/" in os.readlink(f"/proc/self/fd/{name}")
        for place in tags.values():
            yield {**place, "threads": int(os.environ["OMP_NUM_THREADS"]), "open_on_node": on_node}


def build():
    corpus = sample("speech/corpus.xml")
    alignment = hdf.RasrAlignmentSource(ALIGNMENTS, CART)
    words = hdf.Tokens("text", tk.Path(f"{SETUP}/text.gz"), tk.Path(f"{SETUP}/vocab"))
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
        Lines(sample("rasr/corpus/segments")),
    ]
    parallel = int(os.environ.get("PARALLEL", 4))
    return hdf.DumpHDFJob(sources, num_shards=4, match_lengths=hdf.LengthMatch("copy", "classes"), parallel=parallel)


def set_up():
    job = build()
    job.rqmt["cpu"] = 3
    job._sis_setup_directory()
    result({"folder": job._sis_path(), "write_tasks": len(job._sis_tasks()[1].task_ids())})
