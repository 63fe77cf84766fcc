import i6_hdf_recipes as hdf
from i6_hdf_recipes.dump.fingerprint import Fingerprint
from i6_hdf_recipes.dump.plan import Plan
from i6_hdf_recipes.dump.recipe import Recipe
from tests.helpers import ListSource


def fingerprint(source):
    return Fingerprint(Recipe(source, None, None, "flat", None, "error", None), Plan())


def test_the_encoding_of_a_file_counts():
    sources = [hdf.BlissWordSource("c", hdf.TextFile("v", name)) for name in ("latin2", "iso-8859-2", "latin1")]
    first, same, other = (fingerprint(source).digest for source in sources)
    assert first == same != other


def test_which_dumps_a_fingerprint_cannot_cover():
    stored, dataset = hdf.HDFSource("a.hdf"), hdf.ReturnnDatasetSource({"class": "Task12AXDataset"})
    assert fingerprint(hdf.DurationSource(stored)).is_complete
    for source in (
        dataset,
        hdf.DurationSource(dataset),
        hdf.HDFSource("a.hdf", rename_tags=str.upper),
        ListSource([], {}),
    ):
        assert not fingerprint(source).is_complete
