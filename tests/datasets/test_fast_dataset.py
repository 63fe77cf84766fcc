"""FastHDFDataset beside the stock readers. Other tests borrow its sample data."""

import gc
import inspect
import os
import pickle
import resource
import shutil
import tracemalloc
from functools import partial

import h5py
import numpy as np
import pytest
from returnn.datasets import Dataset, init_dataset
from returnn.util.math import StepFunction

from i6_hdf_recipes import (
    DataWarning,
    DenseStream,
    ScalarStream,
    SegmentAlignmentStream,
    SparseStream,
    VectorStream,
    dump_hdf,
)
from i6_hdf_recipes.datasets import FastHDFDataset
from tests.helpers import (
    ListSource,
    assert_same,
    epoch_of,
    refused,
    text_file,
    tracing_memory,
    write,
    write_old_nextgen,
    write_simple,
)

RANDOM = np.random.default_rng(0)
SEQUENCES = {
    f"c/ü/{n}": {
        "features": RANDOM.random((RANDOM.integers(1, 9), 3), np.float32),
        "classes": RANDOM.integers(5, size=RANDOM.integers(1, 9), dtype="i4"),
        "segments": np.array([[n % 5, 2], [1, 1 + n % 3]], "i4"),
    }
    for n in range(23)
}
TAGS = list(SEQUENCES)
STREAMS = [DenseStream("features", 3), SparseStream("classes", 5), SegmentAlignmentStream("segments", 5)]
ODD_STREAMS = [
    DenseStream("audio", 1, "int16"),
    DenseStream("cube", (2, 3)),
    DenseStream("energy", ()),
    SparseStream("pairs", 7, "uint16", shape=[2]),
    ScalarStream("speaker", labels=["a", "b"]),
    VectorStream("vector", 3),
    ScalarStream("weight"),
]
ODD = {
    f"s{n}": {
        "audio": [[n], [-n]],
        "cube": np.ones((n, 2, 3)),
        "energy": [0.5] * n,
        "pairs": [[6, n]],
        "speaker": n % 2,
        "vector": [1, 2, n],
        "weight": n / 2,
    }
    for n in range(4)
}
ORDERINGS = [
    *("default", "default_every_n:3", "reverse", "sorted", "sorted_reverse", "random", "random:2", "random_sample"),
    *("laplace:3", "laplace:.5", "sort_bin_shuffle:3", "sort_bin_shuffle_x2:.4"),
    StepFunction({1: "sorted", 2: "random"}, kw_name="epoch", ignore_other_kwargs=True),
]


def fast(files, **options):
    return {"class": FastHDFDataset, "files": files, **options}


def assert_like_stock(files, stock="HDFDataset", order=None, **options):
    ours, theirs = init_dataset(fast(files, **options)), init_dataset({**fast(files, **options), "class": stock})
    for epoch in (1, 2, 4):
        expected = epoch_of(theirs, epoch, **order or {})
        assert_same(epoch_of(ours, epoch, **order or {}), expected)
    for key in theirs.num_outputs:
        for method in ("get_data_dtype", "get_data_dim", "is_data_sparse", "get_data_shape"):
            assert getattr(ours, method)(key) == getattr(theirs, method)(key), (key, method)
        assert ours.get_seq_length(len(expected) - 1)[key] == len(expected[-1][1][key])
    assert ours.get_complete_frac(0) == 1 / len(expected)
    return ours, theirs


@pytest.mark.parametrize("ordering", ORDERINGS)
@pytest.mark.parametrize("partition_epoch", [1, 3])
def test_every_ordering(files, ordering, partition_epoch):
    if ordering == "random_sample" and ordering not in inspect.getsource(Dataset.get_seq_order_for_epoch):
        pytest.skip("this RETURNN lacks the ordering")
    options = {"seq_ordering": ordering, "partition_epoch": partition_epoch}
    assert_like_stock(files, **options)
    if partition_epoch > 1:  # That reader is slow, and sub-epochs show the whole order too.
        assert_like_stock(files, "NextGenHDFDataset", input_stream_name="features", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"cache_byte_size": 0, "seq_ordering": "random"},
        {"seq_list_filter_file": "filter", "seq_ordering": "sorted"},
        {"_num_shards": 3, "_shard_index": 1, "seq_ordering": "laplace:2"},
        {"repeat_epoch": 2, "fixed_random_seed": 5, "seq_ordering": "random"},
        {"order": {"seq_list": TAGS[::-3]}},
        {"order": {"seq_order": [22, 9, 9, 0]}},
    ],
)
def test_common_options(files, options):
    text_file("filter", "\n".join(TAGS[5:12]))
    assert_like_stock(files, **options)


def test_chunking():
    frames = {tag: {"features": d["features"], "classes": [1] * len(d["features"])} for tag, d in SEQUENCES.items()}
    ours, theirs = assert_like_stock([write("a.hdf", STREAMS[:2], frames)], chunking="3:2")
    keys = {"features", "classes"}
    chunks = [
        [(n, [(start[k], end[k]) for k in sorted(keys)]) for n, start, end in dataset.iterate_seqs(used_data_keys=keys)]
        for dataset in (ours, theirs)
    ]
    assert chunks[0] == chunks[1]
    assert len(chunks[0]) > len(TAGS)


def test_a_chunk_has_its_frames_and_all_of_a_stream_without_time():
    dataset = init_dataset(fast(write("a.hdf", ODD_STREAMS, ODD)))
    dataset.init_seq_order(epoch=1)
    chunk = {key: dataset.get_data_slice(3, key, 1, 2).tolist() for key in ("audio", "speaker", "vector", "weight")}
    assert chunk == {"audio": [[-3]], "speaker": 1, "vector": [1, 2, 3], "weight": 1.5}


def test_files_of_simple_hdf_writer_with_repeated_tags_and_a_window():
    sequences = {tag: {"data": data["features"], "classes": data["classes"]} for tag, data in SEQUENCES.items()}
    write_simple("a.hdf", sequences, 3, 2, extra_type={"classes": (5, 1, "int32")}, labels=list("abc"))
    ours, theirs = assert_like_stock(["a.hdf", shutil.copy("a.hdf", "b.hdf")], seq_ordering="sorted")
    for look_up in (partial(ours.get_data_by_seq_tag, TAGS[3], "data"), partial(epoch_of, ours, seq_list=TAGS[3:5])):
        with refused("on_repeated", "a.hdf", "c/ü/3"):
            look_up()
    assert (ours.labels, ours.get_all_tags()) == (theirs.labels, theirs.get_all_tags())
    assert_like_stock(["a.hdf", "b.hdf"], unique_seq_tags=True)
    assert_same(*(epoch_of({**fast(["a.hdf"], window=3), "class": name}) for name in (FastHDFDataset, "HDFDataset")))
    windowed = init_dataset(fast(["a.hdf"], window=3))
    assert [windowed.get_data_dim("data"), windowed.get_data_dim("classes")] == [9, 5]
    assert windowed.get_data_shape("data") == [9]


def test_nextgen_files_that_stock_returnn_cannot_open(files):
    parsers = {"features": "feature_sequence", "classes": "sparse", "segments": "segment_alignment"}
    options = {"input_stream_name": "segments", "seq_ordering": "sorted"}
    old = [write_old_nextgen("old.hdf", SEQUENCES, parsers)]
    with pytest.raises(TypeError):
        init_dataset({"class": "NextGenHDFDataset", "files": old, **options})
    assert_same(epoch_of(fast(old, **options)), epoch_of({"class": "NextGenHDFDataset", "files": files, **options}))
    # Such a file gives its segments frame by frame also without input_stream_name. The first has [[0, 2], [1, 1]].
    assert FastHDFDataset(old).get_data_by_seq_tag(TAGS[0], "segments").tolist() == [0, 0, 0, 1, 1, 1]


def test_a_choice_of_streams_and_of_the_one_to_sort_by(files):
    tags = sorted(TAGS, key=lambda tag: len(SEQUENCES[tag]["features"]))
    sequences = epoch_of(
        fast(lambda: [lambda: files[0], *files[1:]], streams=["classes"], sort_by="features", seq_ordering="sorted")
    )
    assert_same(sequences, {tag: {"classes": SEQUENCES[tag]["classes"]} for tag in tags})
    with refused("has no stream 'typo'", "0.hdf"):
        FastHDFDataset(files, sort_by="typo")
    with refused("has no sequence 'absent'", "0.hdf", "c/ü/0"):
        epoch_of(fast(files), seq_list=["absent"])


def test_what_the_dataset_refuses(files):
    with refused("cannot shuffle frames"):
        FastHDFDataset(files, shuffle_frames_of_nseqs=2)
    with h5py.File("a.hdf", "w") as file:
        file.update(seqTags=np.empty(0, "S1"), seqLengths=np.empty((0, 2), "i4"), inputs=np.empty((0, 3), "f4"))
    with refused("holds no sequences", "a.hdf"):
        FastHDFDataset("a.hdf")
    dataset = FastHDFDataset(files)
    dataset.init_seq_order(epoch=1)
    for ask in (dataset.get_data_dim, dataset.get_data_dtype, partial(dataset.get_data, 0)):
        with refused("gives no data key 'typo'", "0.hdf", "'features'"):
            ask("typo")
    with pytest.raises(KeyError):  # as from the stock datasets
        dataset.get_data_by_seq_tag("absent", "features")


def test_sorting_by_a_stream_without_lengths_is_warned_about():
    with pytest.warns(DataWarning, match="'speaker' has no lengths.*sort_by"):
        FastHDFDataset(write("a.hdf", ODD_STREAMS, ODD), ["speaker", "weight"], seq_ordering="laplace:2")


def assert_describes_odd_streams(dataset):
    assert sorted(dataset.get_data_keys()) == [stream.name for stream in ODD_STREAMS]
    assert [key for key in ODD["s0"] if dataset.is_data_sparse(key)] == ["pairs", "speaker"]
    dtypes = ["int16", "float32", "float32", "uint16", "int32", "float32", "float32"]
    assert [dataset.get_data_dtype(key) for key in ODD["s0"]] == dtypes
    assert [dataset.get_data_dim(key) for key in ("pairs", "speaker", "vector")] == [7, 2, 3]


@pytest.mark.parametrize("cache_byte_size", [0, -1])
def test_no_dummy_axes_and_arrays_of_its_own(cache_byte_size):
    dataset = init_dataset(fast(write("a.hdf", ODD_STREAMS, ODD), cache_byte_size=cache_byte_size))
    assert_describes_odd_streams(dataset)
    for _, data in epoch_of(dataset):
        for array in data.values():
            array[...] = 0
    assert_same(epoch_of(dataset), ODD)
    assert [dataset.get_data_shape(key) for key in ("cube", "pairs", "speaker")] == [[2, 3], [2], []]


def install_cache_manager(monkeypatch):
    """Put a cf on the PATH that copies each file to <file>.local."""
    os.mkdir("bin")
    os.chmod(text_file("bin/cf", '#!/bin/sh\ncp "$1" "$1.local" && echo "$1.local"\n'), 0o700)
    monkeypatch.setenv("PATH", os.path.abspath("bin"), prepend=os.pathsep)
    monkeypatch.setattr("socket.gethostname", lambda: "cn-1")  # an i6 node


def test_use_cache_manager_copies_each_shard_of_a_folder(monkeypatch):
    install_cache_manager(monkeypatch)
    shards = dump_hdf(ListSource(STREAMS, SEQUENCES), "dump", num_shards=2, layout="flat").files
    dataset = init_dataset(fast("dump", use_cache_manager=True))
    assert [os.path.abspath(file.path) for file in dataset.reader.files] == [
        os.path.abspath(f"{shard}.local") for shard in shards
    ]
    assert_same(epoch_of(pickle.loads(pickle.dumps(dataset))), SEQUENCES)


def test_pickling(files):
    dataset = init_dataset(
        fast(files, streams=["classes"], sort_by="features", seq_ordering="laplace:2", partition_epoch=2)
    )
    assert_same(epoch_of(pickle.loads(pickle.dumps(dataset)), 2), epoch_of(dataset, 2))


@pytest.mark.slow
def test_more_shards_than_a_process_may_have_open_files():
    limit, limits = len(os.listdir("/proc/self/fd")) + 100, resource.getrlimit(resource.RLIMIT_NOFILE)
    files = [
        write(f"{n}.hdf", [SparseStream("y", 1000)], {f"s{n}": {"y": [n]}}, compression="gzip" if n % 2 else None)
        for n in range(110)
    ]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
    try:
        train, dev = (init_dataset(fast(files, seq_ordering="random", cache_byte_size=size)) for size in (0, -1))
        for dataset in (train, dev):
            assert {tag: data["y"].tolist() for tag, data in epoch_of(dataset)} == {f"s{n}": [n] for n in range(110)}
        many = [init_dataset(fast(files[start : start + 10])) for start in range(0, 110, 10)]
        assert [data["y"][0] for dataset in many for _, data in epoch_of(dataset)] == list(range(110))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.slow
@pytest.mark.parametrize("cache_byte_size", [0, -1])
def test_memory_does_not_grow_from_epoch_to_epoch(cache_byte_size):
    write("a.hdf", [SparseStream("y", 2)], {f"s{n}": {"y": [1] * 50} for n in range(600)})
    dataset = init_dataset(fast(["a.hdf"], seq_ordering="laplace:5", cache_byte_size=cache_byte_size))
    with tracing_memory():
        held = []
        for epoch in range(1, 7):
            epoch_of(dataset, epoch)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    assert held[-1] - held[2] < 1800  # less than one byte per sequence and epoch
