"""A forward source runs the model that was asked for, and the same one in each shard."""

import os

import pytest

from tests.forward.model import BOTH_RETURNNS, expected, root_of, source_of, write_checkpoint
from tests.helpers import assert_same, dumped, refused, text_file

pytestmark = pytest.mark.training
TRAINING = "model, num_epochs = 'net', 20"


def states_of(source, **options):
    sequences, report = dumped(source, **options)
    return {tag: {"states": data["states"]} for tag, data in sequences.items()}, report["models"]


def times(factor):
    return {tag: {"states": factor * data["states"]} for tag, data in expected().items()}


def after_each_step(*statements):
    """Lines for a config that does something after each step."""
    lines = ["import os, shutil", "def forward_step(*, step=forward_step, **options):", "    step(**options)"]
    return [*lines, *(f"    {line}" for line in statements)]


@pytest.mark.parametrize(
    "line, message",
    [
        ("", "would run a random model"),
        (TRAINING, "would run a random model"),
        ("preload_from_files = {'a': {'filename': 'model.pt', 'init_for_train': True}}", "would run a random model"),
        ("load = 'gone.pt'", "finds no model by the config's load"),
    ],
)
def test_a_config_that_loads_nothing(line, message):
    with refused(message, "checkpoint"):
        dumped(source_of(line, checkpoint=None))


@BOTH_RETURNNS
def test_the_checkpoint_outranks_the_epochs_of_a_training(month):
    write_checkpoint("net.004.pt", 4)
    checkpoint = write_checkpoint("net.009.pt", 9)
    lines = [TRAINING, "start_epoch = 5", "import_model_train_epoch1 = 'gone.pt'"]
    source = source_of(*lines, checkpoint="net.009.pt", returnn_root=root_of(month))
    states, models = states_of(source)
    assert_same(states, times(9))
    assert models == [{"checkpoint": checkpoint, "preload_from_files": []}]


def test_a_newer_epoch_that_appears_between_two_shards_is_not_used():
    checkpoint, newer = write_checkpoint("net.004.pt", 4), write_checkpoint("newer", 5)
    lines = after_each_step(f"shutil.copy({newer!r}, {os.path.abspath('net.005.pt')!r})")
    states, (model,) = states_of(source_of(TRAINING, *lines, checkpoint=None), num_shards=2)
    assert_same(states, times(4))
    assert model["checkpoint"] == checkpoint


@pytest.mark.parametrize("line", ["load = 'model'", "preload_from_files = {'a': {'filename': 'model.pt'}}"])
def test_a_file_of_the_config_is_sealed(line):
    lines = after_each_step(f"shutil.copy({write_checkpoint('other', 2)!r}, 'model.pt')")
    with refused("model.pt was changed"):
        dumped(source_of(line, *lines, checkpoint=None), num_shards=2)


def test_a_shard_that_loads_another_file_than_the_plan_has_found():
    other = write_checkpoint("other.pt", 2)
    with refused("has loaded", "other.pt", "but was planned with", "model.pt"):
        dumped(source_of("def startup_callback(*, config, **_):", f"    config.set('load', {other!r})"))
    with refused("RETURNN would load", "other.pt", "rename one"):
        dumped(source_of(checkpoint=write_checkpoint("other")))


def test_weights_that_get_model_reads_itself_must_be_the_same_in_each_shard():
    lines = ["allow_random_model_init = True", "def get_model(*, make=get_model, **_):", "    model = make()"]
    lines += ["    model.weight.data.fill_(len(open('factor').read()))", "    return model"]
    text_file("factor", "x")
    source = source_of(*lines, *after_each_step("open('factor', 'w').write('xx')"), checkpoint=None)
    with refused("has other weights than in an earlier shard"):
        dumped(source, num_shards=2)
    assert states_of(source, num_shards=2)[1] == [{"checkpoint": None, "preload_from_files": []}]
