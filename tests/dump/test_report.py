"""The last step of a dump, which under Sisyphus is a mini task with little memory."""

import ast
import tracemalloc
from pathlib import Path

import numpy as np

from i6_hdf_recipes import ArraySource, dump_hdf
from i6_hdf_recipes.dump.report import write_report
from i6_hdf_recipes.dump.shard import write_shard
from tests.helpers import ListSource, text_file, tracing_memory
from tests.planning import planned


def peak_of_report(folder, num_shards):
    tags = [f"corpus/{number}" for number in range(10_000 * num_shards)]
    np.save("all.npy", np.zeros(len(tags), np.float32))
    recipe, shards = planned(ArraySource("all.npy", "x", tags=text_file("tags", "\n".join(tags))), num_shards)
    Path(folder).mkdir()
    checksums = {shard.number: write_shard(recipe, shard, folder) for shard in shards}
    with tracing_memory():
        write_report(recipe, folder, checksums, {})
        peak = tracemalloc.get_traced_memory()[1]
    assert Path(folder, "segments").read_text().split() == tags
    return peak


def test_memory_does_not_grow_with_the_number_of_shards():
    assert peak_of_report("large", 20) < 1.5 * peak_of_report("small", 2)


def test_all_lengths_are_of_one_stream_if_the_shards_learn_theirs_in_different_orders():
    sequences = {"a": {"x": np.ones(1), "y": np.ones(2)}, "b": {"y": np.ones(3), "x": np.ones(4)}}
    report = dump_hdf(ListSource(None, sequences), "out", num_shards=2, layout="flat").report
    assert ast.literal_eval(Path("out/seq_lens.py").read_text()) == {"a": 1, "b": 4}
    assert {name: stream["rows"] for name, stream in report["streams"].items()} == {"x": 5, "y": 5}
