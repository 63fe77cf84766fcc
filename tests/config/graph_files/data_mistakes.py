"""Mistakes with HDFData. Those in the second half show only when the files are read."""

import inspect

from config.graph_tools import ALIGNMENTS, CART, FEATURES, message_of, own_file, result
from returnn.datasets import Dataset, distrib_files, hdf

from i6_hdf_recipes import ConvertHDFJob, HDFData, RasrDumpNextGenHDFJob
from i6_hdf_recipes.datasets import FastHDFDataset

job = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART)
dump, A, B = HDFData(job), own_file("a.hdf"), own_file("b.hdf")
undeclared, declared = HDFData(A), HDFData(B)
joined = declared.join(HDFData(A, dims={"data": 5})).select("data", "features")
for kind in (Dataset, FastHDFDataset, hdf.HDFDataset, hdf.NextGenHDFDataset, distrib_files.DistributeFilesDataset):
    dump.dataset(**dict.fromkeys(inspect.signature(kind).parameters))  # No real option is taken for a typo.

for ordering in ("sorted", "sorted_reverse", "random_sample:3", "sort_bin_shuffle_x2:.5", "default_every_n:2"):
    dump.dataset(seq_ordering=ordering)

mistakes = {
    "typo": lambda: dump.dataset(distributed=True),
    "typo for a job": lambda: job.dataset("hdf", partition_epochs=2),
    "typo in the ordering": lambda: dump.dataset(seq_ordering="laplce:.1000"),
    "no files": lambda: HDFData([]),
    "list of jobs": lambda: HDFData([job, job]),
    "dims of a dump": lambda: HDFData(job, dims={"classes": 3}),
    "no streams": dump.select,
    "select": lambda: dump.select("clases"),
    "select twice": lambda: undeclared.select("x").select("y"),
    "select an old name": lambda: dump.rename({"classes": "x"}).select("classes"),
    "rename": lambda: dump.rename({"data": "x"}),
    "rename to a taken name": lambda: dump.rename({"classes": "features"}),
    "rename by a list": lambda: dump.rename(["x"]),
    "join a job": lambda: dump.join(job),
    "join a taken name": lambda: dump.join(undeclared, dump.select("classes")),
    "reader": lambda: dump.dataset("HDFDataset"),
    "layout": lambda: dump.join(HDFData(ConvertHDFJob(A))).extern_data("nextgen"),
    "restore_shapes": lambda: HDFData(A, restore_shapes=True).dataset("hdf"),
    "same_time without groups": lambda: dump.extern_data(same_time=["features", "classes"]),
    "same_time of one": lambda: dump.extern_data(same_time=[["features"], ["classes"]]),
    "same_time": lambda: dump.extern_data(same_time=[["features", "data"]]),
    "missing file": HDFData(own_file("c.hdf")).extern_data().get,
    "undeclared": undeclared.extern_data().get,
    "dims of no stream": HDFData(A, dims={"classes": 3}).extern_data().get,
    "dims of 0": HDFData(A, dims={"data": 0}).extern_data().get,
    "dims too small": HDFData(B, dims={"classes": 4}).extern_data().get,
    "dims of floats": HDFData(B, dims={"features": 3}).extern_data().get,
    "late rename": declared.rename({"data": "x"}).dataset()["rename_streams"].get,
    "late select": declared.join(undeclared).select("x").dataset()["streams"].get,
    "late clash": declared.join(declared).dataset()["sort_by"].get,
    "late key": declared.extern_data()["x"].get,
    "late layout": declared.extern_data("nextgen").get,
    "late same_time": declared.extern_data(same_time=[["features", "x"]]).get,
    "unequal lengths": HDFData(own_file("uneven.hdf")).extern_data(same_time=[["features", "classes"]]).get,
    "unequal lengths in a join": joined.extern_data(same_time=[["features", "data"]])["data"]["dim_tags"].get,
    "same_time of a scalar": declared.extern_data(same_time=[["features", "weight"]]).get,
}
result({case: message_of(mistake) for case, mistake in mistakes.items()})
