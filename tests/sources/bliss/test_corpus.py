import math
import os
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import BlissWordSource
from i6_hdf_recipes.sources.bliss.corpus import BlissCorpus
from i6_hdf_recipes.sources.index import Scan
from tests.graphs import evaluate, needs_i6_core
from tests.helpers import SPEECH, dumped, refused, text_file
from tests.sources.bliss.corpora import corpus, nested_corpus, transcribed


def test_subcorpora_includes_and_names():
    scan = Scan(".")
    segments = list(BlissCorpus(nested_corpus(), scan))
    assert [(each.tag, each.recording_full_name, each.speaker, each.orth) for each in segments] == [
        ("top/sub/r/a", "top/sub/r", "ü", "word3 [NOISE] word0"),
        ("top/sub/r/b", "top/sub/r", "al", "word5"),
        ("top/r/2", "top/r", "zoe", ""),
        ("top/r/2+", "top/r", "zoe", "word0"),
    ]
    assert {each.recording for each in segments} == {"r"}
    assert list(scan.inputs) == [os.path.abspath("folder/corpus.xml"), os.path.abspath("folder/part.xml.gz")]


def test_an_empty_name_is_a_name():
    assert [each.tag for each in BlissCorpus(corpus(("a", '<segment name=""/><segment/>')))] == ["c/r0/", "c/r0/2"]


def test_times_and_tracks():
    path = corpus(("a", '<segment start=" 1.5 " end="2e0" track="1"/><segment end="0.0"/><segment start="3"/>'))
    assert [each[3:6] for each in BlissCorpus(path)] == [(1.5, 2, 1), (0, math.inf, 0), (3, math.inf, 0)]


@pytest.mark.parametrize(
    "attributes",
    ['start="0,5"', 'start="2" end="1"', 'start="2" end="0"', 'start="-1"', 'end="nan"', 'end="1_0"', 'track="A"'],
)
def test_bad_times_and_tracks(attributes):
    with refused("bad start, end or track", "corpus.xml", "c/r0/1"):
        list(BlissCorpus(corpus(("a", f"<segment {attributes}/>"))))


@pytest.mark.parametrize(
    ("orth", "expected"),
    [
        ("10&#160;000", "10\xa0000"),
        ("&#x3000;a&#x2009;b&#x85;\n\tc", "\u3000a\u2009b\x85 c"),
        ("<alternatives><orth>a</orth><orth>b</orth></alternatives>c", "a c"),
        ("<alternatives>\n<orth/>\n<orth>b</orth>\n</alternatives>c", "c"),
        ("a <optional>b</optional>c", "a b c"),
        ("<optional><alternatives><orth>a</orth><orth>b</orth></alternatives>c</optional>d", "a c d"),
        ("<alternatives><orth><optional>a</optional>b</orth><orth>c</orth></alternatives>d", "a b d"),
        ("<name>Bonn</name>'s <!-- a remark -->ca<![CDATA[t]]>", "Bonn's cat"),
    ],
)
def test_transcriptions(orth, expected):
    assert [each.orth for each in BlissCorpus(transcribed(orth))] == [expected]


def test_context_is_no_part_of_a_transcription():
    segment = "<segment><left-context-orth>a</left-context-orth><orth>b</orth></segment>"
    assert [each.orth for each in BlissCorpus(corpus(("a", segment)))] == ["b"]


def test_a_second_orth_is_skipped_as_in_rasr_and_counted():
    nested = "<alternatives><orth>word0</orth><orth>word1</orth></alternatives>"
    path = corpus(("a", f"<segment><orth>{nested}</orth><orth>word2</orth></segment>"))
    assert [each.orth for each in BlissCorpus(path)] == ["word0"]
    _, report = dumped(BlissWordSource(path, SPEECH / "words.txt"))
    assert report["counts"] == {"<orth> elements after the first of their segment were skipped, as in RASR": 1}


def test_a_speaker_without_a_name_is_named_after_what_describes_them():
    described = "<speaker-description><gender>male</gender></speaker-description>"
    path = corpus(("a", f"{described}<segment/><segment>{described}</segment>"), ("b", "<segment/>"))
    assert [each.speaker for each in BlissCorpus(path)] == ["c/r0", "c/r0/2", None]


def test_what_an_unknown_element_holds_is_skipped_only_if_other_segments_are_asked_for():
    hidden = '<old><speaker name="x"/><recording name="y"><segment/></recording></old>'
    path = corpus(("a", f"{hidden}<segment><orth>word0</orth></segment>"))
    with refused("1 segment(s) inside <old>", "corpus.xml", "segments"):
        dumped(BlissWordSource(path, SPEECH / "words.txt"))
    scan = Scan(".", wanted=np.array([b"c/r0/1"]))
    assert [(each.tag, each.speaker) for each in BlissCorpus(path, scan)] == [("c/r0/1", None)]
    _, report = dumped(BlissWordSource(path, SPEECH / "words.txt"), segments=text_file("list", "c/r0/1"))
    assert report["counts"] == {"segments inside <old>, which Bliss does not know, were skipped": 1}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("<corpus/>", "a <corpus> has no attribute 'name'"),
        ('<corpus name="c"><include/></corpus>', "a <include> has no attribute 'file'"),
        ('<corpus name="c"><include file="other.xml"/></corpus>', "names 'other.xml', which does not exist"),
        ('<corpus name="c"><include file="file.xml"/></corpus>', "is included more than 100 deep"),
    ],
)
def test_bad_corpora(text, fault):
    with refused(fault, "file.xml"):
        list(BlissCorpus(text_file("file.xml", text)))


@needs_i6_core
def test_i6_core_reads_the_same_from_the_sample_corpus():
    ours = [[each.tag, each.recording, each.start, each.end, each.orth] for each in BlissCorpus(SPEECH / "corpus.xml")]
    assert ours == evaluate(Path(__file__).with_name("graph_files") / "i6_core_corpus.py")
