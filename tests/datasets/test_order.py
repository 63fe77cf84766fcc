"""Our quicker orderings beside RETURNN's, and what an open dataset holds."""

import itertools
import tracemalloc

import numpy as np
import pytest
from returnn.datasets import Dataset, init_dataset

from i6_hdf_recipes import HDFWriter, SparseStream
from i6_hdf_recipes.datasets.order import epoch_order
from tests.datasets.test_fast_dataset import fast
from tests.helpers import tracing_memory


@pytest.mark.parametrize(
    "ordering", ["random", "random:2", "laplace", "laplace:7", "laplace:2000", "laplace:.10", "laplace:.1000:3"]
)
def test_the_order_is_that_of_returnn(ordering):
    for count, parts, shards in itertools.product((1, 13, 997), (1, 5), (1, 3)):
        lengths = np.random.default_rng(count).integers(0, 128, count, np.int8)
        for epoch, shard in itertools.product((1, 5, 12), {0, shards - 1}):
            dataset = Dataset(seq_ordering=ordering, partition_epoch=parts, _num_shards=shards, _shard_index=shard)
            if ordering != "laplace:2000" or epoch == 12:
                expected = dataset.get_seq_order_for_epoch(epoch, count, lambda n, all_=lengths: int(all_[n]))
                assert list(epoch_order(dataset, epoch, lengths)) == list(expected)


@pytest.mark.slow
def test_an_open_dataset_holds_lengths_and_its_order_but_no_tags():
    count = 100_000
    with HDFWriter("a.hdf", [SparseStream("data", 9)]) as writer:
        tags = [f"a/long/name/of/a/corpus/{n}" for n in range(count)]
        writer.add_batch(tags, {"data": np.ones((count, 3), "int32")}, {"data": [3] * count})
    options = fast("a.hdf", derive={"delayed": {"from": "data", "delay": 0}}, seq_ordering="laplace:.1000")
    init_dataset({**options, "partition_epoch": 2})  # This imports all of RETURNN's datasets.
    with tracing_memory():
        dataset = init_dataset({**options, "partition_epoch": 4})
        dataset.init_seq_order(epoch=1)
        assert dataset.get_tag(7) == tags[dataset.get_corpus_seq_idx(7)]
        assert dataset.get_data(7, "delayed").tolist() == [0, 1, 1]
        assert tracemalloc.get_traced_memory()[0] < 12 * count
