"""Dumps a dataset with a function from the test's recipe/mine, in the test's other Python, as a task does."""

import os

import mine
from config.graph_tools import result

from i6_hdf_recipes import HDFReader, ReturnnDatasetSource, dump_hdf

os.chdir("work")
generated = {"class": "Task12AXDataset", "num_seqs": 2}
dataset = {"class": "PostprocessingDataset", "dataset": generated, "map_seq": mine.same}
source = ReturnnDatasetSource(dataset, returnn_python_exe="start")
result(list(dict(HDFReader(dump_hdf(source, "out", layout="flat").files))))
