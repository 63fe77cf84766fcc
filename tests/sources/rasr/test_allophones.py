"""State tyings and allophone files."""

import os
import shutil

import pytest

from i6_hdf_recipes import FactoredHybridSource, RasrAlignmentSource, TextFile
from tests import rasr_writer as rasr
from tests.helpers import CART, CORPUS, RASR, assert_same, dumped, refused, text_file, values_of
from tests.planning import planned, written


def source(tying, allophones="a{#+#}\nb{#+#}\n", ids=(1, 0)):
    rasr.write_archive("cache", [("s", rasr.alignment_entry(ids, b"ALIGNRLE"))])
    return RasrAlignmentSource("cache", text_file("t.txt", tying), text_file("a.txt", allophones))


def test_the_tying_gives_the_number_of_classes():
    rasr.write_archive("cache", [("s", rasr.alignment_entry([0], name_of=lambda _: "A{#+#}.0"))])
    text_file("tying", "A{#+#}.0 5\n[SILENCE]{#+#}.0 0\n")
    assert dumped(RasrAlignmentSource("cache", "tying"))[1]["streams"]["classes"]["num_classes"] == 6
    assert dumped(RasrAlignmentSource("cache", "tying", num_classes=9))[1]["streams"]["classes"]["num_classes"] == 9
    assert dumped(RasrAlignmentSource("cache", "tying", num_classes=6))[1]["streams"]["classes"]["num_classes"] == 6
    text_file("tying", "A{#+#}.0 444527\n")
    with refused("uint16 cannot hold 444528 classes"):
        dumped(RasrAlignmentSource("cache", "tying", dtype="uint16"))


def test_a_state_with_two_classes():
    with refused("'a{#+#}.0' has the class 5, but an earlier line gives it 3", "t.txt, line 5"):
        dumped(source("# comment\na{#+#}.0 3\nb{#+#}.0 4\n\na{#+#}.0 5\n"))


def test_comments_and_repeated_lines_get_no_index_and_the_repeats_are_counted():
    sequences, report = dumped(source("a{#+#}.0 3\nb{#+#}.0\t4\na{#+#}.0 3\n", "# 2\na{#+#}\n\na{#+#}\na{#+#}\nb{#+#}"))
    assert values_of(sequences, "classes") == [[4, 3]]
    assert report["counts"] == {"a.txt: repeated allophones skipped": 2, "t.txt: repeated allophone states skipped": 1}


def test_files_in_their_own_encoding_with_a_no_break_space_in_a_phoneme():
    given = source("\u0142\xa0x{#+#}.0 3\n".encode("iso-8859-2"), "\u0142\xa0x{#+#}\n".encode(), [0])
    given.state_tying = TextFile("t.txt", "iso-8859-2")
    assert values_of(dumped(given)[0], "classes") == [[3]]


@pytest.mark.parametrize("line", ["a{#+#}.0", "a{#+#}.0 -1", "a{#+#}.0 1.0", "a{#+#}.0 1 2", "7", "a.0 " + "9" * 11])
def test_a_line_that_is_no_state_with_a_class(line):
    with refused("expected an allophone state and a class", "t.txt, line 2"):
        dumped(source(f"b{{#+#}}.0 4\n{line}\n"))


@pytest.mark.parametrize(
    ("allophones", "words"),
    [
        ("a{#+#}\nb{#+#}.0 4\n", ["expected an allophone like", "a.txt, line 2"]),
        ("a{#+#}\n", ["of allophone 1, but a.txt lists 1 allophones", "segment 's'"]),
    ],
)
def test_an_allophone_file_that_does_not_fit(allophones, words):
    with refused(*words):
        dumped(source("a{#+#}.0 3\nb{#+#}.0 4\n", allophones))


def test_an_allophone_file_that_is_not_needed_may_be_missing():
    cache = RASR / "alignments/alphabet.cache"
    assert_same(dumped(RasrAlignmentSource(cache, CART, "a.txt"))[0], dumped(RasrAlignmentSource(cache, CART))[0])


@pytest.mark.parametrize("changed", ["tying", "allophones", "lexicon.xml"])
def test_the_small_files_are_read_once_and_sealed(changed):
    for name, sample in (
        ("tying", CART),
        ("allophones", CORPUS / "allophones"),
        ("lexicon.xml", CORPUS / "lexicon.xml"),
    ):
        shutil.copy(sample, name)
    cache = RASR / "alignments/viterbi.cache"
    sources = [FactoredHybridSource(cache, "lexicon.xml", "none", allophones="allophones", cart_tying="tying")]
    if changed != "lexicon.xml":
        sources.append(RasrAlignmentSource(cache, "tying", "allophones"))
    plans = [planned(each) for each in sources]
    expected = [dumped(each)[0] for each in sources]

    # A change that keeps size and time passes the seal, and shows that no shard opens the file.
    status = os.stat(changed)
    text_file(changed, b"?" * status.st_size)
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    for (recipe, (shard,)), sequences in zip(plans, expected):
        assert_same(written(recipe, shard), sequences)
    text_file(changed, "?")
    for recipe, (shard,) in plans:
        with refused("was changed", changed):
            written(recipe, shard)


def test_an_id_has_four_bits_for_the_state():
    tying = "a{#+#}.15 3\na{#+#}.16 4\n"
    assert values_of(dumped(source(tying, ids=[15 << 26]))[0], "classes") == [[3]]
    with refused("it has state 16 of allophone 0"):
        dumped(source(tying, ids=[1 << 30]))


def test_an_embedded_name_that_is_not_utf_8_matches_no_state():
    rasr.write_archive("cache", [("s", rasr.alignment_entry([0], name_of=lambda _: b"\xe4{#+#}.0"))])
    with refused("is not UTF-8", "segment 's'"):
        dumped(RasrAlignmentSource("cache", text_file("tying", "\ufffd{#+#}.0 5\n")))
