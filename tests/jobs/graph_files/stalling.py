"""Notes each read in the file "reads", and hangs in the second shard unless the file "go" exists."""

import os
import time

from config.graph_tools import SETUP, result
from sisyphus import tk

from i6_hdf_recipes import DenseStream, DumpNextGenHDFJob, Source


class Stalling(Source):
    def streams(self):
        return [DenseStream("x", 1)]

    def tags(self):
        return "abc"

    def read(self, tags):
        with open(f"{SETUP}/reads", "a") as file:
            file.write(tags[0])
        if tags == ["b"] and not os.path.exists(f"{SETUP}/go"):
            time.sleep(600)
        yield {"x": [[ord(tags[0])]]}


def py():
    job = DumpNextGenHDFJob(Stalling(), num_shards=3, parallel=1)
    tk.register_output("report", job.out_report)
    result(job.out_hdf_files)
