import pytest

from i6_hdf_recipes import FactoredHybridSource, HDFReader
from tests.helpers import (
    ALIGNMENTS,
    CART,
    CORPUS,
    FEATURES,
    LABELS,
    RASR,
    assert_same,
    dumped,
    fed_corpus,
    read,
    refused,
)

LEXICON = CORPUS / "lexicon.xml"


@pytest.mark.parametrize(
    ("state_classes", "tying", "per_phone"),
    [("word-end", "word-end", 6), ("boundary", "boundary", 12), ("none", "plain", 3)],
)
def test_the_labels_are_those_of_rasrs_dense_tyings(cli, state_classes, tying, per_phone):
    options = ["--center-phoneme", "--cart-tying", CART, "--features", FEATURES, "--state-classes", state_classes]
    cli("dump-factored-hybrid", "out", "--alignment", ALIGNMENTS, "--lexicon", LEXICON, *options)
    expected = {}
    for tag, data in fed_corpus().items():
        dense = LABELS[tag]["tied"][f"triphone-dense-{tying}"]
        expected[tag] = {
            "pastLabel": [label // 8 % 8 for label in dense],
            "centerState": [label // 64 for label in dense],
            "futureLabel": [label % 8 for label in dense],
            "centerPhoneme": LABELS[tag]["center"],
            "cartLabel": data["classes"],
            "features": data["features"],
        }
    assert_same(read("out"), expected)
    streams = HDFReader("out/data.hdf.0").streams
    assert [stream.dim for stream in streams.values()] == [8, 8 * per_phone, 8, 8, 57, 16]
    assert streams["pastLabel"].labels == ("#", "[SILENCE]", "[NOISE]", "AH", "B", "IY", "K", "T")


def test_an_alignment_without_alphabet_gives_the_same():
    with_alphabet = FactoredHybridSource(RASR / "alignments/alphabet.cache", LEXICON, "word-end")
    plain = FactoredHybridSource(
        RASR / "alignments/viterbi.cache", LEXICON, "word-end", allophones=CORPUS / "allophones"
    )
    assert_same(dumped(plain)[0], dumped(with_alphabet)[0])


@pytest.mark.parametrize(
    ("cache", "fault"),
    [
        ("emission_ids", "it holds emission ids"),
        ("non_ascii_phonemes", "not in the lexicon"),
        ("many_states", "but states_per_phone is 3"),
    ],
)
def test_alignments_that_do_not_fit(cache, fault):
    allophones = RASR / "models" / ("many_states.allophones" if cache == "many_states" else "non_ascii.allophones")
    with refused(fault, f"{cache}.cache, segment '"):
        dumped(FactoredHybridSource(RASR / f"alignments/{cache}.cache", LEXICON, "none", allophones=allophones))
