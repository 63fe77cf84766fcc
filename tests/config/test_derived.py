"""HDFData.derive: from a graph to the values that a trainer gets."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets.util.vocabulary import BytePairEncoding
from returnn.tensor import TensorDict

from i6_hdf_recipes import DenseStream, HDFSource, LengthMatch, SparseStream, StringStream, dump_hdf
from tests.environments import other_python
from tests.graphs import assert_messages, config_of, evaluate, in_new_folder, needs_i6_core, python
from tests.helpers import TEXT, write

pytestmark = needs_i6_core

GRAPHS = Path(__file__).parent / "graph_files"
TEXTS = {"a": "the house is small", "b": "that is", "c": "large houses"}
SAMPLES = {tag: np.random.RandomState(size).randint(-9999, 9999, (size, 1)) for tag, size in zip("ab", (700, 900))}
FRAMES = {"a": {"features": [[1, 2], [3, 4]], "classes": [0, 1]}, "b": {"features": [[5, 6]], "classes": [1]}}
TARGETS = {"bpe_file": str(TEXT / "bpe.codes"), "vocab_file": str(TEXT / "bpe.vocab"), "unknown_label": None}
VOCABULARY = BytePairEncoding(**TARGETS)
IDS = {tag: VOCABULARY.get_seq(text) for tag, text in TEXTS.items()}


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    """The folder with the configs of derived_keys.py."""
    with in_new_folder(tmp_path_factory):
        streams = [DenseStream("audio", 1, "int16", sample_rate=8000), StringStream("text")]
        write("speech.hdf", streams, {tag: {"audio": SAMPLES[tag], "text": TEXTS[tag]} for tag in "ab"})
        write("more.hdf", streams, {"c": {"audio": SAMPLES["a"], "text": TEXTS["c"]}})
        streams = [DenseStream("features", 2), SparseStream("classes", labels="abc")]
        source = HDFSource(write("frames.hdf", streams, FRAMES))
        dump_hdf(source, "frames", match_lengths=LengthMatch("classes", "features"))
        write("others.hdf", [DenseStream("features", 1)], {"b": {"features": [[8]]}, "a": {"features": [[7]]}})
        Path("words.txt").write_text("a 0\nc 2\nb 1\n")
        Path("factor.txt").write_text("10")
        Path("config").mkdir()
        shutil.copy(GRAPHS / "functions.py", "config")
        evaluate(GRAPHS / "derived_keys.py")
        return Path.cwd()


@pytest.fixture(scope="module")
def seen(setup):
    """What each config gives in a Python that has neither this package nor Sisyphus."""
    configs = [path.name for path in setup.glob("*.config") if path.stem not in ("vocab", "all")]
    python(GRAPHS / "first_epochs.py", *configs, cwd=setup, executable=other_python(setup / "env"), PYTHONPATH="")
    return json.loads((setup / "epochs.json").read_text())


def templates_of(entries):
    templates = TensorDict()
    templates.update(entries, auto_convert=True)
    return templates.data


@pytest.mark.parametrize("name", ["train", "train_v2"])
def test_audio_and_subwords_are_those_of_an_ogg_zip(seen, name):
    from returnn.datasets.util.feature_extraction import ExtractAudioFeatures

    from i6_hdf_recipes import SpeedPerturbation

    options = {"features": "raw", "preemphasis": 0.97, "pre_process": SpeedPerturbation()}
    stock = ExtractAudioFeatures(**options, random_state=np.random.RandomState(1))
    for tag, samples in SAMPLES.items():
        data = seen[name]["data"][tag]
        np.testing.assert_allclose(data.pop("raw"), stock.get_audio_features(samples[:, 0] / 2**15, 8000), atol=1e-4)
        assert data == {"labels": IDS[tag], "delayed": [0, *IDS[tag][:-1]]}
    assert seen[name]["sort_by"] == "raw"
    assert seen[name]["same_time"] == [["delayed", "labels"], ["raw"]]
    assert seen[name]["dims"] == {"raw": 1, "labels": 25, "delayed": 25}


def test_derived_keys_compose_with_select_rename_join_and_concat(seen):
    replaced = {"a": {"features": [[-10, -20], [-30, -40]], "classes": [0, 1]}}
    replaced["b"] = {"features": [[-50, -60]], "classes": [1]}
    sums = {"a": [[3], [7]], "b": [[11]]}
    reshaped = {tag: {"x": old["features"], "classes": old["classes"], "sum": sums[tag]} for tag, old in FRAMES.items()}
    expected = {
        "only_delayed": {tag: {"text": [0, *IDS[tag][:-1]]} for tag in "ab"},
        **{name: {tag: {"labels": IDS[tag]} for tag in "abc"} for name in ("concat_first", "concat_last")},
        "from_joined": {tag: {"classes": FRAMES[tag]["classes"], "labels": IDS[tag]} for tag in "ab"},
        "same_names": {"a": {"a": [[-1, -2], [-3, -4]], "b": [[-7]]}, "b": {"a": [[-5, -6]], "b": [[-8]]}},
        **dict.fromkeys(["replaced", "replaced_v2"], replaced),
        **dict.fromkeys(["reshaped", "reshaped_v2"], reshaped),
        "stored_delay": {"a": {"classes": [0, 1], "before": [2, 0]}, "b": {"classes": [1], "before": [2]}},
    }
    assert {name: seen[name]["data"] for name in expected} == expected


def test_a_function_keeps_the_time_dim_unless_it_declares_a_stream(seen):
    assert seen["replaced"]["same_time"] == [["classes", "features"]]
    assert seen["reshaped"]["same_time"] == [["classes", "x"], ["sum"]]
    assert seen["reshaped"]["dims"] == {"classes": 3, "x": 2, "sum": 1}


def test_extern_data_has_the_vocabularies(setup):
    for name in ("train", "all"):
        templates = templates_of(config_of(setup / f"{name}.config")["extern_data"])
        assert templates["labels"].vocab.get_seq(TEXTS["a"]) == IDS["a"]
        assert templates["delayed"].vocab.labels == VOCABULARY.labels
    assert (templates["text"].dtype, templates["text"].shape) == ("string", ())
    assert "vocab" not in config_of(setup / "stored_delay.config")["extern_data"]["classes"]

    config = config_of(setup / "vocab.config")
    assert config["outputs"] == 26
    labels = {name: data.vocab and data.vocab.labels for name, data in templates_of(config["open"]).items()}
    assert labels == {"features": None, "classes": ["a", "b", "c"]}
    assert templates_of(config["chosen"])["before"].vocab.labels == ["a", "b", "c"]


def test_a_vocabulary_file_that_returnn_would_read_otherwise(setup):
    assert templates_of(config_of(setup / "others.py")["extern_data"])["words"].vocab.labels == ["a", "b", "c"]


def test_speed_perturbation_needs_no_prolog_in_a_stock_dataset(setup):
    assert config_of(setup / "others.py")["audio"]["pre_process"].rate_factors == (0.8, 1.0)


def test_hashes_inputs_and_mistakes(setup):
    result = json.loads((setup / "result.json").read_text())
    assert [len(set(group)) for group in result["hashes"]] == [1] * len(result["hashes"])
    assert len({group[0] for group in result["hashes"]}) == len(result["hashes"])
    assert result["inputs"] == [*[["speech.hdf", "text/bpe.codes", "text/bpe.vocab"]] * 2, ["factor.txt", "frames"]]
    expected = {
        "no kind": "give exactly one of",
        "source": "the stream is 'text'",
        "taken": "there is a stream 'labels' already",
        "lambda": "define it at the top level",
        "option": "is 'feature'",
        "code": "'x': vocab_file is the code VOCAB",
        "stock reader": "only the fast reader can derive keys",
        "late source": "the stream is 'orth'",
        "late taken": "there is a stream 'audio' already",
        "unlike": "store or derive 'labels' differently",
    }
    assert_messages(result["messages"], expected)
