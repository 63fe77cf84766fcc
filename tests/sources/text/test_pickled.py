import os
import pickle
from collections import OrderedDict

import pytest

from i6_hdf_recipes import TextFile
from i6_hdf_recipes.sources.text.vocabulary import read_vocabulary
from tests.helpers import refused, text_file

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
# What cPickle of Python 2.7.18 writes for [("a", 0), ("für", 1), ("it's", 2L), (u"€", 3)], in protocols 0, 1 and 2.
PYTHON_2_DICTS = [
    b"(dp1\nS'a'\nI0\nsS\"it's\"\np2\nL2L\nsS'f\\xc3\\xbcr'\np3\nI1\nsV\\u20ac\nI3\ns.",
    b"}q\x01(U\x01aK\x00U\x04it'sq\x02L2L\nU\x04f\xc3\xbcrq\x03K\x01X\x03\x00\x00\x00\xe2\x82\xacK\x03u.",
    b"\x80\x02}q\x01(U\x01aK\x00U\x04it'sq\x02\x8a\x01\x02U\x04f\xc3\xbcrq\x03K\x01X\x03\x00\x00\x00\xe2\x82\xacK\x03u.",
]
PYTHON_2_ORDERED_DICTS = [
    b"ccollections\nOrderedDict\np1\n((lp2\n(lp3\nS'a'\naI0\naa(lp4\nS'f\\xc3\\xbcr'\np5\naI1\naa(lp6\nS\"it's\"\np7\n"
    b"aL2L\naa(lp8\nV\\u20ac\naI3\naatRp9\n.",
    b"\x80\x02ccollections\nOrderedDict\nq\x01]q\x02(]q\x03(U\x01aK\x00e]q\x04(U\x04f\xc3\xbcrq\x05K\x01e]q\x06(U\x04"
    b"it'sq\x07\x8a\x01\x02e]q\x08(X\x03\x00\x00\x00\xe2\x82\xacK\x03ee\x85Rq\t.",
]


@pytest.mark.parametrize("content", PYTHON_2_DICTS + PYTHON_2_ORDERED_DICTS)
def test_python_2_under_any_name(content):
    assert read_vocabulary(text_file("input", content)).ids == {"a": 0, "für": 1, "it's": 2, "€": 3}


def test_byte_strings_in_another_encoding():
    path = text_file("input", b"(dp0\nS'\\xb3'\np1\nI0\nsS'\\xb6'\np2\nI1\ns.")
    assert read_vocabulary(TextFile(path, "iso-8859-2")).ids == {"ł": 0, "ś": 1}
    with refused("the text is not utf-8", "TextFile('input', encoding)"):
        read_vocabulary(path)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_python_3(kind, protocol):
    ids = {"ü": 70_000, **{f"t{n}": n for n in range(2000)}}
    assert read_vocabulary(text_file("input", pickle.dumps(kind(ids), protocol))).ids == ids


class Runs:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_else_is_read_and_nothing_is_run(protocol):
    contents = [pickle.dumps(value, protocol) for value in ({"a": Runs()}, OrderedDict(a=Runs()), ["a", 0])]
    for content in [*contents, pickle.dumps({"a": 0, "b": 1}, protocol)[:-1]]:
        with refused("is not a pickled plain dict", "input.pkl"):
            read_vocabulary(text_file("input.pkl", content))
    assert not os.path.exists("ran")
