"""A forward source takes every sequence of the whole corpus."""

import os

import pytest

from i6_hdf_recipes import ReturnnForwardSource
from i6_hdf_recipes.sources.index import Scan
from i6_hdf_recipes.sources.returnn.corpus import corpus_tags, whole
from i6_hdf_recipes.support.tags import pack_tags
from tests.helpers import refused, text_file
from tests.sources.returnn.datasets import (
    OneLess,
    hdf_dataset,
    lm_dataset,
    meta_dataset,
    needs_recent_returnn,
    ogg_zip,
    unchanged,
)

CURRICULUM = {"epoch_wise_filter": {(1, 5): {"max_mean_len": 6}}, "partition_epoch": 2}


def without_b(sequences, **_):
    return (sequence for sequence in sequences if str(sequence.data["seq_tag"].raw_tensor) != "b")


def controlled_by(inner):
    return meta_dataset({"a": inner}, {"data": ("a", "data")}, seq_order_control_dataset="a")


def planned(dataset, wanted=None):
    scan = Scan(os.getcwd(), wanted)
    index = ReturnnForwardSource(text_file("a.config", "allow_random_model_init True"), dataset).index(scan)
    return b"".join(index.tags).decode(), scan.excluded


@pytest.mark.slow
def test_a_trainings_curriculum_inside_another_dataset():
    assert planned(controlled_by(ogg_zip(**CURRICULUM))) == ("uvwxyz", {})


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda inner: inner,
        lambda inner: {"class": "MultiProcDataset", "dataset": inner, "num_workers": 2, "buffer_size": 2},
        lambda inner: {"class": "ConcatDataset", "datasets": [inner]},
        lambda inner: {"class": "ConcatDataset", "datasets": [lambda: inner]},
        pytest.param(
            lambda inner: {"class": "PostprocessingDataset", "dataset": controlled_by(inner), "map_seq": unchanged},
            marks=needs_recent_returnn,
        ),
    ],
)
def test_no_option_leaves_a_part(wrapped):
    tags, skipped = corpus_tags(whole(wrapped(ogg_zip(**CURRICULUM))), 1, True)
    assert (b"".join(tags), len(skipped)) == (b"uvwxyz", 0)


@pytest.mark.slow
def test_a_curriculum_that_no_option_shows_is_refused_unless_the_tags_are_listed():
    dataset = controlled_by({**hdf_dataset(), "class": OneLess})
    with refused("leaves 1 sequences of its corpus out of its epoch", "'c'", "segments"):
        planned(dataset)
    assert planned(dataset, pack_tags("ab")) == ("ab", {})


@pytest.mark.slow
@needs_recent_returnn
def test_what_a_function_drops_is_excluded():
    dataset = {"class": "PostprocessingDataset", "dataset": hdf_dataset(), "map_seq_stream": without_b}
    assert planned(dataset) == ("acb", {"b": "skipped by the dataset"})


@needs_recent_returnn
def test_sides_that_count_their_lines_differently():
    lines = {f"line-{number}": {"data": [0], "y": [number]} for number in range(3)}
    sides = {"lm": lm_dataset(["a", "", "b"]), "all": hdf_dataset(sequences=lines)}
    dataset = meta_dataset(sides, {"data": ("lm", "data"), "y": ("all", "y")}, seq_order_control_dataset="lm")
    with refused("the pairs may be shifted"):
        corpus_tags({"class": "PostprocessingDataset", "dataset": dataset, "map_seq": unchanged}, 1, False)
