"""HDF files and arrays as sources, and the sources derived from others."""

import os

import numpy as np
import pytest

from i6_hdf_recipes import (
    ArraySource,
    DataWarning,
    DenseStream,
    DurationSource,
    HDFReader,
    HDFSource,
    SparseStream,
    TransformedSource,
)
from tests.datasets.test_fast_dataset import ODD, ODD_STREAMS
from tests.helpers import (
    DUMP_RASR,
    TAGS,
    ListSource,
    assert_same,
    content_of,
    dumped,
    fed_corpus,
    read,
    refused,
    stock_epoch,
    text_file,
    values_of,
    write,
    write_old_nextgen,
    write_simple,
)

TWO = ListSource([SparseStream("y", 4)], {"a": {"y": [1, 1, 2]}, "empty": {"y": []}, "b": {"y": [2, 3]}})


def test_merging_and_changing_the_layout_gives_the_bytes_of_a_direct_dump(cli):
    cli("dump-rasr", "flat", *DUMP_RASR, "--layout", "flat", "--num-shards", 11, "--compression", "gzip")
    cli("dump-rasr", "direct", *DUMP_RASR)
    cli("convert", "merged", "flat", "--layout", "nextgen")
    assert content_of("merged")["data.hdf.0"] == content_of("direct")["data.hdf.0"]


def test_filtering_renaming_and_joining(cli):
    cli("dump-rasr", "features", *DUMP_RASR[2:4], "--num-shards", 3)
    cli("dump-rasr", "classes", *DUMP_RASR[:2], *DUMP_RASR[4:])
    chosen = {TAGS[n].replace("train", "dev"): TAGS[n] for n in (11, 0, 1, 6)}
    options = ["--rename-tags", "train/=dev/", "--rename-stream", "classes=y", "--num-shards", 2]
    cli("convert", "out", "features", "--join", "classes", *options, "--segments", text_file("list", "\n".join(chosen)))
    expected = {
        new: {"features": fed_corpus()[old]["features"], "y": fed_corpus()[old]["classes"]}
        for new, old in chosen.items()
    }
    assert_same(read("out"), expected)
    assert "'typo'" in cli("convert", "other", "features", "--stream", "typo", status=1)


def test_joining_files_whose_streams_are_both_named_data(cli):
    write_simple("a.hdf", {"s": {"data": np.ones((1, 2), "f4")}}, 2, 2)
    write_old_nextgen("b.hdf", {"s": {"data": [[4]]}}, {"data": "sparse"})
    cli("convert", "out", "x=a.hdf", "--join", "y=b.hdf", "--layout", "nextgen")
    assert_same(read("out"), {"s": {"x": [[1, 1]], "y": [4]}})


def test_every_shape_of_stream():
    assert_same(
        dumped(HDFSource(write("a.hdf", ODD_STREAMS, ODD), rename_tags=str.upper))[0],
        {t.upper(): d for t, d in ODD.items()},
    )


def test_repairing_an_old_nextgen_file(cli):
    sequences = {
        f"c/ü/{n}": {"x": np.full((n, 2), n, "f4"), "y": np.full(n, n), "d": np.array([[n, 2]], "u2")} for n in range(3)
    }
    write_old_nextgen("old.hdf", sequences, {"x": "feature_sequence", "y": "sparse", "d": "segment_alignment"})
    cli("convert", "out", "old.hdf")
    expected = {tag: {**data, "d": [data["d"][0][0], 0, data["d"][0][0], 1]} for tag, data in sequences.items()}
    assert_same(stock_epoch("NextGenHDFDataset", ["out/data.hdf.0"], input_stream_name="x"), expected)
    assert HDFReader("out/data.hdf.0").streams["y"].labels[4] == "label_4"


@pytest.mark.parametrize(
    ("values", "stream"), [([0, 6], SparseStream("data", 7, "int16")), ([-5, 6], DenseStream("data", 1, "int16"))]
)
def test_dims_that_another_writer_left_undeclared(values, stream):
    write_simple("a.hdf", {"s": {"data": np.array(values, "int16")}}, None, 1)
    with pytest.warns(DataWarning, match="declares no number of classes"):
        sequences, report = dumped(HDFSource("a.hdf"))
    assert sequences["s"]["data"].ravel().tolist() == values
    assert (report["streams"]["data"]["num_classes"], report["streams"]["data"]["shape"]) == (
        stream.num_classes,
        list(stream.shape),
    )


def test_declaring_the_classes_of_other_writers_labels(cli):
    write_simple("a.hdf", {"s": {"data": np.array([[7], [7], [2]], "u2")}}, 1, 2)
    assert "--num-classes" in cli("dump-durations", "durations", "a.hdf", "--stream", "data", status=1)
    cli("dump-durations", "durations", "a.hdf", "--stream", "data", "--num-classes", 9)
    assert values_of(read("durations"), "durations") == [[[7, 2], [2, 1]]]
    assert "label 7" in cli("convert", "out", "a.hdf", "--num-classes", "data=7", status=1)
    cli("convert", "out", "classes=a.hdf", "--num-classes", "data=70000")
    assert HDFReader("out").streams == {"classes": SparseStream("classes", 70_000)}
    assert_same(stock_epoch("HDFDataset", ["out/data.hdf.0"]), {"s": {"classes": [7, 7, 2]}})

    write_old_nextgen("old.hdf", {"s": {"x": [[0.5]], "y": [5]}}, {"x": "feature_sequence", "y": "sparse"}, 1)
    assert dumped(HDFSource("old.hdf", num_classes={"y": 6}))[1]["streams"]["y"]["num_classes"] == 6
    for name in ("x", "typo"):
        with refused("old.hdf", repr(name)):
            dumped(HDFSource("old.hdf", num_classes={name: 6}))


def test_a_repeated_tag_can_be_left_out(cli):
    files = [write(f"{tags}.hdf", TWO.described, {tag: {"y": [1]} for tag in tags}) for tags in ("ab", "ac")]
    assert "both ab.hdf and ac.hdf" in cli("convert", "out", *files, status=1)
    assert "'a' occurs twice" in cli("convert", "out", *files, "--segments", text_file("list", "b\na"), status=1)
    cli("convert", "out", *files, "--segments", text_file("list", "c\nb"))
    assert list(read("out")) == ["c", "b"]


def test_files_with_different_vocabularies_are_not_merged():
    files = [write_simple(f"{n}.hdf", {n: {"data": np.array([0], "i4")}}, 2, 1, labels=list(n)) for n in ("ab", "ba")]
    with refused("ab.hdf", "ba.hdf", "same vocabulary"):
        dumped(HDFSource(files))


def test_a_function_sees_one_sequence_at_a_time():
    def collapse(tag, data):
        labels = data["y"]
        return {"z": labels[np.diff(labels, prepend=-1) != 0]} if len(labels) else None

    sequences, report = dumped(TransformedSource(TWO, collapse, SparseStream("z", 4)))
    assert values_of(sequences, "z") == [[1, 2], [2, 3]]
    assert report["excluded"] == {"empty": "left out by collapse"}
    with refused("'b'", "'y'", "label 4"):
        dumped(TransformedSource(TWO, lambda tag, data: {"y": data["y"] + 1}))
    with refused("'empty'", "IndexError"):
        dumped(TransformedSource(TWO, lambda tag, data: {"y": [data["y"][0]]}))
    with refused("'a'", "return a dict"):
        dumped(TransformedSource(TWO, lambda tag, data: tag))
    with refused("'s0'", "rename_tags raised IndexError"):
        dumped(HDFSource(write("a.hdf", ODD_STREAMS, ODD), rename_tags=lambda tag: tag.split("/")[1]))


def test_durations_end_with_their_sequence(cli):
    assert values_of(dumped(DurationSource(TWO, "y"))[0], "durations") == [[[1, 2], [2, 1]], [], [[2, 1], [3, 1]]]
    cli("dump-durations", "out", write("a.hdf", [SparseStream("classes", 2, "uint8")], {"s": {"classes": [1] * 300}}))
    assert values_of(read("out"), "durations") == [[[1, 300]]]
    with refused("'classes'", "one label per frame"):
        dumped(DurationSource(TWO))


def test_three_ways_to_store_arrays(cli):
    vectors = {"c/b": np.array([1, 2], "f4"), "c/ü": np.array([3, 4], "f4")}
    np.savez_compressed("a.npz", **vectors)
    np.save("table.npy", np.array(list(vectors.values())))
    os.makedirs("folder/c")
    for tag, vector in vectors.items():
        np.save(f"folder/{tag}.npy", vector)
    for number, args in enumerate(
        (["e=a.npz"], ["e=folder"], ["e=table.npy", "--tags", text_file("tags", "c/b\nc/ü")])
    ):
        cli("dump-arrays", number, "--arrays", *args)
        assert_same(read(str(number)), {tag: {"e": vector} for tag, vector in vectors.items()})


@pytest.mark.parametrize(
    ("array", "options", "expected"),
    [
        (np.array(2.5), {}, 2.5),
        (np.array([1, 0]), {"num_classes": 2}, [1, 0]),
        (np.array([1, 0]), {"kind": "sequence"}, [[1], [0]]),
        (np.asfortranarray([[1.0, 2], [3, 4]]), {"dtype": "float32"}, [[1, 2], [3, 4]]),
    ],
)
def test_kinds_of_arrays(array, options, expected):
    np.savez("a.npz", s=array)
    assert values_of(dumped(ArraySource("a.npz", "x", **options))[0], "x") == [expected]


def test_linked_folders_are_followed_but_not_in_circles():
    for folder in ("arrays/a", "other"):
        os.makedirs(folder)
        np.save(f"{folder}/1.npy", 0.5)
    os.symlink("../other", "arrays/b")
    os.symlink("../arrays", "other/back")
    assert list(dumped(ArraySource("arrays", "x"))[0]) == ["a/1", "b/1"]


def test_bad_arrays():
    np.savez("mixed.npz", a=np.zeros(2, "f2"), b=np.zeros(2, "f4"))
    np.savez("pickled.npz", s=np.array([{}], object))
    np.save("pickled.npy", np.array([{}], object))
    np.savez("uneven.npz", a=np.zeros(2), b=np.zeros(3))
    np.save("table.npy", np.zeros((2, 2)))
    tags = text_file("tags", "one")
    for path, options, word in (
        ("pickled.npz", {}, "pickle"),
        ("pickled.npy", {"tags": tags}, "pickle"),
        ("uneven.npz", {}, "'b'"),
        ("mixed.npz", {}, "option dtype"),
        ("table.npy", {}, "needs the option tags"),
        ("table.npy", {"tags": tags}, "1 tags"),
    ):
        with refused(path, word):
            dumped(ArraySource(path, "x", **options))
