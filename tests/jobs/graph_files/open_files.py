"""Dumps how many files below a folder node-disk/ the worker has open."""

import os

from config.graph_tools import result
from sisyphus import tk

from i6_hdf_recipes import DumpNextGenHDFJob, ScalarStream, Source


class Looking(Source):
    def streams(self):
        return [ScalarStream("open_in_local", "int32")]

    def tags(self):
        return "a"

    def read(self, tags):
        targets = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
        yield {"open_in_local": sum("/node-disk/" in target for target in targets)}


def py():
    job = DumpNextGenHDFJob(Looking())
    tk.register_output("report", job.out_report)
    result(job.out_hdf_files)
