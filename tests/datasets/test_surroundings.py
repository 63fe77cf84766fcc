"""What the config or the enclosing datasets would get wrong is refused on opening."""

import functools
import gc
import pickle

import numpy as np
import pytest
from returnn.config import Config, global_config_ctx
from returnn.datasets import init_dataset
from returnn.tensor import Dim, batch_dim

from i6_hdf_recipes import DenseStream, ScalarStream, SparseStream, StringStream, VectorStream
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.datasets.batching import fast_batching
from tests.datasets.test_batching import skip_without_torch_batching
from tests.datasets.test_fast_dataset import fast
from tests.helpers import epoch_of, refused, text_file, write

STREAMS = [
    DenseStream("attention", (None,)),
    DenseStream("data", 1),
    ScalarStream("speaker", num_classes=3),
    StringStream("text"),
    VectorStream("vector", 2),
    SparseStream("y", 2),
]
SEQUENCES = {
    f"s{n}": {"attention": np.ones((1, n)), "data": [[1]] * n, "speaker": n, "text": "a", "vector": [n, n], "y": [1]}
    for n in (1, 2)
}


@pytest.fixture
def path():
    return write("a.hdf", STREAMS, SEQUENCES)


@pytest.mark.training
@pytest.mark.parametrize(
    "options", [{"behavior_version": 37}, {"torch_dataloader_shard_workers": True}, {"behavior_version": 36}, {}]
)
def test_loader_workers_that_would_each_give_every_sequence(path, options):
    config = Config({"torch_dataloader_opts": {"num_workers": 2}, **options})
    with global_config_ctx(config):
        if options in ({}, {"behavior_version": 36}) or not hasattr(FastHDFDataset, "set_sharding"):
            with refused("each of the loader's 2 workers would give every sequence", "a.hdf"):
                FastHDFDataset(path)
            config.set("torch_dataloader_shard_workers", False)  # That asks for it.
        assert len(epoch_of(fast(path))) == 2


def postprocessed(inner):
    return {"class": "PostprocessingDataset", "dataset": inner, "map_seq": lambda sequence, **_: sequence}


def concatenated(inner):
    lists = {"seq_list_file": text_file("list", "s1;s2\n"), "seq_len_file": text_file("lengths", "{'s1': 1, 's2': 2}")}
    return {"class": "ConcatSeqsDataset", "dataset": inner, **lists}


def combined(inner, keys_of_a, keys_of_b):
    data_map = {(side, key): key for side, keys in (("a", keys_of_a), ("b", keys_of_b)) for key in keys}
    return {"class": "CombinedDataset", "datasets": {"a": inner, "b": inner}, "data_map": data_map}


def meta(inner, **data_map):
    return {"class": "MetaDataset", "datasets": {"a": inner}, "data_map": {k: ("a", v) for k, v in data_map.items()}}


# RETURNN's finaliser fails on a PostprocessingDataset whose constructor has not ended.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("wrap", [postprocessed, concatenated])
def test_a_scalar_inside_a_dataset_that_needs_an_axis(path, wrap):
    inner = fast(path, streams=["data", "speaker"])
    with refused("cannot take 'speaker'", "a.hdf", wrap(inner)["class"], "leave it out with streams"):
        init_dataset(wrap(inner))
    with refused("cannot take 'who'"):
        init_dataset(wrap(meta(inner, data="data", who="speaker")))
    gc.collect()
    init_dataset(postprocessed(meta(inner, data="data")))

    entry = {"from": "speaker", "function": lambda value, _: value[None], "stream": SparseStream("speaker", 3)}
    sequences = epoch_of(wrap({**inner, "derive": {"speaker": entry}}))
    assert np.concatenate([data["speaker"] for _, data in sequences]).tolist() == [1, 2]


def test_a_string_cannot_be_concatenated(path):
    with refused("ConcatSeqsDataset cannot take 'text'"):
        init_dataset(concatenated(fast(path, streams=["data", "text"])))


@pytest.mark.parametrize("key", ["speaker", "vector", "text"])
def test_a_combined_dataset_cannot_fill_in_a_key_without_a_time_axis(path, key):
    with refused(f"CombinedDataset cannot fill in {key!r}", "a.hdf"):
        init_dataset(combined(fast(path), ["data", key], ["data"]))
    sequences = epoch_of(combined(fast(path), ["data", key, "y"], [key]))
    assert [data[key].tolist() for _, data in sequences] == [data[key] for data in SEQUENCES.values()] * 2


def test_a_combined_dataset_cannot_mix_a_scalar_with_that_of_a_stock_reader(path):
    mixed = combined(fast(path), ["data", "speaker"], ["data", "speaker"])
    mixed["datasets"]["b"] = {"class": "HDFDataset", "files": [path]}
    assert epoch_of(mixed["datasets"]["b"])[0][1]["speaker"].shape == (1,)
    with refused("CombinedDataset cannot mix 'speaker'", "a.hdf"):
        init_dataset(mixed)


def unchanged(value, _):
    return value


def opened(path, config, **options):
    with global_config_ctx(Config(config)):
        return init_dataset(fast(path, **options))


@pytest.mark.parametrize("config", [{"batch_size": 100}, {"batch_size_train": 100, "max_seqs": 2}], ids=str)
def test_a_second_variable_axis_needs_a_batching_that_pads_it(path, config):
    with refused("'attention' has a second variable axis", "a.hdf", "fast_batching"):
        opened(path, config)
    opened(path, {**config, "max_seqs": 1})
    opened(path, config, streams=["data"])
    with global_config_ctx(Config(config)):
        with refused("'attention' has a second variable axis"):
            init_dataset(meta(fast(path), data="attention"))
        pickle.loads(pickle.dumps(init_dataset(meta(fast(path), data="data"))))  # This passes no attention on.


@pytest.mark.training
def test_another_torch_batching_does_not_pad_it(path):
    skip_without_torch_batching()
    for batching in ({"class": "BucketOrderingIterDataPipe"}, lambda dataset, **_: dataset):
        with refused("second variable axis"):
            opened(path, {"torch_batching": batching})
    for batching in (fast_batching, functools.partial(fast_batching)):
        opened(path, {"torch_batching": batching, "batch_size": 100})


def test_keys_that_share_a_time_dim_must_have_one_length(path):
    dims = {"dim_tags": [batch_dim, Dim(None, name="time")], "dtype": "int32"}
    config = {"extern_data": {"data": dims, "y": dims, "speaker": {"dim_tags": None}}}
    with refused("sequence 's2'", "a.hdf", "['data', 'y']", "[2, 1]", "same_time"):
        opened(path, config)
    dataset = opened(path, config, derive={"y": {"from": "y", "function": unchanged}})
    dataset.init_seq_order(epoch=1)
    dataset.load_seqs(0, 1)
    with refused("sequence 's2'", "[2, 1]"):
        dataset.load_seqs(1, 2)
    with refused("sequence 's2'", "[2, 1]"):
        epoch_of(pickle.loads(pickle.dumps(dataset)))
    with global_config_ctx(Config(config)):
        with refused("sequence 's2'", "['data', 'y']"):
            init_dataset(meta(fast(path), data="data", y="y"))
        # Under these names the keys are not those of extern_data, nor in the copy that a loader's worker gets.
        pickle.loads(pickle.dumps(init_dataset(meta(fast(path), data="data", other="y"))))
        FastHDFDataset(path, segment_file=text_file("segments", "s1"))
