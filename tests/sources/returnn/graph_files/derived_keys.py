"""Takes the derived keys of the test's speech.hdf as the input of each of its configs, and of a dataset's dump."""

import json

import mine
from config.graph_tools import message_of, own_file, result

from i6_hdf_recipes import DenseStream, HDFData, ReturnnDatasetSource, ReturnnForwardSource, SpeedPerturbation, dump_hdf

audio = {"features": "raw", "peak_normalization": False}
data = (
    HDFData([own_file("speech.hdf")])
    .derive("samples", "audio", audio=audio)
    .derive("perturbed", "audio", audio={**audio, "pre_process": SpeedPerturbation((0.5, 2.0))})
    .derive("labels", "text", vocab={"vocab_file": own_file("vocab"), "unknown_label": None})
    .derive("delayed", "labels", delay="c")
    .derive("pairs", "samples", function=mine.pairs, stream=DenseStream("pairs", 2))
    .select("samples", "perturbed", "labels", "delayed", "pairs", "text")
)
with open("passes.json") as file:
    for name, (num_shards, options) in json.load(file).items():
        source = ReturnnForwardSource(dataset=data.dataset(partition_epoch=2), device="cpu", **options)
        dump_hdf(source, name, num_shards=num_shards, layout="flat")
dump_hdf(ReturnnDatasetSource(data.dataset(), streams=["pairs", "text"]), "dataset", layout="flat")
result(message_of(lambda: dump_hdf(ReturnnDatasetSource(data.dataset(distribute=True)), "distributed")))
