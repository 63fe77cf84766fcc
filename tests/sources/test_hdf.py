"""HDF files as a source."""

import ast
import random
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets.hdf import SimpleHDFWriter

from i6_hdf_recipes import (
    DataWarning,
    DenseStream,
    HDFReader,
    HDFSource,
    SparseStream,
    StringStream,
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


@pytest.mark.slow
def test_merging_and_changing_the_layout_gives_the_bytes_of_a_direct_dump(cli):
    cli("dump-rasr", "flat", *DUMP_RASR, "--layout", "flat", "--num-shards", 11, "--compression", "gzip")
    cli("dump-rasr", "direct", *DUMP_RASR)
    cli("convert", "merged", "flat", "--layout", "nextgen")
    assert content_of("merged")["data.hdf.0"] == content_of("direct")["data.hdf.0"]


@pytest.mark.slow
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
    assert "has no stream 'typo'" in cli("convert", "other", "features", "--stream", "typo", status=1)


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


def test_a_number_of_classes_is_never_guessed(cli):
    write_simple("a.hdf", {"s": {"data": np.array([0, 6], "int16")}}, None, 1)
    for command in (["convert", "out", "a.hdf"], ["dump-durations", "out", "a.hdf", "--stream", "data"]):
        message = cli(*command, status=1)
        assert "largest value is 6" in message and "--num-classes" in message
    for count, stream in ((9, SparseStream("data", 9, "int16")), (0, DenseStream("data", 1, "int16"))):
        cli("convert", count, "a.hdf", "--num-classes", f"data={count}")
        assert HDFReader(str(count)).streams == {"data": stream}
        assert read(str(count))["s"]["data"].ravel().tolist() == [0, 6]


def test_integers_with_a_negative_one_are_no_labels():
    write_simple("a.hdf", {"s": {"data": np.array([-5, 6], "int16")}}, None, 1)
    with pytest.warns(DataWarning, match="declares no number of classes"):
        sequences, report = dumped(HDFSource("a.hdf"))
    assert (values_of(sequences, "data"), report["streams"]["data"]["num_classes"]) == ([[[-5], [6]]], None)


TEXTS = {"a": "grüß  Gott\n", "empty": "", "b": "z\0"}


@pytest.mark.parametrize("layout", ["flat", "nextgen"])
def test_strings_are_converted(cli, layout):
    write("a.hdf", [StringStream("text")], {tag: {"text": text} for tag, text in TEXTS.items()})
    cli("convert", "out", "orth=a.hdf", "--num-shards", 2, "--layout", layout)
    assert read("out") == {tag: {"orth": text} for tag, text in TEXTS.items()}
    assert ast.literal_eval(Path("out/seq_lens.py").read_text()) == {"a": 13, "empty": 0, "b": 2}


def test_another_writers_strings_are_converted():
    writer = SimpleHDFWriter("a.hdf", dim=1, ndim=2)
    writer.insert_batch(np.ones((2, 1, 1), "f4"), [1, 1], ["a", "b"], {"text": np.array([["grüß"], [""]], object)})
    writer.close()
    sequences, report = dumped(HDFSource("a.hdf"), num_shards=2)
    assert ([data["text"] for data in sequences.values()], report["warnings"]) == (["grüß", ""], [])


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
    for name, fault in (("x", "'x' does not hold labels"), ("typo", "gives no stream 'typo'")):
        with refused(fault, "old.hdf"):
            dumped(HDFSource("old.hdf", num_classes={name: 6}))


def test_a_repeated_tag_can_be_left_out(cli):
    files = [write(f"{tags}.hdf", TWO.described, {tag: {"y": [1]} for tag in tags}) for tags in ("ab", "ac")]
    assert "both ab.hdf and ac.hdf" in cli("convert", "out", *files, status=1)
    assert "'a' occurs twice" in cli("convert", "out", *files, "--segments", text_file("list", "b\na"), status=1)
    cli("convert", "out", *files, "--segments", text_file("list", "c\nb"))
    assert list(read("out")) == ["c", "b"]


def test_files_with_different_vocabularies_are_not_merged():
    files = [write_simple(f"{n}.hdf", {n: {"data": np.array([0], "i4")}}, 2, 1, labels=list(n)) for n in ("ab", "ba")]
    with refused("same vocabulary", "ab.hdf", "ba.hdf"):
        dumped(HDFSource(files))


def test_repeated_tags_of_two_ranks(cli):
    stream = [SparseStream("y", 4)]
    files = [
        write("0.hdf", stream, {"a": {"y": [0]}, "c": {"y": [1]}}),
        write("1.hdf", stream, {"b": {"y": [2]}, "a": {"y": [3]}}),
    ]
    sequences, report = dumped(HDFSource(files, on_repeated="first"))
    assert_same(sequences, {"a": {"y": [0]}, "c": {"y": [1]}, "b": {"y": [2]}})
    assert report["counts"] == {"sequences left out because their tag had occurred before": 1}
    cli("convert", "out", *files, "--on-repeated", "number", "--num-shards", 3)
    assert_same(read("out"), {"a-0": {"y": [0]}, "c": {"y": [1]}, "b": {"y": [2]}, "a-1": {"y": [3]}})


def test_the_longest_prefix_is_replaced():
    path = write("a.hdf", TWO.described, {tag: {"y": [1]} for tag in ("a/b/1", "a/c/1", "d")})
    assert list(dumped(HDFSource(path, rename_tags={"a/": "x/", "a/b/": "y/", "": "z/"}))[0]) == ["y/1", "x/c/1", "z/d"]
    with refused("rename_tags raised IndexError", "'d'"):
        dumped(HDFSource(path, rename_tags=lambda tag: tag.split("/")[1]))


@pytest.mark.slow
@pytest.mark.parametrize("num_shards", [1, 13])
def test_files_of_all_writers_in_any_order(num_shards):
    parts = [
        {f"{name}/{n}": {"data": np.full((1 + n % 3, 20), n + ord(name), "f4")} for n in range(13)} for name in "abcd"
    ]
    files = [
        write_simple("a.hdf", parts[0], 20, 2),
        write_old_nextgen("b.hdf", parts[1], {"data": "feature_sequence"}),
        write("c.hdf", [DenseStream("data", 20)], parts[2], compression="gzip"),
        write("d.hdf", [DenseStream("data", 20, "float16")], parts[3]),
    ]
    sequences = {tag: data for part in parts for tag, data in part.items()}
    for tags in (list(sequences), random.Random(0).sample(list(sequences), 50)):
        found, _ = dumped(HDFSource(files), segments=text_file("list", "\n".join(tags)), num_shards=num_shards)
        assert_same(found, {tag: sequences[tag] for tag in tags})


def test_two_variable_axes_keep_their_shapes(cli):
    images = {"a": np.arange(6, dtype="f4").reshape(2, 3, 1), "b": np.arange(4, dtype="f4").reshape(4, 1, 1)}
    writer = SimpleHDFWriter("a.hdf", dim=1, ndim=3)
    for tag, image in images.items():
        writer.insert_batch(image[None], {0: [image.shape[0]], 1: [image.shape[1]]}, [tag])
    writer.close()
    cli("convert", "out", "image=a.hdf", "--num-shards", 2)
    cli("convert", "again", "out", "--layout", "nextgen")
    assert_same(read("again"), {tag: {"image": image} for tag, image in images.items()})

    flattened, _ = dumped(HDFSource("a.hdf", num_classes={"sizes": 9}))
    assert_same(flattened, {tag: {"data": x.reshape(-1, 1), "sizes": x.shape[:2]} for tag, x in images.items()})

    # Chosen by name, the stream is what release 1.0 gave.
    rows = {tag: {"data": image.reshape(-1, 1)} for tag, image in images.items()}
    assert_same(dumped(HDFSource("a.hdf", streams=["data"]))[0], rows)
    cli("convert", "chosen", "a.hdf", "--stream", "data")
    assert_same(read("chosen"), rows)


def test_audio_of_different_rates_is_not_merged():
    for rate in (8000, 16000):
        write(f"{rate // 8000}.hdf", [DenseStream("audio", 1, sample_rate=rate)], {str(rate): {"audio": [[0]]}})
    with refused("the sample rates differ", "1.hdf", "2.hdf"):
        dumped(HDFSource(["1.hdf", "2.hdf"]))
    assert dumped(HDFSource("1.hdf"))[1]["streams"]["audio"]["sample_rate"] == 8000


def test_audio_without_a_rate_does_not_get_that_of_other_files():
    write("1.hdf", [DenseStream("audio", 1)], {"a": {"audio": [[0]]}})
    write("2.hdf", [DenseStream("audio", 1, sample_rate=16000)], {"b": {"audio": [[0]]}})
    with pytest.warns(DataWarning, match="2.hdf has 16000 Hz, but 1.hdf records no sample rate"):
        _, report = dumped(HDFSource(["1.hdf", "2.hdf"]))
    assert "sample_rate" not in report["streams"]["audio"]
