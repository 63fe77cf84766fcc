"""A dump and a job on its outputs. The result tells where the package was found."""

from config.graph_tools import ALIGNMENTS, CART, FEATURES, result
from sisyphus import tk
from sisyphus.tools import sis_hash

import i6_hdf_recipes
from i6_hdf_recipes import HDFData, LabelPriorsJob, RasrDumpNextGenHDFJob

job = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART)
priors = LabelPriorsJob(job.out_hdf_files)
tk.register_output("prior.xml", priors.out_prior)
hashes = [job.job_id(), priors.job_id(), sis_hash([HDFData(job).dataset(), HDFData(job).extern_data()])]
result({"package": i6_hdf_recipes.__file__, "hashes": hashes, "files": job.out_hdf_files})
