"""Dumps the CTM file that i6_core's jobs make of a corpus's transcriptions."""

from config.graph_tools import result, sample
from i6_core.corpus.convert import CorpusToTextDictJob
from i6_core.returnn.search import SearchWordsToCTMJob
from sisyphus import tk

from i6_hdf_recipes import CtmSource, DumpHDFJob

corpus = sample("speech/corpus.xml")
ctm = SearchWordsToCTMJob(CorpusToTextDictJob(corpus).out_dictionary, corpus).out_ctm_file
job = DumpHDFJob(CtmSource(ctm, corpus, sample("speech/words.txt"), frame_shift=0.01), num_shards=2)
tk.register_output("dump", job.out_hdf_files[0])
result({"ctm": ctm, "files": job.out_hdf_files})
