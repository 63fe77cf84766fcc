"""A shard's dataset gives the same sequences however the tags are split."""

import pickle
import wave
import zipfile

import numpy as np
import pytest

from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.sources.returnn import corpus
from i6_hdf_recipes.sources.returnn.forward_dataset import with_own_seeds
from i6_hdf_recipes.sources.returnn.shard_dataset import ShardDataset
from tests.forward.model import FEATURES, write_features
from tests.helpers import assert_same, epoch_of, refused
from tests.sources.returnn.datasets import needs_recent_returnn

LOADED = []


def shard(options, tags, epoch=1):
    dataset = ShardDataset(with_own_seeds(corpus.whole(options)), tags)
    sequences = epoch_of(pickle.loads(pickle.dumps(dataset)), epoch)
    return dict(sequences)


def add_noise(sequence, *, rng, **_):
    LOADED.append(str(sequence.data["seq_tag"].raw_tensor))
    features = sequence.data["features"]
    features.raw_tensor = features.raw_tensor + np.float32(rng.uniform())
    return sequence


def add_noise_to_all(sequences, *, rng, **_):
    return (add_noise(sequence, rng=rng) for sequence in sequences)


def scale(*, audio, random_state, **_):
    return audio * random_state.uniform()


def test_a_dataset_that_ignores_filters_gives_just_the_wanted_tags_in_their_order():
    meta = {
        "class": "MetaDataset",
        "datasets": {"a": write_features(partition_epoch=2, seq_ordering="random")},
        "data_map": {"x": ("a", "features")},
        "seq_order_control_dataset": "a",
    }
    tags = ["c/c", "c/g", "c/a"]
    assert_same(shard(meta, tags, epoch=7), {tag: {"x": FEATURES[tag]} for tag in tags})
    assert meta["datasets"]["a"]["partition_epoch"] == 2


@needs_recent_returnn
def test_map_seq_draws_by_tag_and_loads_no_other_sequence():
    options = {"class": "PostprocessingDataset", "dataset": write_features(), "map_seq": add_noise}
    whole = shard(options, list(FEATURES))
    LOADED.clear()
    assert_same(shard(options, ["c/d", "c/b"]), {tag: whole[tag] for tag in ["c/d", "c/b"]})
    assert LOADED == ["c/d", "c/b"]
    assert len({round(float((whole[tag]["features"] - FEATURES[tag]).mean()), 4) for tag in whole}) == len(whole)


@needs_recent_returnn
def test_a_dataset_that_takes_no_list_is_read_up_to_the_last_wanted_tag():
    features = {**write_features(), "class": FastHDFDataset}
    options = {"class": "PostprocessingDataset", "dataset": features, "map_seq_stream": add_noise_to_all}
    whole = dict(epoch_of(options))
    LOADED.clear()
    assert_same(shard(options, ["c/a", "c/b"], epoch=0), {tag: whole[tag] for tag in ["c/b", "c/a"]})
    assert "c/c" not in LOADED


def test_a_dataset_that_refuses_the_list():
    options = {"class": "ConcatDataset", "datasets": [{"class": "Task12AXDataset", "num_seqs": 4}]}
    whole = dict(epoch_of(options))
    assert_same(shard(options, ["seq-1", "seq-3"]), {tag: whole[tag] for tag in ["seq-1", "seq-3"]})
    with refused("no longer gives 1 sequences that it had for the plan", "'gone'"):
        shard(options, ["seq-1", "gone"])


@pytest.mark.parametrize(
    "audio", [{"pre_process": scale}, {"random_permute": {"rnd_stretch_switch": 0, "rnd_pitch_switch": 0}}]
)
@pytest.mark.slow  # random_permute imports librosa.
def test_random_changes_of_audio_do_not_depend_on_the_shard(audio):
    with zipfile.ZipFile("corpus.zip", "w") as archive:
        entries = [{"text": "", "duration": 1.0, "file": f"{n}.wav", "seq_name": f"s{n}"} for n in range(3)]
        archive.writestr("corpus.txt", repr(entries))
        for number in range(3):
            with wave.open("part.wav", "wb") as part:
                part.setparams((1, 2, 16000, 0, "NONE", ""))
                part.writeframes(np.arange(1, 50 + number, dtype=np.int16).tobytes())
            archive.write("part.wav", f"corpus/{number}.wav")
    options = {"class": "OggZipDataset", "path": "corpus.zip", "targets": None, "audio": {"features": "raw", **audio}}
    whole = shard(options, ["s0", "s1", "s2"])
    np.testing.assert_array_equal(shard(options, ["s2"])["s2"]["data"], whole["s2"]["data"])
    assert len({round(float(data["data"].max()), 4) for data in whole.values()}) == 3
