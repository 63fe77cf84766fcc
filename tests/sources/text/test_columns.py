import pytest

from i6_hdf_recipes import FactoredTokens, Numbers, TextSource, Tokens
from tests.helpers import dumped, refused, text_file, values_of


def test_a_long_separator_and_an_empty_factor():
    vocab = text_file("table", '["a", "b", ""]')
    column = FactoredTokens(["x", "y"], text_file("input", "a→→b b→→\n\n"), [vocab] * 2, separator="→→")
    assert [values_of(dumped(TextSource(column))[0], name) for name in "xy"] == [[[0, 1], []], [[1, 2], []]]


def test_a_token_with_too_many_factors():
    column = FactoredTokens(["x", "y"], text_file("input", "a|a\na|a|a a\n"), [text_file("table", "a")] * 2)
    with refused("has 3 factors, not 2", "input, line 2", "'a|a|a'"):
        dumped(TextSource(column))


def test_an_unknown_label_for_one_factor():
    vocabs = [text_file("table", "a\n?")] * 2
    sequences, _ = dumped(TextSource(FactoredTokens(["x", "y"], text_file("i", "b|a"), vocabs, unknown={"x": "?"})))
    assert [values_of(sequences, name) for name in "xy"] == [[[1]], [[0]]]
    with refused("the token 'b' is not in table"):
        dumped(TextSource(FactoredTokens(["x", "y"], text_file("i", "a|b"), vocabs, unknown={"x": "?"})))


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: FactoredTokens(["x", "y"], "input", ["table"]), "as many vocabularies"),
        (lambda: FactoredTokens(["x"], "input", ["table"], separator=" "), "is empty or holds a space"),
        (lambda: FactoredTokens(["x"], "input", ["table"], unknown={"y": "?"}), "must be among ['x']"),
        (lambda: Numbers("x", "input", "vector", num_classes=3), "use one of 'scalar', 'sequence'"),
        (lambda: Tokens("x", "input", "table", encoding="klingon"), "the encoding 'klingon' is unknown"),
        (lambda: Tokens("x", "input", "table", clean_brackets="no"), "use one of None, True, False"),
        (lambda: TextSource("input"), "expected one or more columns"),
    ],
)
def test_bad_arguments_are_refused_before_a_file_is_read(make, fault):
    with refused(fault):
        make()
