"""Configs for every reader, from jobs that convert a file with every kind of stream."""

import os
from pathlib import Path

from config.graph_tools import SETUP, own_file, result
from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2

from i6_hdf_recipes import ConvertHDFJob, meta_dataset, meta_extern_data

path = own_file("a.hdf")
job = ConvertHDFJob(path, layout="nextgen")  # Its streams are known only after the run.
other = ConvertHDFJob(path, streams=["weight"], rename_streams={"weight": "other"})
renamed = ConvertHDFJob(path, streams=["speaker", "classes"], rename_streams={"speaker": "a"})


def meta(jobs, *args, **options):
    return meta_dataset(jobs, *args, **options), meta_extern_data(jobs, *args, **options)


entries = {
    **{reader: (job.dataset(reader), job.extern_data(reader)) for reader in ("fast", "hdf", "nextgen")},
    "chosen": (job.dataset(streams=["vector"]), job.extern_data(streams=["vector"])),
    "chosen_hdf": (job.dataset("hdf", streams=["weight"]), job.extern_data("hdf", streams=["weight"])),
    "sorted": (renamed.dataset(seq_ordering="sorted_reverse"), renamed.extern_data()),
    "meta": meta([job, other]),
    "some": meta([job, other], streams=["other", "audio"]),
    "known": meta([renamed, other], streams=["other", "classes"]),
    "none_of_first": meta([job, other], streams=["other"]),
    "none_of_known_first": meta([renamed, other], "hdf", streams=["other"]),
}
for dump in (job, other, renamed):  # A manager would start a Python for each task, as it does for any_files.py.
    dump._sis_setup_directory()
    os.chdir(dump._sis_path("work", abspath=True))
    dump.plan()
    dump.write(0)
    dump.report()
    os.chdir(SETUP)
    Path(dump._sis_path("finished")).touch()
configs = {}
for name, (train, extern_data) in entries.items():
    config_class = ReturnnConfigV2 if name in ("hdf", "meta") else ReturnnConfig
    classes = job.extern_data()["classes"]["dim"] + 1
    configs[name] = os.path.abspath(f"{name}.config")
    config_class({"train": train, "extern_data": extern_data, "classes": classes}, black_formatting=False).write(
        configs[name]
    )
result(configs)
