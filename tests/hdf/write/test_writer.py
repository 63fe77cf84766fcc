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
from i6_hdf_recipes.hdf.write import virtual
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


def test_many_sequences_each_see_their_own_rows(monkeypatch):
    monkeypatch.setattr(virtual, "_BATCH", 128)  # So there are several batches, of two heaps each.
    sequences = {f"s/{n}": {"y%": np.arange(n, n + n % 3)} for n in range(420)}
    write("a.hdf", [SparseStream("y%", 500)], sequences, NextGenHDFWriter)
    with h5py.File("a.hdf") as file:
        for n in range(420):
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


def test_integers_need_not_be_labels():
    write("a.hdf", [DenseStream("durations", (), "int32")], {"s": {"durations": [7, -1, 900]}})
    dataset = init_dataset({"class": "HDFDataset", "files": ["a.hdf"]})
    dataset.init_seq_order(epoch=1)
    assert (dataset.get_data(0, "durations").tolist(), dataset.is_data_sparse("durations")) == ([7, -1, 900], False)
    assert HDFReader("a.hdf").streams == {"durations": DenseStream("durations", (), "int32")}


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
        with refused("does not sum to 1", "'p'", "'t'"):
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
    with refused("label 25 is not in", "'y'", "'s'"):
        write_one(Letters("y", 3), "z")


@pytest.mark.parametrize(
    ("tags", "fault"), [(["a/b", "a\\b"], "collide in the NextGen"), (["."], "cannot hold the tag")]
)
def test_tags_that_only_the_flat_layout_can_hold(tags, fault):
    with refused(fault, repr(tags[-1]), "layout='flat'"):
        write("a.hdf", STREAMS, dict.fromkeys(tags, GOOD), NextGenHDFWriter)
    assert list(read(write("a.hdf", STREAMS, dict.fromkeys(tags, GOOD)))) == tags


@pytest.mark.parametrize(
    ("writer", "streams", "fault"),
    [
        (NextGenHDFWriter, [DenseStream("data", 2)], "keeps this name for itself"),
        (NextGenHDFWriter, [DenseStream("x", (2, 3))], "reads only dense (T, D) and sparse (T,)"),
        (NextGenHDFWriter, [DenseStream("x", (None, 2, 3))], "reads only dense (T, D) and sparse (T,)"),
        (NextGenHDFWriter, [DenseStream("x", ())], "reads only dense (T, D) and sparse (T,)"),
        (NextGenHDFWriter, [SparseStream("x", 3, shape=[2])], "reads only dense (T, D) and sparse (T,)"),
        (NextGenHDFWriter, [SegmentAlignmentStream("x", 3, "uint16")], "would count the frames in uint16"),
        (HDFWriter, [DenseStream("data", 2), DenseStream("inputs", 2)], "would return the values of 'data'"),
        (HDFWriter, [DenseStream("data", (), "int16")], "would mistake whether it is sparse"),
        (HDFWriter, [SparseStream("data", 3, shape=[2])], "would mistake whether it is sparse"),
        (HDFWriter, [DenseStream("a/b", 2)], "cannot name an HDF dataset"),
        (HDFWriter, [DenseStream("x", 2), SparseStream("x", 2)], "two streams would be named 'x'"),
        (HDFWriter, [], "expected one or more streams"),
    ],
)
def test_what_a_stock_reader_would_get_wrong_is_refused(writer, streams, fault):
    with refused(fault):
        writer("a.hdf", streams)
    assert not os.listdir()


@both_writers
def test_a_failure_leaves_the_old_file_and_no_other(writer):
    Path("a.hdf").write_text("old")
    with pytest.raises(ZeroDivisionError), writer("a.hdf", STREAMS) as opened:
        opened.add("s", GOOD)
        opened.add("t", 1 / 0)
    with refused("would hold no sequences"), writer("a.hdf", STREAMS):
        pass
    writer("a.hdf", STREAMS).add("never closed", GOOD)
    assert os.listdir() == ["a.hdf"]
    assert Path("a.hdf").read_text() == "old"
    with refused("no longer open"):
        opened.add("u", GOOD)


def test_non_finite_values_are_stored_counted_and_warned_about():
    values = np.array([[np.nan, -0.0], [np.inf, -np.inf]], np.float32)
    with pytest.warns(DataWarning, match="'x' holds 4 NaN.*'odd'"), HDFWriter("a.hdf", STREAMS) as writer:
        writer.add("fine", {**GOOD, "x": [[0, -np.inf]]})
        writer.add("long enough to be written at once", {**GOOD, "x": np.zeros((100_000, 2))})
        writer.add("odd", {**GOOD, "x": values})
    assert writer.non_finite == {"x": 4, "y": 0}
    assert read("a.hdf")["odd"]["x"].tobytes() == values.tobytes()


def test_log_probabilities_give_no_warning():
    with HDFWriter("a.hdf", STREAMS) as writer:
        writer.add("s", {**GOOD, "x": [[0, -np.inf]]})
    assert writer.non_finite == {"x": 1, "y": 0}


@both_writers
@pytest.mark.slow
def test_a_padded_batch_gives_the_bytes_of_single_sequences_at_any_time(writer):
    streams = [*STREAMS, ScalarStream("w")]
    x, y = np.array([[[1, 2], [3, 4]], [[5, 6], [np.nan, 0]]]), np.array([[2, -1], [-1, -1]])
    with writer("batch.hdf", streams) as opened:
        with refused("length 3 is outside the padded batch", "'y'", "'b'"):
            opened.add_batch(["a", "b"], {"x": x, "y": y, "w": [1, 2]}, {"x": [2, 1], "y": [1, 3]})
        with refused("label -1 is not in", "'y'", "'a'"):
            opened.add_batch(["a", "b"], {"x": x, "y": y, "w": [1, 2]}, [2, 1])
        opened.add_batch(["a", "b"], {"x": x, "y": y, "w": [1, 2]}, {"x": [2, 1], "y": [1, 0]})
    time.sleep(1.1)  # HDF5's time stamps count seconds.
    write("single.hdf", streams, {"a": {"x": x[0], "y": [2], "w": 1}, "b": {"x": [[5, 6]], "y": [], "w": 2}}, writer)
    assert Path("batch.hdf").read_bytes() == Path("single.hdf").read_bytes()
