import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets import init_dataset
from returnn.datasets.util.vocabulary import BytePairEncoding

from i6_hdf_recipes import DenseStream, SmsWsjSource, SparseStream
from i6_hdf_recipes.datasets import (
    SmsWsjMixtureEarlyAlignmentDataset,
    SmsWsjMixtureEarlyBpeDataset,
    SmsWsjMixtureEarlyDataset,
)
from i6_hdf_recipes.sources.sms_wsj.labels import start_frames
from i6_hdf_recipes.sources.sms_wsj.mixing import normal_energy
from tests.helpers import (
    SAMPLES,
    TEXT,
    assert_same,
    dumped,
    epoch_of,
    read,
    refused,
    text_file,
    write,
    write_old_nextgen,
)
from tests.sms_wsj_recipe import mix_directly, read_wav, write_corpus

DATA = SAMPLES / "sms_wsj"
CORPUS, FINAL, HDF = DATA / "sms_wsj", DATA / "sms_wsj/sms_wsj.json", DATA / "alignments/cv_dev93.hdf"
EXAMPLES = json.loads(FINAL.read_text())["datasets"]
FIRST = next(iter(EXAMPLES["cv_dev93"]))
ATOL = 8e-9  # one step of float32 at the signals' peak


def options(split="cv_dev93", **changes):
    files = str(DATA / f"alignments/{split}.hdf")
    given = {"json_path": str(FINAL), "rasr_classes_hdf": files, "rasr_num_outputs": 41, "pad_label": 40, **changes}
    return {"dataset_name": split, **given}


def dataset(split="cv_dev93", **changes):
    return init_dataset({"class": SmsWsjMixtureEarlyAlignmentDataset, **options(split, **changes)})


def assert_reference(sequences, split="cv_dev93"):
    assert [tag for tag, _ in sequences] == list(EXAMPLES[split])
    with np.load(DATA / "expected/i6_dataset.npz") as expected:
        for tag, data in sequences:
            assert {key: array.dtype for key, array in data.items()} == dict(
                data="f4", target_signals="f4", target_classes="i4"
            )
            for key, array in data.items():
                assert array.shape == expected[f"{split}/{tag}/{key}"].shape
                np.testing.assert_allclose(array, expected[f"{split}/{tag}/{key}"], rtol=0, atol=ATOL)


def zipped(top, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile("corpus.zip", "w", compression) as archive:
        for path in CORPUS.glob("**/*.wav"):
            archive.write(path, top + str(path.relative_to(CORPUS)))
    return {"zip_cache": "corpus.zip", "json_path": shutil.copy(FINAL, ".")}


@pytest.mark.parametrize("split", EXAMPLES)
@pytest.mark.parametrize("changes", [{}, {"precomputed": False}, {"json_path": CORPUS / "intermediate_sms_wsj.json"}])
def test_values_from_a_moved_folder(split, changes):
    built = dataset(split, **changes)
    assert_reference(epoch_of(built), split)
    assert built.num_outputs == {"data": (1, 2), "target_signals": (2, 2), "target_classes": (41, 1)}
    assert (built.is_data_sparse("target_classes"), built.get_data_shape("target_classes")) == (True, [2])


@pytest.mark.parametrize("precomputed", [True, False])
@pytest.mark.parametrize(
    ("top", "prefix"), [("", "/corpora/sms_wsj/"), ("sms_wsj/", "/corpora"), ("other/", ""), ("a/b/c/", None)]
)
def test_values_from_a_zip(top, prefix, precomputed):
    place = zipped(top, zipfile.ZIP_DEFLATED if top else zipfile.ZIP_STORED)
    assert_reference(epoch_of(dataset(**place, zip_prefix=prefix, precomputed=precomputed)))


def test_the_old_json_with_two_prefixes_and_a_root():
    examples = json.loads(
        (CORPUS / "intermediate_sms_wsj.json").read_text().replace("original_source", "speech_source")
    )
    path = text_file("old.json", json.dumps(examples).replace("/corpora/sms_wsj/rirs", "/elsewhere/a/b/rirs"))
    with refused("old.json", FIRST, "corpus_root"):
        dataset(json_path=path)
    assert_reference(epoch_of(dataset(json_path=path, corpus_root=CORPUS)))


def test_without_the_written_files_it_mixes():
    shutil.copytree(CORPUS, "copy", ignore=shutil.ignore_patterns("early"))
    assert_reference(epoch_of(dataset(json_path="copy/sms_wsj.json")))
    with refused("early", "corpus_root"):
        dataset(json_path="copy/sms_wsj.json", precomputed=True)


@pytest.mark.parametrize("precomputed", [True, False])
def test_a_choice_of_channels(precomputed):
    _, data = epoch_of(dataset(channels=[5, 0, 2], precomputed=precomputed))[0]
    with np.load(DATA / "expected/upstream_reader.npz") as upstream:
        observation, early = (
            upstream[f"cv_dev93/{FIRST}/{key}"] for key in ("observation", "speech_reverberation_early")
        )
    np.testing.assert_allclose(data["data"], observation[[5, 0, 2]].T, rtol=0, atol=ATOL)
    np.testing.assert_allclose(data["target_signals"], early[:, 5].T, rtol=0, atol=ATOL)
    everything = epoch_of(dataset(channels=list(range(6)), precomputed=precomputed))[0][1]["data"]
    np.testing.assert_allclose(everything, observation.T, rtol=0, atol=ATOL)


def test_the_direct_recipe_gives_the_upstream_result():
    observation, _ = mix_directly(
        EXAMPLES["cv_dev93"][FIRST], lambda path: read_wav(CORPUS / path.split("sms_wsj/")[1])
    )
    with np.load(DATA / "expected/upstream_scenario.npz") as upstream:
        np.testing.assert_allclose(observation[5], upstream[f"cv_dev93/{FIRST}/observation_channel5"], atol=1e-14)


def test_mixing_at_full_size(tmp_path):
    path, _ = write_corpus(tmp_path, 2, lambda random: int(random.integers(40_000, 64_000)), 8192)
    mixed, written = (epoch_of(SmsWsjMixtureEarlyDataset("train", path, precomputed=flag)) for flag in (False, True))
    for (_, ours), (_, direct) in zip(mixed, written):
        for key in direct:
            np.testing.assert_allclose(ours[key], direct[key], rtol=3e-7, atol=ATOL)


@pytest.mark.parametrize("channels", [0, [4, 1], list(range(6))])
def test_later_epochs_repeat_the_first_exactly(channels):
    built = dataset(channels=channels, precomputed=False)
    assert_same(epoch_of(built, 1), epoch_of(built, 2))


@pytest.mark.parametrize("drawn", [0, 3, 4])
@pytest.mark.parametrize("count", [0, 1, 2, 50_000, 50_001])
def test_the_energy_of_noise_that_is_not_drawn(drawn, count):
    random = np.random.RandomState(7)
    random.standard_normal(drawn)
    expected = np.sum(np.random.RandomState(7).standard_normal(drawn + count)[drawn:] ** 2)
    assert normal_energy(random, count) == pytest.approx(expected, rel=1e-12)


def test_the_padding_rule():
    for case in json.loads((DATA / "expected/i6_padding.json").read_text()):
        assert start_frames(case["num_samples"], case["offset"], case["frames"]) == case["start_frame"]


def test_alignments_from_several_files_of_any_writer():
    first, *rest = [(tag.split("/")[1], data["data"]) for tag, data in read(HDF).items()]
    files = [write_old_nextgen("old.hdf", {first[0]: {"y": first[1]}}, {"y": "sparse"}, 41)]
    files.append(
        write("new.hdf", [SparseStream("y", 41), DenseStream("x", 1)], {t: {"y": y, "x": []} for t, y in rest})
    )
    changes = {"segment_to_rasr": lambda name: name.split("_")[1:], "rasr_num_outputs": None}
    assert_reference(epoch_of(dataset(rasr_classes_hdf=files, hdf_data_key="y", **changes)))
    with refused("new.hdf", "hdf_data_key"):
        dataset(rasr_classes_hdf="new.hdf", **changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rasr_classes_hdf": DATA / "alignments/train_si284.hdf"}, ["train_si284.hdf", FIRST, "segment_to_rasr"]),
        ({"pad_label": None}, ["pad_label", FIRST]),
        ({"pad_label": 41}, ["pad_label is 41"]),
        ({"pad_label": 0, "rasr_num_outputs": 20}, ["cv_dev93.hdf", "'cv_dev93/", "raise rasr_num_outputs"]),
        ({"rasr_classes_hdf": "doubled.hdf"}, ["doubled.hdf", "cannot belong", "frame_shift"]),
        ({"dataset_name": "dev"}, ["sms_wsj.json", "cv_dev93"]),
        ({"channels": 6}, ["0..5"]),
        ({"json_path": "cut.json"}, ["cut.json", "cut short"]),
        ({"zip_cache": "cut.json"}, ["cut.json", "zip"]),
    ],
)
def test_faults_show_when_the_dataset_is_built(changes, words):
    write(
        "doubled.hdf", [SparseStream("y", 41)], {tag: {"y": data["data"].repeat(2)} for tag, data in read(HDF).items()}
    )
    text_file("cut.json", FINAL.read_bytes()[:5000])
    with refused(*words):
        dataset(**changes)


def test_a_wav_file_that_is_cut_short():
    shutil.copytree(CORPUS, "copy")
    os.truncate(f"copy/early/cv_dev93/{FIRST}_1.wav", 5000)
    with refused(f"{FIRST}_1.wav", "restore"):
        epoch_of(dataset(json_path="copy/sms_wsj.json"))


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


def test_the_source():
    assert_reference(list(dumped(SmsWsjSource(**options()), num_shards=2)[0].items()))
    assert list(dumped(SmsWsjSource("cv_dev93", FINAL))[0][FIRST]) == ["data", "target_signals"]


# What goes wrong in a dataset that feeds an iterator through a sliding buffer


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


def test_seq_list_all_tags_and_pickling(large):
    built, audio = init_dataset({**large[0], "seq_ordering": "random"}), large[1]
    assert built.get_all_tags() == list(audio)
    assert tags_of(epoch_of(built, seq_list=list(audio)[::-7]), audio) == list(audio)[::-7]
    assert_same(epoch_of(pickle.loads(pickle.dumps(built)), 3), epoch_of(built, 3))


def test_in_a_multi_proc_dataset():
    inner = {"class": SmsWsjMixtureEarlyAlignmentDataset, **options(**zipped(""), precomputed=False)}
    built = init_dataset({"class": "MultiProcDataset", "dataset": inner, "num_workers": 2, "buffer_size": 2})
    try:
        assert_reference(epoch_of(built))
        assert built.is_data_sparse("target_classes")
    finally:
        built.finish_epoch(free_resources=True)
