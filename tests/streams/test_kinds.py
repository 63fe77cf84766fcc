"""The built-in kinds: what they refuse, what each reader makes of them, and how they behave as values."""

import pickle

import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream, VectorStream
from i6_hdf_recipes.sources.gather import blocks_from_sequences
from i6_hdf_recipes.streams import EncodedAudioStream, StringStream, stored_streams
from i6_hdf_recipes.streams.block import Block
from i6_hdf_recipes.streams.describe import stream_from_description
from i6_hdf_recipes.support.arrays import Ragged
from i6_hdf_recipes.support.tags import pack_tags
from tests.helpers import refused

FLAC = EncodedAudioStream("s", codec="flac", sample_rate=8000)
ALL_KINDS = [
    DenseStream("s", 2, "float16"),
    DenseStream("s", 1, "int16", sample_rate=8000),
    DenseStream("s", (None, 3)),
    SparseStream("s", labels=["it's", 'a "b"\n']),
    SparseStream("s", 9, shape=(None,)),
    SegmentAlignmentStream("s", 4),
    ScalarStream("s", num_classes=3),
    VectorStream("s", 5),
    FLAC,
    StringStream("s"),
]


class Scaled(DenseStream):
    def __init__(self, name, scale):
        super().__init__(name, 1)
        self.scale = scale


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: SparseStream("y", 444_528, "uint16"), "uint16 cannot hold 444528 classes"),
        (lambda: SparseStream("y", 257, "uint8"), "uint8 cannot hold 257 classes"),
        (lambda: SparseStream("y", 3, "float32"), "float32 cannot hold 3 classes"),
        (lambda: SparseStream("y", 300).with_dtype("int8"), "int8 cannot hold 300 classes"),
        (lambda: SparseStream("y"), "the number of classes is unknown"),
        (lambda: SparseStream("y", 3, labels=["a"]), "labels must be 3 strings"),
        (lambda: DenseStream("y", 0), "each axis must be a positive integer"),
        (lambda: VectorStream("y", None), "each axis must be a positive integer"),
        (lambda: DenseStream("y", (4, None)), "None must come first"),
        (lambda: DenseStream("y", 2, "text"), "is not a numeric dtype"),
        (lambda: DenseStream("y", 1, sample_rate=0), "sample_rate must be a positive integer"),
        (lambda: DenseStream("y", 1).with_classes(3), "does not hold labels"),
        (lambda: VectorStream("y", 2, "int32").with_classes(3), "does not hold labels"),
        (lambda: FLAC.renamed("y").with_classes(3), "does not hold labels"),
    ],
)
def test_impossible_streams_are_refused(make, fault):
    with refused(fault, "'y'"):
        make()


@pytest.mark.parametrize(
    ("stream", "fast", "hdf", "nextgen"),
    [
        (DenseStream("s", 4), (4, (None, 4), False), (4, (None, 4), False), (4, (None, 4), False)),
        (SparseStream("s", 9), (9, (None,), True), (9, (None,), True), (9, (None,), True)),
        (ScalarStream("s"), (None, (), False), (1, (1,), False), (1, (1, 1), False)),
        (ScalarStream("s", num_classes=3), (3, (), True), (3, (1,), True), (3, (1,), True)),
        (VectorStream("s", 5), (5, (5,), False), (5, (5,), False), (5, (1, 5), False)),
        (SegmentAlignmentStream("s", 4), (2, (None, 2), False), (2, (None, 2), False), (4, (None,), True)),
        (DenseStream("s", (None,)), (None, (None, None), False), (None, (None,), False), (1, (None, 1), False)),
        (DenseStream("s", (None, 3)), (3, (None, None, 3), False), (3, (None, 3), False), (3, (None, 3), False)),
        (SparseStream("s", 9, shape=(None,)), (9, (None, None), True), (9, (None,), True), (9, (None,), True)),
    ],
)
def test_templates(stream, fast, hdf, nextgen):
    for reader, (dim, shape, sparse) in {"fast": fast, "hdf": hdf, "nextgen": nextgen}.items():
        assert stream.template(reader) == {"dim": dim, "shape": shape, "dtype": stream.dtype.name, "sparse": sparse}


def test_the_stock_readers_give_bytes_and_sizes_for_encoded_audio():
    assert FLAC.templates("fast") == {"s": {"dim": 1, "shape": (None, 1), "dtype": "int16", "sparse": False}}
    assert FLAC.templates("hdf") == {
        "s": {"dim": 1, "shape": (None, 1), "dtype": "uint8", "sparse": False},
        "s_sizes": {"dim": 1, "shape": (1,), "dtype": "int32", "sparse": False},
    }


def test_only_rows_that_are_frames_can_be_cut():
    assert [stream.has_frames for stream in ALL_KINDS] == [True, True, False, True, *[False] * 6]


def test_packed_streams_are_stored_as_two():
    streams = [SparseStream("data", 9, shape=(None,)), ScalarStream("w"), DenseStream("x", (None, None, 3))]
    assert stored_streams(streams) == [
        SparseStream("data", 9),
        VectorStream("sizes", 2, "int32"),
        ScalarStream("w"),
        DenseStream("x", 3),
        VectorStream("x_sizes", 3, "int32"),
    ]


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (DenseStream("s", 1, "int8"), SparseStream("s", 300, "int32")),
        (DenseStream("s", (None, 1), "int16"), SparseStream("s", 300, "int16", shape=(None,))),
        (SparseStream("s", labels="ab", shape=(2,)), SparseStream("s", 300, shape=(2,))),
        (ScalarStream("s", "int64"), ScalarStream("s", "int64", num_classes=300)),
        (SegmentAlignmentStream("s", 2), SegmentAlignmentStream("s", 300)),
    ],
)
def test_integers_taken_as_labels(stream, expected):
    assert stream.with_classes(300) == expected


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (DenseStream("a", 2), DenseStream("b", 2, "int8"), None),
        (DenseStream("a", 1), DenseStream("a", 1, "float64", sample_rate=8000), None),
        (SparseStream("a", 2), SparseStream("a", labels="xy"), None),
        (DenseStream("a", 1, sample_rate=8000), DenseStream("a", 1, sample_rate=16000), "8000 Hz and 16000 Hz"),
        (DenseStream("a", 1, "int16"), DenseStream("a", 1, sample_rate=8000), "differ in scale"),
        (DenseStream("a", 2), DenseStream("a", 3), "differ in shape"),
        (DenseStream("a", 2), VectorStream("a", 2), "differ in time_axis"),
        (SparseStream("a", 2), SparseStream("a", 3), "differ in num_classes"),
        (SparseStream("a", 2, shape=[2]), SegmentAlignmentStream("a", 2), "differ in kind"),
        (FLAC, EncodedAudioStream("s", codec="ogg", sample_rate=8000), "differ in codec"),
        (SparseStream("a", labels="xy"), SparseStream("a", labels="yx"), None),  # The reader compares labels.
    ],
)
def test_which_streams_can_be_put_together(first, second, reason):
    if reason is None:
        assert first.disagreement(second) is None
    else:
        assert reason in first.disagreement(second)


@pytest.mark.parametrize("stream", ALL_KINDS, ids=str)
def test_a_stream_survives_its_description_and_a_pickle(stream):
    assert stream_from_description(stream.describe(), stream.labels) == stream
    assert pickle.loads(pickle.dumps(stream)) == stream


@pytest.mark.parametrize("stream", [*ALL_KINDS, Scaled("s", 0.5)], ids=str)
def test_repr_is_code_that_needs_no_imports(stream):
    copy = eval(repr(stream), {})
    assert (copy, copy.describe(), copy.arguments()) == (stream, stream.describe(), stream.arguments())


def test_a_sample_rate_counts_only_when_it_is_set():
    assert DenseStream("s", 2).arguments() == {"name": "s", "shape": [2]}
    assert "sample_rate" not in DenseStream("s", 2).describe()
    assert DenseStream("s", 2, sample_rate=np.int64(8000)).describe()["sample_rate"] == 8000


@pytest.mark.parametrize("shape", [2, (None,)])
def test_values_that_a_cast_changes_are_counted(shape):
    stream = DenseStream("x", shape, "float16")
    values = np.array([[0.5, 0.1], [-np.inf, 0.3], [np.nan, 2]])
    expected = {"values of 'x' rounded to float16": 2}
    (block,) = blocks_from_sequences("here", [stream], [("a", {"x": values}), ("b", {"x": [[0.25, 1]]})])
    assert block.notes == block.checked([stream], "here", pack_tags("ab")).notes == expected
    uncast = Block({"x": Ragged(values, np.array([3]))})
    assert uncast.checked([DenseStream("x", 2, "float16")], "here", pack_tags("a")).notes == expected
    assert uncast.checked([DenseStream("x", 2, "float64")], "here", pack_tags("a")).notes == {}
