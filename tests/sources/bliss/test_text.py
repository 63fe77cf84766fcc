import unicodedata

import pytest

from i6_hdf_recipes import BlissPhonemeSource, BlissSpeakerSource, BlissSubwordSource, BlissWordSource
from i6_hdf_recipes.sources.bliss import BlissTextSource
from tests.helpers import TEXT, dumped, refused, text_file
from tests.sources.bliss.corpora import corpus, lexicon, transcribed

BPE = {"bpe_file": TEXT / "bpe.codes", "vocab_file": TEXT / "bpe.vocab", "unknown_label": "<unk>"}


def test_transcriptions_as_strings():
    sequences, _ = dumped(BlissTextSource(transcribed("\n Tür  <noise>[NOISE]</noise> &lt;\u00a0b ", ""), name="orth"))
    assert sequences == {"c/r0/1": {"orth": "Tür [NOISE] <\u00a0b"}, "c/r0/2": {"orth": ""}}
    with refused("has no <orth>", "c/r0/1"):
        dumped(BlissTextSource(corpus(("a.wav", "<segment/>"))))


def test_text_that_is_split_already():
    with refused("vocabulary file", "corpus.xml", "c/r0/2"):
        dumped(BlissSubwordSource(transcribed("hello", "he@@ llo"), BPE))
    with refused("BlissWordSource"):
        BlissSubwordSource("corpus.xml", TEXT / "bpe.vocab")


@pytest.mark.parametrize(
    "source_of",
    [
        lambda path, table: BlissWordSource(path, table),
        lambda path, table: BlissSubwordSource(path, {"vocab_file": table, "unknown_label": None}),
        lambda path, table: BlissSpeakerSource(path, speakers=table),
        lambda path, table: BlissPhonemeSource(path, lexicon(("Tür", "a"))),
    ],
)
def test_a_word_that_is_missing_only_by_its_accents(source_of):
    word = unicodedata.normalize("NFD", "Tür")
    path = corpus(("a.wav", f'<segment><speaker name="{word}"/><orth>{word}</orth></segment>'))
    with refused("composed accents", "c/r0/1"):
        dumped(source_of(path, text_file("table", "Tür\n")))
