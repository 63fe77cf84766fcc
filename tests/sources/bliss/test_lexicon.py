import pytest

from i6_hdf_recipes.sources.bliss.lexicon import read_lexicon
from tests.helpers import refused, text_file
from tests.sources.bliss.corpora import lexicon

FULL = """<lexicon><phoneme-inventory>
  <phoneme><symbol> a </symbol><symbol>A</symbol><variation>none</variation></phoneme>
  <phoneme><symbol>&#160;</symbol></phoneme>
</phoneme-inventory>
<lemma special="sentence-end"><orth>x</orth></lemma>
<lemma><orth>x</orth><orth>x</orth><orth> NEW
  YORK </orth><phon>A &#160;</phon><phon>a</phon></lemma>
<lemma><orth>10&#160;000</orth><phon/></lemma>
<lemma><orth>10&#160;000</orth><phon>a</phon></lemma>
</lexicon>"""


def test_symbols_spellings_and_first_pronunciations():
    result = read_lexicon(text_file("lexicon.xml", FULL))
    assert result.phonemes == ["a", "\xa0"]
    assert result.pronunciations == {"x": [0, 1], "NEW YORK": [0, 1], "10\xa0000": []}
    assert result.repeated == {"10\xa0000"}


@pytest.mark.parametrize(
    ("phonemes", "fault"),
    [
        ("aba", "phoneme 3 ['a'] is empty or repeated"),
        ("a ", "phoneme 2 [''] is empty or repeated"),
        ("b", "['x'] uses the phoneme 'a'"),
    ],
)
def test_bad_lexicons(phonemes, fault):
    with refused(fault, "lexicon.xml"):
        read_lexicon(lexicon(("x", "a"), phonemes=phonemes))


def test_a_lexicon_without_phonemes():
    with refused("has no phoneme inventory", "lexicon.xml"):
        read_lexicon(lexicon(phonemes=""))
