"""The sources and config entries that release 1.2 added."""

import shlex

from config.graph_tools import result, sample
from sisyphus.tools import sis_hash

import i6_hdf_recipes as hdf

P, Q, R = sample("p"), sample("q"), sample("r")
columns = [hdf.Tokens("data", [P, Q], R, end="</s>"), hdf.Strings("text", [P, Q])]
jobs = {
    "zip": hdf.DumpHDFJob(hdf.OggZipSource([P, Q])),
    "bliss": hdf.DumpHDFJob(hdf.BlissTextSource(P)),
    "lm": hdf.DumpHDFJob(hdf.TextSource(columns, skip_empty=True)),
    "hugging face": hdf.DumpHDFJob(hdf.HuggingFaceSource(P, tag_column="id", columns=["audio", "text"])),
}
corpus = hdf.HDFData(jobs["zip"])
audio = {"features": "raw", "preemphasis": 0.97, "pre_process": hdf.SpeedPerturbation()}
speech = (
    corpus.derive("raw_audio", "audio", audio=audio)
    .derive("labels", "text", vocab={"bpe_file": Q, "vocab_file": R, "unknown_label": None})
    .derive("delayed", "labels", delay="<s>")
    .select("raw_audio", "labels", "delayed")
)
lines = hdf.HDFData(jobs["lm"])
changed = lines.derive("data", "data", function=shlex.quote, stream=hdf.StringStream("data"))
both = hdf.HDFData(P).concat(hdf.HDFData(Q))
entries = {
    "SpeedPerturbation": hdf.SpeedPerturbation((0.8, 1.2)),
    "derived": [speech.dataset(partition_epoch=20), speech.extern_data()],
    "function": [changed.dataset(), changed.extern_data()],
    "concat": [both.dataset(), both.extern_data()],
    "distribute": both.dataset(distribute=True, partition_epoch=2),
    "vocab": lines.extern_data(vocab=True),
}
result({**{name: job._sis_id() for name, job in jobs.items()}, **{k: sis_hash(v) for k, v in entries.items()}})
