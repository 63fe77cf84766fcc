import os
import pickle

import h5py
import numpy as np
import pytest
from returnn.datasets.audio import OggZipDataset
from returnn.datasets.hdf import HDFDataset

from i6_hdf_recipes import ReturnnDatasetSource
from i6_hdf_recipes.sources.index import Scan
from i6_hdf_recipes.sources.returnn.corpus import corpus_tags
from i6_hdf_recipes.sources.returnn.dataset_split import doubt_about_tags, doubt_about_values
from tests.helpers import assert_same, dumped, epoch_of, refused, text_file, values_of
from tests.sources.returnn.datasets import (
    THREE,
    draw_a_level,
    hdf_dataset,
    lm_dataset,
    makes_a_copy,
    meta_dataset,
    needs_recent_returnn,
    ogg_zip,
    unchanged,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(holds strings|embeddings refuse)")


def audio_and_labels(tags="abc", **options):
    datasets = {"audio": ogg_zip(tags, seq_ordering="reverse"), "labels": hdf_dataset()}
    return meta_dataset(datasets, {"data": ("audio", "data"), "y": ("labels", "y")}, **options)


def augmented(**options):
    return ogg_zip(audio={"features": "raw", "pre_process": draw_a_level}, **options)


def one_pass(dataset, epoch=1):
    """What RETURNN itself gives."""
    return [(tag, {key: data[key] for key in data if key != "raw"}) for tag, data in epoch_of(dataset, epoch)]


SPLIT = {
    "OggZip": lambda: ogg_zip(seq_ordering="laplace:2"),
    "the class itself": lambda: {**ogg_zip(), "class": OggZipDataset},
    "partition": lambda: ogg_zip(seq_ordering="random", partition_epoch=2),
    "subset": lambda: ogg_zip(fixed_random_subset=4, segment_file=text_file("list", "u\nv\nw\ny\nz")),
    "filter": lambda: ogg_zip(seq_ordering="sorted_reverse", seq_list_filter_file=text_file("list", "u\nx\ny")),
    "unique tags": lambda: ogg_zip("uvuwvx", unique_seq_tags=True),
    "Lm": lambda: lm_dataset(["a", "", "b c", "c", "a a a"], seq_ordering="sorted"),
    "HDF": lambda: hdf_dataset(seq_ordering="random"),
    "Meta": lambda: audio_and_labels(seq_ordering="random"),
    "Meta with control": lambda: audio_and_labels(seq_order_control_dataset="audio"),
    "Meta with a list": lambda: audio_and_labels(seq_list_file=text_file("list", "c\na")),
    "Meta with an ignored filter": lambda: audio_and_labels(
        seq_order_control_dataset="audio", seq_list_filter_file=text_file("list", "a")
    ),
    "generated": lambda: {"class": "Task12AXDataset", "num_seqs": 5, "seq_ordering": "reverse"},
    "dummy": lambda: {"class": "DummyDataset", "input_dim": 2, "output_dim": 3, "num_seqs": 4},
}
ONE_PASS = {
    "augmentation": augmented,
    "inner augmentation": lambda: meta_dataset({"audio": augmented()}, {"data": ("audio", "data")}),
    "sampled subwords": lambda: lm_dataset(
        ["aa aa aa"] * 4,
        orth_vocab={
            "class": "SamplingBytePairEncoding",
            "vocab_file": text_file("pieces", "{'a': 0, 'a@@': 1, 'aa': 2}"),
            "breadth_prob": 0.5,
            "unknown_label": None,
        },
    ),
    "a function": lambda: {"class": "PostprocessingDataset", "dataset": hdf_dataset(), "map_seq": unchanged},
    "a stream of sequences": lambda: {
        "class": "PostprocessingDataset",
        "dataset": hdf_dataset(),
        "map_seq_stream": unchanged,
    },
    "a tag that repeats under Meta": lambda: meta_dataset(
        {"audio": ogg_zip("uvu", unique_seq_tags=True)}, {"data": ("audio", "data")}, seq_order_control_dataset="audio"
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=needs_recent_returnn if name in ("Lm", "dummy") else ()) for name in [*SPLIT, *ONE_PASS]],
)
def test_tags_order_and_values_are_those_of_one_pass(name):
    dataset = {**SPLIT, **ONE_PASS}[name]()
    source = ReturnnDatasetSource(dataset, epoch=2)
    assert makes_a_copy(source) == (name in ONE_PASS)
    in_this_process, in_others = dumped(source, num_shards=2)[0], dumped(source, num_shards=2, jobs=2)[0]
    expected = one_pass(dataset, epoch=2)
    assert_same(in_this_process, expected)
    assert_same(in_others, expected)
    if "ignored filter" not in name:  # A forward pass applies that.
        assert corpus_tags(dataset, 2, False)[0].tolist() == [tag.encode() for tag, _ in expected]
    if name != "partition":  # The others are whole, and need no epoch.
        assert list(dumped(ReturnnDatasetSource(dataset))[0]) == [tag for tag, _ in one_pass(dataset)]


@pytest.mark.parametrize(
    ("dataset", "doubt"),
    [
        ({"class": "OggZipDataset", "audio": {"random_permute": True}}, "random_permute draws"),
        (
            {"class": "OggZipDataset", "targets": {"class": "SentencePieces", "enable_sampling": True}},
            "enable_sampling",
        ),
        ({"class": "OggZipDataset", "targets_post_process": [str.lower]}, "targets_post_process is a function"),
        ({"class": "LmDataset", "phone_info": {"lexicon_file": "lexicon"}}, "phone_info draws"),
        ({"class": "LmDataset", "error_on_invalid_seq": False}, "may skip sequences"),
        ({"class": "HDFDataset", "shuffle_frames_of_nseqs": 2}, "shuffle_frames_of_nseqs draws"),
        ({"class": "HDFDataset", "cache_byte_size": 100}, "loads ahead"),
        ({"class": type("HDFDataset", (HDFDataset,), {})}, "not known to load"),
        ({"class": "MetaDataset", "datasets": {"d": {"class": "ConcatSeqsDataset"}}}, "ConcatSeqsDataset is not known"),
        ({"class": "MetaDataset", "datasets": {"d": "config:train"}}, "not given as a dict"),
        ({"class": "MetaDataset", "seq_list_file": "list", "seq_order_control_dataset": "d"}, "decide the order"),
        ({"class": "MultiProcDataset", "sharding_method": "dedicated"}, "its workers decide"),
    ],
)
def test_what_raises_a_doubt(dataset, doubt):
    assert doubt in (doubt_about_tags(dataset) or doubt_about_values(dataset))


def test_the_dataset_inside_the_workers_keeps_its_own_ordering():
    workers = {"class": "MultiProcDataset", "num_workers": 2, "buffer_size": 2, "seq_ordering": "default"}
    tags, _ = corpus_tags({**workers, "dataset": hdf_dataset(seq_ordering="reverse")}, 1, True)
    assert tags.tolist() == [b"c", b"b", b"a"]


def test_only_the_wanted_sequences_are_decoded():
    source = ReturnnDatasetSource(ogg_zip(damaged="uvxz"), streams=["data", "classes"])
    sequences, _ = dumped(source, segments=text_file("wanted", "y\nw"))
    assert [len(data["data"]) for data in sequences.values()] == [1440, 1120]
    assert values_of(sequences, "classes") == [[1, 1], [2, 0, 1, 0]]


def test_shards_in_the_plans_process_do_not_open_the_dataset_again():
    source = ReturnnDatasetSource(hdf_dataset())
    shard = source.index(Scan("."))[np.array([2])]
    os.remove("a.hdf")
    assert [block.data["y"].values.tolist() for block in source.blocks(shard)] == [[2]]
    with refused("cannot open the RETURNN dataset HDFDataset"):
        list(source.blocks(pickle.loads(pickle.dumps(shard))))


@pytest.mark.parametrize("options", [{}, {"fixed_random_seed": 5}, {"random_seed_offset": 7}])
def test_on_request_augmentation_is_split_and_each_shard_draws_its_own_numbers(options):
    dataset = augmented(repeat_epoch=2, **options)
    source = ReturnnDatasetSource(dataset, streams=["data"], split=True, on_repeated="number")
    assert not makes_a_copy(source)
    levels = [data["data"][0, 0] for data in dumped(source, num_shards=4)[0].values()]
    assert len(set(levels)) == 12
    assert levels[:3] == [data["data"][0, 0] for _, data in one_pass(dataset)[:3]]


@needs_recent_returnn
def test_on_request_a_function_is_split_and_the_dataset_inside_keeps_its_seed():
    generated = {"class": "Task12AXDataset", "num_seqs": 4}
    source = ReturnnDatasetSource(
        {"class": "PostprocessingDataset", "dataset": generated, "map_seq": unchanged}, split=True
    )
    assert not makes_a_copy(source)
    assert_same(dumped(source, num_shards=2)[0], epoch_of(generated))


class IgnoresTheOrder(HDFDataset):
    def init_seq_order(self, epoch=None, seq_list=None, seq_order=None):
        return super().init_seq_order(epoch)


class SortsTheOrder(HDFDataset):
    def init_seq_order(self, epoch=None, seq_list=None, seq_order=None):
        return super().init_seq_order(epoch, seq_list, seq_order and sorted(seq_order))


def test_a_request_to_split_what_cannot_be_split():
    with refused("cannot be split, since it does not follow a given order"):
        dumped(ReturnnDatasetSource({**hdf_dataset(), "class": IgnoresTheOrder}, split=True))
    with refused("gave the sequence 'a' when it was asked for 'c'", "split=False"):
        dumped(ReturnnDatasetSource({**hdf_dataset(seq_ordering="reverse"), "class": SortsTheOrder}, split=True))
    with refused("cannot be split, since it does not list the tags"):
        dumped(ReturnnDatasetSource(ONE_PASS["a stream of sequences"](), split=True))
    source = ReturnnDatasetSource({**hdf_dataset(), "class": IgnoresTheOrder})
    assert_same(dumped(source, num_shards=3)[0], THREE)


@pytest.mark.parametrize("split", [True, False])
def test_an_undeclared_number_of_classes_is_not_guessed(split):
    for last in (6, -6):
        with h5py.File(f"{last}.hdf", "w") as file:
            file["inputs"] = np.array([0, 1, 2, last, 0], "int32")
            file["seqTags"], file["seqLengths"] = np.array(list("rst"), "S"), [[2, 0], [2, 0], [1, 0]]
            file.attrs["inputPattSize"] = 1

    def first(last, **options):
        dataset = {"class": "HDFDataset", "files": [f"{last}.hdf"]}
        source = ReturnnDatasetSource(dataset, streams=["data"], split=split, **options)
        sequences, report = dumped(source, segments=text_file("wanted", "r"))
        return values_of(sequences, "data"), report["streams"]["data"]["num_classes"]

    with refused("'data' declares no number of classes", "its largest value is 6", "num_classes={'data'"):
        first(6)
    assert first(6, num_classes={"data": 9}) == ([[0, 1]], 9)
    assert first(6, num_classes={"data": 0}) == first(-6) == ([[[0], [1]]], None)


def test_a_copy_that_was_cut_short():
    source = ReturnnDatasetSource(hdf_dataset(), streams=["y"], split=False)
    os.mkdir("work")
    index = source.index(Scan("work"))
    (copy,) = os.scandir("work")
    os.truncate(copy, 8)
    with refused("is cut short", copy.name):
        list(source.blocks(index))
    os.remove(copy)
    with refused("is cut short or gone", copy.name):
        list(source.blocks(index))
