"""Putting the sequences of a forward pass in order."""

import itertools
import tracemalloc

import numpy as np

from i6_hdf_recipes.sources.returnn.forward_order import in_order
from i6_hdf_recipes.streams.block import Excluded
from tests.helpers import refused, tracing_memory


def test_any_order_and_any_gaps():
    for count in range(5):
        for coming in itertools.permutations("abcd", count):
            sequences = ((tag, {"x": np.full(ord(tag) - 96, ord(tag))}) for tag in coming)
            result = list(in_order("the pass", "abcd", sequences, may_drop=True))
            assert [tag for tag, _ in result] == list("abcd")
            kept = {tag: data["x"].tolist() for tag, data in result if not isinstance(data, Excluded)}
            assert kept == {tag: [ord(tag)] * (ord(tag) - 96) for tag in coming}


def test_sequences_that_wait_take_no_memory():
    tags = [str(number) for number in range(40)]
    sequences = ((tag, {"x": np.zeros(2**20, np.uint8)}) for tag in reversed(tags))
    with tracing_memory():
        assert [tag for tag, _ in in_order("the pass", tags, sequences)] == tags
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20


def test_a_tag_that_was_not_asked_for():
    with refused("which was not asked for", "'a/1'"):
        list(in_order("the pass", ["a"], [("a/1", {})]))


def test_a_loss_that_no_option_of_the_config_explains():
    with refused("has lost 2 sequences", "'a'", "torch_batching"):
        list(in_order("the pass", "abc", [("b", {})]))
