"""Dumps the corpus.zip of the setup folder in two tasks, and then that dump through its config entry."""

import os

import numpy as np
from config.graph_tools import result
from sisyphus import tk

from i6_hdf_recipes import DumpHDFJob, DumpNextGenHDFJob, HDFData, ReturnnDatasetSource

DATASET = {
    "class": "OggZipDataset",
    "path": tk.Path(os.path.abspath("corpus.zip")),
    "audio": {"features": "raw"},
    "targets": None,
    "seq_ordering": "random",
}


def job_with(**options):
    options.setdefault("dtypes", {"data": "float16"})
    source = ReturnnDatasetSource(DATASET, streams=["data"], rename_streams={"data": "samples"}, **options)
    return DumpNextGenHDFJob(source, num_shards=2)


job = job_with()
tk.register_output("report", job.out_report)
others = {
    "dtype spelling": job_with(dtypes={"data": np.float16}),
    "defaults": job_with(on_repeated="error", split=None, returnn_root=None, returnn_python_exe=None),
    "returnn_root": job_with(returnn_root=tk.Path("/opt/returnn")),
    "split": job_with(split=False),
}
same_ids = {name: job.job_id() == other.job_id() for name, other in others.items()}

# RETURNN's own MetaDataset cannot have a NextGenHDFDataset as its control dataset.
entry = HDFData(job).rename({"samples": "audio"}).dataset(reader="nextgen")
second = DumpHDFJob(ReturnnDatasetSource(entry))
tk.register_output("second", second.out_report)
result({"files": job.out_hdf_files, "from_a_config_entry": second.out_hdf_files, "same_ids": same_ids})
