"""Dumps what i6_core's jobs make of a corpus and of an n-best list."""

from config.graph_tools import SETUP, result, sample
from i6_core.corpus.convert import CorpusToTextDictJob
from i6_core.returnn.search import SearchBPEtoWordsJob, SearchTakeBestJob
from sisyphus import tk

from i6_hdf_recipes import DumpHDFJob, SearchOutputSource

n_best = SearchBPEtoWordsJob(tk.Path(f"{SETUP}/input"), output_gzip=True).out_word_search_results
files = {
    "corpus": CorpusToTextDictJob(sample("speech/corpus.xml"), gzip=True).out_dictionary,
    "n_best": n_best,
    "best": SearchTakeBestJob(n_best).out_best_search_results,
}
jobs = {name: DumpHDFJob(SearchOutputSource(file, sample("speech/words.txt"))) for name, file in files.items()}
for name, job in jobs.items():
    tk.register_output(name, job.out_hdf_files[0])
result({name: job.out_hdf_files for name, job in jobs.items()})
