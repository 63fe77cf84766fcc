"""Streams with two variable axes, plain integers and encoded audio, from the file into a training step."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets import init_dataset
from returnn.datasets.hdf import SimpleHDFWriter

from i6_hdf_recipes import DenseStream, SparseStream
from i6_hdf_recipes.datasets.batching import fast_batching
from i6_hdf_recipes.streams import EncodedAudioStream
from tests.datasets.test_batching import batches_of, skip_without_torch_batching
from tests.datasets.test_fast_dataset import fast
from tests.graphs import python
from tests.helpers import assert_same, epoch_of, write

RANDOM = np.random.default_rng(0)
STREAMS = [
    DenseStream("attention", (None,)),
    EncodedAudioStream("audio", codec="flac", sample_rate=8000),
    DenseStream("durations", (), "int32"),
    SparseStream("n_best", 9, shape=(None,)),
]
SIZES = [(2, 6), (4, 1), (1, 3), (3, 2), (5, 2)]
AUDIO = [  # Silence is long in samples, but short in bytes.
    np.zeros((900, 1), "i2"),
    *(RANDOM.integers(-9000, 9000, (length, 1), "i2") for length in (300, 500, 400, 200)),
]
SEQUENCES = {
    f"s{n}": {
        "attention": RANDOM.random((rows, columns), np.float32),
        "audio": AUDIO[n],
        "durations": RANDOM.integers(1, 50, columns, "i4"),
        "n_best": RANDOM.integers(1, 9, (rows, columns), "i4"),
    }
    for n, (rows, columns) in enumerate(SIZES)
}


@pytest.fixture
def path():
    return write("a.hdf", STREAMS, SEQUENCES)


@pytest.fixture
def images():
    """The attention matrices in a file of SimpleHDFWriter, in reverse order."""
    writer = SimpleHDFWriter("b.hdf", dim=None, ndim=2)
    for tag, data in reversed(SEQUENCES.items()):
        rows, columns = data["attention"].shape
        writer.insert_batch(data["attention"][None], {0: [rows], 1: [columns]}, [tag])
    writer.close()
    return "b.hdf"


def padded(arrays):
    result = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)), arrays[0].dtype)
    for row, array in zip(result, arrays):
        row[tuple(slice(size) for size in array.shape)] = array
    return result.tolist()


@pytest.mark.parametrize("cache_byte_size", [0, -1])
def test_sequences_come_in_their_shapes(path, cache_byte_size):
    dataset = init_dataset(fast(path, cache_byte_size=cache_byte_size))
    assert_same(epoch_of(dataset), SEQUENCES)
    keys = list(SEQUENCES["s0"])
    assert [dataset.get_seq_length(0)[key] for key in keys] == [2, 900, 6, 2]
    assert [dataset.get_data_shape(key) for key in keys] == [[None], [1], [], [None]]
    assert [dataset.get_data_dtype(key) for key in keys] == ["float32", "int16", "int32", "int32"]
    assert [key for key in keys if dataset.is_data_sparse(key)] == ["n_best"]


@pytest.mark.parametrize(("sort_by", "order"), [("audio", [4, 1, 3, 2, 0]), ("attention", [2, 0, 3, 1, 4])])
def test_sorting_is_by_samples_or_by_the_first_axis(path, sort_by, order):
    assert [tag for tag, _ in epoch_of(fast(path, sort_by=sort_by, seq_ordering="sorted"))] == [f"s{n}" for n in order]


def test_they_can_be_joined_and_renamed(path):
    first = write("c.hdf", [SparseStream("y", 2)], {"s3": {"y": [1]}, "s0": {"y": [0]}})
    join = {"files": path, "streams": ["attention", "audio"], "rename_streams": {"attention": "a", "audio": "data"}}
    expected = {tag: {"a": SEQUENCES[tag]["attention"], "data": SEQUENCES[tag]["audio"]} for tag in ("s3", "s0")}
    assert_same(epoch_of(fast(first, streams=[], join=[join])), expected)


def test_another_writers_file_stays_flattened_by_default(images):
    ours = epoch_of(fast(images))
    assert_same(ours, epoch_of({"class": "HDFDataset", "files": [images]}))
    assert (ours[0][1]["data"].shape, ours[0][1]["sizes"].tolist()) == ((10,), [5, 2])


def test_another_writers_file_gets_its_shapes_on_request(path, images):
    expected = {tag: {"data": data["attention"]} for tag, data in SEQUENCES.items()}
    for options in (
        fast(images, restore_shapes=True, seq_ordering="reverse"),
        fast(path, streams=[], restore_shapes=True, join=[{"files": images}]),
        fast(path, streams=[], join=[{"files": images, "restore_shapes": True}]),
    ):
        assert_same(epoch_of(pickle.loads(pickle.dumps(init_dataset(options)))), expected)


@pytest.mark.training
def test_stock_batching_takes_one_sequence_at_a_time(path):
    batches = batches_of(fast(path), batch_size=10_000, max_seqs=1)
    assert [batch["attention"].tolist() for batch in batches] == [[d["attention"].tolist()] for d in SEQUENCES.values()]


@pytest.mark.training
def test_they_are_padded_also_where_returnn_groups_the_batches(path):
    (batch,) = batches_of(fast(path), batch_size=lambda **_: 10_000, torch_batching=fast_batching)
    assert batch["n_best"].tolist() == padded([data["n_best"] for data in SEQUENCES.values()])


@pytest.mark.training
def test_a_training_step_gets_them_padded_and_with_their_sizes(path):
    skip_without_torch_batching()
    python("-m", "returnn", Path(__file__).with_name("packed_config.py"))
    with open("steps.pickle", "rb") as file:
        steps = pickle.load(file), pickle.load(file)
    for step, tags in zip(steps, (["s0", "s1", "s2"], ["s3", "s4"])):
        assert step["seq_tag"] == tags
        for key in SEQUENCES["s0"]:
            assert step[key] == padded([SEQUENCES[tag][key] for tag in tags]), key
        assert step["attention_sizes"] == [list(SEQUENCES[tag]["attention"].shape) for tag in tags]
        # The sums would be too large if RETURNN did not mask the padding of both axes.
        assert step["sum_of_ones"] == [SEQUENCES[tag]["n_best"].size for tag in tags]
