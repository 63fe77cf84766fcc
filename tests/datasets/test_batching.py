"""fast_batching beside RETURNN's own batching, in its real loader."""

import inspect
import os

import numpy as np
import pytest
from returnn.config import Config, global_config_ctx
from returnn.datasets import init_dataset

from i6_hdf_recipes import DenseStream, ScalarStream, SparseStream, VectorStream
from i6_hdf_recipes.datasets.batching import fast_batching
from tests.datasets.speech import TAGS, assert_close
from tests.datasets.test_fast_dataset import fast
from tests.graphs import older_returnn, python
from tests.helpers import ROOT, refused, write

RANDOM = np.random.default_rng(0)
STREAMS = [DenseStream("x", 2), SparseStream("y", 9, "uint16"), ScalarStream("weight"), VectorStream("vector", 4)]
SEQUENCES = {
    f"s{n}": {
        "x": RANDOM.random((RANDOM.integers(0, 13), 2), np.float32),
        "y": RANDOM.integers(9, size=RANDOM.integers(0, 7)),
        "weight": n / 2,
        "vector": [n, 1, 2, 3],
    }
    for n in range(150)
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("batching") / "a.hdf", STREAMS, SEQUENCES)


def skip_without_torch_batching():
    from returnn.torch.data import pipeline

    if "torch_batching" not in inspect.getsource(pipeline):
        pytest.skip("this RETURNN has no torch_batching")


def batches_of(dataset, train=True, num_workers=0, **options):
    """One epoch, by the steps with which RETURNN's engine makes its loader."""
    from returnn.torch.data import pipeline
    from returnn.torch.data.returnn_dataset_wrapper import ReturnnDatasetIterDataPipe

    skip_without_torch_batching()
    config = Config(options)
    with global_config_ctx(config):
        sequences = ReturnnDatasetIterDataPipe(init_dataset(dataset), shard_workers=True)
        if "chunking" in options:
            sequences = pipeline.ChunkingIterDataPipe(sequences, options["chunking"])
        batches = pipeline.get_batching_iterable_dataset_from_config(dataset=sequences, config=config, train=train)
        # A spawned worker would import torch anew.
        workers = {"multiprocessing_context": "fork", "persistent_workers": False} if num_workers else {}
        loader = pipeline.create_data_loader_from_batches(batches, {"num_workers": num_workers, **workers})
        return [{key: np.asarray(value) for key, value in batch.items()} for batch in loader]


@pytest.mark.training
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 36},
        {"batch_size": 5},  # Some sequences are longer than that.
        {"batch_size": 60.5, "max_seqs": 7},
        {"batch_size": float("inf"), "max_seqs": 11},
        {"batch_size": None, "max_seqs": -1},
        {"batch_size": {"y": 12}, "max_seqs": None},
        {"batch_size": {"x": 48, "y": 20, "absent": 1}},
        {"batch_size": 99, "batch_size_train": 24, "batch_size_dev": 40},
        {"batch_size": 99, "batch_size_train": 24, "batch_size_dev": 40, "train": False},
        {"batch_size": 20, "chunking": {"x": 5}},
        {"batch_size": lambda seq_idx, **_: 20 + seq_idx},
        {"batch_size": 99, "max_seqs": lambda seq_idx, **_: 1 + seq_idx // 30},
        {"batch_size": 99, "packed_batch_size_train": 30},
    ],
)
@pytest.mark.parametrize("ordering", ["laplace:.20", "random"])
def test_the_batches_equal_the_stock_ones(path, ordering, options):
    dataset = fast(path, seq_ordering=ordering, sort_by="x")
    ours, stock = batches_of(dataset, torch_batching=fast_batching, **options), batches_of(dataset, **options)
    assert [list(batch["seq_tag"]) for batch in ours] == [list(batch["seq_tag"]) for batch in stock]
    for our_batch, stock_batch in zip(ours, stock):
        assert list(our_batch) == list(stock_batch)
        for key, array in stock_batch.items():
            assert (our_batch[key].dtype, our_batch[key].tolist()) == (array.dtype, array.tolist()), key


@pytest.mark.training
def test_a_config_without_a_batch_size_gets_returnns_message(path):
    with pytest.raises(AssertionError, match="batch_size or batch_size_train not defined"):
        batches_of(fast(path), torch_batching=fast_batching)


@pytest.mark.training
@pytest.mark.parametrize("extern_data", [None, {"data": {"dim": 50}}])
@pytest.mark.parametrize("dim", [40, 1])
def test_only_variable_axes_are_padded(extern_data, dim):
    sequences = [{"data": np.ones((2, size), "f4")} for size in (50, dim, 50)]
    dataset = {"class": "StaticDataset", "data": sequences, "output_dim": {"data": (50, 2)}}
    with refused("differ in the shape of 'data'", f"seq-1 has (2, {dim})", "(2, 50)"):
        batches_of(dataset, torch_batching=fast_batching, batch_size=100, extern_data=extern_data)


@pytest.mark.training
@pytest.mark.parametrize("num_workers", [0, 2])
def test_derived_keys_and_strings_are_batched_as_those_of_the_zip(speech, num_workers):
    options = {"batch_size": {"data": 9000}, "num_workers": num_workers}
    ours = batches_of(speech.ours(seq_ordering="random"), torch_batching=fast_batching, **options)
    stock = batches_of(speech.stock(seq_ordering="random"), **options)
    assert sorted(tag for batch in ours for tag in batch["seq_tag"]) == sorted(TAGS)
    stock = [{key: value for key, value in batch.items() if not key.startswith("orth")} for batch in stock]
    assert_close(list(enumerate(ours)), list(enumerate(stock)))


@pytest.mark.slow
def test_a_config_can_name_it_without_torch_and_where_it_is_ignored():
    code = "import sys; from i6_hdf_recipes.datasets.batching import fast_batching; print('torch' in sys.modules)"
    modules = os.pathsep.join([str(older_returnn("2024_11")), str(ROOT)])
    assert python("-c", code, PYTHONPATH=modules).split()[-1] == "False"
