import os

from i6_hdf_recipes import BlissWordSource
from i6_hdf_recipes.sources.index import Scan
from tests.helpers import SPEECH, dumped, read, refused, text_file, values_of
from tests.sources.bliss.corpora import corpus, nested_corpus, transcribed


def test_words(cli):
    cli("dump-transcriptions", "out", "--corpus", nested_corpus(), "--vocab", SPEECH / "words.txt")
    assert values_of(read("out"), "words") == [[5, 1, 2], [7], [], [2]]


def test_a_no_break_space_and_an_encoding(cli):
    vocab = text_file("vocab", "10\n000\n10\xa0000\nżal\n".encode("iso-8859-2"))
    path = transcribed("10&#160;000 żal 10 000")
    cli("dump-transcriptions", "out", "--corpus", path, "--vocab", vocab, "--encoding", "iso-8859-2")
    assert values_of(read("out"), "words") == [[2, 3, 0, 1]]


def test_unknown_words():
    path, vocab = transcribed("a new"), text_file("vocab", "a\n?")
    with refused("'new' is not in vocab", "corpus.xml", "c/r0/1"):
        dumped(BlissWordSource(path, vocab))
    with refused("the unknown word '!' is not in vocab"):
        dumped(BlissWordSource(path, vocab, unknown="!"))
    sequences, report = dumped(BlissWordSource(path, vocab, unknown="?"))
    assert (values_of(sequences, "words"), report["counts"]) == ([[0, 1]], {"stream 'words': unknown words": 1})


def test_a_segment_without_a_transcription():
    with refused("has no <orth>", "corpus.xml", "c/r0/1"):
        dumped(BlissWordSource(corpus(("a.wav", "<segment/>")), SPEECH / "words.txt"))


def test_a_shard_reads_no_file_again():
    source, scan = BlissWordSource(transcribed("a b"), text_file("vocab", "b\na")), Scan(".")
    index = source.index(scan)
    assert sorted(map(os.path.basename, scan.inputs)) == ["corpus.xml", "vocab"]
    for path in scan.inputs:
        os.remove(path)
    assert [block.data["words"].values.tolist() for block in source.blocks(index)] == [[1, 0]]
