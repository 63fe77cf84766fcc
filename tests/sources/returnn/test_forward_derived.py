"""Derived keys and strings, from an entry of HDFData through a model into a dump."""

import json
from pathlib import Path

import numpy as np
import pytest

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import DenseStream, StringStream
from tests.forward.model import write_checkpoint, write_config
from tests.graphs import evaluate, needs_minireturnn, needs_sisyphus
from tests.helpers import read, text_file, values_of, write
from tests.sources.returnn.datasets import vocabulary
from tests.warm import warm_python

TEXTS = ["a b", "b", "c a b a", "a c", "b b c", "c"]
SAMPLES = [np.arange(40 + 10 * number, dtype=np.int16)[:, None] for number in range(len(TEXTS))]
RETURNN_STEP = """
extern_data = {key: {"dim": 3, "sparse": True} for key in ("labels", "delayed")}
extern_data.update(samples={"dim": 1}, perturbed={"dim": 1}, pairs={"dim": 2}, text={"shape": (), "dtype": "string"})
def forward_step(*, extern_data, **_):
    for key in ("samples", "perturbed", "labels", "delayed", "pairs", "text"):
        rf.get_run_ctx().mark_as_output(extern_data[key], key, dims=extern_data[key].dims)
"""
MINIRETURNN_STEP = """
def forward_step(*, data, run_ctx, **_):
    lengths = {key: data[f"{key}:size1"] for key in ("samples", "perturbed", "labels", "delayed", "pairs")}
    dump_batch(run_ctx, data["seq_tag"], {key: data[key] for key in [*lengths, "text"]}, lengths)
"""


@pytest.mark.training
@needs_sisyphus
@needs_minireturnn
def test_a_model_gets_derived_keys_and_gives_strings():
    sequences = {f"s{n}": {"audio": audio, "text": text} for n, (audio, text) in enumerate(zip(SAMPLES, TEXTS))}
    write("speech.hdf", [DenseStream("audio", 1, "int16", sample_rate=8000), StringStream("text")], sequences)
    vocabulary()
    text_file("mine.py", "import numpy\ndef pairs(value, random_state):\n    return numpy.hstack([value, -value])\n")
    common, passes = {"checkpoint": write_checkpoint(), "returnn_python_exe": warm_python("forward")}, {}
    for name, num_shards, step in [("returnn", 2, RETURNN_STEP), ("minireturnn", 1, MINIRETURNN_STEP)]:
        config = Path(write_config(name, step, "batch_size = 400")).rename(f"{name}.config")
        root = str(find_minireturnn()) if name == "minireturnn" else None
        passes[f"{name}.out"] = num_shards, {"config": str(config), "returnn_root": root, **common}
    text_file("passes.json", json.dumps(passes))

    assert "leave out distribute" in evaluate(Path(__file__).parent / "graph_files" / "derived_keys.py")
    ours, mini, without_a_model = map(read, [*passes, "dataset"])
    labels = [["abc".index(word) for word in text.split()] for text in TEXTS]
    for dump in (ours, mini, without_a_model):
        assert [data["text"] for data in dump.values()] == TEXTS
        assert values_of(dump, "pairs") == [(audio * [1, -1] / 2**15).tolist() for audio in SAMPLES]
    for dump in (ours, mini):
        assert values_of(dump, "samples") == [(audio / 2**15).tolist() for audio in SAMPLES]
        assert values_of(dump, "labels") == labels
        assert values_of(dump, "delayed") == [[2, *row[:-1]] for row in labels]
        assert {len(data["perturbed"]) / len(data["samples"]) for data in dump.values()} == {0.5, 2}
    assert values_of(ours, "perturbed") == values_of(mini, "perturbed")  # The draws do not depend on the shards.
