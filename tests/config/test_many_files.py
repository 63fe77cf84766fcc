"""HDFData.concat, and datasets that distribute their files over sub-epochs."""

import json
import pickle
from pathlib import Path

import pytest
from returnn.config import Config, global_config_ctx
from returnn.datasets import distrib_files, init_dataset

from i6_hdf_recipes import DenseStream, SparseStream
from tests.environments import other_python
from tests.graphs import assert_messages, config_of, evaluate, in_new_folder, needs_i6_core, older_returnn, python
from tests.helpers import epoch_of, refused, write

pytestmark = needs_i6_core

GRAPHS = Path(__file__).parent / "graph_files"
SHARDS = {name: [f"{name}/{n}" for n in range(size)] for name, size in {"a0": 2, "a1": 8, "b0": 4, "b1": 2}.items()}
TAGS = [tag for tags in SHARDS.values() for tag in tags]
X = {tag: [1 + number % 8] * (1 + number % 3) for number, tag in enumerate(TAGS)}


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    """The folder with the configs of many_files.py."""

    def write_x(name, tags, classes=9):
        streams = [SparseStream("x", classes), DenseStream("zeros", 1)]
        write(f"{name}.hdf", streams, {tag: {"x": X.get(tag, [1]), "zeros": [[0]]} for tag in tags})

    def write_y(name, tags):
        write(f"y_{name}.hdf", [SparseStream("y", 9)], {tag: {"y": X.get(tag, [1])} for tag in tags})

    with in_new_folder(tmp_path_factory):
        for name, tags in SHARDS.items():
            write_x(name, tags)
            write_y(name, tags)
        write_y("all", TAGS[::-1])
        write_x("other_classes", ["c"], classes=10)
        write_x("lines0", ["line-0"])
        write_x("lines1", ["line-1"])
        write_y("lines", ["line-0", "line-1", "line-2"])
        Path("segments").write_text("a0/1\nb1/0\n")
        Path("few").write_text("a0/1\na1/0\n")
        Path("link.hdf").symlink_to("a0.hdf")
        write_x("like_a0", SHARDS["a0"])
        evaluate(GRAPHS / "many_files.py")
        return Path.cwd()


@pytest.fixture
def datasets(setup):
    return config_of(setup / "datasets.config")


def full_epoch(dataset, first=1):
    return epoch_of(dataset, first) + epoch_of(dataset, first + 1)


def values_of(sequences, key):
    return sorted((tag, data[key].tolist()) for tag, data in sequences)


@pytest.mark.parametrize(("name", "key"), [("plain", "x"), ("stock", "x"), ("renamed", "z"), ("joins", "y")])
def test_a_concat_has_the_sequences_of_both(datasets, name, key):
    assert [(tag, data[key].tolist()) for tag, data in epoch_of(datasets[name])] == list(X.items())


def test_the_sub_epochs_have_each_sequence_once_and_a_new_order_in_each_epoch(datasets):
    dataset = init_dataset(datasets["random"])
    assert isinstance(dataset, distrib_files.DistributeFilesDataset)
    first, second = full_epoch(dataset), full_epoch(dataset, 3)
    assert values_of(first, "x") == values_of(second, "x") == sorted(X.items())
    assert values_of(first, "delayed") == sorted((tag, [0, *x[:-1]]) for tag, x in X.items())
    assert [tag for tag, _ in first] != [tag for tag, _ in second]
    restarted = pickle.loads(pickle.dumps(init_dataset(datasets["random"])))
    assert [tag for tag, _ in full_epoch(restarted, 3)] == [tag for tag, _ in second]


@pytest.mark.parametrize("name", ["paired", "whole"])
def test_a_distributed_join(datasets, name):
    assert values_of(full_epoch(init_dataset(datasets[name])), "y") == sorted(X.items())


def test_a_filter_and_the_other_config_class(setup, datasets):
    assert [tag for tag, _ in full_epoch(init_dataset(datasets["filtered"]))] == ["a0/1", "b1/0"]
    assert values_of(full_epoch(init_dataset(config_of(setup / "v2.config")["train"])), "x") == sorted(X.items())


def test_a_filter_leaves_no_sub_epoch_empty(datasets):
    dataset = init_dataset(datasets["few"])
    assert [values_of(epoch_of(dataset, epoch), "y") for epoch in (1, 2)] == [[("a0/1", [2, 2])], [("a1/0", [3] * 3)]]


def test_only_the_files_of_the_sub_epoch_are_cached(setup):
    script = (
        "from returnn.config import *; from returnn.datasets import init_dataset; from returnn.log import log\n"
        f"log.initialize(); config = Config(); config.load_file({str(setup / 'cached.config')!r})\n"
        "config.typed_dict['file_cache_opts']['cleanup_disk_usage_wanted_free_ratio'] = 0; set_global_config(config)\n"
        "dataset = init_dataset(config.typed_value('train')); dataset.init_seq_order(epoch=1)\n"
        "dataset.load_seqs(0, 1); assert dataset.get_tag(0) == 'a0/0'; dataset.finish_epoch(free_resources=True)"
    )
    python("-c", script)
    assert sorted(path.name for path in Path("cache").glob("**/*.hdf")) == ["a0.hdf", "a1.hdf", "y_a0.hdf", "y_a1.hdf"]


def shares_of(options, name="train", distribution="random_seed_offset", workers=1, first=1):
    """What each loader worker of two ranks sees, with the calls that RETURNN makes."""
    shares = []
    for rank in range(2):
        config = Config({"torch_distributed": {"dataset_distribution": distribution}})
        config.set("__debug_dummy_distributed_rank_and_size", (rank, 2))  # RETURNN's switch for trying ranks
        with global_config_ctx(config), pytest.MonkeyPatch.context() as patch:
            patch.setenv("RANK", str(rank))
            patch.setenv("WORLD_SIZE", "2")
            given = {"_num_shards": 2, "_shard_index": rank} if distribution == "shard" and name == "train" else {}
            seed = {"random_seed_offset": 0 if distribution == "shard" else 16127 * rank}
            dataset = init_dataset(options, default_kwargs={"name": name, **given, **seed})
            for worker in range(workers):
                copy = pickle.loads(pickle.dumps(dataset))
                if workers > 1:
                    shard = {
                        "num_shards": copy._num_shards * workers,
                        "shard_index": copy._shard_index * workers + worker,
                    }
                    copy.set_sharding(**shard)
                shares.append(full_epoch(copy, first))
    return shares


def unchanged(sequence, **_):
    return sequence


@pytest.mark.parametrize("distribution", ["random_seed_offset", "shard"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_ranks_and_workers_share_out_the_training_set_but_not_the_dev_set(datasets, distribution, is_wrapped):
    options = datasets["random"]
    if is_wrapped:
        options = {"class": "PostprocessingDataset", "dataset": options, "map_seq": unchanged}
    assert [len(share) for share in shares_of(options, "train", distribution)] == [8, 8]
    shares = shares_of(options, "train", distribution, workers=2)
    assert sorted(tag for share in shares for tag, _ in share) == TAGS
    assert [len(share) for share in shares_of(options, "dev", distribution)] == [16, 16]


def test_the_ranks_end_on_other_sequences_in_each_epoch(datasets):
    """RETURNN drops the last batches of one rank, which would otherwise never be trained on."""
    epochs = [shares_of(datasets["in_order"], first=first) for first in (1, 3)]
    assert [sorted(tag for share in shares for tag, _ in share) for shares in epochs] == [TAGS, TAGS]
    assert len({share[-1][0] for shares in epochs for share in shares}) == 4


def test_sharing_out_is_neither_guessed_nor_turned_off(datasets):
    with refused("cannot tell whether the ranks are to share out the dataset 'other'"):
        shares_of(datasets["random"], name="other")
    with refused("leave out distrib_shard_files"):
        init_dataset({**datasets["random"], "distrib_shard_files": False})


def noisy(value, random_state):
    return value + random_state.normal(size=value.shape).astype(value.dtype)


def test_no_two_sub_epochs_or_ranks_draw_the_same_noise(datasets):
    shares = shares_of({**datasets["random"], "derive": {"noise": {"from": "zeros", "function": noisy}}})
    assert len({data["noise"].item() for share in shares for _, data in share}) == len(TAGS)


@pytest.mark.training
@pytest.mark.parametrize("release", ["installed", "2024_08", "2024_11"])
def test_two_ranks_in_another_python_get_each_sequence_once(setup, release):
    mode, returnn = ("training", "") if release == "installed" else ("loader", str(older_returnn(release)))
    python(GRAPHS / "ranks.py", mode, setup / f"{mode}.config", executable=other_python("env"), PYTHONPATH=returnn)
    first, second = (Path(f"train.{rank}").read_text().split() for rank in range(2))
    assert len(first) == len(second)
    assert sorted(first + second) == TAGS != first + second


def test_mistakes(setup):
    expected = {
        "job": "cannot concat a ConvertHDFJob",
        "twice": "a0.hdf is twice in a concat",
        "streams": "have the streams ['x'] and ['zeros']",
        "joins": "differ in their joins",
        "late streams": "select the common ones",
        "stored names": "store or derive 'x' differently",
        "classes": "does not go with that of",
        **dict.fromkeys(["few shards", "few files"], "1 file(s) cannot be distributed over 2 sub-epochs"),
        "reader": "only the fast reader can distribute",
        "subset": "fixed_random_subset needs the whole corpus",
        "twice, by a link": "a0.hdf is twice in a concat",
        "too few listed": "2 file(s) with sequences of the segment_file cannot be distributed over 3",
        "other filter": "list the tags in segment_file",
        "side lacks tags": "lacks 14 of the 16 tags",
        "same tags": "the tag 'a0/0' occurs twice",
        "line numbers": "y_lines.hdf only count",
    }
    assert_messages(json.loads((setup / "result.json").read_text()), expected)
