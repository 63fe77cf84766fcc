import os

import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, HDFSource, ReturnnForwardSource, SparseStream
from i6_hdf_recipes.statistics import posterior_priors
from tests.forward import model
from tests.helpers import ListSource, refused, text_file, write, write_simple
from tests.statistics.support import probabilities, softmax

STREAMS = [DenseStream("data", 2)]
GOOD = {"a": {"data": [[0.9, 0.1]]}, "b": None, "c": {"data": [[0.1, 0.9]] * 3}}


@pytest.mark.usefixtures("no_pictures")
def test_the_average_of_posteriors_is_over_frames(cli):
    sequences = {"a": np.array([[0.9, 0.1]], "f4"), "b": np.array([[0.1, 0.9]] * 3, "f4")}
    write_simple("p.hdf", {tag: {"data": x} for tag, x in sequences.items()}, 2, 2)
    write_simple("log.hdf", {tag: {"data": np.log(x)} for tag, x in sequences.items()}, 2, 2)
    cli("stats", "posterior-priors", "out", "log.hdf", "--log-input")
    np.testing.assert_allclose([posterior_priors("p.hdf"), probabilities("out/prior.xml")], [[0.3, 0.7]] * 2, rtol=1e-6)
    with refused("are not probabilities", "log.hdf", "sequence 'a'", "log_input"):
        posterior_priors("log.hdf")
    with refused("are not log probabilities", "p.hdf"):
        posterior_priors("p.hdf", log_input=True)


@pytest.mark.parametrize("streams", [STREAMS, None])
def test_a_source_is_read_without_a_dump(streams, caplog):
    np.testing.assert_allclose(posterior_priors(ListSource(streams, GOOD)), [0.3, 0.7], rtol=1e-6)
    assert "sequences left out: 1" in caplog.text
    assert os.listdir() == []


def test_a_source_of_many_blocks_in_half_precision():
    frames = np.tile(np.log([0.25, 0.75]).astype("f2"), (400_000, 1))
    sequences = {f"s{n}": {"x": frames} for n in range(4)}
    source = HDFSource(write("a.hdf", [DenseStream("x", 2, "float16")], sequences))
    np.testing.assert_allclose(posterior_priors(source, "x", log_input=True), np.exp(frames[0].astype("f8")), rtol=1e-9)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (ListSource(STREAMS, {**GOOD, "d": {"data": [[2, -1]]}}), ["are not probabilities", "sequence 'd'"]),
        (ListSource([DenseStream("x", 2)], {"a": {"x": [[1, 0]]}}), ["has no stream 'data'", "['x']"]),
        (ListSource([SparseStream("data", 2)], {"a": {"data": [1]}}), ["does not hold real numbers"]),
        (ListSource([DenseStream("data", (None,))], {"a": {"data": [[1.0]]}}), ["no fixed number of classes"]),
        (ListSource(STREAMS, {"a": {"data": []}}), ["has no frames"]),
        ([ListSource(STREAMS, GOOD), "a.hdf"], ["both files and sources"]),
    ],
)
def test_mistakes_with_a_source(source, words):
    with refused(*words):
        posterior_priors(source)


def test_an_input_that_changes_while_a_source_is_read():
    class Changing(ListSource):
        def declared_inputs(self):
            return [text_file("weights", "1")]

        def read(self, tags):
            text_file("weights", "1 2")
            return super().read(tags)

    with refused("was changed while it was read", "weights"):
        posterior_priors(Changing(STREAMS, GOOD))


LOG_SOFTMAX = """
def forward_step(*, model, extern_data, **_):
    features = extern_data["features"]
    log_probs = model(features.raw_tensor).log_softmax(-1)
    rf.get_run_ctx().mark_as_output(log_probs, "log_probs", dims=[batch_dim, features.dims[1], Dim(4)])
"""


@pytest.mark.training
def test_straight_from_a_forward_pass():
    config = model.write_config("returnn", LOG_SOFTMAX)
    source = ReturnnForwardSource(config, model.write_features(), checkpoint=model.write_checkpoint(), device="cpu")
    frames = np.concatenate(list(model.FEATURES.values())).astype(np.float64)
    expected = softmax(frames @ model.WEIGHTS.T).mean(0)
    np.testing.assert_allclose(posterior_priors(source, "log_probs", log_input=True), expected, rtol=1e-5)
