import pytest

from i6_hdf_recipes import DataError
from i6_hdf_recipes.support.joining import check_numbering
from i6_hdf_recipes.support.tags import pack_tags


def lines(numbers, prefix="line-"):
    return [f"{prefix}{number}" for number in numbers]


@pytest.mark.parametrize(
    "first, second, message",
    [
        (lines(range(5)), lines(range(4)), "a run from line-0 to line-4, but those of b to line-3"),
        (lines(range(1), "seq-"), lines(range(100), "seq-"), "a run from seq-0 to seq-0, but those of b to seq-99"),
        (lines(range(2), "n/line-"), lines(range(3), "n/line-"), "to n/line-1, but those of b to n/line-2"),
        (lines([2, 0, 1]), lines([3, 1, 0, 2]), "a run from line-0 to line-2, but those of b to line-3"),
        (lines([0, 1, 3, 5]), lines(range(5)), "b run from line-0 to line-4, but those of a to line-5"),
        (lines([0, 1, 3, 4, 5]), lines(range(5)), "b run from line-0 to line-4, but those of a to line-5"),
    ],
)
def test_sides_that_count_differently_are_refused(first, second, message):
    with pytest.raises(DataError, match=f"{message}.*pass a list$"):
        check_numbering([("a", pack_tags(first)), ("b", pack_tags(second))], "pass a list")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_side_that_counts_twice_is_refused_for_its_repeats(count, step):
    sides = [("a", pack_tags(lines(range(count)))), ("b", pack_tags(lines([0, 1, 2, 0, 1])))]
    with pytest.raises(DataError, match=r"^b: the tag 'line-0' occurs twice.*on_repeated"):
        check_numbering(sides[::step], "pass a list")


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

        def __init__(self, count, step=1):
            self.count, self.step = count, step

        def __len__(self):
            return self.count

        def __getitem__(self, position):
            Lazy.reads += 1
            return f"line-{position * self.step}"

    check_numbering([("a", Lazy(10**8)), ("b", Lazy(10**7, step=2))], "pass a list")
    assert Lazy.reads < 30
