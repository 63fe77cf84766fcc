"""Users' own sources."""

import os
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import ArraySource, Source, SparseStream, TransformedSource, dump_hdf
from tests.helpers import ListSource, assert_same, dumped, refused, text_file, values_of


class Located(Source):
    def __init__(self, places):
        self.places = places

    def tags(self):
        with open("scans", "a") as file:
            file.write("x")
        return self.places

    def read(self, tags):
        return ({"place": list(place), "shard_size": len(tags)} for place in tags.values())


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_shard_gets_its_part_of_the_locations(jobs):
    source = Located({"a": (1, 2), "b": (3, 4), "c": (5, 6), "d": (7, 8)})
    sequences, _ = dumped(source, segments=text_file("list", "d\na\nb"), num_shards=2, jobs=jobs)
    assert (values_of(sequences, "place"), values_of(sequences, "shard_size")) == ([[7, 8], [1, 2], [3, 4]], [2, 2, 1])
    assert Path("scans").read_text() == "x"


def test_a_location_that_cannot_be_pickled():
    with refused("the location of 'b' cannot be pickled", "Located", "open files in read()"):
        dumped(Located({"a": (1, 2), "b": (number for number in (3, 4))}))


def test_methods_that_return_the_wrong_thing():
    class Forgetful(ListSource):
        def read(self, tags):
            pass

    with refused("gave ['x']; return streams such as", "ListSource.streams()"):
        dumped(ListSource(["x"], {"a": {"x": [1]}}))
    with refused("read() gave None; let it yield", "Forgetful"):
        dumped(Forgetful(SparseStream("x", 5), {"a": {"x": [1]}}))


def test_a_string_is_no_reason_to_exclude():
    with refused("is a str; pass a dict", "'b'"):
        dumped(ListSource([SparseStream("x", 5)], {"a": {"x": [1]}, "b": "3 4"}))
    with refused("give a dict with an array for each stream", "'a'"):
        dumped(ListSource(None, {"a": "3 4"}))


def test_an_argument_that_hides_a_method():
    class Listed(Source):
        def __init__(self, tags):
            self.tags = tags

        def tags(self):
            return []

        def read(self, tags):
            return []

    with refused("sets self.tags, which hides its method tags()", "Listed"):
        dumped(Listed(["a"]))


def test_a_subclass_of_one_of_our_sources_may_keep_its_attributes():
    class Embeddings(ArraySource):
        def __init__(self, path):
            super().__init__(path, "x", tags="list")

    np.save("a.npy", [3, 4])
    text_file("list", "a\nb")
    assert_same(dumped(Embeddings("a.npy"))[0], {"a": {"x": 3}, "b": {"x": 4}})


def test_streams_learned_from_the_first_sequence():
    data = {"a": None, "b": {"x": np.ones((2, 3), "f2"), "n": 7}, "c": {"x": np.zeros((1, 3), "f2"), "n": 8}}
    sequences, report = dumped(ListSource(None, data), num_shards=2, layout="nextgen")
    assert_same(sequences, {tag: data[tag] for tag in "bc"})
    assert [(s["kind"], s["shape"], s["dtype"]) for s in report["streams"].values()] == [
        ("dense", [3], "float16"),
        ("scalar", [], "int64"),
    ]


@pytest.mark.parametrize(
    ("second", "fault"), [(np.ones((1, 3), "f4"), "shape=(3,)"), (np.ones((1, 2), "f8"), "the shards disagree")]
)
def test_shards_that_learn_different_streams(second, fault):
    with refused(fault, "data.hdf.0", "data.hdf.1"):
        dump_hdf(ListSource(None, {"a": {"x": np.ones((1, 2), "f4")}, "b": {"x": second}}), "out", num_shards=2)
    assert not os.path.exists("out/report.json")


def test_a_learned_dtype_does_not_round_later_sequences():
    with refused("is float32, but the first sequence was float16", "'b'", "'x'"):
        dumped(ListSource(None, {"a": {"x": np.ones((1, 1), "f2")}, "b": {"x": np.full((1, 1), 1000.3, "f4")}}))


def test_an_attribute_named_stream_names_is_the_users_own():
    source = ListSource([SparseStream("x", 5)], {"a": {"x": [1]}})
    source.stream_names = ["for another use"]
    for dumped_source in (source, TransformedSource(source, lambda tag, data: data)):
        assert_same(dumped(dumped_source)[0], {"a": {"x": [1]}})
