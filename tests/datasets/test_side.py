"""FastHDFDataset's options join and rename_streams."""

import pickle
import tracemalloc

import h5py
import numpy as np
import pytest
from returnn.config import Config
from returnn.datasets import Dataset, init_dataset

from i6_hdf_recipes import NextGenHDFWriter, ScalarStream, SparseStream
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.datasets.meta import ControlledMetaDataset
from tests.datasets.test_fast_dataset import SEQUENCES, STREAMS, TAGS, fast, install_cache_manager
from tests.helpers import assert_same, epoch_of, refused, text_file, tracing_memory, write, write_simple

FEATURES, CLASSES, SEGMENTS = STREAMS


def only(names, tags=TAGS):
    return {tag: {name: SEQUENCES[tag][name] for name in names} for tag in tags}


@pytest.fixture
def features():
    return [write("a.hdf", [FEATURES], only(["features"]))]


@pytest.fixture
def labels():
    """Two files in another order than the features, and with one more tag."""
    more = {"more": {"classes": [0], "segments": [[1, 1]]}}
    parts = {**more, **only(["classes", "segments"], TAGS[1::2])}, only(["classes", "segments"], TAGS[::-2])
    return [write(f"b{n}.hdf", [CLASSES, SEGMENTS], part) for n, part in enumerate(parts)]


@pytest.fixture
def together():
    return [write("c.hdf", STREAMS, SEQUENCES, NextGenHDFWriter)]


@pytest.mark.parametrize("cache_byte_size", [0, -1])
def test_sequences_are_joined_by_tag(features, labels, cache_byte_size):
    dataset = init_dataset(fast(features, join=[{"files": labels}], cache_byte_size=cache_byte_size))
    assert_same(epoch_of(dataset), SEQUENCES)
    assert dataset.get_all_tags() == TAGS
    assert [dataset.get_seq_length(n)["classes"] for n in range(23)] == [len(d["classes"]) for d in SEQUENCES.values()]
    assert dataset.get_data_by_seq_tag(TAGS[4], "segments").tolist() == [[4, 2], [1, 2]]
    assert (dataset.get_data_dim("classes"), dataset.is_data_sparse("classes")) == (5, True)


@pytest.mark.parametrize(
    "options",
    [
        {"seq_ordering": "random", "partition_epoch": 3},
        {"seq_ordering": "laplace:.5", "_num_shards": 2, "_shard_index": 1},
        {"seq_ordering": "sorted", "seq_list_filter_file": "wanted"},
    ],
)
def test_sorting_by_a_joined_stream_is_like_one_file_in_the_stock_reader(features, labels, together, options):
    text_file("wanted", "\n".join(TAGS[5:12]))
    ours = fast(features, join=[{"files": labels}], sort_by="classes", **options)
    for epoch in (1, 2):
        assert_same(epoch_of(ours, epoch), epoch_of({"class": "HDFDataset", "files": together, **options}, epoch))


def test_a_configs_batching_sorts_by_the_own_files(features, labels):
    options = fast(features, join=[{"files": labels}])
    Dataset.kwargs_update_from_config(Config({"batching": "sorted"}), options)
    assert [tag for tag, _ in epoch_of(options)] == sorted(TAGS, key=lambda tag: len(SEQUENCES[tag]["features"]))


def test_streams_are_chosen_by_their_old_names_and_sorted_by_their_new_ones(features, labels):
    join = [
        {"files": labels, "streams": ["classes"], "rename_streams": {"classes": "y"}},
        {"files": lambda: labels, "streams": "segments"},
    ]
    options = fast(features, rename_streams={"features": "data"}, join=join, sort_by="y", seq_ordering="sorted")
    by_length = sorted(SEQUENCES.items(), key=lambda item: len(item[1]["classes"]))
    expected = {tag: {"data": d["features"], "y": d["classes"], "segments": d["segments"]} for tag, d in by_length}
    dataset = init_dataset(options)
    assert_same(epoch_of(dataset), expected)
    assert_same(epoch_of(pickle.loads(pickle.dumps(dataset))), expected)
    for number, data in enumerate(expected.values()):
        assert dataset.get_seq_length(number).dict == {key: len(array) for key, array in data.items()}
        assert dataset.get_estimated_seq_length(number) == len(data["y"])
    assert (dataset.num_inputs, dataset.get_target_list()) == (3, ["y", "segments"])


def test_two_streams_can_swap_names(together):
    options = fast(
        together, streams=["features", "classes"], rename_streams=dict(features="classes", classes="features")
    )
    assert_same(
        epoch_of(options), {t: dict(classes=d["features"], features=d["classes"]) for t, d in SEQUENCES.items()}
    )


@pytest.mark.parametrize("side", ["own", "joined"])
def test_sorting_by_a_stream_that_is_not_loaded(features, labels, together, side):
    if side == "own":
        options = fast(together, streams=[], join=[{"files": labels, "streams": ["segments"]}])
    else:
        options = fast(features, streams=[], join=[{"files": labels, "streams": ["segments"]}])
    tags = sorted(TAGS, key=lambda tag: len(SEQUENCES[tag]["classes"]))
    assert_same(epoch_of({**options, "sort_by": "classes", "seq_ordering": "sorted"}), only(["segments"], tags))


def test_another_writers_file_keeps_what_it_declares(features):
    write_simple("b.hdf", {t: {"data": SEQUENCES[t]["classes"]} for t in TAGS[::-1]}, 5, 1, labels=list("abcde"))
    dataset = init_dataset(fast(features, join={"files": "b.hdf", "rename_streams": {"data": "classes"}}))
    assert_same(epoch_of(dataset), only(["features", "classes"]))
    assert (dataset.num_outputs["classes"], dataset.labels["classes"]) == ((5, 1), list("abcde"))


def test_the_input_stream_can_be_a_joined_one(features, labels, together):
    options = {"input_stream_name": "segments", "seq_ordering": "sorted"}
    stock = {"class": "NextGenHDFDataset", "files": together, **options}
    assert_same(epoch_of(fast(features, join=[{"files": labels}], **options)), epoch_of(stock))


def test_the_cache_manager_copies_joined_files_too(features, labels, monkeypatch, tmp_path):
    install_cache_manager(monkeypatch)
    dataset = init_dataset(fast(features, join=[{"files": labels}], use_cache_manager=True))
    for path in features + labels:
        (tmp_path / path).unlink()
    assert_same(epoch_of(pickle.loads(pickle.dumps(dataset))), SEQUENCES)


@pytest.mark.parametrize(("cache_byte_size", "cached_streams"), [(0, 0), (600_000, 1), (-1, 2)])
def test_all_sides_share_one_cache(cache_byte_size, cached_streams):
    # Compressed values cannot be mapped, so each cached stream takes its 400,000 bytes from the heap.
    own, joined = (
        write(
            f"{name}.hdf", [SparseStream(name, 2)], {f"s{n}": {name: [1] * 500} for n in range(200)}, compression="gzip"
        )
        for name in ("x", "y")
    )
    dataset = FastHDFDataset(own, join=[{"files": joined}], cache_byte_size=cache_byte_size)
    with tracing_memory():
        dataset.get_corpus_seq(0)
        held = tracemalloc.get_traced_memory()[0]
    assert round(held / 400_000) == cached_streams


def test_a_tag_that_a_joined_side_lacks(features, labels):
    with refused("lacks 12 of the 23 tags", "b0.hdf", "'c/ü/0' of a.hdf", "tags such as 'more'"):
        FastHDFDataset(features, join=[{"files": labels[0]}])
    with h5py.File("d.hdf", "w") as file:
        file.update(seqTags=np.empty(0, "S1"), seqLengths=np.empty((0, 2), "i4"), inputs=np.empty((0, 3), "f4"))
    with refused("lacks 23 of the 23 tags", "no sequences"):
        FastHDFDataset(features, join=[{"files": "d.hdf"}])


def test_a_tag_that_repeats_in_a_joined_side(features, labels):
    again = write("d.hdf", [CLASSES, SEGMENTS], {TAGS[0]: {"classes": [4] * 20, "segments": [[1, 1]]}})
    with refused("on_repeated", "'c/ü/0'", "b0.hdf"):
        FastHDFDataset(features, join=[{"files": [*labels, again]}])
    with refused("on_repeated", "'c/ü/0'", "b0.hdf"):
        init_dataset(controlled(features, [*labels, again], "classes"))


def test_two_corpora_with_one_tag_do_not_share_a_joined_sequence():
    own = [write(f"a{n}.hdf", [ScalarStream("x")], {"s": {"x": n}}) for n in (1, 2)]
    joined = write("b.hdf", [SparseStream("y", 3)], {"s": {"y": [1]}})
    for options in (
        fast(own, join=[{"files": joined}]),
        controlled(own, [joined], "y"),
        fast(own, segment_file=text_file("segments", "s\n")),
    ):
        with refused("the tag 's' occurs twice", "a1.hdf"):
            init_dataset(options)


def test_sides_that_repeat_their_tags_alike_are_joined_in_order():
    own = [write(f"a{n}.hdf", [ScalarStream("x")], {"s": {"x": n}}) for n in (1, 2)]
    joined = [write(f"b{n}.hdf", [SparseStream("y", 3)], {"s": {"y": [n]}}) for n in (1, 2)]
    assert_same(epoch_of(fast(own, join=[{"files": joined}])), [("s", {"x": np.array(n), "y": [n]}) for n in (1, 2)])


def controlled(first, second, key, **options):
    datasets = {"a": {"class": "HDFDataset", "files": first, **options}, "b": {"class": "HDFDataset", "files": second}}
    return {
        "class": ControlledMetaDataset,
        "datasets": datasets,
        "data_map": {key: ("b", key)},
        "seq_order_control_dataset": "a",
    }


@pytest.mark.parametrize(("own", "joined"), [(3, 4), (4, 3)])
def test_sides_whose_tags_only_count_must_end_alike(own, joined):
    x, y = (
        [write(f"{name}.hdf", [SparseStream(name, 9)], {f"line-{n}": {name: [n]} for n in range(count)})]
        for name, count in (("x", own), ("y", joined))
    )
    for options in (fast(x, join=[{"files": y}]), controlled(x, y, "y")):
        with refused("may be shifted", "x.hdf", "y.hdf", "line-2", "line-3"):
            init_dataset(options)
    wanted, expected = text_file("lines", "line-0\nline-2\n"), {f"line-{n}": {"y": [n]} for n in (0, 2)}
    for option in ("segment_file", "seq_list_filter_file"):
        assert_same(epoch_of(fast(x, streams=[], join=[{"files": y}], **{option: wanted})), expected)
    if own < joined:
        assert_same(epoch_of(controlled(x, y, "y", seq_list_filter_file=wanted)), expected)
    else:
        with refused("y.hdf lacks a sequence"):
            epoch_of(fast(x, join=[{"files": y}], seq_list_filter_file=wanted), seq_list=["line-3"])


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"join": ["b0.hdf"]}, "an entry of join names no files"),
        ({"join": [{"files": "b0.hdf", "seq_ordering": "random"}]}, "unknown option 'seq_ordering'"),
        ({"join": [{"files": "a.hdf"}]}, "c.hdf joined with a.hdf: two streams would be named 'features'"),
        ({"rename_streams": {"features": "classes"}}, "two streams would be named 'classes'"),
        ({"rename_streams": {"typo": "y"}}, "has no stream 'typo' to rename"),
        ({"rename_streams": ["features"]}, "must map old names to new ones"),
        ({"rename_streams": {"features": None}}, "must map old names to new ones"),
        ({"rename_streams": {"features": "x"}, "sort_by": "features"}, "no stream 'features'"),
        ({"rename_streams": {"features": "data"}, "input_stream_name": "classes"}, "input_stream_name would hide"),
        (
            {"streams": [], "join": [{"files": "a.hdf"}], "sort_by": "typo"},
            "c.hdf joined with a.hdf has no stream 'typo'",
        ),
        ({"streams": []}, "no streams were chosen"),
    ],
)
def test_bad_options(features, labels, together, options, fault):
    with refused(fault):
        FastHDFDataset(together, **options)
