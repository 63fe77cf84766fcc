import pytest

from i6_hdf_recipes import DenseStream, LengthMatch, SparseStream
from tests.helpers import (
    ALIGNMENTS,
    CORPUS,
    LABELS,
    ListSource,
    assert_same,
    dumped,
    fed_corpus,
    read,
    refused,
    values_of,
    write,
)
from tests.rasr_writer import feature_entry, write_archive

STREAMS = [DenseStream("x", 1), SparseStream("y", 10)]


def sequences(*lengths):
    return {f"s{n}": {"x": [[t] for t in range(x)], "y": list(range(y))} for n, (x, y) in enumerate(lengths)}


def matched(lengths, *args, **options):
    return dumped(ListSource(STREAMS, sequences(*lengths)), match_lengths=LengthMatch(*args, **options))


@pytest.mark.parametrize(
    ("fix", "labels", "frames", "counts"),
    [
        ("cut", [0, 1], 2, {"'x': frames cut": 2, "'y': frames cut": 1}),
        ("repeat", [0, 1, 1, 1], 4, {"'y': frames repeated": 2, "'y': frames cut": 1}),
        ("pad", [0, 1, 9, 9], 4, {"'y': frames padded": 2, "'y': frames cut": 1}),
    ],
)
def test_each_fix(fix, labels, frames, counts):
    result, report = matched([(4, 2), (3, 3), (2, 3)], "y", "x", tolerance=2, fix=fix, pad_value=9 * (fix == "pad"))
    assert values_of(result, "y") == [labels, [0, 1, 2], [0, 1]]
    assert values_of(result, "x") == [[[t] for t in range(count)] for count in (frames, 3, 2)]
    assert {note[7:]: count for note, count in report["counts"].items() if "frames" in note} == counts


@pytest.mark.parametrize(
    ("args", "options", "expected"),
    [
        (("x", "y"), {"factor": 3, "tolerance": 2, "fix": "repeat"}, [(9, 3), (9, 3), (9, 3)]),
        (("x", "y"), {"factor": 3, "tolerance": 2}, [(6, 2), (9, 3), (9, 3)]),
        (("y", "x"), {"factor": 1 / 3, "tolerance": 1, "fix": "pad"}, [(7, 3), (9, 3), (10, 4)]),
        (("y", "x"), {"factor": 1 / 3, "tolerance": 1}, [(7, 3), (9, 3), (9, 3)]),
    ],
)
def test_subsampling(args, options, expected):
    result, _ = matched([(7, 3), (9, 3), (10, 3)], *args, **options)
    assert [(len(data["x"]), len(data["y"])) for data in result.values()] == expected


def test_all_label_streams_follow_the_one_that_is_cut(cli):
    entries = [(tag, feature_entry(data["features"][:-1])) for tag, data in fed_corpus().items()]
    labels = ["--alignment", ALIGNMENTS, "--lexicon", CORPUS / "lexicon.xml", "--state-classes", "word-end"]
    match = ["--match", "features=centerState", "--match-tolerance", 1]
    cli("dump-factored-hybrid", "out", *labels, "--features", write_archive("short.cache", entries), *match)
    for tag, data in read("out").items():
        assert {len(values) for values in data.values()} == {LABELS[tag]["frames"] - 1}
        assert data["pastLabel"].tolist() == LABELS[tag]["left"][:-1]


def test_beyond_the_tolerance(cli):
    write("a.hdf", STREAMS, sequences((6, 3), (6, 1), (6, 2)))
    options = ["--match", "y=x", "--match-factor", "1/2", "--match-tolerance", 1, "--match-fix", "repeat"]
    assert "a.hdf, sequence 's1': stream 'y' has 1 frames" in cli("convert", "out", "a.hdf", *options, status=1)
    assert "excluded 1 sequence(s): lengths differ" in cli(
        "convert", "out", "a.hdf", *options, "--on-mismatch", "exclude"
    )
    assert values_of(read("out"), "y") == [[0, 1, 2], [0, 1, 1]]


@pytest.mark.parametrize(
    ("stream", "options", "word"),
    [
        ("z", {}, "cannot match the length of 'z'"),
        ("x", {}, "is matched to itself"),
        ("y", {"fix": "pad", "pad_value": 10}, "pad_value does not fit stream 'y'"),
        ("y", {"pad_value": 1}, "choose the fix 'pad'"),
        ("y", {"fix": "repeat", "tolerance": 1}, "sequence 's0': stream 'y' has 0 frames and 'x' has 1"),
    ],
)
def test_mistakes(stream, options, word):
    with refused(word):
        matched([(1, 0)], stream, "x", **options)


def test_a_reference_that_is_not_written(cli):
    write("a.hdf", STREAMS, sequences((4, 2), (3, 3), (2, 3)))
    options = ["--match", "y=x", "--match-tolerance", 2, "--omit-reference"]
    cli("convert", "out", "a.hdf", *options, "--match-fix", "repeat")
    assert_same(read("out"), {"s0": {"y": [0, 1, 1, 1]}, "s1": {"y": [0, 1, 2]}, "s2": {"y": [0, 1]}})

    # The user's own features stay as long as they are, so cutting them here would give labels that do not fit.
    assert "'s0': stream 'x' has 4 frames, but" in cli("convert", "cut", "a.hdf", *options, status=1)
    result, report = matched([(4, 2), (2, 3)], "y", "x", tolerance=2, write_reference=False, on_mismatch="exclude")
    assert_same(result, {"s1": {"y": [0, 1]}})
    assert list(report["excluded"]) == ["s0"]
    assert report["counts"] == {"stream 'y': frames cut": 1, "stream 'y': sequences whose length was changed": 1}


def test_the_report_says_which_lengths_were_checked_to_be_equal():
    streams = [DenseStream(name, 1) for name in "abcdef"]
    data = {name: [[0]] * (2 if name in "de" else 1) for name in "abcdef"}
    matches = [LengthMatch("a", "b"), LengthMatch("c", "a"), LengthMatch(["d", "e"], "a", factor=2)]
    _, report = dumped(ListSource(streams, {"s": data}), match_lengths=matches)
    assert report["same_length"] == [["a", "b", "c"], ["d", "e"]]
