"""The last step of a dump, which under Sisyphus is a mini task with little memory."""

import ast
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import (
    FactoredHybridSource,
    FactoredTokens,
    HDFSource,
    LengthMatch,
    TextSource,
    Tokens,
    TransformedSource,
    dump_hdf,
)
from i6_hdf_recipes.dump.report import write_report
from i6_hdf_recipes.dump.shard import write_shard
from tests.helpers import ALIGNMENTS, CORPUS, ListSource, dumped, text_file, tracing_memory
from tests.planning import planned


def peak_of_report(folder, count, num_shards):
    text = text_file("text", "a\n" * count)
    recipe, shards = planned(TextSource(Tokens("x", text, text_file("vocab", "a"))), num_shards)
    Path(folder).mkdir()
    checksums = {shard.number: write_shard(recipe, shard, folder) for shard in shards}
    with tracing_memory():
        write_report(recipe, folder, checksums, {})
        peak = tracemalloc.get_traced_memory()[1]
    assert Path(folder, "segments").read_text().split() == [f"line-{number}" for number in range(count)]
    assert Path(folder, "seq_lens.py").read_text().endswith(f"'line-{count - 1}': 1,\n}}\n")
    return peak


@pytest.mark.slow
def test_memory_grows_neither_with_the_size_of_a_shard_nor_with_their_number():
    small = peak_of_report("small", 140_000, 1)
    assert max(peak_of_report("large", 280_000, 1), peak_of_report("many", 140_000, 20)) < 1.25 * small


def test_all_lengths_are_of_one_stream_if_the_shards_learn_theirs_in_different_orders():
    sequences = {"a": {"x": np.ones(1), "y": np.ones(2)}, "b": {"y": np.ones(3), "x": np.ones(4)}}
    report = dump_hdf(ListSource(None, sequences), "out", num_shards=2, layout="flat").report
    assert ast.literal_eval(Path("out/seq_lens.py").read_text()) == {"a": 1, "b": 4}
    assert {name: stream["rows"] for name, stream in report["streams"].items()} == {"x": 5, "y": 5}


def test_streams_of_one_length_stay_so_in_a_conversion():
    vocab = text_file("vocab", "a")
    factors = TextSource(FactoredTokens(["x", "y", "z"], text_file("text", "a|a|a\n"), [vocab] * 3))
    assert dump_hdf(factors, "first").report["same_length"] == [["x", "y", "z"]]
    copy = HDFSource("first", streams=["x", "y"], rename_streams={"y": "w"})
    assert dumped(copy)[1]["same_length"] == [["w", "x"]]
    assert dumped(TransformedSource(copy, lambda tag, data: data))[1]["same_length"] == []
    assert (
        dumped(HDFSource("first"), match_lengths=LengthMatch("z", "y", factor=2, tolerance=1))[1]["same_length"] == []
    )


def test_the_labels_of_a_factored_hybrid_model_have_one_length():
    source = FactoredHybridSource(ALIGNMENTS, CORPUS / "lexicon.xml", "word-end")
    assert dumped(source)[1]["same_length"] == [["centerState", "futureLabel", "pastLabel"]]
