"""What i6_core's jobs make of a corpus and of an n-best list, and a dump job on both kinds of file."""

import os

from config.graph_tools import own_file, result, sample
from i6_core.corpus.convert import CorpusToTextDictJob
from i6_core.returnn.search import (
    SearchBPEtoWordsJob,
    SearchTakeBestJob,
    SearchWordsDummyTimesToCTMJob,
    SearchWordsToCTMJob,
)
from sisyphus import tk

from i6_hdf_recipes import CtmSource, DumpHDFJob, SearchOutputSource


def made_by(job, output):
    """Run a job in this process, since a worker takes a second to start."""
    path = getattr(job, output).get_path()
    os.makedirs(os.path.dirname(path), exist_ok=True)
    job.run()
    return tk.Path(path)


corpus, words = sample("speech/corpus.xml"), sample("speech/words.txt")
texts = made_by(CorpusToTextDictJob(corpus, gzip=True), "out_dictionary")
n_best = made_by(SearchBPEtoWordsJob(own_file("input"), output_gzip=True), "out_word_search_results")
ctm = made_by(SearchWordsToCTMJob(texts, corpus), "out_ctm_file")
job = DumpHDFJob([CtmSource(ctm, corpus, words, frame_shift=0.01), SearchOutputSource(texts, words)], layout="flat")
tk.register_output("dump", job.out_hdf_files[0])
result(
    {
        "n_best": n_best,
        "best": made_by(SearchTakeBestJob(n_best), "out_best_search_results"),
        "ctm": ctm,
        "dummy_ctm": made_by(SearchWordsDummyTimesToCTMJob(texts, seg_length_time=10.0), "out_ctm_file"),
        "dump": job.out_hdf_files[0],
    }
)
