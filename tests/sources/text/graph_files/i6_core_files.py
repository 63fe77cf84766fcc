"""What i6_core's jobs make of a corpus and of an n-best list, and a dump job on each kind of file."""

from config.graph_tools import SETUP, result, sample
from i6_core.corpus.convert import CorpusToTextDictJob
from i6_core.returnn.search import (
    SearchBPEtoWordsJob,
    SearchTakeBestJob,
    SearchWordsDummyTimesToCTMJob,
    SearchWordsToCTMJob,
)
from sisyphus import tk

from i6_hdf_recipes import CtmSource, DumpHDFJob, SearchOutputSource

corpus, words = sample("speech/corpus.xml"), sample("speech/words.txt")
texts = CorpusToTextDictJob(corpus, gzip=True).out_dictionary
n_best = SearchBPEtoWordsJob(tk.Path(f"{SETUP}/input"), output_gzip=True).out_word_search_results
ctm = SearchWordsToCTMJob(texts, corpus).out_ctm_file
files = {
    "texts": texts,
    "best": SearchTakeBestJob(n_best).out_best_search_results,
    "ctm": ctm,
    "dummy_ctm": SearchWordsDummyTimesToCTMJob(texts, seg_length_time=10.0).out_ctm_file,
    "n_best_dump": DumpHDFJob(SearchOutputSource(n_best, words)).out_hdf_files[0],
    "ctm_dump": DumpHDFJob(CtmSource(ctm, corpus, words, frame_shift=0.01)).out_hdf_files[0],
}
for name, file in files.items():
    tk.register_output(name, file)
result(files)
