"""Groups of entries: within a group they mean the same, and between groups they do not."""

import copy

from config.graph_tools import result, sample
from sisyphus import tk
from sisyphus.tools import extract_paths, sis_hash

from i6_hdf_recipes import ConvertHDFJob, HDFData, RasrDumpNextGenHDFJob

P, Q, R = sample("p"), sample("q"), sample("r")
job, unnamed = RasrDumpNextGenHDFJob(P, Q, state_tying=R), ConvertHDFJob(P)
dump, p, q, r = HDFData(job), HDFData(P), HDFData(Q), HDFData(R)
moved = HDFData(tk.Path("/elsewhere", hash_overwrite="p"))
before = sis_hash(dump), sis_hash(p)

groups = [
    [dump.dataset(), job.dataset(), copy.deepcopy(dump).rename({}).join().dataset()],
    [dump.dataset("hdf"), job.dataset("hdf")],
    [dump.select("features", "classes").dataset(), job.dataset(streams=["classes", "features"])],
    [dump.select("features").dataset(), dump.select(["classes", "features"]).select("features").dataset()],
    [dump.rename({"features": "data"}).dataset()],
    [job.extern_data(), dump.extern_data(infer_same_time=False)],
    [dump.extern_data()],
    [job.extern_data(same_time=[["features", "classes"]]), job.extern_data(same_time=[("classes", "features")])],
    [dump.select("features").extern_data(), job.extern_data(streams=["features"])],
    [unnamed.extern_data(), HDFData(unnamed).extern_data()],
    [unnamed.extern_data(same_time=[["a", "b"]])],
    [unnamed.extern_data(same_time=[["a", "b", "c"]]), unnamed.extern_data(same_time=[["c", "b"], ["a", "b"]])],
    [p.dataset(), HDFData([P]).dataset(), moved.dataset()],
    [HDFData(P, restore_shapes=True).dataset()],
    [p.extern_data(), moved.extern_data()],
    [p.extern_data("hdf")],
    [q.extern_data()],
    [HDFData(P, dims={"data": 3}).extern_data()],
    [HDFData(P, dims={"data": 4}).extern_data()],
    [p.rename({"data": "x"}).extern_data()],
    [p.rename({"data": "y"}).extern_data()],
    [p.join(q, r).dataset(), p.join(q).join(r).dataset(), p.join(q.join(r)).dataset()],
    [p.join(r, q).dataset()],
    [p.join(q).select("a", "b").dataset(), p.join(q).select("b", "a").dataset()],
    [p.join(q).select("a").dataset()],
]
assert (sis_hash(dump), sis_hash(p)) == before
assert {P, Q} <= extract_paths(p.join(q).extern_data())
result([[sis_hash(entry) for entry in group] for group in groups])
