from pathlib import Path

import pytest

from i6_hdf_recipes import BlissPhonemeSource
from tests.helpers import CORPUS, dumped, read, refused, text_file, values_of
from tests.sources.bliss.corpora import lexicon, nested_corpus, transcribed


def test_phonemes_with_a_separator(cli):
    options = ["--lexicon", CORPUS / "lexicon.xml", "--word-separator", "[SILENCE]"]
    cli("dump-transcriptions", "out", "--corpus", nested_corpus(), *options)
    assert values_of(read("out"), "phonemes") == [[2, 6, 0, 1, 0, 2], [6, 3], [], [2]]


def test_unknown_words():
    path, words = transcribed("x new"), lexicon(("x", "c"), ("?", "a b"))
    with refused("'new' has no pronunciation in lexicon.xml", "corpus.xml", "c/r0/1"):
        dumped(BlissPhonemeSource(path, words))
    sequences, report = dumped(BlissPhonemeSource(path, words, unknown="?"))
    assert (values_of(sequences, "phonemes"), report["counts"]) == (
        [[2, 0, 1]],
        {"stream 'phonemes': unknown words": 1},
    )


@pytest.mark.parametrize("option", ["unknown", "word_separator"])
def test_an_option_names_a_word_that_the_lexicon_lacks(option):
    with refused(f"{option} is 'y', which has no pronunciation", "lexicon.xml"):
        dumped(BlissPhonemeSource(transcribed("x"), lexicon(("x", "a")), **{option: "y"}))


@pytest.mark.parametrize(
    ("spellings", "orth", "expected"),
    [
        (["NEW YORK", "IN"], "IN NEW  YORK", ["IN", "NEW YORK"]),
        (["NEW", "YORK", "NEW YORK"], "NEW NEW YORK NEW", ["NEW", "NEW YORK", "NEW"]),
        (["A B C", "A B", "C"], "A B C A B", ["A B C", "A B"]),
        (["A", "A B", "B C"], "A B C", ["A", "B C"]),
        (["A B"], "A A B B", ["?", "A B", "?"]),
        (["A B", "A\xa0B"], "A\xa0B", ["A\xa0B"]),
    ],
)
def test_a_lemma_of_several_words(spellings, orth, expected):
    spellings = ["|", "?", *spellings]
    words = lexicon(*zip(spellings, "abcde"))
    sequences, report = dumped(BlissPhonemeSource(transcribed(orth), words, word_separator="|", unknown="?"))
    (phonemes,) = values_of(sequences, "phonemes")
    assert "".join(spellings[number] for number in phonemes) == "|".join(expected)
    phrases = sum(" " in spelling for spelling in expected)
    assert report["counts"].get("stream 'phonemes': phrases that were taken as one lemma", 0) == phrases


def test_empty_and_ambiguous_pronunciations_are_counted_where_they_are_used():
    words = lexicon(("x", "b"), ("mute", ""), ("x", "c"), ("unused", ""), ("unused", "a"))
    sequences, report = dumped(BlissPhonemeSource(transcribed("x mute", "x"), words), num_shards=2)
    assert values_of(sequences, "phonemes") == [[1], [1]]
    assert report["counts"] == {
        "stream 'phonemes': words whose pronunciation is empty": 1,
        "stream 'phonemes': words that are in several lemmata, of which the first was taken": 2,
    }


def test_the_lexicon_is_an_input_and_can_be_given_an_encoding(cli):
    def save(phon):
        text_file("lexicon.xml", Path(lexicon(("żal", phon))).read_text("utf-8").encode("iso-8859-2"))

    dump = ["dump-transcriptions", "out", "--corpus", transcribed("żal"), "--lexicon", "lexicon.xml"]
    save("b")
    cli(*dump, "--encoding", "iso-8859-2")
    assert values_of(read("out"), "phonemes") == [[1]]
    save("b c")
    assert "force" in cli(*dump, "--encoding", "iso-8859-2", status=1)
