"""The hashes of config entries. Release 1.0 ran this file to give released_entries/entries.json."""

from config.graph_tools import result, sample
from sisyphus.tools import sis_hash

import i6_hdf_recipes as hdf

P, Q = sample("p"), sample("q")
rasr = hdf.RasrDumpNextGenHDFJob(alignments=P, features=Q, state_tying=Q)
speakers, unnamed, other = hdf.BlissSpeakerDumpHDFJob(P), hdf.ConvertHDFJob(P), hdf.ConvertHDFJob(Q)

entries = {
    "options": rasr.dataset(seq_ordering="random", sort_by="features"),
    "input_stream_name": rasr.dataset(input_stream_name="features"),
    "item": unnamed.extern_data()["x"]["dim"] + 1,
    "item of an item": rasr.extern_data()["features"]["shape"][1],
    "class": hdf.dataset_class("SmsWsjMixtureEarlyDataset"),
}
for name, job in {"rasr": rasr, "unnamed": unnamed}.items():
    for streams in (["features"], ["features", "classes"]):
        entries[f"dataset {name} {streams}"] = job.dataset(streams=streams)
        entries[f"extern_data {name} {streams}"] = job.extern_data("hdf", streams=streams)
groups = {"named": [rasr, speakers], "mixed": [rasr, unnamed], "unnamed": [unnamed, other], "single": [unnamed]}
for name, jobs in groups.items():
    for streams in (None, ["speaker"], ["speaker", "classes"]):
        entries[f"meta {name} {streams}"] = [
            hdf.meta_dataset(jobs, streams=streams),
            hdf.meta_dataset(jobs, "hdf", streams=streams, seq_ordering="random"),
            hdf.meta_extern_data(jobs, streams=streams),
        ]
result({name: sis_hash(value) for name, value in entries.items()})
