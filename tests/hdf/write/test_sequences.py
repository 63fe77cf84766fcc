"""What a writer takes as a sequence or a batch, and what it refuses."""

import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, HDFWriter, NextGenHDFWriter, ScalarStream, SegmentAlignmentStream, SparseStream
from tests.helpers import assert_same, read, refused, stock_epoch, write

STREAMS = [DenseStream("x", 2), SparseStream("y", 3)]
GOOD = {"x": [[1, 2]], "y": [0]}


@pytest.mark.parametrize("writer", [HDFWriter, NextGenHDFWriter])
@pytest.mark.parametrize(
    ("tag", "data", "words"),
    [
        ("first", GOOD, ["the tag 'first' occurs twice"]),
        ("", GOOD, ["the tag '' cannot be stored"]),
        ("a\0b", GOOD, ["cannot be stored", "NUL"]),
        ("a\nb", GOOD, ["cannot be stored", "line breaks"]),
        (7, GOOD, ["has type int"]),
        ("bad", {**GOOD, "y": [3]}, ["label 3 is not in 0..2", "'y'", "'bad'"]),
        ("bad", {**GOOD, "y": np.array([0, -1], "int32")}, ["label -1 is not in 0..2", "'y'", "'bad'"]),
        ("bad", {**GOOD, "y": [0.7]}, ["0.7 is not a whole number", "'y'", "'bad'"]),
        ("bad", {**GOOD, "y": [np.nan]}, ["nan is not a whole number"]),
        ("bad", {**GOOD, "y": [2**32 + 1]}, ["does not fit into int32"]),
        ("bad", {**GOOD, "y": [[1]]}, ["expected shape (T,), got (1, 1)"]),
        ("bad", {**GOOD, "y": 1}, ["expected shape (T,), got ()"]),
        ("bad", {**GOOD, "x": np.zeros((2, 5))}, ["expected shape (T, 2), got (2, 5)", "'x'", "'bad'"]),
        ("bad", {**GOOD, "x": [[1e300, 0]]}, ["does not fit into float32"]),
        ("bad", {**GOOD, "x": [[1j, 0]]}, ["complex128 cannot be stored as float32"]),
        ("bad", {**GOOD, "x": [["1", "2"]]}, ["cannot be stored as float32"]),
        ("bad", {**GOOD, "x": [[1, 2], [3]]}, ["the value is not an array", "'x'"]),
        ("bad", {"x": GOOD["x"]}, ["lacks the stream 'y'"]),
        ("bad", {**GOOD, "z": [1]}, ["has the unknown stream 'z'"]),
        ("bad", {"x": GOOD["x"], "z": [1]}, ["lacks the stream 'y' and has the unknown stream 'z'"]),
        ("bad", [1, 2], ["is a list; pass a dict"]),
    ],
)
def test_a_bad_sequence_is_refused_and_adds_nothing(writer, tag, data, words):
    with writer("a.hdf", STREAMS) as opened:
        opened.add("first", GOOD)
        with refused(*words, "a.hdf"):
            opened.add(tag, data)
        opened.add("last", GOOD)
    assert_same(read("a.hdf"), {"first": GOOD, "last": GOOD})


@pytest.mark.parametrize(
    ("stream", "value", "fault"),
    [
        (SegmentAlignmentStream("y", 3), [[1, 0]], "a segment has duration 0"),
        (SegmentAlignmentStream("y", 3), [[3, 1]], "label 3 is not in 0..2"),
        (DenseStream("y", 1, "int64"), [[2.0**63]], "does not fit into int64"),
        (ScalarStream("y"), 123456789, "123456789 does not fit into float32"),
        (DenseStream("y", 1, "uint8"), [[-1]], "-1 does not fit into uint8"),
        (DenseStream("y", 1, "bool"), [[2]], "2 does not fit into bool"),
        (DenseStream("y", 1, "float16"), [[70000]], "70000 does not fit into float16"),
    ],
)
def test_values_that_the_stream_cannot_hold(stream, value, fault):
    with refused(fault, "'y'", "'s'"):
        write("a.hdf", [stream], {"s": {"y": value}})


def test_the_caller_may_reuse_its_array_of_any_byte_order_and_stride():
    buffer = np.zeros((2, 3), ">f4").T
    with HDFWriter("a.hdf", STREAMS[:1]) as writer:
        for n in range(2):
            buffer[:] = [n, n + 1]
            writer.add(str(n), {"x": buffer})
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), {"0": {"x": [[0, 1]] * 3}, "1": {"x": [[1, 2]] * 3}})


@pytest.mark.parametrize(
    ("tags", "lengths", "fault"),
    [
        (["s"], [1.0], "they seem to be fractions"),
        (["s"], [True], "the lengths are booleans"),
        (["s", "t"], [1.0, 0.62], "they seem to be fractions"),
        (["s", "t"], [50.0, 30.5], "30.5 is not a whole number"),
        (["s", "t"], [50, 51], "length 51 is outside the padded batch"),
        (["s", "t"], [50, -1], "length -1 is outside the padded batch"),
        (["s", "t"], [50], "expected 2 lengths"),
        (["s", "s"], [0, 0], "the tag 's' occurs twice"),
        ("st", [1, 1], "tags is the string 'st'"),
    ],
)
def test_a_bad_batch_is_refused_and_adds_nothing(tags, lengths, fault):
    with HDFWriter("a.hdf", STREAMS[:1]) as writer:
        with refused(fault, "a.hdf"):
            writer.add_batch(tags, {"x": np.ones((len(tags), 50, 2))}, lengths)
        writer.add_batch(["s", "t"], {"x": np.ones((2, 50, 2))}, [50.0, 31.0])
        writer.add_batch(["u"], {"x": np.ones((1, 1, 2))}, [1.0])
        writer.add_batch(["v"], {"x": np.ones((1, 50, 2))}, [1])
    assert [len(data["x"]) for data in read("a.hdf").values()] == [50, 31, 1, 1]


@pytest.mark.training
def test_tensors_are_taken_as_they_come():
    import torch

    values = [[1 + 2**-7, 2.0**100], [-3.0, 0.5]]  # exact in bfloat16, but not in float16
    half = torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)
    with HDFWriter("a.hdf", [STREAMS[0], ScalarStream("w", "float64")]) as writer:
        weight = torch.tensor(0.1, dtype=torch.float64, requires_grad=True)
        writer.add("s", {"x": half, "w": weight})
        writer.add("t", {"x": list(half), "w": weight})
        writer.add_batch(["u"], {"x": half[None], "w": weight[None]}, torch.tensor([1]))
        writer.add_batch(["v"], {"x": [half], "w": [weight]}, [torch.tensor(1)])
    whole, first = {"x": values, "w": 0.1}, {"x": values[:1], "w": 0.1}
    assert_same(read("a.hdf"), {"s": whole, "t": whole, "u": first, "v": first})


@pytest.mark.training
def test_a_tensor_is_fetched_from_its_device():
    import torch

    class OnDevice(torch.Tensor):
        """Refuses NumPy as a tensor on a GPU does, which the tests do not have."""

        def __array__(self, *_, **__):
            raise TypeError("this tensor is not on the CPU")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    tensor = torch.tensor([[1.0, 2.0]], dtype=torch.float16).as_subclass(OnDevice)
    assert_same(read(write("a.hdf", STREAMS[:1], {"s": {"x": tensor}})), {"s": {"x": [[1, 2]]}})
