import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import CtmSource, HDFReader, TextFile, dump_hdf
from i6_hdf_recipes.sources.index import Scan
from tests.helpers import assert_same, dumped, read, refused, text_file, values_of

CORPUS = """<corpus name="c">
  <recording name="r" audio="audio/file7.wav">
    <segment name="1" start="1.0" end="2.0"/>
    <segment name="2" start="2.0" end="2.5"/>
    <segment name="3" start="1.0" end="3.0" track="1"/>
  </recording>
  <recording name="s"><segment name="1" start="10.0" end="10.07"/></recording>
</corpus>"""
HEADER = ";; <name> <track> <start> <duration> <word> <confidence> [<n-best>]\n"
COMMENTED = f"""{HEADER};; c/r/1 (1-2)
r 1 1.250 0.250 a 0.9900
r 1 1.500 0.500 ü 1.0000
;; c/r/2 (2-2.5)
r 1 2.000 0.125 b 0.5000
{HEADER};; c/r/3 (1-3)
r 2 1.500 1.000 b 0.9000
;; c/s/1 (10-10.07)
"""
BARE = "r B 1.5 1 b\nr A 2 .125 b\n;; any other comment\nr A 1.5 0.5 ü\nr A 1.25 0.25 a\n"
EXPECTED = {
    "c/r/1": {"words": [1, 3], "times": [[0.25, 0.5], [0.5, 1]]},
    "c/r/2": {"words": [2], "times": [[0, 0.125]]},
    "c/r/3": {"words": [2], "times": [[0.5, 1.5]]},
    "c/s/1": {"words": [], "times": np.zeros((0, 2))},
}


def source(content, corpus=CORPUS, vocab="?\na\nb\nü\n", **options):
    return CtmSource(text_file("input", content), text_file("corpus", corpus), text_file("tokens", vocab), **options)


def dump(content, *args, **options):
    return dumped(source(content, *args, **options))


@pytest.mark.parametrize(
    "content",
    [
        COMMENTED,
        COMMENTED.replace("r 2", "r 1"),  # i6_core writes 1 for every track.
        COMMENTED.replace("\nr ", "\nunknown "),
        COMMENTED.replace("\n", " \r\n\r\n").replace(" ", " \t").encode("utf-8-sig"),
        COMMENTED.replace("\n", "\r").rstrip(),
        gzip.compress(COMMENTED.encode()),
        COMMENTED.replace("r 1 1.500", ";; recorded (2001-2003)\nr 1 1.500"),
        COMMENTED.replace("0.9900", "0.9900 1234.5678 -7.2500").replace("0.5000", "0.5 12.25 3 lex"),
        COMMENTED.replace("1.0000", "1234.5678 7.2500 lex"),
        ";; recorded by LDC/NIST (2001-2003)\n" * 2 + BARE,
        BARE,
        BARE.replace("r A", "c/r 1").replace("r B", "file7 2"),
        BARE.replace("\n", " NA lex speaker1\n"),
        "c/r/1 1 .25 .25 a\nc/r/1 1 .5 .5 ü\nc/r/2 1 0 .125 b\nc/r/3 1 .5 1 b",
    ],
)
def test_forms_of_the_file(content):
    sequences, report = dump(content)
    assert_same(sequences, EXPECTED)
    assert report["counts"] == {"stream 'words': segments without words": 1}


def test_a_part_in_shards_ignores_the_unknown_words_of_the_rest():
    wanted = text_file("list", "c/r/3\nc/s/1\nc/r/2\n")
    sequences, _ = dumped(source(BARE.replace("ü", "x")), segments=wanted, num_shards=2)
    assert_same(sequences, {tag: EXPECTED[tag] for tag in ("c/r/3", "c/s/1", "c/r/2")})


def test_a_label_per_frame():
    files = dump_hdf(source(COMMENTED, frame_shift=0.2), "out").files
    sequences = read(files)
    # The middles of the frames are at 0.1, 0.3, 0.5, ... Class 4 is added for silence.
    assert values_of(sequences, "frames") == [[4, 1, 3, 3, 3], [2, 4, 4], [4, 4, 2, 2, 2, 2, 2, 4, 4, 4], [4]]
    assert HDFReader(files).streams["frames"].labels == ("?", "a", "b", "ü", "<no-word>")
    sequences, _ = dump("s 1 10.02 0.03 a", frame_shift=0.01, silence="?")
    assert sequences["c/s/1"]["frames"].tolist() == [0, 0, 1, 1, 1, 0, 0]


def test_words_that_overlap_or_get_no_frame_are_counted():
    sequences, report = dump("r 1 1 .8 a\nr 1 1.21 .05 ü\nr 1 1.4 .2 b\nr 1 1.8 .2 b", frame_shift=0.2)
    assert sequences["c/r/1"]["frames"].tolist() == [1, 1, 2, 1, 2]
    assert report["counts"]["stream 'frames': words too short for a frame"] == 1
    assert report["counts"]["stream 'frames': words that took frames of an earlier one"] == 1


def test_a_word_across_an_edge_goes_to_the_segment_with_most_of_it():
    sequences, report = dump("r 1 0.5 0.75 a\nr 1 1.875 0.375 b\nr 1 2 0 ü\nr 2 2.5 9 a")
    assert values_of(sequences, "words") == [[1], [2, 3], [1], []]
    assert values_of(sequences, "times") == [[[0, 0.25]], [[0, 0.25], [0, 0]], [[1.5, 2]], []]
    assert report["counts"]["stream 'words': words cut at a segment's edge"] == 3


def test_segments_that_overlap():
    corpus = """<corpus name="c"><recording name="r">
        <segment start="1" end="2"/><segment start="0"/><segment start="3" end="4"/></recording></corpus>"""
    assert values_of(dump("r 0 1.75 0.5 a\nr 0 2.5 0.25 b\nr 0 100 1 ü", corpus)[0], "words") == [[], [1, 2, 3], []]
    with refused("the word 'a' lies in both 'c/r/2' and 'c/r/1'", "input, line 1"):
        dump("r 0 1.5 0.25 a", corpus)
    sequences, report = dump("r 1 1.75 0.5 a")
    assert values_of(sequences, "words") == [[1], [], [], []]
    assert report["counts"]["words halfway between two segments, which were given to the earlier"] == 1
    with refused("has no end in the corpus", "'c/r/2'"):
        dump("r 1 5 1 a", corpus, frame_shift=0.01)


def test_a_word_may_lie_a_little_beyond_the_segment_of_its_comment():
    sequences, _ = dump(";; c/r/1 (1-2)\nr 1 0.98 0.01 b\nr 1 2.01 0.01 a\n")
    assert_same(sequences, {"c/r/1": {"words": [2, 1], "times": [[0, 0], [1, 1]]}})


def test_a_segment_that_has_no_comment_is_excluded():
    sequences, report = dump(";; c/r/1 (1-2)\n;; c/r/2 (2-2.5)\nr 1 2 .1 a\n")
    assert (list(sequences), report["num_excluded"]) == (["c/r/1", "c/r/2"], 2)
    wanted = text_file("list", "c/r/2\nc/r/3\n")
    with refused("on_missing", "'c/r/3'"):
        dumped(source(";; c/r/2 (2-2.5)\n"), segments=wanted)
    assert list(dumped(source(";; c/r/2 (2-2.5)\n"), segments=wanted, on_missing="exclude")[0]) == ["c/r/2"]


def test_a_file_without_comments_that_covers_a_part_of_the_corpus():
    recordings = "".join(f'<recording name="r{n}"><segment/></recording>' for n in range(22))
    corpus, rows = f'<corpus name="c">{recordings}</corpus>', "r0 1 0 1 a"
    with refused(
        "has no row for the recordings, or for long stretches, of 21 segments", "'c/r1/1'", "allow_silent=True"
    ):
        dump(rows, corpus)
    assert values_of(dump(rows, corpus, allow_silent=True)[0], "words") == [[1]] + [[]] * 21
    assert list(dumped(source(rows, corpus), segments=text_file("list", "c/r0/1"))[0]) == ["c/r0/1"]


@pytest.mark.parametrize(
    ("rows", "track", "fault"),
    [("r 1 0 1 a", 0, "long stretches"), ("r 1 0 1 a", 1, "long stretches"), (";; c/r/0 (0-1)", 0, "no comment")],
)
def test_a_file_that_ends_early_or_lacks_a_channel(rows, track, fault):
    segments = "".join(f'<segment name="{n}" start="{n}" end="{n + 1}" track="{n and track}"/>' for n in range(22))
    corpus = f'<corpus name="c"><recording name="r">{segments}</recording></corpus>'
    with refused(fault, "21 segments", "'c/r/1'"):
        dump(rows, corpus)
    assert list(dumped(source(rows, corpus), segments=text_file("list", "c/r/0"))[0]) == ["c/r/0"]


def test_the_first_of_nist_s_alternatives():
    sequences, report = dump(
        "r 1 * * <ALT_BEGIN>\nr 1 1 .1 a\nr 1 1.1 .1 b\nr 1 * * <ALT>\nr 1 1 .2 unknown\n"
        "r 1 * * <ALT_BEGIN>\nr 1 1 .2 a\nr 1 * * <ALT_END>\nr 1 * * <ALT_END>\nr 1 1.5 .1 ü\n"
        "r 1 * * <ALT_BEGIN>\nr 1 * * @\nr 1 * * <ALT>\nr 1 1.7 .1 a\nr 1 * * <ALT_END>\n"
    )
    assert sequences["c/r/1"]["words"].tolist() == [1, 2, 3]
    assert report["counts"]["rows of alternatives other than the first, which were skipped"] == 3


def test_rows_of_the_type_phone_are_no_words():
    rows = "r 1 1 .4 a 0.9000 lex\nr 1 1 .2 a 0.9000 phone\nr 1 1.2 .2 AH 0.9000 1.5000 phone 1-best\n"
    rows += "r 1 1 .1 a phone\nr 1 1.5 .2 phone\nr 1 1.7 .2 cell phone"
    sequences, report = dump(rows, CORPUS, '["a", "phone", "cell phone"]')
    assert sequences["c/r/1"]["words"].tolist() == [0, 1, 2]
    assert report["counts"]["rows of the type phone, which were skipped"] == 3


def test_the_parts_of_a_word_that_rasr_lists_below_it_are_no_words():
    rows = "r 1 1 .4 a 0.9000 lex\nr 1 1 .2 b 0 sub-lex-begin\nr 1 1.2 .2 b 0 sub-lex-within\n"
    sequences, report = dump(rows + "r 1 1.4 .2 ü 0.9000 sub-lex-begin\nr 1 1.6 .2 b 0.9000 sub-lex-end")
    assert sequences["c/r/1"]["words"].tolist() == [1, 3, 2]
    assert report["counts"]["rows with the parts of a word, which were skipped"] == 2


def test_n_best_rows_and_placeholders():
    sequences, report = dump(
        ";; c/r/1 (1-2) [1..2]-best\n;; c/r/1 (1-2) 1-best\nr 1 1 .5 a 1-best\n"
        ";; c/r/1 (1-2) 2-best\nr 1 1 .5 b 0.5 2-best\n"
        ";; c/r/2 (2.000000-2.500000)\nr 1 2.000000 0.450000 <empty-sequence> 0.99\n"
        f";; c/r/3 (-inf-inf)\nr 2 1.000 {np.finfo('f4').max:.3f} !NULL 0.0000\n"
    )
    assert values_of(sequences, "words") == [[1], [], []]
    assert report["counts"] == {
        "rows of hypotheses other than the best, which were skipped": 1,
        "rows with <empty-sequence>, which stands for no word": 1,
        "rows with !NULL, which stands for no word": 1,
        "stream 'words': segments without words": 2,
    }


def test_words_with_spaces_and_unknown_words():
    vocab = '["?", "NEW", "NEW YORK", "10\\u00a0000", "2-best"]'
    rows = "r 1 1 .1 NEW YORK 0.9\nr 1 1.1 .1 10\xa0000\nr 1 1.2 .1 2-best\nr 1 1.3 .1 YORK"
    sequences, report = dump(rows, CORPUS, vocab, unknown="?")
    assert sequences["c/r/1"]["words"].tolist() == [2, 3, 4, 0]
    assert report["counts"]["stream 'words': unknown words"] == 1


GUESSED = "rows in which the word's end is in doubt, and the longest word of the vocabulary was taken"


@pytest.mark.parametrize(
    ("columns", "word", "is_counted"),
    [
        ("ROUTE 66 0.99", "ROUTE 66", False),
        ("ROUTE 66", "ROUTE 66", False),
        ("ROUTE\t66 0.99 1-best", "ROUTE 66", False),
        ("ROUTE 1 0.99", "ROUTE 1", False),
        ("WEB 2.0 fp 0.5", "WEB 2.0 fp", False),
        ("ROUTE 0.99", "ROUTE", False),
        ("a 1", "a", False),
        ("a 0,99", "a", False),
        ("a -1e-05 lex spk1", "a", False),
        ("a <NA> lex <NA>", "a", False),
        ("a ;; a remark", "a", False),
        ("a spk1", "a", True),
        ("ROUTE 67 0.99", "ROUTE", True),
        ("ROUTE 67", "ROUTE", True),
        ("ROUTE 2.0 0.99", "ROUTE", True),
        ("ROUTE 66 WEST 0.99", "ROUTE 66", True),
        ("ROUTE 1", "ROUTE 1", True),  # The 1 may be a confidence.
    ],
)
def test_the_vocabulary_says_where_a_word_ends(columns, word, is_counted):
    words = ["a", "ROUTE", "ROUTE 66", "ROUTE 1", "WEB 2.0 fp"]
    sequences, report = dump(f"r 1 1 .5 {columns}\nr 1 1.5 .5 !NULL spk1", CORPUS, json.dumps(words))
    assert sequences["c/r/1"]["words"].tolist() == [words.index(word)]
    assert report["counts"].get(GUESSED, 0) == is_counted


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("r 1 1 0 a\n" * 2, 1),
        ("r 1 1 .9 a\nr 1 1.1 .1 b\nr 1 1.5 .1 b\n", 2),
        ("r 1 1.000 0.334 a\nr 1 1.333 0.333 b\nr 2 1 1 a\n", 0),  # rounded times, and another channel
    ],
)
def test_overlaps_are_counted_without_frames_too(rows, count):
    assert dump(rows)[1]["counts"].get("stream 'words': words that overlap or repeat an earlier one", 0) == count


@pytest.mark.parametrize("on_outside", ["error", "skip"])
def test_a_row_that_names_its_segment_keeps_its_word(on_outside):
    rows = ";; c/r/2 (0.000000-1.000000)\nc/r/2 1 0 .25 a\nc/r/2 1 .375 .25 b\nc/r/2 1 .625 .1 ü\nc/r/2 1 .75 .25 a\n"
    sequences, report = dump(rows, on_outside=on_outside)
    times = [[0, 0.25], [0.375, 0.5], [0.5, 0.5], [0.5, 0.5]]
    assert_same(sequences, {"c/r/2": {"words": [1, 2, 3, 1], "times": times}})
    assert report["counts"] == {
        "stream 'words': words cut at a segment's edge": 3,
        "words outside the segment that their row names, which were moved to its edge": 2,
    }


def test_encodings():
    saved = source(COMMENTED.encode("cp850"), vocab="?\na\nb\nü\n".encode("mac-roman"))
    sequences, _ = dumped(CtmSource(TextFile(saved.path, "cp850"), saved.corpus, saved.vocab, encoding="mac-roman"))
    assert_same(sequences, EXPECTED)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("r 1 2.5 0.5 b", "none is at 2.5 s on channel 1 (track 0) of 'c/r'"),
        ("r 1 0.5 0.5 b", "none is at 0.5 s"),
        ("s 2 10 0.05 b", "on channel 2 (track 1) of 'c/s'"),
        ("t 1 1 0.5 b", "corpus has no recording 't'"),
        (";; c/r/9 (1-2)\nr 1 1 0.5 b", "names 'c/r/9', which is not in corpus"),
        (";; c/r/2 (2-2.5)\nr 1 2.6 0.5 b", "puts it into 'c/r/2', which runs from 2.0 to 2.5 s"),
        (";; c/r/2 (2-2.5)\nr 1 1.5 0.4 b", "puts it into 'c/r/2'"),
        (";; c/r/2 (2-2.5)\ns 1 2 0.5 b", "it is in recording 's', but the comment above it names 'c/r/2'"),
    ],
)
def test_a_word_outside_every_segment(rows, reason):
    content = f"r 1 1 0.5 a\n{rows}\n{HEADER}r 1 1.5 0.5 ü"
    with refused("the word 'b' is outside every segment", reason, "input, line", "on_outside='skip'"):
        dump(content)
    sequences, report = dump(content, on_outside="skip")
    assert [ids for ids in values_of(sequences, "words") if ids] == [[1, 3]]
    assert report["counts"]["words outside every segment, which were skipped"] == 1


@pytest.mark.parametrize(
    ("content", "fault", "place"),
    [
        ("r 1 1 .5 a\n\nr 1 1.5 a", "expected recording, channel, start, duration and word", "line 3"),
        ("r 1 1,5 0,25 a", "'1,5' is not a time", "line 1"),
        ("r 1 1 nan a", "'nan' is not a time", "line 1"),
        ("r 1 1_0 1 a", "'1_0' is not a time", "line 1"),
        ("r 1 1.5 -0.25 a", "the duration -0.25 is negative", "line 1"),
        ("r left 1 .5 a", "'left' is not a channel", "line 1"),
        ("r 0 1 .5 a\nr 1 1 .5 a", "count from 0", "line 2"),
        (COMMENTED + COMMENTED, "'c/r/1' starts a second time", "line 12"),
        ("r 1 1 .5 x", "the token 'x' is not in tokens", "'c/r/1'"),
        ("r 1 1 .25 a\nr 1 1.5 .25 b\n" * 2, "has the word 'a' 2 times", "'c/r/1'"),
        ("r 1 1 .25 a 0.9\nr 1 1.5 .25 b c 0.9", "'c' may be a part of the word", "line 2"),
        ("r 1 1 .5 u\u0308", "with composed accents", "'c/r/1'"),
        ("r 1 * * <ALT_BEGIN>\nr 1 1 .5 a", "without its <ALT_END>", "line 2"),
        ("r 1 1 .5 a\nr 1 * * <ALT>", "has no <ALT_BEGIN> above it", "line 2"),
        (HEADER, "has no word in any segment", "corpus"),
        ("r 1 1 .5 ü".encode("latin-1"), "the text is not utf-8", "line 1"),
        pytest.param("r" * 2**21, "a line of over 1048576 characters", "", id="long"),
    ],
)
def test_mistakes(content, fault, place):
    with refused(fault, "input", place):
        dump(content)


def test_a_name_that_two_recordings_have():
    parts = "".join(f'<subcorpus name="{n}"><recording name="r"><segment/></recording></subcorpus>' for n in "xy")
    corpus = f'<corpus name="c">{parts}</corpus>'
    with refused("may mean any of ['c/x/r', 'c/y/r']", "line 1"):
        dump("r 1 0 1 a", corpus)
    assert values_of(dump("c/y/r 1 0 1 a", corpus)[0], "words") == [[], [1]]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"frame_shift": 10}, "pass seconds"),
        ({"frame_shift": 0}, "pass seconds"),
        ({"frame_shift": 1e-9}, "more than 67108864 frames"),
        ({"silence": "?"}, "pass a frame_shift"),
        ({"frame_shift": 0.01, "silence": "x"}, "the word for silence 'x' is not in tokens"),
        ({"unknown": "x"}, "the unknown label 'x' is not in tokens"),
        ({"on_outside": "drop"}, "use one of 'error', 'skip'"),
    ],
)
def test_bad_options(options, fault):
    with refused(fault):
        dump(BARE, **options)


def test_the_name_of_a_recording_comes_before_that_of_an_audio_file():
    sequences, _ = dump("s 1 10 0.05 a", CORPUS.replace("file7", "s"))
    assert values_of(sequences, "words") == [[], [], [], [1]]


def test_all_files_are_declared():
    scan = Scan(".")
    source(BARE).index(scan)
    assert sorted(Path(path).name for path in scan.inputs) == ["corpus", "input", "tokens"]


def test_the_command(cli):
    made = source(BARE)
    files = f"path={made.path}", f"corpus={made.corpus}", f"vocab={made.vocab}"
    cli("dump", "out", "--source", "CtmSource", *files, "frame_shift=0.25", "frames_name=classes")
    assert read("out")["c/r/1"]["classes"].tolist() == [4, 1, 3, 3]
