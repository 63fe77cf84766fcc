"""The last step of a dump, which under Sisyphus is a mini task with little memory."""

import ast
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import TextSource, Tokens, dump_hdf
from i6_hdf_recipes.dump.report import write_report
from i6_hdf_recipes.dump.shard import write_shard
from tests.helpers import ListSource, text_file, tracing_memory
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
