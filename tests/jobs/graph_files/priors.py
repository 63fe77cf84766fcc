"""The three jobs that count or average priors. The posteriors come from a source that asks for a GPU."""

import os

from config.graph_tools import SETUP, result
from sisyphus import tk

from i6_hdf_recipes import ContextPriorsJob, HDFSource, LabelPriorsJob, PosteriorPriorsJob


class GpuSource(HDFSource):
    def write_task_rqmt(self):
        return {"gpu": 1}


file = tk.Path(os.path.join(SETUP, "a.hdf"), hash_overwrite="a.hdf")
labels = LabelPriorsJob(file, "l")
outputs = {
    "labels.txt": labels.out_prior_txt_file,
    "labels.png": labels.out_prior_png_file,
    "right.txt": ContextPriorsJob(file, ["l", "c", "r"]).out_right_txt_file,
    "posteriors.txt": PosteriorPriorsJob(HDFSource(file), "p").out_prior_txt_file,
}
for name, path in outputs.items():
    tk.register_output(name, path)
result([task._rqmt.get("gpu", 0) for files in (file, GpuSource(file)) for task in PosteriorPriorsJob(files).tasks()])
