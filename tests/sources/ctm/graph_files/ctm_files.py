"""Dumps the CTM files that i6_core's jobs make of a corpus's transcriptions."""

from config.graph_tools import result, sample
from i6_core.corpus.convert import CorpusToTextDictJob
from i6_core.returnn.search import SearchWordsDummyTimesToCTMJob, SearchWordsToCTMJob
from sisyphus import tk

from i6_hdf_recipes import CtmSource, DumpHDFJob

corpus = sample("speech/corpus.xml")
texts = CorpusToTextDictJob(corpus).out_dictionary
ctm = SearchWordsToCTMJob(texts, corpus).out_ctm_file
job = DumpHDFJob(CtmSource(ctm, corpus, sample("speech/words.txt"), frame_shift=0.01), num_shards=2)
tk.register_output("dump", job.out_hdf_files[0])
dummy_ctm = SearchWordsDummyTimesToCTMJob(texts, seg_length_time=10.0).out_ctm_file
invented = DumpHDFJob(CtmSource(dummy_ctm, corpus, sample("speech/words.txt")))
tk.register_output("invented", invented.out_hdf_files[0])
result({"ctm": ctm, "files": job.out_hdf_files, "invented": invented.out_hdf_files})
