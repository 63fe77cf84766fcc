"""A forward pass in two shards. The test has written the files that it reads."""

from config.graph_tools import SETUP, result
from sisyphus import tk

from i6_hdf_recipes import DumpHDFJob, ReturnnForwardSource

dataset = {"class": "FastHDFDataset", "files": [tk.Path(f"{SETUP}/features.hdf")]}
config, checkpoint = tk.Path(f"{SETUP}/model.config"), tk.Path(f"{SETUP}/model.pt")
job = DumpHDFJob(ReturnnForwardSource(config, dataset, checkpoint=checkpoint, device="cpu"), num_shards=2)
job.rqmt["cpu"] = 2
tk.register_output("report", job.out_report)
result(job.out_hdf_files)
