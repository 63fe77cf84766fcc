import math

import pytest

from i6_hdf_recipes import Numbers, TextSource
from tests.helpers import dumped, refused, text_file, values_of


def numbers(text, **options):
    return values_of(dumped(TextSource(Numbers("x", text_file("input", text), **options)))[0], "x")


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("1e3\n9007199254740993\n", "int64", [1000, 2**53 + 1]),
        ("2.0\n-9007199254740993.00\n+3.\n", "int64", [2, -(2**53) - 1, 3]),
        ("9.007199254740993e15\n0e999999\n", "int64", [2**53 + 1, 0]),
        (f"{2**64 - 1}\n1\n", "uint64", [2**64 - 1, 1]),
        ("-inf\n1e-1\n", "float64", [-math.inf, 0.1]),
    ],
)
def test_exact_values(text, dtype, expected):
    assert numbers(text, dtype=dtype) == expected


@pytest.mark.parametrize(
    ("text", "kind", "dtype", "count"),
    [
        ("0.1234\n2049\n0.5\nnan\n-inf\n", "scalar", "float16", 2),
        ("0.1 0.2\n\n1 2\n1 1e-9\n", "sequence", "float16", 3),
        ("1 2\n0.1 0.2\n", "vector", "float16", 2),
        ("0.5\n", "scalar", "float32", 0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*NaN or infinite values")
def test_rounding_to_float16_is_counted(text, kind, dtype, count):
    _, report = dumped(TextSource(Numbers("x", text_file("input", text), kind, dtype=dtype)))
    rounded = {note: number for note, number in report["counts"].items() if "rounded" in note}
    assert rounded == ({"values of 'x' rounded to float16": count} if count else {})


@pytest.mark.parametrize(
    ("text", "options", "fault", "place"),
    [
        ("1\n1,5\n", {}, "'1,5' is not a number", "line 2"),
        ("1\n1_0\n", {"dtype": "int32"}, "'1_0' is not a number", "line 2"),
        ("1\n\n", {}, "the line is blank", "line 2"),
        (" \n1 2\n", {"kind": "vector"}, "the line is blank", "line 1"),
        ("1 2\n3\n", {"kind": "vector"}, "expected 2 numbers, got 1", "line 2"),
        ("1\n3\n", {"num_classes": 3}, "label 3 is not in 0..2", "'line-1'"),
        ("1\n0.5\n", {"dtype": "int32"}, "0.5 is not a whole number", "'line-1'"),
        ("1\n9007199254740993.5\n", {"dtype": "int64"}, "is not a whole number that fits into int64", "line 2"),
        (f"1\n{2**63}\n", {"dtype": "int64"}, "is not a whole number that fits into int64", "line 2"),
        ("1\n70000\n", {"dtype": "float16"}, "70000.0 does not fit into float16", "'line-1'"),
        ("1 2\n3 1e999\n", {"kind": "sequence"}, "'1e999' is too large", "line 2"),
    ],
)
def test_mistakes(text, options, fault, place):
    with refused(fault, "input", place):
        numbers(text, **options)


def test_a_blank_last_line_is_named_also_beside_another_file():
    columns = [Numbers("x", text_file("first", "1\n2\n")), Numbers("y", text_file("second", "1\n2\n\n"))]
    with refused("the line counts differ", "second has 3 (its last line is blank)"):
        dumped(TextSource(columns))
