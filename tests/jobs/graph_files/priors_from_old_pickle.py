"""Runs a LabelPriorsJob that has only the attributes which release 1.0 has pickled."""

import os

from config.graph_tools import SETUP, result
from sisyphus import tk

from i6_hdf_recipes import LabelPriorsJob

job = LabelPriorsJob(tk.Path(os.path.join(SETUP, "a.hdf"), hash_overwrite="a.hdf"), "l")
del job.out_prior_txt_file, job.out_prior_png_file, job.out_prior_xml_file
job.run()
result(sorted(os.listdir(os.path.dirname(job.out_prior.get_path()))))
