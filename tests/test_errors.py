from i6_hdf_recipes.errors import accents_hint, check_choice
from tests.helpers import refused

COMPOSED, DECOMPOSED = "T\u00fcr", "Tu\u0308r"


def test_a_name_that_differs_only_in_how_its_accents_are_composed():
    assert "with composed accents, in Unicode's form NFC" in accents_hint(DECOMPOSED, {COMPOSED: 0})
    assert "with decomposed accents, in Unicode's form NFD" in accents_hint(COMPOSED, DECOMPOSED.__eq__)
    assert accents_hint(COMPOSED, ["Tor"]) == accents_hint(COMPOSED, [COMPOSED]) == ""


def test_a_choice_that_differs_only_so():
    with refused("with composed accents"):
        check_choice("the stream", DECOMPOSED, [COMPOSED])
