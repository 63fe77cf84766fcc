"""The datasets, with all that goes wrong in one that feeds an iterator through a sliding buffer."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets import init_dataset
from returnn.datasets.util.vocabulary import BytePairEncoding

from i6_hdf_recipes import SparseStream
from i6_hdf_recipes.datasets import (
    SmsWsjMixtureEarlyAlignmentDataset,
    SmsWsjMixtureEarlyBpeDataset,
    SmsWsjMixtureEarlyDataset,
)
from tests.helpers import (
    TEXT,
    assert_same,
    epoch_of,
    read,
    refused,
    text_file,
    write,
)
from tests.sms_wsj_recipe import read_wav, write_corpus
from tests.sources.sms_wsj.samples import DATA, EXAMPLES, FINAL, FIRST, HDF, assert_reference, dataset, options, zipped


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"rasr_classes_hdf": DATA / "alignments/train_si284.hdf"},
            ["lacks the alignment", "train_si284.hdf", FIRST, "segment_to_rasr"],
        ),
        ({"pad_label": None}, ["need padding; pass pad_label", FIRST]),
        ({"pad_label": 41}, ["pad_label is 41"]),
        (
            {"pad_label": 0, "rasr_num_outputs": 20},
            ["it has the label", "cv_dev93.hdf, sequence 'cv_dev93/", "raise rasr_num_outputs"],
        ),
        ({"rasr_classes_hdf": "b.hdf"}, ["frames cannot belong to", "b.hdf", "frame_shift"]),
        ({"dataset_name": "dev"}, ["has no mixtures in 'dev'", "sms_wsj.json", "'cv_dev93'"]),
        ({"channels": 6}, ["choose different ones from 0..5"]),
        ({"json_path": "b.json"}, ["is not an SMS-WSJ JSON file", "b.json"]),
        ({"zip_cache": "b.json"}, ["cannot open b.json as a zip archive"]),
    ],
)
def test_faults_show_when_the_dataset_is_built(changes, words):
    write("b.hdf", [SparseStream("y", 41)], {tag: {"y": data["data"].repeat(2)} for tag, data in read(HDF).items()})
    text_file("b.json", FINAL.read_bytes()[:5000])
    with refused(*words):
        dataset(**changes)


def test_bpe():
    bpe = {"bpe_file": str(TEXT / "bpe.codes"), "vocab_file": str(TEXT / "bpe.vocab"), "unknown_label": "<unk>"}
    built = SmsWsjMixtureEarlyBpeDataset(
        "cv_dev93", FINAL, {**bpe, "bpe_file": lambda: bpe["bpe_file"]}, text_proc=str.lower
    )
    vocab = BytePairEncoding(**bpe)
    for tag, data in epoch_of(pickle.loads(pickle.dumps(built))):
        assert list(data) == ["data", "target_signals", "target_bpe_0", "target_bpe_1"]
        expected = [vocab.get_seq(text.lower()) for text in EXAMPLES["cv_dev93"][tag]["kaldi_transcription"]]
        assert [data["target_bpe_0"].tolist(), data["target_bpe_1"].tolist()] == expected
    assert built.get_data_dim("target_bpe_1") == vocab.num_labels
    with refused("is not in the vocabulary", f"mixture {FIRST!r}", "unknown_label"):
        SmsWsjMixtureEarlyBpeDataset("cv_dev93", FINAL, {**bpe, "unknown_label": None}, text_proc=lambda _: "\u0142")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The options for 125 mixtures, their entries, and their audio in corpus order."""
    path, examples = write_corpus(
        tmp_path_factory.mktemp("large"), 125, lambda random: int(random.integers(200, 900)), 64
    )
    audio = {tag: read_wav(example["audio_path"]["observation"])[0] for tag, example in examples.items()}
    return {"class": SmsWsjMixtureEarlyDataset, "dataset_name": "train", "json_path": str(path)}, audio


def tags_of(sequences, audio):
    """Also checks that each tag comes with its own audio."""
    for tag, data in sequences:
        np.testing.assert_array_equal(data["data"][:, 0], audio[tag])
    return [tag for tag, _ in sequences]


@pytest.mark.parametrize("size", [10, 19, 20, 60, 125])
@pytest.mark.slow
def test_batches_of_any_size_through_two_passes(large, size):
    built, audio = init_dataset(large[0]), large[1]
    for epoch in (1, 2):
        built.init_seq_order(epoch=epoch)
        sequences = []
        for start in range(0, 125, size):
            built.load_seqs(start, min(start + size, 125))
            batch = reversed(range(start, min(start + size, 125)))
            sequences += reversed([(built.get_tag(n), {"data": built.get_data(n, "data")}) for n in batch])
        assert tags_of(sequences, audio) == list(audio)


@pytest.mark.parametrize("ordering", ["default", "random", "laplace:4"])
@pytest.mark.slow
def test_a_restart_at_any_sub_epoch(large, ordering):
    partitioned, audio = {**large[0], "seq_ordering": ordering, "partition_epoch": 3}, large[1]
    running = init_dataset(partitioned)
    seen = [tags_of(epoch_of(running, epoch), audio) for epoch in range(1, 7)]
    assert sorted(seen[0] + seen[1] + seen[2]) == sorted(seen[3] + seen[4] + seen[5]) == sorted(audio)
    assert (seen[1] == list(audio)[42:84]) == (seen[0] == seen[3]) == (ordering == "default")
    for epoch in (2, 3, 4, 5):
        restarted = init_dataset(partitioned)
        assert tags_of(epoch_of(restarted, epoch), audio) == seen[epoch - 1]
        restarted.init_seq_order(epoch=1)
        restarted.get_data(7, "data")  # and initialised again in the middle of an epoch
        assert tags_of(epoch_of(restarted, epoch), audio) == seen[epoch - 1]


@pytest.mark.slow
def test_search_order_reads_no_audio(large, tmp_path):
    shutil.copytree(Path(large[0]["json_path"]).parent, "copy")
    built, audio = init_dataset({**large[0], "corpus_root": "copy", "seq_ordering": "sorted_reverse"}), large[1]
    os.rename("copy", "away")
    built.init_seq_order(epoch=1)
    lengths = [built.get_seq_length(n)["data"] for n in range(125)]
    assert lengths == sorted(map(len, audio.values()), reverse=True)
    with refused("neither there"):
        built.get_data(0, "data")
    os.rename("away", "copy")
    assert [len(audio[tag]) for tag in tags_of(epoch_of(built), audio)] == lengths


@pytest.mark.slow
def test_seq_list_all_tags_and_pickling(large):
    built, audio = init_dataset({**large[0], "seq_ordering": "random"}), large[1]
    assert built.get_all_tags() == list(audio)
    assert tags_of(epoch_of(built, seq_list=list(audio)[::-7]), audio) == list(audio)[::-7]
    assert_same(epoch_of(pickle.loads(pickle.dumps(built)), 3), epoch_of(built, 3))


@pytest.mark.slow
def test_in_a_multi_proc_dataset():
    inner = {"class": SmsWsjMixtureEarlyAlignmentDataset, **options(**zipped(""), precomputed=False)}
    built = init_dataset({"class": "MultiProcDataset", "dataset": inner, "num_workers": 2, "buffer_size": 2})
    try:
        assert_reference(epoch_of(built))
        assert built.is_data_sparse("target_classes")
    finally:
        built.finish_epoch(free_resources=True)
