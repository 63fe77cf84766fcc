import pytest

from i6_hdf_recipes import DataError
from i6_hdf_recipes.support.numbering import check_numbering
from i6_hdf_recipes.support.tags import pack_tags


def lines(numbers, prefix="line-"):
    return [f"{prefix}{number}" for number in numbers]


@pytest.mark.parametrize("form", [list, pack_tags])
@pytest.mark.parametrize(
    "first, second, message",
    [
        (lines(range(5)), lines(range(4)), "a run from line-0 to line-4, but those of b to line-3"),
        (lines(range(1), "seq-"), lines(range(100), "seq-"), "a run from seq-0 to seq-0, but those of b to seq-99"),
        (lines([2, 0, 1]), lines([3, 1, 0, 2]), "a run from line-0 to line-2, but those of b to line-3"),
        (lines([0, 1, 3, 5]), lines(range(5)), "b run from line-0 to line-4, but those of a to line-5"),
        (lines([0, 1, 3, 4, 5]), lines(range(5)), "b run from line-0 to line-4, but those of a to line-5"),
    ],
)
def test_sides_that_count_differently_are_refused(form, first, second, message):
    with pytest.raises(DataError, match=f"{message}.*pass a list$"):
        check_numbering([("a", form(first)), ("b", form(second))], "pass a list")


@pytest.mark.parametrize(
    "first, second",
    [
        (lines(range(5)), lines([4, 3, 2, 1, 0])),
        (lines([0, 2, 3]), lines(range(5))),
        (lines([3, 0, 2]), lines(range(5))),
        (lines(range(3), "corpus/rec/"), lines(range(5), "corpus/rec/")),
        (lines(range(3), "seq-"), lines(range(5))),
        ([], lines(range(5))),
    ],
)
def test_names_and_selections_may_be_joined(first, second):
    assert check_numbering([("a", first), ("b", second)], "pass a list") is None


def test_only_a_few_tags_are_read():
    class Lazy:
        reads = 0

        def __init__(self, count):
            self.count = count

        def __len__(self):
            return self.count

        def __getitem__(self, position):
            Lazy.reads += 1
            return f"line-{position}"

    with pytest.raises(DataError):
        check_numbering([("a", Lazy(10**8)), ("b", Lazy(10**8 - 1))], "pass a list")
    assert Lazy.reads < 30
