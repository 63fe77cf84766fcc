import json
import multiprocessing
import os

import numpy as np
import pytest
from returnn.datasets.generating import StaticDataset

from i6_hdf_recipes import DataWarning, HDFReader, ReturnnDatasetSource, SparseStream
from i6_hdf_recipes.datasets import FastHDFDataset
from tests.datasets.test_fast_dataset import ODD, ODD_STREAMS
from tests.helpers import assert_same, dumped, epoch_of, read, refused, stock_epoch, text_file, write, write_simple

THREE = {tag: {"data": [n, n], "y": [n]} for n, tag in enumerate("abc")}


def three(tmp_path):
    return write(tmp_path / "a.hdf", [SparseStream("data", 3, "uint8"), SparseStream("y", labels="xyz")], THREE)


def test_a_generated_dataset(cli):
    dataset = {"class": "Task12AXDataset", "num_seqs": 5}
    cli("dump-dataset", "out", "--dataset", json.dumps(dataset), "--epoch", 2, "--num-shards", 2)
    assert_same(stock_epoch("HDFDataset", ["out/data.hdf.0", "out/data.hdf.1"]), epoch_of(dataset, 2))


def test_a_filter_gives_exactly_its_sequences_with_dims_dtypes_and_labels(cli, tmp_path):
    dataset = {"class": "HDFDataset", "files": [three(tmp_path)], "seq_list_filter_file": text_file("two", "c\na")}
    cli("dump-dataset", "out", "--dataset", text_file("dataset.py", repr(dataset)))
    assert_same(read("out"), {tag: THREE[tag] for tag in "ac"})
    assert HDFReader("out/data.hdf.0").streams == HDFReader("a.hdf").streams


def test_a_target_named_data(tmp_path):
    inner = {"class": "HDFDataset", "files": [three(tmp_path)]}
    dataset = {
        "class": "MetaDataset",
        "datasets": {"d": inner},
        "data_map": {"data": ("d", "y"), "source": ("d", "data")},
    }
    assert_same(
        dumped(ReturnnDatasetSource(dataset))[0], {t: {"data": d["y"], "source": d["data"]} for t, d in THREE.items()}
    )
    renamed = ReturnnDatasetSource(dataset, streams=["data"], rename_streams={"data": "target"})
    assert_same(dumped(renamed, layout="nextgen")[0], {tag: {"target": data["y"]} for tag, data in THREE.items()})


def test_a_multi_proc_dataset(tmp_path):
    inner = {"class": "HDFDataset", "files": [three(tmp_path)], "seq_ordering": "reverse"}
    dataset = {"class": "MultiProcDataset", "dataset": inner, "num_workers": 2, "buffer_size": 2}
    before = set(multiprocessing.active_children())
    assert_same(dumped(ReturnnDatasetSource(dataset))[0], {tag: THREE[tag] for tag in "cba"})
    assert set(multiprocessing.active_children()) <= before


def test_every_shape_of_stream():
    sequences, report = dumped(
        ReturnnDatasetSource({"class": FastHDFDataset, "files": write("a.hdf", ODD_STREAMS, ODD)})
    )
    assert_same(sequences, ODD)
    assert [stream["num_classes"] for stream in report["streams"].values()] == [None, None, None, 7, 2, None, None]


def test_our_dataset_by_name_inside_another():
    inner = {"class": "FastHDFDataset", "files": write("a.hdf", ODD_STREAMS, ODD)}
    dataset = {"class": "MetaDataset", "datasets": {"d": inner}, "data_map": {key: ("d", key) for key in ODD["s0"]}}
    assert_same(dumped(ReturnnDatasetSource({**dataset, "seq_order_control_dataset": "d"}))[0], ODD)


def test_labels_without_a_declared_number_of_classes():
    write_simple("a.hdf", {"s": {"data": np.array([0, 6], "int32")}}, None, 1)
    with pytest.warns(DataWarning, match="declares no number of classes"):
        sequences, report = dumped(ReturnnDatasetSource({"class": "HDFDataset", "files": ["a.hdf"]}))
    assert (sequences["s"]["data"].tolist(), report["streams"]["data"]["num_classes"]) == ([0, 6], 7)


def test_one_pass_and_a_key_of_strings():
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
    with refused("'orth'", "remove it from streams"):
        dumped(ReturnnDatasetSource(dataset, streams=["orth"]))


@pytest.mark.parametrize(
    ("dataset", "word"),
    [("{'class': 'Typo'}", "Typo"), ("{'files': []}", "'class'"), ("{'class': open('x')}", "plain values")],
)
def test_mistakes(cli, dataset, word):
    assert word in cli("dump-dataset", "out", "--dataset", dataset, status=1)


@pytest.mark.parametrize(
    ("text", "which"), [("a\nb\n", "sequence 1, the one after 'line-0'"), ("b\n", "first sequence")]
)
def test_a_dataset_that_fails_while_it_is_read(text, which):
    vocab = {"vocab_file": os.path.abspath(text_file("vocab", "{'a': 0}")), "unknown_label": None}
    dataset = {"class": "LmDataset", "corpus_file": text_file("text", text), "orth_vocab": vocab}
    with refused("LmDataset", which, "KeyError('b')"):
        dumped(ReturnnDatasetSource({**dataset, "seq_end_symbol": None, "unknown_symbol": None}))


def test_a_training_dict_with_partition_epoch_is_warned_about(tmp_path):
    dataset = {"class": "HDFDataset", "files": [three(tmp_path)], "partition_epoch": 3}
    with pytest.warns(DataWarning, match="only a part"):
        assert list(dumped(ReturnnDatasetSource(dataset))[0]) == ["a"]
