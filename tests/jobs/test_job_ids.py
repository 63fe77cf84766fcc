"""Job ids are a promise to users: a failure here means that their finished work would be redone."""

import json
from pathlib import Path

from tests.graphs import evaluate, needs_sisyphus

pytestmark = needs_sisyphus

PINNED = """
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
from sisyphus.tools import sis_hash
assert {type(job).__name__ for job in jobs} == {name for name in dir(hdf) if name.endswith("Job")}
result({
    **{job._sis_id(): sorted(path.path for path in job._sis_outputs.values()) for job in jobs},
    **{name: sis_hash(value) for name, value in config_entries.items()},
})
"""


def test_ids_output_names_and_config_entries_are_those_of_the_first_release():
    assert evaluate(PINNED) == json.loads((Path(__file__).parents[1] / "job_ids.json").read_text())


def test_spellings_that_mean_the_same():
    groups = evaluate(
        """
        import pathlib
        P, Q = sample("p"), sample("q")
        R, D = RasrDumpNextGenHDFJob, DumpNextGenHDFJob

        class Old(Source):
            streams = tags = read = None
            def __init__(self, path):
                self.path = path

        old = Old(P)

        class Old(Source):
            streams = tags = read = None
            def __init__(self, path, added=(1, 2)):
                self.path, self.added = path, added

        class Mine(RasrFeatureSource):
            def __init__(self, caches, **options):
                super().__init__(caches, **options)

        assert Mine(P, encoding="utf-8").arguments() == {"caches": [P]}

        class Tied(RasrAlignmentSource):  # The parent has another use for the attribute "name".
            def __init__(self, caches, name):
                super().__init__(caches, sample(name))

        class Coded(Source):
            streams = tags = read = None
            def __init__(self, dtype, cache=None):
                self.dtype, self.cache, self._derived = dtype, cache, os.urandom(8)

        class Corpus(D):
            def __init__(self, parallel):
                super().__init__(RasrFeatureSource(parallel))

        def typed(stream):
            return D(TransformedSource(HDFSource(P), np.testing.assert_equal, stream))

        result([[job._sis_id() for job in group] for group in [
            [R(P), R([P]), R((P,), None), R(DelayedCachedFile(P)), R(P, layout="nextgen", parallel=4),
             R(P, on_missing="error", label_dtype=np.int32, frame_tolerance=0.0, match_lengths=[]),
             R(P, match_lengths=None, encoding="UTF8")],
            [R(P, encoding="latin1"), R(P, encoding="latin-1")],
            [D(Tied(P, "cart"))],
            [D(Tied(P, "mono"))],
            [D(Coded("pcm")), D(Coded("pcm"))],
            [Corpus(P)],
            [Corpus(Q)],
            [R(P, label_dtype=dtype) for dtype in ("uint16", "u2", np.uint16, np.dtype("uint16"))],
            [R(P, num_shards=2), R(P, num_shards=2, parallel=1)],
            [R(P, frame_tolerance=None)],
            [R(P, layout="flat")],
            [R(features=P)],
            [R([P, Q]), R((P, Q))],
            [R([Q, P])],
            [R({"a": P, "b": Q}), R({"b": [Q], "a": P})],
            [R("/x"), R(pathlib.Path("/x"))],
            [R(P, segments=[P, Q]), R(P, segments={2: Q, 1: P})],
            [D(RasrFeatureSource(P)), D([RasrFeatureSource((P,), name="features", encoding="utf-8")])],
            [D(RasrFeatureSource(P, name="other"))],
            [D(old), D(Old(P)), D(Old(P, [1, 2]))],
            [D(Old(P, [2, 1]))],
            [typed(DenseStream("x", 2)), typed([DenseStream("x", [2], np.float32)])],
            [typed(DenseStream("x", 2, "float64"))],
            [typed(VectorStream("x", 2))],
            [hdf.ConvertHDFJob(P), hdf.ConvertHDFJob([P], layout="flat")],
            [hdf.SmsWsjDumpHDFJob("s", P), hdf.SmsWsjDumpHDFJob("s", P, channels=0, frame_shift=80)],
        ]])
        """
    )
    assert [len(set(group)) for group in groups] == [1] * len(groups)
    assert len({group[0] for group in groups}) == len(groups)
