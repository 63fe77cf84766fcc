import json
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets.generating import StaticDataset

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import DataWarning, HDFReader, HDFSource, ReturnnDatasetSource, SparseStream, dump_hdf
from tests.graphs import needs_minireturnn, needs_sisyphus, run_graph
from tests.helpers import assert_same, dumped, epoch_of, read, refused, stock_epoch, text_file, values_of, write
from tests.sources.returnn.datasets import (
    THREE,
    WORDS,
    OneLess,
    hdf_dataset,
    lm_dataset,
    meta_dataset,
    needs_recent_returnn,
    ogg_zip,
    vocabulary,
)
from tests.sources.returnn.test_forward_corpus import without_b
from tests.warm import warm_python, warm_workers

BOTH_WAYS = pytest.mark.parametrize("split", [True, False])


def test_a_generated_dataset(cli):
    dataset = {"class": "Task12AXDataset", "num_seqs": 5}
    cli("dump-dataset", "out", "--dataset", json.dumps(dataset), "--epoch", 2, "--num-shards", 2)
    assert_same(stock_epoch("HDFDataset", ["out/data.hdf.0", "out/data.hdf.1"]), epoch_of(dataset, 2))


def test_a_filter_gives_exactly_its_sequences_with_dims_dtypes_and_labels(cli):
    dataset = hdf_dataset(seq_list_filter_file=text_file("two", "c\na"))
    cli("dump-dataset", "out", "--dataset", text_file("dataset.py", repr(dataset)))
    assert_same(read("out"), {tag: THREE[tag] for tag in "ac"})
    assert HDFReader("out/data.hdf.0").streams == HDFReader("a.hdf").streams


@BOTH_WAYS
def test_a_target_named_data(split):
    dataset = meta_dataset({"d": hdf_dataset()}, {"data": ("d", "y"), "source": ("d", "data")})
    expected = {tag: {"data": data["y"], "source": data["data"]} for tag, data in THREE.items()}
    assert_same(dumped(ReturnnDatasetSource(dataset, split=split))[0], expected)
    renamed = ReturnnDatasetSource(dataset, streams=["data"], rename_streams={"data": "target"}, split=split)
    assert_same(dumped(renamed, layout="nextgen")[0], {tag: {"target": data["y"]} for tag, data in THREE.items()})


@pytest.mark.slow
@BOTH_WAYS
def test_a_multi_proc_dataset(split):
    dataset = {"class": "MultiProcDataset", "dataset": hdf_dataset(), "num_workers": 2, "buffer_size": 2}
    source = ReturnnDatasetSource({**dataset, "seq_ordering": "reverse"}, split=split)
    before = set(multiprocessing.active_children())
    assert_same(dumped(source, num_shards=2)[0], {tag: THREE[tag] for tag in "cba"})
    assert set(multiprocessing.active_children()) <= before


@needs_recent_returnn
@BOTH_WAYS
def test_wanted_tags_in_their_own_order(split):
    source = ReturnnDatasetSource(lm_dataset(dtype="int32"), split=split)
    sequences, _ = dumped(source, segments=text_file("wanted", "line-5\nline-0\nline-1\nline-3"))
    assert values_of(sequences, "data") == [[2], [0, 1], [1], [0, 2, 2]]


def test_a_users_dataset_is_read_once_and_its_strings_are_left_out():
    loaded = []

    class Counting(StaticDataset):
        def _collect_single_seq(self, seq_idx):
            loaded.append(seq_idx)
            return super()._collect_single_seq(seq_idx)

    data = [{"data": np.array([[n, 1]], "f4"), "orth": np.array(["word"])} for n in range(4)]
    dataset = {"class": Counting, "data": data, "output_dim": {"data": (2, 2), "orth": (1, 1)}}
    with pytest.warns(DataWarning, match="'orth' holds strings"):
        sequences, report = dumped(ReturnnDatasetSource(dataset), num_shards=2)
    assert_same(sequences, {f"seq-{n}": {"data": [[n, 1]]} for n in range(4)})
    assert loaded == [0, 1, 2, 3]
    assert "left out" in report["warnings"][0]
    with refused("holds several strings per sequence", "'orth'", "remove it from streams"):
        dumped(ReturnnDatasetSource(dataset, streams=["orth"]))


@pytest.mark.parametrize(
    ("dataset", "fault"),
    [
        ("{'class': 'Typo'}", "cannot open the RETURNN dataset Typo"),
        ("{'files': []}", "with the key 'class'"),
        ("{'class': open('x')}", "plain values"),
    ],
)
def test_bad_dicts(cli, dataset, fault):
    assert fault in cli("dump-dataset", "out", "--dataset", dataset, status=1)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"streams": ["x"]}, "has no data key 'x'"),
        ({"rename_streams": {"x": "y"}}, "has no data key 'x'"),
        ({"dtypes": {"x": "int32"}}, "has no data key 'x'"),
        ({"num_classes": 3}, "pass a dict by data key"),
        ({"num_classes": {"x": 3}}, "has no data key 'x'"),
        ({"num_classes": {"y": 4}}, "declares 3 classes for 'y'"),
        ({"dtypes": "int32"}, "pass a dict by data key"),
        ({"dtypes": {"y": "text"}}, "is not a numeric dtype"),
        ({"dtypes": {"y": "float16"}}, "cannot hold 3 classes"),
        ({"rename_streams": {"data": "y"}}, "two streams would be named"),
        ({"on_repeated": "last"}, "on_repeated is 'last'"),
        ({"split": "no"}, "split is 'no'"),
    ],
)
def test_bad_options(options, fault):
    with refused(fault):
        dumped(ReturnnDatasetSource(hdf_dataset(), **options))


@needs_recent_returnn
@pytest.mark.parametrize(
    ("lines", "split", "which"),
    [
        ("ad", False, "sequence 1, the one after 'line-0'"),
        ("da", False, "its first sequence"),
        ("ad", True, "the sequence 'line-1'"),
        ("da", True, "the sequence 'line-0'"),
    ],
)
def test_a_dataset_that_fails_while_it_is_read(lines, split, which):
    with refused(f"cannot load {which}", "LmDataset", "KeyError('d')"):
        dumped(ReturnnDatasetSource(lm_dataset(lines, dtype="int32"), split=split))


@BOTH_WAYS
def test_a_part_of_a_corpus_needs_its_epoch(split, cli):
    dataset = meta_dataset({"d": hdf_dataset(partition_epoch=3)}, {"y": ("d", "y")}, seq_order_control_dataset="d")
    curriculum = ogg_zip(epoch_wise_filter={(1, 5): {"max_mean_len": 6}})
    for options, name in [(dataset, "partition_epoch"), (curriculum, "epoch_wise_filter")]:
        with refused(f"has the option {name}", "drop that", "name the epoch"):
            dumped(ReturnnDatasetSource(options, split=split))
    printed = cli("dump-dataset", "out", "--dataset", repr(dataset), status=1)
    assert "has the option partition_epoch" in printed
    parts = [list(dumped(ReturnnDatasetSource(dataset, epoch=epoch, split=split))[0]) for epoch in (1, 2)]
    assert parts == [["a"], ["b"]]
    assert ReturnnDatasetSource(dataset, epoch=1).arguments() == ReturnnDatasetSource(dataset).arguments()


@BOTH_WAYS
def test_a_curriculum_that_no_option_shows(split):
    dataset = {**hdf_dataset(), "class": OneLess}
    with refused("leaves 1 sequences of its corpus out", "'c'", "name the epoch"):
        dumped(ReturnnDatasetSource(dataset, split=split))
    assert list(dumped(ReturnnDatasetSource(dataset, streams="y", epoch=1, split=split))[0]) == ["a", "b"]


@BOTH_WAYS
@needs_recent_returnn
def test_a_meta_dataset_whose_sides_count_their_lines_differently(split):
    lines = {f"line-{number}": {"data": [0], "y": [number]} for number in range(3)}
    sides = {"lm": lm_dataset(["a", "", "b"], dtype="int32"), "all": hdf_dataset(sequences=lines)}
    dataset = meta_dataset(sides, {"data": ("lm", "data"), "y": ("all", "y")}, seq_order_control_dataset="lm")
    source = ReturnnDatasetSource(dataset, streams="y", split=split)
    with refused("the pairs may be shifted", "'lm'", "'all'", "segments"):
        dumped(source)
    assert values_of(dumped(source, segments=text_file("list", "line-0"))[0], "y") == [[0]]
    first = HDFSource(write("first.hdf", [SparseStream("x", 1)], {"line-0": {"x": [0]}, "line-1": {"x": [0]}}))
    wrapped = ReturnnDatasetSource({"class": "ConcatDataset", "datasets": [dataset]}, streams="y")
    for sources in [first, source], wrapped:
        with refused("the pairs may be shifted", "'lm'", "'all'"):
            dumped(sources)


def test_a_meta_dataset_that_would_take_the_last_sequence_of_a_tag():
    again = hdf_dataset("again.hdf", {"a": {"data": [2], "y": [2]}})
    sides = {"own": hdf_dataset(), "other": {**again, "files": ["a.hdf", "again.hdf"]}}
    with refused("the tag 'a' occurs twice", "'other'"):
        dumped(ReturnnDatasetSource(meta_dataset(sides, {"data": ("own", "data"), "y": ("other", "y")})))


def test_a_part_of_a_corpus_that_a_function_gives():
    inner = hdf_dataset(partition_epoch=3)
    with refused("has the option partition_epoch"):
        dumped(ReturnnDatasetSource({"class": "ConcatDataset", "datasets": [lambda: inner]}))


@needs_recent_returnn
def test_what_a_function_drops_is_counted():
    dataset = {"class": "PostprocessingDataset", "dataset": hdf_dataset(), "map_seq_stream": without_b}
    _, report = dumped(ReturnnDatasetSource(dataset, dtypes={"data": "int32"}))
    assert report["counts"] == {"sequences that the dataset has skipped": 1}


@BOTH_WAYS
def test_strings_come_when_they_are_named(split):
    sequences, report = dumped(ReturnnDatasetSource(ogg_zip(), streams=["raw"], split=split), num_shards=2)
    assert [data["raw"] for data in sequences.values()] == WORDS
    assert report["streams"]["raw"]["kind"] == "string"


def test_a_vocabulary_that_was_saved_again_is_read_again():
    source = ReturnnDatasetSource(lm_dataset(["a b"]), dtypes={"data": "int32"})
    assert values_of(dumped(source)[0], "data") == [[0, 1]]
    vocabulary("{'a': 0, 'c': 1, 'b': 2}")
    assert values_of(dumped(source)[0], "data") == [[0, 2]]


def test_the_dump_that_is_read_is_never_replaced():
    dump_hdf(ReturnnDatasetSource(hdf_dataset()), "out", layout="flat")
    with refused("is an input of this dump", "data.hdf.0"):
        dump_hdf(ReturnnDatasetSource({"class": "FastHDFDataset", "files": "out"}), "out", layout="flat", force=True)
    assert_same(read("out"), THREE)


# Repeated tags


def two_ranks(class_name):
    hdf_dataset("1.hdf", {"a": THREE["a"], "c": THREE["c"]})
    hdf_dataset("2.hdf", {"b": THREE["b"], "a": THREE["c"]})
    return {"class": class_name, "files": ["1.hdf", "2.hdf"]}


@BOTH_WAYS
@pytest.mark.parametrize("class_name", ["HDFDataset", "FastHDFDataset"])
def test_repeated_tags(split, class_name):
    dataset = two_ranks(class_name)
    with refused("the tag 'a' occurs twice", "on_repeated"):
        dumped(ReturnnDatasetSource(dataset, split=split))
    sequences, report = dumped(ReturnnDatasetSource(dataset, split=split, on_repeated="first"))
    assert_same(sequences, {tag: THREE[tag] for tag in "acb"})
    assert list(report["counts"].values()) == [1]
    sequences, report = dumped(ReturnnDatasetSource(dataset, split=split, on_repeated="number"), num_shards=2, jobs=2)
    assert_same(sequences, {"a-0": THREE["a"], "c": THREE["c"], "b": THREE["b"], "a-1": THREE["c"]})
    assert list(report["counts"].values()) == [2]


@BOTH_WAYS
def test_only_a_wanted_tag_must_not_repeat(split):
    source = ReturnnDatasetSource(two_ranks("HDFDataset"), split=split)
    assert_same(dumped(source, segments=text_file("wanted", "b\nc"))[0], {tag: THREE[tag] for tag in "bc"})
    with refused("the tag 'a' occurs twice", "on_repeated"):
        dumped(source, segments=text_file("wanted", "b\na"))


def test_a_repeated_tag_stops_the_pass_at_once():
    loaded = []

    class OneTag(StaticDataset):
        def get_tag(self, sorted_seq_idx):
            loaded.append(sorted_seq_idx)
            return "s"

    dataset = {"class": OneTag, "data": [{"data": np.full((1, 1), n, "f4")} for n in range(5)]}
    with refused("the tag 's' occurs twice"):
        dumped(ReturnnDatasetSource(dataset))
    assert set(loaded) == {0, 1}
    sequences, _ = dumped(ReturnnDatasetSource(dataset, on_repeated="number"))
    assert_same(sequences, {f"s-{n}": {"data": [[n]]} for n in range(5)})


# Another RETURNN, in a process of its own


@pytest.mark.training
@needs_minireturnn
def test_under_minireturnn():
    """Its OggZipDataset is split, and its Task12AXDataset, which takes no order, is read in one pass."""
    audio = ogg_zip(seq_ordering="reverse")
    mini = {"returnn_root": find_minireturnn(), "returnn_python_exe": warm_python("forward")}
    source = ReturnnDatasetSource(audio, streams=["data", "classes"], **mini)
    expected = {tag: {"data": data["data"], "classes": data["classes"]} for tag, data in epoch_of(audio)}
    assert_same(dumped(source)[0], expected)
    generated = ReturnnDatasetSource({"class": "Task12AXDataset", "num_seqs": 3}, **mini)
    assert list(dumped(generated, num_shards=2)[0]) == ["seq-0", "seq-1", "seq-2"]


@pytest.mark.training
@needs_minireturnn
def test_a_clone_in_the_recipe_folder_reads_a_file_without_the_stream_data(capfd):
    dump_hdf(ReturnnDatasetSource(hdf_dataset(), streams=["y"]), "labels", layout="flat")
    os.mkdir("recipe")
    os.symlink(find_minireturnn(), "recipe/returnn")
    dataset = {"class": "HDFDataset", "files": ["labels/data.hdf.0"]}
    sequences, _ = dumped(ReturnnDatasetSource(dataset, returnn_python_exe=warm_python("forward")))
    assert_same(sequences, {tag: {"y": data["y"]} for tag, data in THREE.items()})
    assert "Created Dataset" in capfd.readouterr().err  # Only MiniReturnn prints this.


@pytest.mark.slow
@needs_recent_returnn
def test_warnings_and_errors_come_from_another_python():
    script = text_file("python", f'#!/bin/sh\necho started >> calls\nexec "{sys.executable}" "$@"\n')
    os.chmod(script, 0o755)
    source = ReturnnDatasetSource(lm_dataset("ad"), returnn_python_exe=Path(script))
    with pytest.warns(DataWarning, match="embeddings refuse"), refused("cannot load the sequence 'line-1'"):
        dumped(source)
    assert Path("calls").read_text() == "started\n" * 2


@needs_sisyphus
def test_a_job_whose_tasks_each_load_their_own_sequences():
    expected = {tag: data["data"].astype("f2") for tag, data in epoch_of(ogg_zip(seq_ordering="random"))}
    result = run_graph(Path(__file__).with_name("graph_files") / "dataset_job.py", warm_workers())
    assert_same(read(result["files"]), {tag: {"samples": audio} for tag, audio in expected.items()})
    assert_same(read(result["from_a_config_entry"]), {tag: {"audio": audio} for tag, audio in expected.items()})
    assert result["same_ids"] == {"dtype spelling": True, "defaults": True, "returnn_root": False, "split": False}
