import numpy as np
import pytest
from hypothesis import given, strategies as st

from i6_hdf_recipes.support import tag_search
from i6_hdf_recipes.support.tag_search import TagLookup, find_tags, first_repeat, may_repeat, repeated_positions
from i6_hdf_recipes.support.tags import join_tags, pack_tags, unpack_tags
from tests.helpers import refused

TAGS = st.lists(st.text("aü/", min_size=1, max_size=2) | st.text("ab", min_size=8, max_size=9), max_size=30)
FORMS = st.sampled_from(["S", "S40", object])


def array(tags, form):
    return np.array([tag.encode() for tag in tags], form)


@pytest.mark.slow
@pytest.mark.parametrize("hashes_collide", [False, True])
@given(tags=TAGS, wanted=TAGS, forms=st.tuples(FORMS, FORMS))
def test_searching_agrees_with_lists(hashes_collide, tags, wanted, forms):
    packed, packed_wanted = array(tags, forms[0]), array(wanted, forms[1])
    with pytest.MonkeyPatch.context() as patch:
        if hashes_collide:
            patch.setattr(tag_search, "_MIXER", np.uint64(0))
        repeats = [(n, tags.index(tag)) for n, tag in enumerate(tags) if tags.index(tag) != n]
        assert list(zip(*repeated_positions(packed))) == repeats
        assert first_repeat(packed) == (repeats[0][::-1] if repeats else None)
        if wanted != tags:
            assert find_tags(packed_wanted, packed).tolist() == [tags.index(t) if t in tags else -1 for t in wanted]
        assert may_repeat([packed[:7], packed[7:]], len(tags)) == bool(repeats or (hashes_collide and len(tags) > 1))
        lookup, repeated = TagLookup(packed, "here"), {tags[position] for position, _ in repeats}
        single = [tag for tag in wanted if tag not in repeated]
        expected = [tags.index(tag) if tag in tags else -1 for tag in single]
        assert lookup.find_all(array(single, forms[1])).tolist() == [lookup.find(tag) for tag in single] == expected
        for tag in repeated:
            assert tag in lookup
            with refused("on_repeated", "here", repr(tag)):
                lookup.find(tag)
            with refused("on_repeated", "here", repr(tag)):
                lookup.find_all(array([*single, tag], forms[1]))


@pytest.mark.parametrize("pattern", ["train/{:02}-rec-{:03}/seg-{:03}", "train-{:02}-{:07}-{:07}"])
def test_tags_with_several_counters_need_not_be_held_to_rule_out_repeats(pattern):
    tags = array([pattern.format(*numbers) for numbers in np.ndindex(30, 30, 30)], "S")
    assert not may_repeat([tags], len(tags))


def test_one_long_tag_does_not_widen_the_others():
    short, long = [f"s{n}" for n in range(70_000)], "x" * 4000
    for packed in (pack_tags([*short, long]), join_tags([pack_tags(short), pack_tags([long])])):
        assert list(unpack_tags(packed)) == [*short, long]
        assert packed.nbytes < 10 * len(short)
    assert pack_tags(short).dtype == "S6"


def test_the_longest_tag():
    assert list(unpack_tags(pack_tags(["x" * 4096]))) == ["x" * 4096]
    with refused("use 1 to 4096 characters", "input"):
        pack_tags(["x" * 4097], "input")
