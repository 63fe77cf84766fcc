"""The second shard meets a limit on the size of files, unless the file "freed" exists."""

import os
import resource

import numpy as np
from config.graph_tools import SETUP, result
from sisyphus import tk

from i6_hdf_recipes import DenseStream, DumpNextGenHDFJob, Source


class Growing(Source):
    def streams(self):
        return [DenseStream("x", 1)]

    def tags(self):
        return "ab"

    def read(self, tags):
        if tags == ["b"] and not os.path.exists(f"{SETUP}/freed"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        yield {"x": np.full((100_000, 1), ord(tags[0]))}


def py():
    job = DumpNextGenHDFJob(Growing(), num_shards=2, parallel=1)
    tk.register_output("report", job.out_report)
    result(job.out_hdf_files)
