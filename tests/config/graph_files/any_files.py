"""Configs from HDFData: of a dump, of other writers' files, and of both."""

import os

from config.graph_tools import ALIGNMENTS, CART, FEATURES, NumberJob, own_file, result, sample, write_configs
from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2

from i6_hdf_recipes import HDFData, RasrDumpNextGenHDFJob, meta_dataset, meta_extern_data

job = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART)
added = RasrDumpNextGenHDFJob({"monophones": ALIGNMENTS}, state_tying=sample("rasr/corpus/state-tying.monophone"))
twin = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART, num_shards=1, layout="flat")
dump, files = HDFData(job), HDFData(job.out_hdf_files)
features = dump.select("features")
foreign = HDFData([own_file("a.hdf"), own_file("b.hdf")], dims={"data": NumberJob(19).out_number})
joined = features.join(foreign.rename({"data": "classes"}))
first_half, second_half = HDFData(own_file("a.hdf")), HDFData(own_file("b.hdf"))
same_time = {"same_time": [["features", "classes"]]}


def entries(data, reader="fast", order=None, **options):
    return {"train": data.dataset(reader, **order or {}), "extern_data": data.extern_data(reader, **options)}


configs = {
    "fast": entries(joined, **same_time),
    "hdf": entries(joined, "hdf", **same_time),
    "separate": entries(joined),
    "dump": entries(dump),
    "dump_renamed": entries(dump.rename({"features": "classes", "classes": "features"})),
    "dump_not_inferred": entries(dump, infer_same_time=False),
    "dump_and_foreign": entries(dump.join(foreign)),
    "chained": entries(dump.join(foreign).select("features", "classes", "data"), same_time=[["classes", "data"]]),
    "job": {"train": job.dataset(), "extern_data": job.extern_data()},
    "job_extended": {
        "extern_data": {name: {**entry, "available_for_inference": True} for name, entry in job.extern_data().items()}
    },
    "two_jobs": {"extern_data": dict(zip("abc", [*job.extern_data().values(), twin.extern_data()["classes"]]))},
    "meta": {"extern_data": meta_extern_data([job, added])},
    "files": entries(files),
    "files_chosen": entries(files.select("features", "classes")),
    "files_not_inferred": entries(files, infer_same_time=False),
    "files_of_two_dumps": entries(HDFData([*job.out_hdf_files, own_file("unchecked.hdf")])),
    "folder": {**entries(HDFData(os.path.dirname(job.out_report.get_path()))), "wait_for": job.out_report},
    "nextgen": entries(features.join(HDFData(added).rename({"monophones": "classes"})), "nextgen", **same_time),
    "only_joined": entries(features.join(foreign).select("data"), order={"seq_ordering": "sorted"}),
    "only_joined_hdf": entries(features.join(foreign).select("data"), "hdf"),
    "nested": entries(dump.join(HDFData(added)).select("features").join(foreign.rename({"data": "classes"}))),
    "chosen_later": entries(
        dump.join(HDFData(added)).select("features", "monophones").rename({"monophones": "classes"})
    ),
    "declared_dim": entries(HDFData(job.out_hdf_files, dims={"classes": 57, "features": 16})),
    "samples": entries(HDFData(own_file("a.hdf"), dims={"data": None})),
    "fewer": {"train": features.join(first_half).dataset()},
    "fewer_hdf": {"train": features.join(first_half).dataset("hdf")},
    "other_tags_hdf": {"train": first_half.join(second_half.rename({"data": "x"})).dataset("hdf")},
}
for reader in ("fast", "hdf", "nextgen"):
    both = dump.join(HDFData(added))
    configs[f"batching_{reader}"] = {"train": both.dataset(reader), "batching": "random"}
    configs[f"options_{reader}"] = {
        "train": both.dataset(reader, seq_ordering="sorted", partition_epoch=2, chunking="10:10"),
        "batching": "random",
    }
for reader in ("fast", "hdf"):
    configs[f"batching_meta_{reader}"] = {"train": meta_dataset([job, added], reader), "batching": "random"}
configs["batching_job"] = {"train": job.dataset(), "batching": "random"}
configs["stock_meta"] = {"train": meta_dataset([job, added], "hdf", seq_ordering="random")}

configs = {name: ReturnnConfig(config) for name, config in configs.items()}
configs["v2"] = ReturnnConfigV2(entries(joined, **same_time))
configs["dump_v2"] = ReturnnConfigV2(entries(dump))
configs["job_v2"] = ReturnnConfigV2({"extern_data": job.extern_data()})
configs["job_same_time"] = ReturnnConfig({"extern_data": job.extern_data(**same_time)})
result(write_configs(configs))
