import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, DenseStream, HDFReader, ReturnnDatasetSource, SparseStream, dump_hdf
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.streams import EncodedAudioStream, ScalarStream, VectorStream
from tests.helpers import assert_same, dumped, epoch_of, refused, text_file, values_of, write
from tests.sources.returnn.datasets import lm_dataset, meta_dataset, needs_recent_returnn, ogg_zip

pytestmark = pytest.mark.parametrize("split", [True, False])

STREAMS = [
    DenseStream("cube", (2, 3), "float16"),
    DenseStream("counts", 1, "int64"),
    DenseStream("pitch", ()),
    SparseStream("pairs", 7, "int8", shape=(2,)),
    ScalarStream("speaker", labels=["Ann", "Bo"]),
    ScalarStream("weight"),
    VectorStream("voice", 2),
]
SEQUENCES = {
    f"s{n}": {
        "cube": np.full((n, 2, 3), n),
        "counts": np.full((n, 1), -n),
        "pitch": np.arange(n) / 2,
        "pairs": np.full((n, 2), n),
        "speaker": n % 2,
        "weight": n / 4,
        "voice": [n, 1],
    }
    for n in range(3)
}


def by_name(streams):
    return {stream.name: stream for stream in streams}


def dump_again(dataset, **options):
    files = dump_hdf(ReturnnDatasetSource(dataset, **options), "out", layout="flat", num_shards=2).files
    with HDFReader(files) as reader:
        return dict(reader), reader.streams


def test_every_shape_of_stream(split):
    sequences, streams = dump_again({"class": FastHDFDataset, "files": write("a.hdf", STREAMS, SEQUENCES)}, split=split)
    assert_same(sequences, SEQUENCES)
    assert streams == by_name(STREAMS)


def test_our_dataset_by_name_inside_another(split):
    inner = {"class": "FastHDFDataset", "files": write("a.hdf", STREAMS, SEQUENCES)}
    dataset = meta_dataset({"d": inner}, {key: ("d", key) for key in SEQUENCES["s0"]}, seq_order_control_dataset="d")
    assert_same(dump_again(dataset, split=split)[0], SEQUENCES)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_two_variable_axes_and_encoded_audio(split, is_wrapped):
    two_axes = [DenseStream("attention", (None,)), SparseStream("n_best", 9, shape=(None,))]
    audio = EncodedAudioStream("audio", codec="flac", sample_rate=8000)
    given = {
        f"s{n}": {
            "attention": np.arange(6).reshape(n, -1),
            "n_best": np.full((2, n), n),
            "audio": np.arange(-50 * n, 50 * n).reshape(-1, 1),
        }
        for n in (1, 2, 3)
    }
    dataset = {"class": "FastHDFDataset", "files": write("a.hdf", [*two_axes, audio], given)}
    if is_wrapped:
        dataset = meta_dataset({"d": dataset}, {key: ("d", key) for key in given["s1"]}, seq_order_control_dataset="d")
    sequences, streams = dump_again(dataset, split=split)
    assert_same(sequences, given)
    assert streams == by_name([*two_axes, DenseStream("audio", 1, "int16", sample_rate=8000)])


def test_floats_are_stored_as_float16_with_a_count(split):
    dataset = ogg_zip()
    options = {"streams": ["data", "orth"], "rename_streams": {"data": "audio"}, "dtypes": {"data": np.float16}}
    sequences, report = dumped(ReturnnDatasetSource(dataset, split=split, **options), num_shards=2)
    assert values_of(sequences, "audio") == [data["data"].astype("f2").tolist() for _, data in epoch_of(dataset)]
    assert report["streams"]["audio"]["dtype"] == "float16"
    changed = sum((data["data"].astype("f2") != data["data"]).sum() for _, data in epoch_of(dataset))
    assert report["counts"] == {"values of 'audio' rounded to float16": changed}


def test_only_the_wanted_sequences_that_are_wider_count_as_rounded(split):
    dtypes = {"r": "float16", "s": "float32", "t": "float32"}
    files = [write(f"{tag}.hdf", [DenseStream("x", 1, dtypes[tag])], {tag: {"x": [[0.1]]}}) for tag in dtypes]
    source = ReturnnDatasetSource({"class": "HDFDataset", "files": files}, dtypes={"x": "float16"}, split=split)
    _, report = dumped(source, segments=text_file("list", "r\ns\n"))
    assert report["counts"] == {"values of 'x' rounded to float16": 1}


def test_a_value_that_does_not_fit_the_dtype(split):
    file = write("a.hdf", [DenseStream("x", 1)], {"r": {"x": [[1]]}, "s": {"x": [[1e6]]}})
    with refused("does not fit into float16", "'s'", "'x'"):
        dumped(ReturnnDatasetSource({"class": "HDFDataset", "files": [file]}, dtypes={"x": "float16"}, split=split))


@needs_recent_returnn
@pytest.mark.parametrize("dtype", [None, "uint8", "int16"])
def test_narrow_labels_are_warned_about_unless_they_are_asked_for(split, dtype):
    dataset, given = lm_dataset(["c a"], dtype=dtype), dtype or "int8"
    with pytest.warns(DataWarning, match=f"'data' as {given}, which embeddings refuse; pass dtypes="):
        assert dumped(ReturnnDatasetSource(dataset, split=split))[1]["streams"]["data"]["dtype"] == given
    for wanted in ("int32", given):
        sequences, _ = dumped(ReturnnDatasetSource(dataset, dtypes={"data": wanted}, split=split))
        assert (values_of(sequences, "data"), sequences["line-0"]["data"].dtype) == ([[2, 0]], wanted)
