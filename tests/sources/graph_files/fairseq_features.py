"""Dumps fairseq's features, with the tags of the manifest beside them, and joins them with their cluster ids."""

from config.graph_tools import own_file, result
from sisyphus import tk

from i6_hdf_recipes import ArraySource, DumpHDFJob, Numbers, TextSource

features = ArraySource(own_file("a.npy"), "x", lengths=own_file("a.lengths"))
clusters = TextSource(Numbers("ids", own_file("a.km"), "sequence", num_classes=5), tags=own_file("a.tsv"))
job = DumpHDFJob([features, clusters], num_shards=2)
tk.register_output("dump", job.out_hdf_files[0])
result(job.out_hdf_files)
