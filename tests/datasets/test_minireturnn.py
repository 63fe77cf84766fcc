"""Our datasets in the real loader of MiniReturnn. That runs in another process, since its package is named returnn."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import SparseStream
from i6_hdf_recipes.datasets import (
    SmsWsjMixtureEarlyAlignmentDataset,
    SmsWsjMixtureEarlyBpeDataset,
    SmsWsjMixtureEarlyDataset,
)
from tests.datasets.speech import BPE, RAW, TAGS, assert_close
from tests.datasets.test_fast_dataset import ODD, ODD_STREAMS, SEQUENCES, STREAMS, fast
from tests.graphs import needs_minireturnn, python
from tests.helpers import ROOT, SAMPLES, TEXT, assert_same, epoch_of, write

pytestmark = [needs_minireturnn, pytest.mark.training]

SPLIT = {"dataset_name": "cv_dev93", "json_path": str(SAMPLES / "sms_wsj/sms_wsj/sms_wsj.json")}
SMS_WSJ = {
    "signals": {"class": SmsWsjMixtureEarlyDataset, **SPLIT, "precomputed": False},
    "alignments": {
        "class": SmsWsjMixtureEarlyAlignmentDataset,
        **SPLIT,
        "rasr_classes_hdf": str(SAMPLES / "sms_wsj/alignments/cv_dev93.hdf"),
        "rasr_num_outputs": 41,
        "pad_label": 40,
    },
    "bpe": {
        "class": SmsWsjMixtureEarlyBpeDataset,
        **SPLIT,
        "bpe": {"bpe_file": str(TEXT / "bpe.codes"), "vocab_file": str(TEXT / "bpe.vocab"), "unknown_label": "<unk>"},
    },
}
SMS_WSJ_KEYS = {"data": "signals", "target_classes": "alignments", "target_bpe_1": "bpe"}
SPEECH_OPTIONS = {
    "seq_ordering": "random",
    "fixed_random_subset": 9,
    "epoch_wise_filter": {(1, 1): {"max_mean_len": 30}},
}
BY_LENGTH = sorted(SEQUENCES.items(), key=lambda item: len(item[1]["features"]))


def meta(datasets, owners, control):
    data_map = {key: (owner, key) for key, owner in owners.items()}
    return {"class": "MetaDataset", "datasets": datasets, "data_map": data_map, "seq_order_control_dataset": control}


def unbatched(batches):
    """The pairs of tag and data, without padding."""
    sequences = []
    for batch in batches:
        keys = [key for key in batch if ":" not in key and not key.startswith("seq_")]
        for row, tag in enumerate(batch["seq_tag"]):
            data = {key: np.asarray(batch[key][row]) for key in keys}
            for key in keys:
                if data[key].ndim:
                    data[key] = data[key][: batch[f"{key}:size1"][row]]
            sequences.append((tag, data))
    return sequences


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, speech):
    """By case and epoch, the sequences that came out of the loader. One process serves all, as it starts slowly."""
    folder = tmp_path_factory.mktemp("loader")
    features, classes, segments = (
        write(folder / f"{stream.name}.hdf", [stream], {tag: {stream.name: data[stream.name]} for tag, data in items})
        for stream, items in zip(STREAMS, (SEQUENCES.items(), BY_LENGTH, SEQUENCES.items()))
    )
    ours = fast([features], join=[{"files": [segments]}], seq_ordering="sorted")
    stock = {"class": "HDFDataset", "files": [classes]}
    beside_stock = {"ours": ours, "stock": stock}, {"features": "ours", "segments": "ours", "classes": "stock"}
    numbers = write(folder / "numbers.hdf", [SparseStream("y", 99)], {tag: {"y": [n]} for n, tag in enumerate(TAGS)})
    halves = {"audio": RAW, "targets": BPE, "seq_ordering": "laplace:2", "partition_epoch": 2}
    parts = {"ours": speech.ours(**halves), "stock": {"class": "HDFDataset", "files": [numbers]}}
    # Each worker imports torch anew, so only one case has any.
    cases = {  # the dataset, the number of workers, and the epochs; a forward pass has epoch 0
        "two workers": (meta(parts, {"data": "ours", "classes": "ours", "y": "stock"}, "ours"), 2, [1, 2]),
        "halves of the zip": (speech.stock(**halves), 0, [1, 2]),
        "odd streams": (fast(write(folder / "odd.hdf", ODD_STREAMS, ODD)), 0, [0]),
        "we control": (meta(*beside_stock, "ours"), 0, [1]),
        "stock controls": (meta(*beside_stock, "stock"), 0, [1]),
        "sms_wsj": (meta(SMS_WSJ, SMS_WSJ_KEYS, "bpe"), 0, [1]),
        "derived": (speech.ours(**SPEECH_OPTIONS), 0, [0, 1, 2]),
        "zip": (speech.stock(**SPEECH_OPTIONS), 0, [0, 1, 2]),
    }
    (folder / "cases.pickle").write_bytes(pickle.dumps(cases))
    modules = os.pathsep.join([str(find_minireturnn()), str(ROOT)])
    python(Path(__file__).with_name("minireturnn_loader.py"), cwd=folder, PYTHONPATH=modules)
    return {
        case: unbatched(batches) for case, batches in pickle.loads((folder / "batches.pickle").read_bytes()).items()
    }


def test_two_workers_give_each_sequence_of_an_epoch_once(loaded):
    for epoch in (1, 2):
        expected = [
            (tag, {"data": data["data"], "classes": data["classes"], "y": np.array([TAGS.index(tag)], "int32")})
            for tag, data in sorted(loaded["halves of the zip", epoch])
        ]
        assert_close(sorted(loaded["two workers", epoch]), expected)


def test_every_kind_of_stream_in_a_forward_pass(loaded):
    assert_same(loaded["odd streams", 0], ODD)


def test_in_its_meta_dataset(loaded):
    assert_same(loaded["we control", 1], BY_LENGTH)
    assert_same(loaded["stock controls", 1], BY_LENGTH)


def test_derived_keys_give_what_its_ogg_zip_dataset_gives(loaded):
    for epoch in (0, 1, 2):
        assert_close(loaded["derived", epoch], loaded["zip", epoch])


def test_the_sms_wsj_datasets_give_what_they_give_under_returnn(loaded):
    assert_same(loaded["sms_wsj", 1], epoch_of(meta(SMS_WSJ, SMS_WSJ_KEYS, "bpe")))
