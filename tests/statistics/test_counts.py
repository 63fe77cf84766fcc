from collections import Counter

import numpy as np
import pytest

from i6_hdf_recipes import SegmentAlignmentStream, SparseStream
from i6_hdf_recipes.statistics import context_priors, label_priors
from tests.helpers import ALIGNMENTS, CORPUS, LABELS, refused, write, write_simple
from tests.statistics.support import probabilities


@pytest.mark.usefixtures("no_pictures")
def test_label_priors_with_flooring(cli):
    streams = [SparseStream("classes", 4), SegmentAlignmentStream("d", 4)]
    write("a.hdf", streams, {"a": {"classes": [0, 2, 2], "d": [[0, 1], [2, 2]]}, "b": {"classes": [2], "d": [[2, 1]]}})
    for stream in ("classes", "d"):
        cli("stats", "label-priors", "out", "a.hdf", "--floor", 1e-3, "--stream", stream)
        np.testing.assert_allclose(probabilities("out/prior.xml"), [0.25, 1e-3, 0.75, 1e-3])


def test_label_priors_of_a_file_that_declares_no_classes():
    write_simple("a.hdf", {"a": {"data": np.array([[0], [2]], "uint16")}}, 1, 2)
    with refused("does not declare how many classes", "a.hdf", "largest value is 2", "num_classes"):
        label_priors("a.hdf", "data")
    write_simple("b.hdf", {"a": {"data": np.array([0, 0], "int32")}}, None, 1)  # It declares one class.
    with refused("does not declare how many classes", "b.hdf", "largest value is 0", "num_classes"):
        label_priors("b.hdf", "data")
    with refused("label 2 is not in 0..1", "a.hdf", "sequence 'a'"):
        label_priors("a.hdf", "data", num_classes=2)
    assert label_priors("a.hdf", "data", num_classes=3).tolist() == [0.5, 1e-8, 0.5]


@pytest.mark.usefixtures("no_pictures")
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


def test_mistakes():
    write("a.hdf", [SparseStream(name, 2) for name in "lcr"], {"s": {"l": [0], "c": [0], "r": [0, 1]}})
    with refused("its length differs from 'l'", "a.hdf", "stream 'r', sequence 's'"):
        context_priors("a.hdf", ["l", "c", "r"])
    with refused("name the left context"):
        context_priors("a.hdf", ["l", "c", "c"])
    write("b.hdf", [SegmentAlignmentStream(name, 5) for name in "lcr"], {"s": dict.fromkeys("lcr", ((1, 3),))})
    with refused("has no labels per frame", "b.hdf"):
        context_priors("b.hdf", ["l", "c", "r"])
    with refused("has the streams", "a.hdf", "'classes'"):
        label_priors("a.hdf")
    with refused("floor is 0"):
        label_priors("a.hdf", "l", floor=0)
