from i6_hdf_recipes import BlissSpeakerSource, HDFReader
from tests.helpers import assert_same, dumped, read, refused, text_file, values_of
from tests.sources.bliss.corpora import corpus, nested_corpus


def test_speakers_are_numbered_in_sorted_order(cli):
    cli("dump-speakers", "out", "--corpus", nested_corpus())
    expected = {"top/sub/r/a": 2, "top/sub/r/b": 0, "top/r/2": 1, "top/r/2+": 1}
    assert_same(read("out"), {tag: {"speaker": number} for tag, number in expected.items()})
    assert HDFReader("out/data.hdf.0").streams["speaker"].labels == ("al", "zoe", "ü")


def test_a_given_table(cli):
    path, table = nested_corpus(), text_file("table", "ü\nx\nzoe\nal".encode("cp437"))
    dump = ["dump-speakers", "out", "--corpus", path, "--speakers", table, "--encoding", "cp437"]
    cli(*dump)
    assert values_of(read("out"), "speaker") == [0, 3, 2, 2]
    text_file("table", "ü\nal\nzoe".encode("cp437"))
    assert "force" in cli(*dump, status=1)
    with refused("has the speaker 'ü', who is not in the table", "top/sub/r/a"):
        dumped(BlissSpeakerSource(path, speakers=text_file("table", "zoe\nal")))


def test_missing_speakers():
    with refused("names no speakers", "corpus.xml"):
        dumped(BlissSpeakerSource(corpus(("a", "<segment/>"))))
    with refused("has no speaker", "corpus.xml", "c/r0/2"):
        dumped(BlissSpeakerSource(corpus(("a", '<segment><speaker name="x"/></segment><segment/>'))))
