import os
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from returnn.datasets import init_dataset

from i6_hdf_recipes import (
    DataWarning,
    DenseStream,
    HDFReader,
    HDFWriter,
    NextGenHDFWriter,
    ScalarStream,
    SegmentAlignmentStream,
    SparseStream,
    VectorStream,
)
from i6_hdf_recipes.errors import DataError
from tests.helpers import assert_same, read, refused, stock_epoch, write

STREAMS = [DenseStream("x", 2), SparseStream("y", 3)]
GOOD = {"x": [[1, 2]], "y": [0]}
both_writers = pytest.mark.parametrize("writer", [HDFWriter, NextGenHDFWriter])


def write_one(stream, value):
    return write("a.hdf", [stream], {"s": {stream.name: value}})


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("frames", [3, 8192, 200_000], ids=["moved", "at the limit", "in place"])
def test_both_stock_readers_read_one_file(compression, frames):
    sequences = {
        tag: {"x": np.arange(2.0 * n).reshape(n, 2), "y": np.arange(n + 1) % 3}
        for tag, n in {"c/müller/1": frames, "c/empty": 0, "50% c\\d": 0 if frames == 8192 else 2}.items()
    }
    write("built.hdf", STREAMS, sequences, NextGenHDFWriter, compression=compression)
    os.rename("built.hdf", "a.hdf")
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), sequences)
    assert_same(stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name="x"), sequences)
    assert_same(read("a.hdf"), sequences)
    with h5py.File("a.hdf") as file:
        assert file["targets/data/x"].compression == compression
        assert file["streams/x/data/c\\müller\\1"].is_virtual


def test_many_sequences_each_see_their_own_rows():
    sequences = {f"s/{n}": {"y%": np.arange(n, n + n % 3)} for n in range(25_000)}
    write("a.hdf", [SparseStream("y%", 30_000)], sequences, NextGenHDFWriter)
    with h5py.File("a.hdf") as file:
        for n in [*range(0, 25_000, 97), *range(24_570, 24_580), 24_999]:
            assert file[f"streams/y%/data/s\\{n}"][...].tolist() == list(range(n, n + n % 3))


def test_hdf5_can_still_change_a_nextgen_file():
    write("a.hdf", STREAMS, {"a": GOOD, "b": {"x": [[3, 4]], "y": [2]}}, NextGenHDFWriter)
    with h5py.File("a.hdf", "r+") as file:
        del file["streams/x/data/a"]
        file["more"] = np.array(["text"] * 1000, h5py.string_dtype())
    with h5py.File("a.hdf") as file:
        assert file["streams/x/data/b"][...].tolist() == [[3, 4]]


@pytest.mark.parametrize("dtype", ["int32", "uint16"])
@pytest.mark.parametrize("name", ["classes", "data"])
def test_labels_are_sparse_with_no_squeeze(dtype, name):
    write("a.hdf", [SparseStream(name, dtype=dtype, labels=["a", "b", "ü"])], {"s": {name: [0, 2, 2]}})
    dataset = init_dataset({"class": "HDFDataset", "files": ["a.hdf"]})
    dataset.init_seq_order(epoch=1)
    assert dataset.get_data(0, name).tolist() == [0, 2, 2]
    assert (dataset.get_data_dim(name), dataset.is_data_sparse(name), dataset.get_data_dtype(name)) == (3, True, dtype)
    assert dataset.labels[name] == ["a", "b", "ü"]


def test_a_label_ends_at_nul_as_in_returnn():
    write("a.hdf", [SparseStream("y", labels=["a\0b", "c"])], {"s": {"y": [0]}})
    assert HDFReader("a.hdf").streams["y"].labels == ("a", "c")


def test_each_stream_keeps_its_length():
    sequences = {"s": {"z": [1, 2], "a": [0, 1, 2, 1, 0], "B": [], "data": [2]}}
    for names in (["z", "a"], ["z", "data", "a", "B"]):
        expected = {"s": {name: sequences["s"][name] for name in names}}
        write("a.hdf", [SparseStream(name, 3) for name in names], expected)
        assert_same(stock_epoch("HDFDataset", ["a.hdf"]), expected)


def test_streams_without_frames_in_all_three_readers():
    streams = [
        ScalarStream("who", num_classes=4),
        ScalarStream("w"),
        VectorStream("v", 2),
        SegmentAlignmentStream("d", 3),
    ]
    data = {"who": 3, "w": 0.5, "v": [1, 2], "d": [[2, 2], [0, 1]]}
    write("a.hdf", streams, {"s": data}, NextGenHDFWriter)
    assert_same(read("a.hdf"), {"s": data})
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), {"s": {**data, "who": [3], "w": [0.5]}})
    expected = {"who": [3], "w": [[0.5]], "v": [[1, 2]], "d": [2, 0, 2, 1, 0, 1]}
    assert_same(stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name="v"), {"s": expected})


def test_a_new_kind_of_stream():
    class Posteriors(DenseStream):
        kind = "posteriors"

        def check(self, rows):
            if not np.allclose(rows.sum(1), 1):
                raise DataError("a frame does not sum to 1")

        def write_nextgen_group(self, group):
            super().write_nextgen_group(group)
            group.attrs["first"] = group["data/s"][0, 0]

    with NextGenHDFWriter("a.hdf", [Posteriors("p", 2)]) as writer:
        writer.add("s", {"p": [[0.25, 0.75]]})
        with refused("'p'", "'t'", "sum to 1"):
            writer.add("t", {"p": [[1, 1]]})
    with h5py.File("a.hdf") as file, HDFReader("a.hdf") as reader:
        assert file["streams/p"].attrs["first"] == 0.25
        assert reader.streams == {"p": DenseStream("p", 2)}


@pytest.mark.parametrize("frames", [2, 100_000])
def test_what_a_new_kind_converts_is_cast_and_checked(frames):
    class Letters(SparseStream):
        def convert(self, value):
            return np.array([ord(letter) - ord("a") for letter in value], np.int64)

    assert_same(read(write_one(Letters("y", 3), "c" * frames)), {"s": {"y": [2] * frames}})
    with refused("'y'", "'s'", "label 25"):
        write_one(Letters("y", 3), "z")


@both_writers
@pytest.mark.parametrize(
    ("tag", "data", "words"),
    [
        ("first", GOOD, ["'first'", "twice"]),
        ("", GOOD, ["cannot be stored"]),
        ("a\0b", GOOD, ["NUL"]),
        ("a\nb", GOOD, ["line breaks"]),
        (7, GOOD, ["str"]),
        ("bad", {**GOOD, "y": [9]}, ["'y'", "'bad'", "label 9"]),
        ("bad", {**GOOD, "y": np.array([0, -1], "int32")}, ["'y'", "'bad'", "label -1"]),
        ("bad", {**GOOD, "y": [0.7]}, ["'y'", "'bad'", "0.7"]),
        ("bad", {**GOOD, "y": [np.nan]}, ["whole"]),
        ("bad", {**GOOD, "y": [2**32 + 1]}, ["does not fit"]),
        ("bad", {**GOOD, "y": [[1]]}, ["(T,)", "(1, 1)"]),
        ("bad", {**GOOD, "y": 1}, ["(T,)"]),
        ("bad", {**GOOD, "x": np.zeros((2, 5))}, ["'x'", "'bad'", "(T, 2)", "(2, 5)"]),
        ("bad", {**GOOD, "x": [[1e300, 0]]}, ["does not fit"]),
        ("bad", {**GOOD, "x": [[1j, 0]]}, ["complex"]),
        ("bad", {**GOOD, "x": [["1", "2"]]}, ["cannot be stored"]),
        ("bad", {**GOOD, "x": [[1, 2], [3]]}, ["'x'"]),
        ("bad", {"x": GOOD["x"]}, ["lacks the stream 'y'"]),
        ("bad", {**GOOD, "z": [1]}, ["unknown stream 'z'"]),
        ("bad", {"x": GOOD["x"], "z": [1]}, ["'y'", "'z'"]),
    ],
)
def test_a_bad_sequence_is_refused_and_adds_nothing(writer, tag, data, words):
    with writer("a.hdf", STREAMS) as opened:
        opened.add("first", GOOD)
        with refused("a.hdf", *words):
            opened.add(tag, data)
        opened.add("last", GOOD)
    assert_same(read("a.hdf"), {"first": GOOD, "last": GOOD})


@pytest.mark.parametrize("tags", [["a/b", "a\\b"], ["."]])
def test_tags_that_only_the_flat_layout_can_hold(tags):
    with refused(repr(tags[-1]), "layout='flat'"):
        write("a.hdf", STREAMS, dict.fromkeys(tags, GOOD), NextGenHDFWriter)
    assert list(read(write("a.hdf", STREAMS, dict.fromkeys(tags, GOOD)))) == tags


@pytest.mark.parametrize(
    ("writer", "streams", "remedy"),
    [
        (NextGenHDFWriter, [DenseStream("data", 2)], "another name"),
        (NextGenHDFWriter, [DenseStream("x", (2, 3))], "flat"),
        (NextGenHDFWriter, [DenseStream("x", ())], "flat"),
        (NextGenHDFWriter, [SparseStream("x", 3, shape=[2])], "flat"),
        (NextGenHDFWriter, [SegmentAlignmentStream("x", 3, "uint16")], "int32"),
        (HDFWriter, [DenseStream("data", 2), DenseStream("inputs", 2)], "rename"),
        (HDFWriter, [DenseStream("data", (), "int16")], "another name"),
        (HDFWriter, [SparseStream("data", 3, shape=[2])], "another name"),
        (HDFWriter, [DenseStream("a/b", 2)], "without '/'"),
        (HDFWriter, [DenseStream("x", 2), SparseStream("x", 2)], "twice"),
        (HDFWriter, [], "one or more"),
    ],
)
def test_what_a_stock_reader_would_get_wrong_is_refused(writer, streams, remedy):
    with refused(remedy):
        writer("a.hdf", streams)
    assert not os.listdir()


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: SparseStream("y", 444_528, "uint16"), "444528"),
        (lambda: SparseStream("y", 3, "float32"), "cannot hold"),
        (lambda: SparseStream("y"), "num_classes"),
        (lambda: SparseStream("y", 3, labels=["a"]), "3 strings"),
        (lambda: DenseStream("y", 0), "positive"),
        (lambda: DenseStream("y", 2, "text"), "numeric"),
        (lambda: write_one(SegmentAlignmentStream("y", 3), [[1, 0]]), "duration 0"),
        (lambda: write_one(DenseStream("y", 1, "int64"), [[2.0**63]]), "does not fit"),
        (lambda: write_one(ScalarStream("y"), 123456789), "does not fit"),
        (lambda: write_one(DenseStream("y", 1, "uint8"), [[-1]]), "does not fit"),
        (lambda: write_one(DenseStream("y", 1, "float16"), [[70000]]), "does not fit"),
    ],
)
def test_bad_streams_and_casts(make, word):
    with refused(word):
        make()


@both_writers
def test_a_failure_leaves_the_old_file_and_no_other(writer):
    Path("a.hdf").write_text("old")
    with pytest.raises(ZeroDivisionError), writer("a.hdf", STREAMS) as opened:
        opened.add("s", GOOD)
        opened.add("t", 1 / 0)
    with refused("no sequences"), writer("a.hdf", STREAMS):
        pass
    writer("a.hdf", STREAMS).add("never closed", GOOD)
    assert os.listdir() == ["a.hdf"]
    assert Path("a.hdf").read_text() == "old"
    with refused("no longer open"):
        opened.add("u", GOOD)


def test_non_finite_values_are_stored_counted_and_warned_about():
    values = np.array([[np.nan, -0.0], [np.inf, -np.inf]], np.float32)
    with pytest.warns(DataWarning, match="'x' holds 3 NaN.*'odd'"), HDFWriter("a.hdf", STREAMS) as writer:
        writer.add("fine", GOOD)
        writer.add("odd", {**GOOD, "x": values})
    assert writer.non_finite == {"x": 3, "y": 0}
    assert read("a.hdf")["odd"]["x"].tobytes() == values.tobytes()


@both_writers
def test_a_padded_batch_gives_the_bytes_of_single_sequences_at_any_time(writer):
    streams = [*STREAMS, ScalarStream("w")]
    x, y = np.array([[[1, 2], [3, 4]], [[5, 6], [np.nan, 0]]]), np.array([[2, -1], [-1, -1]])
    with writer("batch.hdf", streams) as opened:
        with refused("'y'", "'b'", "length 3"):
            opened.add_batch(["a", "b"], {"x": x, "y": y, "w": [1, 2]}, {"x": [2, 1], "y": [1, 3]})
        with refused("'y'", "'a'", "label -1"):
            opened.add_batch(["a", "b"], {"x": x, "y": y, "w": [1, 2]}, [2, 1])
        with refused("'a'", "twice"):
            opened.add_batch(["a", "a"], {"x": x, "y": y, "w": [1, 2]}, [0, 0])
        opened.add_batch(["a", "b"], {"x": x, "y": y, "w": [1, 2]}, {"x": [2, 1], "y": [1, 0]})
    time.sleep(1.1)  # HDF5's time stamps count seconds.
    write("single.hdf", streams, {"a": {"x": x[0], "y": [2], "w": 1}, "b": {"x": [[5, 6]], "y": [], "w": 2}}, writer)
    assert Path("batch.hdf").read_bytes() == Path("single.hdf").read_bytes()


def test_the_caller_may_reuse_its_array_of_any_byte_order_and_stride():
    buffer = np.zeros((2, 3), ">f4").T
    with HDFWriter("a.hdf", STREAMS[:1]) as writer:
        for n in range(2):
            buffer[:] = [n, n + 1]
            writer.add(str(n), {"x": buffer})
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), {"0": {"x": [[0, 1]] * 3}, "1": {"x": [[1, 2]] * 3}})
