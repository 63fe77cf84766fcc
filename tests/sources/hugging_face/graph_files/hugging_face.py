"""Dumps a folder of Arrow files in the order of a list."""

from config.graph_tools import own_file, result
from sisyphus import tk

from i6_hdf_recipes import DumpHDFJob, HuggingFaceSource

job = DumpHDFJob(HuggingFaceSource(own_file("corpus")), segments=own_file("list"))
tk.register_output("dump", job.out_hdf_files[0])
result(job.out_hdf_files)
