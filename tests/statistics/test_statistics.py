from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, DenseStream, SegmentAlignmentStream, SparseStream
from i6_hdf_recipes.statistics import context_priors, label_priors, mean_variance, posterior_priors
from tests.helpers import ALIGNMENTS, CORPUS, LABELS, refused, write, write_simple


def probabilities(path):
    root = ElementTree.parse(path).getroot()
    shape = [root.get("size")] if root.tag == "vector-f32" else [root.get("nRows"), root.get("nColumns")]
    return np.exp(np.array(root.text.split(), float)).reshape([int(size) for size in shape])


def test_mean_and_variance_over_many_blocks_far_from_zero(cli):
    frames = np.random.default_rng(0).normal([1e8, -3], [1, 5], (400_000, 2))
    parts = np.split(frames, [0, 150_000, 150_001, 300_000])
    files = [write(f"{n}.hdf", [DenseStream("x", 2, "float64")], {str(n): {"x": x}}) for n, x in enumerate(parts)]
    cli("stats", "mean-variance", "out", *files)
    np.testing.assert_allclose(np.loadtxt("out/mean.txt"), frames.mean(0), rtol=1e-12)
    np.testing.assert_allclose(np.loadtxt("out/variance.txt"), frames.var(0), rtol=1e-7)
    np.testing.assert_allclose(np.loadtxt("out/std_dev.txt"), frames.std(0), rtol=1e-7)


def test_label_priors_with_flooring(cli):
    streams = [SparseStream("classes", 4), SegmentAlignmentStream("d", 4)]
    write("a.hdf", streams, {"a": {"classes": [0, 2, 2], "d": [[0, 1], [2, 2]]}, "b": {"classes": [2], "d": [[2, 1]]}})
    for stream in ("classes", "d"):
        cli("stats", "label-priors", "out", "a.hdf", "--floor", 1e-3, "--stream", stream)
        np.testing.assert_allclose(probabilities("out/prior.xml"), [0.25, 1e-3, 0.75, 1e-3])


def test_label_priors_of_a_file_that_declares_no_classes():
    write_simple("a.hdf", {"a": {"data": np.array([[0], [2]], "uint16")}}, 1, 2)
    with refused("a.hdf", "num_classes"):
        label_priors("a.hdf", "data")
    with refused("a.hdf", "'a'", "label 2"):
        label_priors("a.hdf", "data", num_classes=2)
    assert label_priors("a.hdf", "data", num_classes=3).tolist() == [0.5, 1e-8, 0.5]


def test_context_priors_in_rasrs_layout(cli):
    inputs = ["--alignment", ALIGNMENTS, "--lexicon", CORPUS / "lexicon.xml", "--state-classes", "word-end"]
    cli("dump-factored-hybrid", "dump", *inputs, "--num-shards", 2)
    cli("stats", "context-priors", "out", "dump")
    frames = [
        frame for s in LABELS.values() for frame in zip(s["left"], s["tied"]["monophone-dense-word-end"], s["right"])
    ]
    counts = Counter(frame[:size] for frame in frames for size in range(4))

    def row(condition, size):
        if not counts[condition]:
            return [1 / size] * size
        return [max(counts[(*condition, label)] / counts[condition], 1e-8) for label in range(size)]

    np.testing.assert_allclose(probabilities("out/left.xml"), row((), 8))
    np.testing.assert_allclose(probabilities("out/center.xml"), [row((left,), 48) for left in range(8)])
    np.testing.assert_allclose(
        probabilities("out/right.xml"), [row((left, c), 8) for left in range(8) for c in range(48)]
    )


def test_the_average_of_posteriors_is_over_frames(cli):
    sequences = {"a": np.array([[0.9, 0.1]], "f4"), "b": np.array([[0.1, 0.9]] * 3, "f4")}
    write_simple("p.hdf", {tag: {"data": x} for tag, x in sequences.items()}, 2, 2)
    write_simple("log.hdf", {tag: {"data": np.log(x)} for tag, x in sequences.items()}, 2, 2)
    cli("stats", "posterior-priors", "out", "log.hdf", "--log-input")
    np.testing.assert_allclose([posterior_priors("p.hdf"), probabilities("out/prior.xml")], [[0.3, 0.7]] * 2, rtol=1e-6)
    with refused("log.hdf", "'a'", "log_input"):
        posterior_priors("log.hdf")


def test_mistakes():
    streams = [DenseStream("x", 1), *(SparseStream(name, 2) for name in "lcr"), DenseStream("none", 1)]
    with pytest.warns(DataWarning):
        write("a.hdf", streams, {"s": {"x": [[np.nan]], "l": [0], "c": [0], "r": [0, 1], "none": []}})
    for words, compute in (
        (["'s'", "NaN"], lambda: mean_variance("a.hdf", "x")),
        (["dense"], lambda: mean_variance("a.hdf", "l")),
        (["no frames"], lambda: mean_variance("a.hdf", "none")),
        (["'s'", "length"], lambda: context_priors("a.hdf", ["l", "c", "r"])),
        (["'classes'"], lambda: label_priors("a.hdf")),
    ):
        with refused("a.hdf", *words):
            compute()
