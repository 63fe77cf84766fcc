"""One job of each class, and config entries, as users of the releases have built them."""

from config.graph_tools import result, sample
from sisyphus.tools import sis_hash

import i6_hdf_recipes as hdf
from i6_hdf_recipes import (
    ArraySource,
    BlissAudioSource,
    BlissPhonemeSource,
    BlissSpeakerSource,
    BlissWordSource,
    DenseStream,
    DumpNextGenHDFJob,
    DurationSource,
    FactoredHybridSource,
    FactoredTokens,
    HDFSource,
    LengthMatch,
    Numbers,
    RasrAlignmentSource,
    RasrDumpNextGenHDFJob,
    RasrFeatureSource,
    ReturnnDatasetSource,
    ScalarStream,
    SegmentAlignmentStream,
    SmsWsjSource,
    SparseStream,
    Subwords,
    TextSource,
    Tokens,
    TransformedSource,
    VectorStream,
)


def relabel(tag, data):
    return data


P, Q = sample("p"), sample("q")
streams = [
    DenseStream("d", (2, 3), "float16"),
    SparseStream("s", labels=["a", "b"]),
    SegmentAlignmentStream("a", 3),
    ScalarStream("c", num_classes=2),
    VectorStream("v", 4),
]
sources = [
    RasrAlignmentSource(P, Q),
    RasrFeatureSource([P, Q], dtype="float16"),
    FactoredHybridSource(P, Q, "boundary"),
    TextSource(Tokens("t", P, Q)),
    BlissAudioSource(P),
    BlissWordSource(P, Q),
    BlissPhonemeSource(P, Q),
    BlissSpeakerSource(P),
    ReturnnDatasetSource({"class": "HDFDataset", "files": [P]}),
    ArraySource(P, "e"),
    SmsWsjSource("train", P),
    DurationSource(HDFSource(P)),
    TransformedSource(HDFSource(P), relabel, streams),
]
columns = [FactoredTokens(["a", "b"], P, [P, Q]), Numbers("n", P), Subwords("s", P, {"bpe_file": Q})]
rasr = RasrDumpNextGenHDFJob(alignments=P, features=[P, Q], state_tying=Q, allophones=P)
unnamed = hdf.ConvertHDFJob([P, Q], rename_tags={"a": "b"}, layout="nextgen")
jobs = [
    rasr,
    unnamed,
    DumpNextGenHDFJob(sources),
    hdf.DumpHDFJob(
        sources[0],
        segments=[P, Q],
        compression="gzip",
        on_missing="exclude",
        match_lengths=LengthMatch("a", "b", factor=1 / 3, tolerance=1, fix="pad"),
    ),
    hdf.FactoredHybridDumpNextGenHDFJob(P, Q, "word-end", center_phoneme=True),
    hdf.TextDumpHDFJob(columns),
    hdf.BlissAudioDumpHDFJob(P, sample_rate=16000),
    hdf.BlissWordDumpHDFJob(P, Q),
    hdf.BlissPhonemeDumpHDFJob(P, Q),
    hdf.BlissSpeakerDumpHDFJob(P),
    hdf.DurationDumpHDFJob(P),
    hdf.ReturnnDatasetDumpHDFJob({"class": "HDFDataset", "files": [P]}),
    hdf.ArrayDumpHDFJob(P, "e"),
    hdf.SmsWsjDumpHDFJob("train", P, pad_label=4),
    hdf.MeanVarianceJob(rasr.out_hdf_files),
    hdf.LabelPriorsJob(P, floor=1e-5),
    hdf.ContextPriorsJob(P),
    hdf.PosteriorPriorsJob(P, log_input=True),
]

# Since release 1.1.
forward = hdf.ReturnnForwardSource(
    P, {"class": "HDFDataset", "files": [Q]}, checkpoint=Q, returnn_root=P, streams=["x"]
)
newer_streams = [
    DenseStream("attention", (None,)),
    SparseStream("n_best", 5, shape=(None,)),
    DenseStream("audio", 1, "int16", sample_rate=8000),
    hdf.EncodedAudioStream("encoded", codec="ogg", sample_rate=8000),
]
newer_sources = [
    hdf.SearchOutputSource(P, hdf.TextFile(Q, "latin2")),
    hdf.CtmSource(P, Q, P, frame_shift=0.01),
    hdf.BlissSubwordSource(P, {"bpe_file": Q}),
    TransformedSource(HDFSource(P, on_repeated="first"), relabel, newer_streams),
]
jobs += [
    hdf.DumpHDFJob(forward, num_shards=2),
    hdf.DumpHDFJob(newer_sources, match_lengths=LengthMatch("a", "b", write_reference=False)),
    hdf.BlissAudioDumpHDFJob(P, channel="mix", codec="flac", on_unreadable="exclude"),
    hdf.ArrayDumpHDFJob(P, "e", tags=Q, lengths=P, encoding="latin2", layout="nextgen-h5py2"),
    hdf.ReturnnDatasetDumpHDFJob({"class": "X"}, dtypes={"data": "float16"}, split=True, returnn_python_exe=P),
    hdf.NetworkPriorsJob(P, "features", relabel, {"checkpoint": Q}),
    hdf.PosteriorPriorsJob(forward, "x"),
]
joined = hdf.HDFData(rasr).select("features").join(hdf.HDFData([P]).rename({"data": "classes"}))
config_entries = {
    "hdf_data": [joined.dataset(), joined.dataset("hdf"), joined.extern_data(same_time=[["features", "classes"]])],
    "shared_time": [hdf.HDFData(rasr).extern_data(), rasr.extern_data(same_time=[["features", "classes"]])],
    "datasets": [job.dataset(reader) for job in (rasr, unnamed) for reader in ("fast", "hdf", "nextgen")],
    "extern_data": [rasr.extern_data(), unnamed.extern_data("hdf")],
    "meta": [f(group) for f in (hdf.meta_dataset, hdf.meta_extern_data) for group in ([rasr], [rasr, unnamed])],
}
assert {type(job).__name__ for job in jobs} == {name for name in dir(hdf) if name.endswith("Job")}
result(
    {
        **{job._sis_id(): sorted(path.path for path in job._sis_outputs.values()) for job in jobs},
        **{name: sis_hash(value) for name, value in config_entries.items()},
    }
)
