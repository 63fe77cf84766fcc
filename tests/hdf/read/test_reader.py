import json
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from returnn.datasets import init_dataset
from returnn.datasets.hdf import HDFDatasetWriter

from i6_hdf_recipes import (
    DenseStream,
    HDFReader,
    ScalarStream,
    SegmentAlignmentStream,
    SparseStream,
    VectorStream,
    validate,
)
from tests.helpers import (
    assert_same,
    read,
    refused,
    stock_epoch,
    tracing_memory,
    write,
    write_old_nextgen,
    write_simple,
)

RANDOM = np.random.default_rng(0)
SEQUENCES = {
    f"c/ü/{n}": {
        "data": RANDOM.random((length, 50), np.float32),
        "classes": RANDOM.integers(5, size=length, dtype="i4"),
    }
    for n, length in enumerate([700, 1, 1300, 186, 40])
}
LABELS = [SparseStream("y", 3)]


def assert_reads(path, expected):
    assert_same(read(path), expected)
    with HDFReader(path) as reader:
        order = np.array([3, 4, 0, 2])
        ((_, data),) = reader.blocks(order)
        for name, rows in data.items():
            np.testing.assert_array_equal(rows.values, np.concatenate([expected[reader.tag(n)][name] for n in order]))


def test_files_of_simple_hdf_writer():
    write_simple("a.hdf", SEQUENCES, 50, 2, extra_type={"classes": (5, 1, "int32")})
    with h5py.File("a.hdf") as file:
        assert file["inputs"].chunks[1] < 50  # so that tiles are read
    assert_reads("a.hdf", SEQUENCES)
    assert HDFReader("a.hdf").streams == {"data": DenseStream("data", 50), "classes": SparseStream("classes", 5)}


def test_files_of_hdf_dump():
    writer = HDFDatasetWriter("a.hdf")
    dataset = {
        "class": "StaticDataset",
        "data": list(SEQUENCES.values()),
        "output_dim": {"data": (50, 2), "classes": (5, 1)},
    }
    writer.dump_from_dataset(init_dataset(dataset), use_progress_bar=False)
    writer.close()
    assert_reads("a.hdf", {f"seq-{n}": data for n, data in enumerate(SEQUENCES.values())})


def test_hand_made_nextgen_files():
    write_old_nextgen("a.hdf", SEQUENCES, {"data": "feature_sequence", "classes": "sparse"})
    with h5py.File("a.hdf", "r+") as file:
        del file["streams/data/data/c\\ü\\3"]
        file.create_dataset("streams/data/data/c\\ü\\3", data=SEQUENCES["c/ü/3"]["data"], compression="gzip")
    assert_reads("a.hdf", SEQUENCES)


@pytest.mark.parametrize(
    "storage",
    [{"chunks": (7, 50)}, {"chunks": (9, 49)}, {"compression": "lzf"}, {"dtype": ">f4"}, {"fletcher32": True}],
)
@pytest.mark.parametrize("userblock", [0, 512])
def test_any_storage(storage, userblock):
    with h5py.File("a.hdf", "w", userblock_size=userblock) as file:
        file["seqTags"] = np.array([tag.encode() + b"\0junk" for tag in SEQUENCES])
        file["seqLengths"] = [[len(data["data"]), 0] for data in SEQUENCES.values()]
        file.create_dataset("inputs", data=np.concatenate([data["data"] for data in SEQUENCES.values()]), **storage)
    assert_reads("a.hdf", {tag: {"data": data["data"]} for tag, data in SEQUENCES.items()})


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("chunks", [(4, 4), (3, 12), (20, 12)])
@pytest.mark.parametrize("maxshape", [(20, 12), (20, None), (None, 12), (None, None), (None, 30), (40, 12), (40, 30)])
@pytest.mark.parametrize("written", [20, 12])
def test_any_index_of_chunks(libver, chunks, maxshape, written):
    values = np.arange(240, dtype=np.float32).reshape(20, 12)
    values[written:] = 0
    with h5py.File("a.hdf", "w", libver=libver) as file:
        file["seqTags"], file["seqLengths"] = np.array([b"a", b"b"]), [[7, 0], [13, 0]]
        file.create_dataset("inputs", (20, 12), "f4", chunks=chunks, maxshape=maxshape)[:written] = values[:written]
    assert_same(read("a.hdf"), {"a": {"data": values[:7]}, "b": {"data": values[7:]}})


def test_another_writers_padded_tags_are_not_held_padded():
    tags = [*(f"ü{n}" for n in range(500)), "x" * 4000]
    with h5py.File("a.hdf", "w") as file:
        file["seqTags"], file["seqLengths"] = np.array([tag.encode() for tag in tags]), [[1, 0]] * len(tags)
        file["inputs"] = np.ones((len(tags), 1))
    with HDFReader("a.hdf") as reader:
        assert (list(reader), reader.position(tags[-1])) == (tags, 500)
        assert reader.packed_tags.nbytes < 100 * len(tags)


def test_it_is_a_mapping_over_several_files():
    files = [
        write("a.hdf", LABELS, {"a": {"y": [1]}}),
        write("b.hdf", [SparseStream("y", 3, "uint8")], {"b": {"y": [2, 2]}}),
    ]
    with HDFReader(files) as reader:
        assert (list(reader), len(reader), "b" in reader, 1 in reader, reader.get("c")) == (
            ["a", "b"],
            2,
            True,
            False,
            None,
        )
        assert reader.lengths("y").tolist() == [1, 2]
        reader["b"]["y"][0] = 0
        assert (reader["b"]["y"].tolist(), reader["b"]["y"].dtype) == ([2, 2], np.int32)
    with refused("the reader is closed", "a.hdf"):
        reader["a"]


@pytest.mark.parametrize(
    ("streams", "tag", "fault"),
    [
        (LABELS, "a", "occurs in both"),
        ([SparseStream("y", 4)], "b", "differ in num_classes"),
        ([SparseStream("z", 3)], "b", "has the streams ['z']"),
        ([SparseStream("y", labels="acb")], "b", "name the classes of 'y' differently"),
    ],
)
def test_files_that_do_not_belong_together(streams, tag, fault):
    files = [write("a.hdf", [SparseStream("y", labels="abc")], {"a": {"y": [1]}}), "b.hdf"]
    write("b.hdf", streams, {tag: {streams[0].name: [1]}})
    with refused(fault, "b.hdf"):
        HDFReader(files)


def test_sample_rates_must_agree_where_they_are_recorded():
    files = [
        write(f"{n}.hdf", [DenseStream("x", 1, sample_rate=rate)], {str(n): {"x": [[n]]}})
        for n, rate in enumerate([None, 8000, 16000])
    ]
    assert HDFReader(files[:2]).streams["x"].sample_rate is None  # One of the two may have any.
    with refused("the sample rates differ: 8000 Hz and 16000 Hz", "1.hdf", "2.hdf"):
        HDFReader(files)


def test_int16_beside_floats_is_taken_for_audio_of_two_scales():
    files = [write_simple(f"{dtype}.hdf", {dtype: {"data": np.ones((2, 1), dtype)}}, 1, 2) for dtype in ("i2", "f4")]
    with refused("the samples differ in scale: int16 and float32", "i2.hdf", "f4.hdf"):
        HDFReader(files)


def test_a_later_format_is_refused():
    with h5py.File(write("a.hdf", LABELS, {"a": {"y": [1]}}), "r+") as file:
        file.attrs["i6_hdf_recipes"] = json.dumps({"format_version": 4})
    with refused("format version 4 is newer", "a.hdf", "update"):
        HDFReader("a.hdf")


@pytest.mark.release
@pytest.mark.parametrize("layout", ["flat", "nextgen"])
def test_format_version_1_stays_readable(layout):
    """These files were written once. Never write them again."""
    path = Path(__file__).parents[2] / "format_v1" / f"{layout}.hdf"
    first = {
        "features": [[0.5, -1], [2, 3]],
        "classes": [2, 0],
        "speaker": 1,
        "vector": [1, 2, 3],
        "durations": [[2, 1], [0, 1]],
    }
    second = {"features": np.empty((0, 2)), "classes": [1], "speaker": 0, "vector": [4, 5, 6], "durations": [[1, 7]]}
    assert_same(read(path), {"corpus/müller/1": first, "corpus/b/2": second})
    assert list(HDFReader(path).streams.values()) == [
        DenseStream("features", 2),
        SparseStream("classes", dtype="uint16", labels=["a", "b", "ç"]),
        ScalarStream("speaker", num_classes=2),
        VectorStream("vector", 3, "float64"),
        SegmentAlignmentStream("durations", 3),
    ]
    assert validate(path) == []
    stock = ("HDFDataset", {}) if layout == "flat" else ("NextGenHDFDataset", {"input_stream_name": "features"})
    assert stock_epoch(stock[0], [path], **stock[1])["corpus/müller/1"]["features"].tolist() == first["features"]


@pytest.mark.release
def test_format_version_2_stays_readable():
    """These files were written once, the first with CRC-32 checksums. Never write them again."""
    folder = Path(__file__).parents[2] / "format_v2"
    first = {"attention": [[0.5, -1, 2], [3, 4, 5]], "n_best": [[2], [0]], "audio": [[1], [-32768], [300]]}
    second = {"attention": np.empty((0, 4)), "n_best": [[1, 1]], "audio": np.empty((0, 1))}
    with HDFReader(folder / "packed.hdf") as reader:
        assert_same(dict(reader), {"corpus/müller/1": first, "corpus/b/2": second})
        assert (reader.files[0].checksum_algorithm, reader.streams["audio"].sample_rate) == ("crc32", 8000)
    tags = [*map(str, range(70)), "ü" * 2000]
    with HDFReader(folder / "long_tag.hdf") as reader:
        assert_same(dict(reader), {tag: {"number": number} for number, tag in enumerate(tags)})
        assert reader.files[0].description["format_version"] == 2
    assert validate(folder / "packed.hdf") == validate(folder / "long_tag.hdf") == []


@pytest.mark.parametrize("other", ["float32", "uint64"])
def test_integers_that_the_common_dtype_would_round(other):
    write("b.hdf", [DenseStream("x", 1, other)], {"b": {"x": [[1]]}})
    write("a.hdf", [DenseStream("x", 1, "int64")], {"a": {"x": [[2**53]]}})
    assert HDFReader(["a.hdf", "b.hdf"])["a"]["x"].tolist() == [[2**53]]
    write("a.hdf", [DenseStream("x", 1, "int64")], {"a": {"x": [[2**53 + 1]]}})
    with refused("9007199254740993 does not fit into float64", "a.hdf", "'x'"):
        HDFReader(["a.hdf", "b.hdf"])


@pytest.mark.slow
def test_files_with_the_same_vocabulary_hold_it_once():
    words = [f"wörd{number}" for number in range(3000)]
    stream = SparseStream("y", labels=words)
    files = [write(f"{number}.hdf", [stream], {f"s{number}": {"y": [number]}}) for number in range(10)]
    with tracing_memory(), HDFReader(files) as reader:
        held = tracemalloc.get_traced_memory()[0]
    assert reader.streams["y"].labels == tuple(words)
    assert held < 3 * sum(map(sys.getsizeof, words))


def test_other_writers_may_make_up_labels_but_not_give_one_two_ids():
    files = {
        labels: write_simple(f"{labels}.hdf", {labels: {"data": [0]}}, 3, 1, labels=list(labels))
        for labels in ("abc", "xyz", "acb")
    }
    assert list(HDFReader([files["abc"], files["xyz"]])) == ["abc", "xyz"]
    with refused("name the classes of 'data' differently", "abc.hdf", "acb.hdf"):
        HDFReader([files["abc"], files["acb"]])
