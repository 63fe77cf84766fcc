"""Derived keys and the choice of sequences, beside the real OggZipDataset on the zip that was dumped."""

import gzip
import inspect
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets import init_dataset
from returnn.datasets.audio import OggZipDataset

from i6_hdf_recipes.derivation import Derivation
from tests.datasets.speech import BPE, PERTURBED, RAW, SAMPLED, TAGS, WORDS, assert_close, make_corpus
from tests.helpers import epoch_of, refused, text_file


def assert_like_zip(corpus, epochs=(1, 2), tolerance=1e-4, **options):
    ours, stock = init_dataset(corpus.ours(**options)), init_dataset(corpus.stock(**options))
    for epoch in epochs:
        assert_close(epoch_of(ours, epoch), epoch_of(stock, epoch), tolerance)
    assert ours.get_all_tags() == stock.get_all_tags()
    assert ours.labels["classes"] == list(stock.labels["classes"])
    for key in ("data", "classes"):
        for method in ("get_data_dtype", "get_data_dim", "is_data_sparse", "get_data_shape"):
            assert getattr(ours, method)(key) == getattr(stock, method)(key), (key, method)
    assert (ours.get_data_dtype("raw"), ours.get_data_shape("raw"), ours.is_data_sparse("raw")) == ("string", [], False)
    # What a config is told without RETURNN is what comes.
    stored = {"audio": ours.reader.streams["audio"], "raw": ours.streams["raw"]}
    for key, entry in corpus.ours(**options)["derive"].items():
        stream = Derivation.parse(key, entry).describe(stored[entry["from"]])
        assert stream.template("fast") == ours.streams[key].template("fast")
    return ours


def add_noise(audio, sample_rate, random_state):
    assert audio.dtype == np.float64  # Libraries such as pyworld take nothing else.
    return audio + random_state.normal(size=len(audio)) / sample_rate


def frames_of(audio, num_feature_filters, random_state, **_):
    return audio[: 40 * num_feature_filters].reshape(40, -1).astype("float32") * np.float32(random_state.rand())


def scaled_by_name(features, seq_name):
    return features * np.float32(len(seq_name))


@pytest.mark.parametrize(
    "options",
    [
        {"seq_ordering": "random"},
        {"seq_ordering": "laplace:.4", "partition_epoch": 2, "epochs": (1, 2, 3, 4)},
        {"seq_ordering": "sorted_reverse"},
        {"seq_ordering": "random", "fixed_random_seed": 7, "repeat_epoch": 2},
        {"seq_ordering": "random", "random_seed_offset": 16127, "_num_shards": 2, "_shard_index": 1},
        {"seq_ordering": "random", "segment_file": "segments"},
        {"seq_ordering": "sorted", "segment_file": "segments.gz", "fixed_random_subset": 4},
        {"fixed_random_subset": 0.5, "fixed_random_subset_seed": 3},
        {"fixed_random_subset": 3000},
        {
            "seq_ordering": "random",
            "epoch_wise_filter": {(1, 1): {"max_mean_len": 25}, (3, None): {"max_mean_len": 30}},
        },
    ],
    ids=str,
)
def test_the_same_tags_labels_and_samples_in_each_epoch(speech, options):
    if not set(options) <= {"epochs", *inspect.getfullargspec(OggZipDataset.__mro__[-2]).args, *_zip_arguments()}:
        pytest.skip("this RETURNN lacks an option")
    Path("segments.gz").write_bytes(gzip.compress("\n".join(["absent", *TAGS[:1:-2]]).encode()))
    Path("segments").write_bytes(gzip.decompress(Path("segments.gz").read_bytes()))
    assert_like_zip(speech, **{"epochs": (1, 2, 3), **options})


def _zip_arguments():
    return inspect.signature(OggZipDataset).parameters


def test_the_comparison_has_draws_and_filters_to_compare(speech):
    first, second = (dict(epoch_of(speech.ours(), epoch)) for epoch in (1, 2))
    for key in ("data", "classes"):
        assert [len(data[key]) for data in first.values()] != [len(data[key]) for data in second.values()]
    filtered = speech.ours(epoch_wise_filter={(1, 1): {"max_mean_len": 25}})
    assert len(epoch_of(filtered, 1)) < len(epoch_of(filtered, 2)) == len(TAGS)


@pytest.mark.parametrize(
    "audio",
    [
        {"features": "raw"},
        {"features": "raw", "peak_normalization": False},
        {"features": "raw", "peak_normalization": False, "preemphasis": 0.9, "sample_rate": 8000},
        {"features": "raw", "pre_process": add_noise, "post_process": scaled_by_name, "norm_mean": "per_seq"},
        {"features": "raw", "join_frames": 3, "norm_std_dev": 2.0},
        {"features": "raw", "num_channels": 1},
        {"features": frames_of, "num_feature_filters": 5, "preemphasis": 0.97},
    ],
    ids=lambda audio: "-".join(audio),
)
def test_audio_options(speech, audio):
    assert_like_zip(speech, audio=audio)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Empty filters")
def test_features_of_librosa(speech):
    pytest.importorskip("librosa")
    np.savetxt("mean", np.arange(24) / 10)
    mel = {"features": "log_mel_filterbank", "num_feature_filters": 12, "with_delta": True, "norm_mean": "mean"}
    assert_like_zip(speech, audio={**PERTURBED, **mel})
    assert_like_zip(speech, audio={"features": "log_log_mel_filterbank"}, epochs=[1], tolerance=0)
    assert_like_zip(speech, audio={}, epochs=[1], tolerance=0)
    permute = {"rnd_zoom_switch": 0.5, "rnd_stretch_switch": 0.0, "rnd_pitch_switch": 0.0}
    assert_like_zip(speech, audio={**PERTURBED, "random_permute": permute})
    with refused("the derived key 'data'", "typo"):
        init_dataset(speech.ours(audio={**mel, "feature_options": {"typo": 1}}))


def test_the_filter_counts_audio_whatever_is_sorted_by(speech):
    options = {"epoch_wise_filter": {(1, 1): {"max_mean_len": 25}}}
    assert_close(epoch_of(speech.ours(sort_by="classes", **options)), epoch_of(speech.stock(**options)))


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "channels"), [("flac", 1), ("wav", 1), ("ogg", 1), ("ogg", 2), ("wav", 2)])
def test_other_members(tmp_path, suffix, channels):
    corpus = make_corpus(tmp_path, suffix, channels, peak=1)  # Vorbis then overshoots the full scale.
    for audio in [{**RAW, "num_channels": 2}] if channels == 2 else [PERTURBED, {**RAW, "peak_normalization": False}]:
        assert_like_zip(corpus, [1], audio=audio, seq_ordering="random")


@pytest.mark.parametrize(
    "options",
    [
        {"targets": {**BPE, "seq_postfix": [0]}},
        {"targets": {"class": "Utf8ByteTargets"}, "targets_post_process": str.upper},
        {"targets": {"vocab_file": "words", "unknown_label": None}, "targets_post_process": "lowercase"},
        {"targets": {"class": "CharacterTargets", "vocab_file": None, "labels": list("@the ")}},
    ],
    ids=["bpe", "bytes", "words", "characters"],
)
def test_vocabularies(speech, options):
    text_file("words", repr({word: number for number, word in enumerate(WORDS)}))
    assert_like_zip(speech, audio=RAW, **options)


def test_sentencepiece(speech):
    spm = pytest.importorskip("sentencepiece")
    spm.SentencePieceTrainer.train(sentence_iterator=iter(WORDS), model_prefix="spm", vocab_size=18, minloglevel=2)
    targets = {"class": "SentencePieces", "model_file": "spm.model", "add_eos": True}
    ours = assert_like_zip(speech, audio=RAW, targets=targets)
    assert_close(epoch_of(pickle.loads(pickle.dumps(ours))), epoch_of(ours))
    sampled = init_dataset(speech.ours(RAW, {**targets, "enable_sampling": True, "alpha": 0.0, "nbest_size": -1}))
    model = spm.SentencePieceProcessor("spm.model")
    for _, data in epoch_of(sampled):
        assert model.decode(data["classes"].tolist()) == data["raw"]


def test_a_restart_and_a_copy_see_what_an_unbroken_run_sees(speech):
    options = {"seq_ordering": "laplace:2", "partition_epoch": 2, "fixed_random_subset": 12}
    lazy = {**SAMPLED, "vocab_file": lambda: SAMPLED["vocab_file"]}
    unbroken = init_dataset(speech.ours(targets=lazy, epoch_wise_filter={(3, 4): {"max_mean_len": 30}}, **options))
    copy = pickle.loads(pickle.dumps(unbroken))
    epochs = [epoch_of(unbroken, epoch) for epoch in (1, 2, 3, 4)]
    assert_close(epoch_of(copy, 4), epochs[3], 0)


def test_a_given_order(speech):
    ours, stock = (init_dataset(make(fixed_random_subset=9)) for make in (speech.ours, speech.stock))
    for order in ({"seq_order": [8, 2, 2, 0]}, {"seq_list": stock.get_all_tags()[::-2]}):
        assert_close(epoch_of(ours, 2, **order), epoch_of(stock, 2, **order))
    sequences = [dataset.get_corpus_seq(5) for dataset in (ours, stock)]
    assert_close(*([(sequence.seq_tag, sequence.features)] for sequence in sequences))


def test_asking_twice_does_not_draw_twice(speech):
    expected = epoch_of(speech.stock(seq_ordering="random"))
    dataset = init_dataset(speech.ours(seq_ordering="random"))
    dataset.init_seq_order(epoch=1)
    lengths = [dataset.get_seq_length(n) for n in range(len(TAGS))]  # as a batching that looks ahead
    for _ in range(2):
        for n, (tag, data) in enumerate(expected):
            dataset.load_seqs(n, n + 1)
            for _ in range(2):
                assert_close([(tag, {key: dataset.get_data(n, key) for key in dataset.get_data_keys()})], [(tag, data)])
                assert lengths[n].dict == dataset.get_seq_length(n).dict
            assert lengths[n].dict == {"data": len(data["data"]), "classes": len(data["classes"]), "raw": 1}


def test_lengths_that_were_asked_for_too_far_ahead_to_keep_the_values_still_hold(speech, monkeypatch):
    monkeypatch.setattr("i6_hdf_recipes.datasets.derived._MAX_AHEAD_BYTES", 30_000)
    dataset = init_dataset(speech.ours())
    dataset.init_seq_order(epoch=1)
    lengths = [dataset.get_seq_length(n)["data"] for n in range(len(TAGS))]
    assert [len(dataset.get_data(n, "data")) for n in range(len(TAGS))] == lengths


def test_damaged_audio_is_named(speech):
    content = bytearray(Path(speech.files[0]).read_bytes())
    content[content.index(b"vorbis") + 3000] ^= 0xFF
    with refused("the derived key 'data', sequence 'corpus/ü/0'", "damaged.hdf"):
        epoch_of(speech.ours(files=text_file("damaged.hdf", content)))


def meta(inner):
    data_map = {key: ("speech", key) for key in ("data", "classes")}
    return {"class": "MetaDataset", "datasets": {"speech": inner}, "data_map": data_map}


def controlled(inner):
    return {**meta(inner), "seq_order_control_dataset": "speech"}


def combined(inner):
    data_map = {(name, key): key for name in "ab" for key in ("data", "classes")}
    return {"class": "CombinedDataset", "datasets": {"a": inner, "b": inner}, "data_map": data_map}


def in_workers(inner):
    return {"class": "MultiProcDataset", "dataset": inner, "num_workers": 2, "buffer_size": 2}


def postprocessed(inner):
    return {"class": "PostprocessingDataset", "dataset": inner, "map_seq": lambda sequence, **_: sequence}


@pytest.mark.parametrize(
    "wrap", [meta, controlled, combined, postprocessed, pytest.param(in_workers, marks=pytest.mark.slow)]
)
def test_inside_other_datasets(speech, wrap):
    outer = {"seq_ordering": "random"} if wrap in (meta, combined) else {}
    inner = {"audio": {**PERTURBED, "preemphasis": None}, "seq_ordering": "random"}  # It spares each worker SciPy.
    ours, stock = (init_dataset({**wrap(make(**inner)), **outer}) for make in (speech.ours, speech.stock))
    try:
        for epoch in (1, 2):
            assert_close(epoch_of(ours, epoch), epoch_of(stock, epoch))
    finally:
        for dataset in (ours, stock):
            dataset.finish_epoch(free_resources=True)


def test_a_function_gets_the_very_samples_of_the_zip(speech):
    """A forward pass seeds it with their checksum, which must not depend on the decoders that are installed."""
    audio = {**RAW, "pre_process": lambda audio, **_: np.float32([zlib.crc32(audio.tobytes()) % 2**24])}
    assert_close(epoch_of(speech.ours(audio)), epoch_of(speech.stock(audio)))


def test_the_zip_s_ways_to_leave_an_option_open(speech):
    options = {"audio": {**RAW, "pre_process": False}, "segment_file": ""}
    assert_close(epoch_of(speech.ours(**options)), epoch_of(speech.stock(**options)))
