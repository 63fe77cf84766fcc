"""The derived keys delay and function, how keys build on each other, and what is refused."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from returnn.datasets import init_dataset

from i6_hdf_recipes import DenseStream, ScalarStream, SparseStream, SpeedPerturbation, StringStream
from i6_hdf_recipes.datasets import FastHDFDataset
from tests.datasets.speech import BPE, RAW, SAMPLED, TAGS
from tests.datasets.test_fast_dataset import fast
from tests.helpers import assert_same, epoch_of, refused, text_file, tracing_memory, write

LABELS = ["</s>", "<s>", "a", "b"]
STREAMS = [DenseStream("x", 2), SparseStream("y", labels=LABELS), StringStream("text")]
SEQUENCES = {
    "s0": {"x": [[1, 2], [3, 4]], "y": [2, 3, 0], "text": "a b"},
    "s1": {"x": [[5, 6]], "y": [], "text": ""},
    "s2": {"x": [[7, 8]] * 3, "y": [0], "text": "b"},
}


@pytest.fixture
def path():
    return write("a.hdf", STREAMS, SEQUENCES)


@pytest.fixture(scope="module")
def more(tmp_path_factory):
    """Streams to join to the speech corpus."""
    sequences = {tag: {"x": [[1, 2]], "y": [1]} for tag in TAGS}
    return write(tmp_path_factory.mktemp("more") / "a.hdf", STREAMS[:2], sequences)


def values(options, key, epoch=1):
    return [data[key].tolist() for _, data in epoch_of(options, epoch)]


def noisy(value, random_state):
    value += random_state.normal(size=value.shape)
    return value


def test_strings_come_as_in_returnn_and_sort_by_their_bytes(path):
    dataset = init_dataset(fast(path, streams=["text"], seq_ordering="sorted"))
    sequences = epoch_of(dataset)
    assert_same(sequences, {tag: {"text": np.array(SEQUENCES[tag]["text"])} for tag in ("s1", "s2", "s0")})
    assert [data["text"].dtype.kind for _, data in sequences] == ["U"] * 3
    assert (dataset.get_seq_length(2)["text"], dataset.get_data_dtype("text")) == (1, "string")


@pytest.mark.parametrize("start", ["<s>", 1])
def test_delay(path, start):
    dataset = init_dataset(fast(path, streams=[], derive={"delayed": {"from": "y", "delay": start}}))
    assert values(dataset, "delayed") == [[1, 2, 3], [], [1]]
    assert (dataset.get_data_keys(), dataset.labels["delayed"]) == (["delayed"], LABELS)
    assert (dataset.get_seq_length(0)["delayed"], dataset.get_data_dtype("delayed")) == (3, "int32")


def test_a_function_replaces_its_stream_and_draws_anew_in_each_epoch(path):
    options = fast(path, cache_byte_size=-1, derive={"x": {"from": "x", "function": noisy}})
    dataset = init_dataset(options)
    first, second = values(dataset, "x", 1), values(dataset, "x", 2)
    assert first != second
    assert values(dataset, "x", 1) == first
    assert values(pickle.loads(pickle.dumps(dataset)), "x", 2) == second
    assert [np.shape(x) for x in first] == [(2, 2), (1, 2), (3, 2)]
    assert dataset.get_data(2, "x").dtype == np.float32
    assert values({**options, "fixed_random_seed": 1}, "x", 1) == values({**options, "fixed_random_seed": 1}, "x", 2)


def test_keys_shards_and_sub_epochs_draw_differently(path):
    entry = {"from": "x", "function": lambda _, random: random.rand(), "stream": ScalarStream("any")}
    options = fast(path, derive={"a": entry, "b": entry})
    draws = [
        values(options, "a")[0],
        values(options, "b")[0],
        values({**options, "partition_epoch": 2}, "a", 2)[0],
        values({**options, "_num_shards": 3, "_shard_index": 1}, "a")[0],
    ]
    assert len(set(draws)) == 4


def test_keys_build_on_each_other_in_any_order_and_may_be_hidden(path):
    derive = {
        "delayed": {"from": "labels", "delay": "<s>"},
        "labels": {"from": "doubled", "vocab": {"vocab_file": None, "labels": LABELS, "unknown_label": None}},
        "doubled": {"from": "text", "function": lambda text, _: f"{text} {text}", "hidden": True},
        "count": {"from": "labels", "function": lambda y, _: len(y), "stream": ScalarStream("n", "int32")},
        "unused": {"from": "x", "function": lambda *_: 1 / 0, "hidden": True},
    }
    dataset = init_dataset(fast(path, streams=[], derive=derive, sort_by="delayed", seq_ordering="sorted"))
    expected = {
        "s1": {"labels": [], "delayed": [], "count": 0},
        "s2": {"labels": [3, 3], "delayed": [1, 3], "count": 2},
        "s0": {"labels": [2, 3, 2, 3], "delayed": [1, 2, 3, 2], "count": 4},
    }
    assert_same(epoch_of(dataset), expected)
    assert dataset.get_data_by_seq_tag("s2", "delayed").tolist() == [1, 3]


def test_a_function_leaves_its_source_alone(path):
    derive = {"clean": {"from": "x", "function": lambda x, _: x}, "noisy": {"from": "clean", "function": noisy}}
    assert values(fast(path, derive=derive), "clean") == [data["x"] for data in SEQUENCES.values()]


def test_keys_come_from_joined_files_and_a_subset_of_them(speech):
    texts = write("text.hdf", [StringStream("words")], {tag: {"words": "the " * n} for n, tag in enumerate(TAGS[::-1])})
    derive = {"data": {"from": "audio", "audio": RAW}, "classes": {"from": "words", "vocab": BPE}}
    samples = {tag: data["data"] for tag, data in epoch_of(speech.ours(RAW))}
    for files, joined in ((texts, speech.files), (speech.files, texts)):
        join = [{"files": joined, "streams": []}]
        sequences = epoch_of(fast(files, streams=[], join=join, derive=derive, fixed_random_subset=6))
        assert len(sequences) == 6
        assert_same(sequences, [(t, {"data": samples[t], "classes": [1] * TAGS[::-1].index(t)}) for t, _ in sequences])


def test_audio_from_a_file_that_states_no_rate_and_from_a_function():
    path = write("a.hdf", [DenseStream("pcm", (), "int16")], {"s": {"pcm": [16384, -8192]}, "empty": {"pcm": []}})
    audio = {"features": "raw", "peak_normalization": False, "sample_rate": 100}
    assert values(fast(path, derive={"data": {"from": "pcm", "audio": audio}}), "data") == [[[0.5], [-0.25]], []]
    derive = {
        "reversed": {"from": "pcm", "function": lambda pcm, _: pcm[::-1]},
        "data": {"from": "reversed", "audio": {**audio, "peak_normalization": True}},
    }
    assert values(fast(path, derive=derive), "data") == [[[-0.5], [1]], []]


@pytest.mark.parametrize("loads", [True, False])
def test_passed_sequences_are_not_kept(monkeypatch, loads):
    monkeypatch.setattr("i6_hdf_recipes.datasets.derived._MAX_AHEAD_BYTES", 200_000)
    path = write("a.hdf", [DenseStream("x", 1)], {f"s{n}": {"x": [[n]]} for n in range(100)})
    dataset = FastHDFDataset(path, derive={"x": {"from": "x", "function": lambda x, _: np.tile(x, (10_000, 1))}})
    dataset.init_seq_order(epoch=1)
    with tracing_memory():
        for n in range(100):
            if loads:
                dataset.load_seqs(n, n + 1)
            assert dataset.get_data(n, "x")[-1] == n
        assert tracemalloc.get_traced_memory()[1] < 10 * 40_000


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({"from": "x", "function": lambda x, _: x[2]}, "IndexError"),
        ({"from": "x", "function": lambda x, _: None}, "has returned None"),
        ({"from": "x", "function": lambda x, _: x[:, :1]}, "stream="),
        ({"from": "y", "function": lambda y, _: y + 1}, "label 4 is not in 0..3"),
        ({"from": "y", "function": lambda y, _: y / 2}, "stream="),
        ({"from": "text", "function": lambda text, _: [1]}, "expected one string"),
        ({"from": "text", "vocab": {"vocab_file": None, "labels": ["a"], "unknown_label": None}}, "token 'b'"),
    ],
)
def test_a_failure_names_its_key_and_sequence(path, entry, fault):
    dataset = init_dataset(fast(path, derive={"new": entry}))
    with refused(fault, "a.hdf", "the derived key 'new', sequence 's0'"):
        epoch_of(dataset)


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ("text", "names no stream"),
        ({"vocab": BPE}, "names no stream"),
        ({"from": "text"}, "exactly one of"),
        ({"from": "text", "vocab": BPE, "delay": 0}, "exactly one of"),
        ({"from": "text", "vocab": BPE, "typo": 1}, "'typo'"),
        ({"from": "text", "vocab": BPE, "stream": STREAMS[0]}, "'stream'"),
        ({"from": "text", "vocab": "bpe.vocab"}, "pass OggZipDataset's dict targets"),
        ({"from": "text", "vocab": {**BPE, "typo": 1}}, "typo"),
        ({"from": "text", "vocab": {**BPE, "vocab_file": "absent"}}, "absent"),
        ({"from": "text", "vocab": {**BPE, "seq_postfix": [99]}}, "seq_postfix"),
        ({"from": "text", "vocab": BPE, "targets_post_process": "typo"}, "typo"),
        ({"from": "audio", "vocab": BPE}, "takes strings"),
        ({"from": "text", "audio": RAW}, "takes samples"),
        ({"from": "audio", "audio": "raw"}, "pass OggZipDataset's dict"),
        ({"from": "audio", "audio": {"preemphasys": 0.97}}, "'preemphasys'"),
        ({"from": "audio", "audio": {"features": "typo"}}, "typo"),
        ({"from": "audio", "audio": {"features": "raw_ogg"}}, "do not come from samples"),
        ({"from": "audio", "audio": {**RAW, "sample_rate": 16000}}, "8000 Hz, not 16000"),
        ({"from": "audio", "audio": {**RAW, "num_channels": 2}}, "has 1 channels"),
        ({"from": "audio", "audio": {**RAW, "num_feature_filters": 40}}, "have no filters"),
        ({"from": "audio", "audio": {**RAW, "pre_process": "speed"}}, "pass a function"),
        ({"from": "audio", "audio": {**RAW, "preemphasis": "strong"}}, "strong"),
        ({"from": "audio", "audio": {**RAW, "pre_process": object()}}, "pass a function"),
        ({"from": "audio", "audio": {**RAW, "join_frames": 0}}, "join_frames"),
        ({"from": "x", "audio": RAW}, "has no sample rate"),
        ({"from": "x", "delay": 0}, "one label per step"),
        ({"from": "y", "delay": 4}, "not in 0..3"),
        ({"from": "y", "delay": "<bos>"}, "no label named '<bos>'"),
        ({"from": "y", "delay": True}, "name or the id"),
        ({"from": "x", "function": "noisy"}, "pass a function"),
        ({"from": "x", "function": object()}, "pass a function"),
        ({"from": "audio", "audio": {**RAW, "pre_process": SpeedPerturbation}}, "such as SpeedPerturbation()"),
        ({"from": "x", "function": noisy, "stream": {"dim": 3}}, "such as DenseStream"),
    ],
)
def test_a_wrong_entry_is_refused_on_opening(speech, more, entry, fault):
    with refused(fault, "'new'"):
        FastHDFDataset(speech.files, join=[{"files": more}], derive={"new": entry})


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"derive": [{"from": "y", "delay": 0}]}, "pass a dict"),
        ({"derive": {"a": {"from": "typo", "delay": 0}}}, "has no stream 'typo'"),
        ({"derive": {"a": {"from": "typo", "delay": 0}}, "streams": []}, "not ['typo']"),
        ({"derive": {"a": {"from": "b", "delay": 0}, "b": {"from": "a", "delay": 0}}}, "need each other"),
        ({"derive": {"data": {"from": "x", "function": noisy}}, "window": 3}, "window does not apply"),
        ({"derive": {"data": {"from": "y", "delay": 0}}, "input_stream_name": "x"}, "would hide"),
        ({"derive": {"a": {"from": "text", "vocab": {**SAMPLED, "breadth_prob": None}}}}, "check the options"),
        ({"segment_file": "other"}, "other lists none of the tags of a.hdf"),
        ({"segment_file": "empty"}, "empty lists none"),
        ({"fixed_random_subset": 0.1}, "keeps at least one of the 3"),
        ({"fixed_random_subset": 2.5}, "whole number"),
        ({"fixed_random_subset": -1}, "whole number"),
        ({"epoch_wise_filter": {(7, 9): {"max_len": 3}}}, "max_mean_len"),
        ({"epoch_wise_filter": {7: {"max_mean_len": 3}}}, "max_mean_len"),
        ({"epoch_wise_filter": {(9, 7): {"max_mean_len": 3}}}, "max_mean_len"),
        ({"epoch_wise_filter": {(1, 2): {"max_mean_len": 3}}, "sort_by": "text"}, "needs durations"),
    ],
)
def test_other_wrong_options(path, options, fault):
    text_file("other", "t0\n")
    text_file("empty", "")
    with refused(fault):
        FastHDFDataset(path, **options)


def test_a_segment_file_whose_accents_are_decomposed(speech):
    with refused("lists none of the tags", "decomposed accents"):
        FastHDFDataset(speech.files, segment_file=text_file("segments", "corpus/u\u0308/0\n"))


def test_a_part_of_a_corpus_may_have_none_of_the_segments(path):
    options = fast(path, segment_file=text_file("other", "t0\n"), _is_part=True, seq_ordering="laplace:2")
    assert epoch_of(pickle.loads(pickle.dumps(init_dataset(options)))) == []


@pytest.mark.slow
def test_keys_are_described_without_returnn():
    code = f"""
import sys
sys.modules["returnn"] = None
from i6_hdf_recipes import StringStream
from i6_hdf_recipes.derivation import Derivation
labels = Derivation.parse("y", {{"from": "text", "vocab": {BPE!r}}}).describe(StringStream("text"))
print(Derivation.parse("delayed", {{"from": "y", "delay": "<unk>"}}).describe(labels).dim)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "25\n"
