from collections import Counter

import pytest

from i6_hdf_recipes.sources.repeats import resolve_repeats
from i6_hdf_recipes.support.tags import pack_tags, unpack_tags
from tests.helpers import refused

TAGS = pack_tags(["a", "b", "a", "a-1", "a"])


@pytest.mark.parametrize(
    ("rule", "positions", "tags", "count"),
    [("first", [0, 1, 3], ["a", "b", "a-1"], 2), ("number", [0, 1, 2, 3, 4], ["a-0", "b", "a-2", "a-1", "a-3"], 3)],
)
def test_each_rule(rule, positions, tags, count):
    notes = Counter()
    kept, new_tags = resolve_repeats(TAGS, rule, "input", notes)
    assert (kept.tolist(), list(unpack_tags(new_tags)), list(notes.values())) == (positions, tags, [count])


def test_by_default_it_is_an_error():
    with refused("the tag 'a' occurs twice", "input", "on_repeated='first'"):
        resolve_repeats(TAGS, "error", "input", Counter())
