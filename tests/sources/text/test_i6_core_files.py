"""The search outputs and CTM files that i6_core's jobs write."""

from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import CtmSource, SearchOutputSource
from tests.graphs import in_new_folder, needs_i6_core, run_graph
from tests.helpers import SPEECH, assert_same, dumped, read, text_file, values_of
from tests.warm import warm_workers

pytestmark = needs_i6_core
CORPUS, WORDS = SPEECH / "corpus.xml", SPEECH / "words.txt"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with in_new_folder(tmp_path_factory):
        results = {"c/1": [(-2.0, "word0"), (-0.5, "wo@@ rd1 word2")], "c/2": [(-1.0, "word3"), (-1.0, "word4")]}
        text_file("input", repr(results))
        return run_graph(Path(__file__).parent / "graph_files/i6_core_files.py", warm_workers())


def test_search_outputs(made):
    n_best, best = (dumped(SearchOutputSource(made[name], WORDS))[0] for name in ("n_best", "best"))
    assert read(made["dump"])["train/rec00/2"]["labels"].tolist() == [11, 7, 7, 1, 2]
    assert_same(best, {"c/1": {"labels": [3, 4]}, "c/2": {"labels": [6]}})
    assert_same(n_best, {"c/1": {**best["c/1"], "score": -0.5}, "c/2": {**best["c/2"], "score": -1}})


def test_ctm_files(made):
    sequences = read(made["dump"])
    # The job gives each of the five words 0.9 / 5 of the segment, and leaves out the fourth, which is [NOISE].
    step = 0.9 / 5 * (1.59942 - 0.859375)
    assert sequences["train/rec00/2"]["words"].tolist() == [11, 7, 7, 2]
    expected = [[n * step, (n + 1) * step] for n in (0, 1, 2, 4)]
    np.testing.assert_allclose(sequences["train/rec00/2"]["times"], expected, atol=2e-6)
    assert sequences["train/rec00/2"]["frames"].tolist() == [11] * 13 + [7] * 27 + [12] * 13 + [2] * 14 + [12] * 8

    rows = [line for line in Path(made["ctm"]).read_text().splitlines(keepends=True) if not line.startswith(";;")]
    bare = CtmSource(text_file("input", "".join(rows)), CORPUS, WORDS, frame_shift=0.01)
    assert_same(dumped(bare)[0], {tag: {n: data[n] for n in bare.stream_names()} for tag, data in sequences.items()})

    # The other job spreads the five words over ten seconds, so only the first starts inside the segment.
    invented = dumped(CtmSource(made["dummy_ctm"], CORPUS, WORDS))[0]
    assert values_of(invented, "words") == values_of(sequences, "words")
    duration = 1.59942 - 0.859375
    np.testing.assert_allclose(invented["train/rec00/2"]["times"], [[0, duration]] + [[duration] * 2] * 3, atol=2e-6)
