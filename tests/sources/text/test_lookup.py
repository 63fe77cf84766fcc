import random

import numpy as np
import pytest

from i6_hdf_recipes.sources.text import lookup


def find(ids, tokens):
    stops = np.cumsum([len(token) + 1 for token in tokens]) - 1
    return lookup.TokenTable(ids).find(b" ".join(tokens), stops - list(map(len, tokens)), stops).tolist()


def test_tokens_that_share_a_long_beginning():
    tokens = [b"a" * size + end for size in range(70) for end in (b"", b"b")]
    for known in tokens[::3], tokens[1::3], tokens[2::3], tokens[100:]:
        ids = {token: number for number, token in enumerate(known)}
        assert find(ids, tokens) == [ids.get(token, -1) for token in tokens]


@pytest.mark.slow
@pytest.mark.parametrize("mixer", [lookup._MIXER, np.uint64(0)], ids=["the real hash", "every token in one slot"])
def test_it_agrees_with_a_dict(monkeypatch, mixer):
    monkeypatch.setattr(lookup, "_MIXER", mixer)
    draw = random.Random(0)
    tokens = ["".join(draw.choices("abcя語", k=draw.randrange(1, 30))).encode() for _ in range(20_000)]
    ids = {token: draw.randrange(2**25) for token in tokens[::2]}
    assert find(ids, tokens) == [ids.get(token, -1) for token in tokens]


def test_a_token_with_a_nul_is_not_taken_for_its_beginning():
    assert find({b"a\0": 1, b"b": 0}, [b"a", b"b"]) == [-1, 0]
