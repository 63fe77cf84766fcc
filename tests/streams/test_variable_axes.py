"""Streams with two variable axes, in our files and in those of RETURNN's SimpleHDFWriter."""

import h5py
import numpy as np
import pytest
from returnn.datasets.hdf import SimpleHDFWriter

from i6_hdf_recipes import DenseStream, HDFReader, HDFWriter, NextGenHDFWriter, SparseStream, info, validate
from i6_hdf_recipes.sources.gather import blocks_from_sequences
from i6_hdf_recipes.streams.block import Excluded
from tests.helpers import assert_same, read, refused, stock_epoch, write, write_simple

STREAMS = [DenseStream("a", (None,)), DenseStream("b", (None, 2)), SparseStream("c", 50, shape=(None,))]
SIZES = {"s": (2, 3), "t": (4, 1), "no rows": (0, 5), "no columns": (3, 0)}


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


SEQUENCES = {tag: {"a": counting(*n), "b": counting(*n, 2), "c": counting(*n)} for tag, n in SIZES.items()}


def write_simple_with_sizes(path, matrices, dim):
    first = next(iter(matrices.values()))
    writer = SimpleHDFWriter(path, dim=dim, ndim=first.ndim)
    for tag, matrix in matrices.items():
        writer.insert_batch(matrix[None], {0: [matrix.shape[0]], 1: [matrix.shape[1]]}, [tag])
    writer.close()
    return path


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_our_reader_gives_shapes_and_the_stock_ones_values_and_sizes(compression):
    write("a.hdf", STREAMS, SEQUENCES, NextGenHDFWriter, compression=compression)
    with HDFReader("a.hdf") as reader:
        assert_same(dict(reader), SEQUENCES)
        assert (list(reader.streams.values()), reader.lengths("b").tolist()) == (STREAMS, [2, 4, 0, 3])
    flat = stock_epoch("HDFDataset", ["a.hdf"])["s"]
    assert (flat["a"].tolist(), flat["b"].shape, flat["c_sizes"].tolist()) == ([0, 1, 2, 3, 4, 5], (6, 2), [2, 3])
    nextgen = stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name="b")["t"]
    assert (nextgen["a"].tolist(), nextgen["a_sizes"].tolist()) == ([[0], [1], [2], [3]], [[4, 1]])
    assert validate("a.hdf") == []
    assert info("a.hdf")["files"][0]["format_version"] == 2


def test_a_padded_batch_takes_two_lengths_for_each_sequence():
    padded = counting(2, 3, 4)
    with HDFWriter("a.hdf", STREAMS[:1]) as writer:
        with refused("expected lengths of shape (2, 2)", "'a'"):
            writer.add_batch(["s", "t"], {"a": padded}, [3, 1])
        with refused("length 5 is outside the padded batch", "'t'"):
            writer.add_batch(["s", "t"], {"a": padded}, [[3, 1], [1, 5]])
        writer.add_batch(["s", "t"], {"a": padded.tolist()}, [[3, 1], [1, 4]])
    assert_same(read("a.hdf"), {"s": {"a": [[0], [4], [8]]}, "t": {"a": [[12, 13, 14, 15]]}})


@pytest.mark.parametrize(
    ("stream", "value", "fault"),
    [
        (STREAMS[0], [1, 2], "expected shape (T, any), got (2,)"),
        (STREAMS[1], counting(1, 2, 3), "expected shape (T, any, 2), got (1, 2, 3)"),
        (STREAMS[2], [[1, 50]], "label 50 is not in 0..49"),
    ],
)
def test_bad_sequences(stream, value, fault):
    with refused(fault, "'s'"):
        write("a.hdf", [stream], {"s": {stream.name: value}})


def test_the_name_of_the_sizes_must_be_free():
    with refused("needs the name 'a_sizes' for its sizes"):
        HDFWriter("a.hdf", [STREAMS[0], DenseStream("a_sizes", 1)])


def test_blocks_hold_the_stored_streams_and_give_back_the_shapes():
    (block,) = blocks_from_sequences("here", STREAMS, [("gone", Excluded("why")), *SEQUENCES.items()])
    assert list(block.data) == ["a", "a_sizes", "b", "b_sizes", "c", "c_sizes"]
    excluded, *sequences = block.sequences(STREAMS)
    assert excluded == Excluded("why")
    assert_same(dict(zip(SIZES, sequences)), SEQUENCES)


def test_changed_sizes_are_found():
    with h5py.File(write("a.hdf", STREAMS, SEQUENCES), "r+") as file:
        file["targets/data/a_sizes"][:2] = [3, 2]
        file["targets/data/b_sizes"][2] = 7
    assert "stream 'a_sizes' does not match its checksum" in validate("a.hdf")[0]
    with refused("its sizes [7, 1] do not fit its 4 stored rows", "a.hdf", "'b'", "'t'"):
        read("a.hdf")


@pytest.mark.parametrize(
    ("dim", "row", "stream"),
    [
        (None, (), DenseStream("data", (None,))),
        (2, (2,), DenseStream("data", (None, 2))),
        (50, (), SparseStream("data", 50, shape=(None,))),
    ],
)
def test_files_of_simple_hdf_writer(dim, row, stream):
    matrices = {tag: counting(*SIZES[tag], *row).astype(stream.dtype) for tag in "st"}
    theirs = write_simple_with_sizes("a.hdf", matrices, dim)
    expected = {tag: {"data": matrix} for tag, matrix in matrices.items()}
    with HDFReader(theirs, restore_shapes=True) as reader:
        assert reader.streams == {"data": stream}
        assert_same(dict(reader), expected)
    assert validate(theirs) == []
    flattened = stock_epoch("HDFDataset", [theirs])
    assert_same(read(theirs), flattened)
    assert_same(dict(HDFReader(theirs, ["data", "sizes"], restore_shapes=True)), flattened)
    assert_same(stock_epoch("HDFDataset", [write("b.hdf", [stream], expected)]), flattened)


def test_images_as_in_the_iam_sample_of_returnn(cli):
    """That file is older than SimpleHDFWriter: it has a second target, and declares each size as one number."""
    images = {"a": np.float32(counting(2, 3, 1)), "b": np.float32(counting(4, 1, 1))}
    with h5py.File("a.h5", "w") as file:
        file.attrs.update(inputPattSize=1, numDims=1, numSeqs=2, numTimesteps=10)
        file["inputs"] = np.concatenate([image.reshape(-1, 1) for image in images.values()])
        file["seqTags"], file["seqLengths"] = np.array([b"a", b"b"]), np.int32([[6, 3, 2], [4, 1, 2]])
        file["targets/data/classes"], file["targets/data/sizes"] = np.int32([2, 0, 1, 1]), np.int32([2, 3, 4, 1])
        file["labels"] = file["targets/labels/classes"] = np.array([b"x", b"y", b"z"])
        file["targets/labels/sizes"] = np.array([b"foo"])
        file.create_group("targets/size").attrs.update(classes=3, sizes=2)
    assert validate("a.h5") == []
    cli("convert", "out", "a.h5")
    expected = {"a": {"data": images["a"], "classes": [2, 0, 1]}, "b": {"data": images["b"], "classes": [1]}}
    assert_same(read("out"), expected)
    assert_same(stock_epoch("HDFDataset", ["out/data.hdf.0"]), stock_epoch("HDFDataset", ["a.h5"]))


@pytest.mark.parametrize("sizes", [[1, 3], [6], [-2, -3]])
def test_a_target_that_is_only_named_sizes_stays_a_stream(sizes):
    path = write_simple("a.hdf", {"s": {"data": np.ones((6, 1), "f4"), "sizes": np.int32(sizes)}}, 1, 2)
    assert list(HDFReader(path, restore_shapes=True).streams) == ["data", "sizes"]


def test_large_arrays_of_any_stride_are_gathered():
    matrix = counting(200, 300).astype(np.float32).T
    (block,) = blocks_from_sequences("here", [DenseStream("x", 200)], [("s", {"x": matrix})])
    assert np.array_equal(block.data["x"].values, matrix)
