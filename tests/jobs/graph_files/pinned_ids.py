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
config_entries = {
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
