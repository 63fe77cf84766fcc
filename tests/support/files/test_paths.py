import os
from pathlib import Path

from i6_hdf_recipes.support.files import as_list, existing, files_below, find_beside
from tests.graphs import evaluate, needs_i6_core
from tests.helpers import refused


def test_one_thing_or_several():
    assert as_list("ab") == ["ab"]
    assert as_list(("a", "b")) == as_list({10: "b", 2: "a"}) == ["a", "b"]
    assert as_list({"class": "HDFDataset"}) == [{"class": "HDFDataset"}]
    with refused("has no lasting order"):
        as_list({"a", "b"})


def test_a_missing_relative_path_names_the_folder_that_was_searched():
    with refused(f"vocab.txt does not exist in {os.getcwd()}"):
        existing("vocab.txt")


@needs_i6_core
def test_the_outputs_of_i6_core():
    found = evaluate(Path(__file__).parent / "graph_files/lists.py")
    assert found["lists"] == [[f"segments.{number}" for number in range(1, 12)]] * 3
    assert found["bundle"] == ["a.bundle"]
    assert "names no bundle or list of caches" in found["neither"]
    assert "pass one of them" in found["iterations"]
    assert "are not known until their job has run" in found["speakers"]
    assert "SegmentCorpusJob(corpus, n).out_single_segment_files" in found["speakers"]


def test_files_below_a_folder_that_links_back_to_itself():
    os.makedirs("a/b")
    Path("a/b/file").touch()
    os.symlink("..", "a/b/up")
    assert list(files_below("a")) == ["a/b/file"]


def test_a_name_beside_a_file_or_in_the_working_directory():
    os.mkdir("a")
    for name in "a/both", "both", "here":
        Path(name).touch()
    assert find_beside("both", "a/list") == os.path.abspath("a/both")
    assert find_beside("both", "a/list", cwd_first=True) == os.path.abspath("both")
    assert find_beside("here", "a/list") == os.path.abspath("here")
    with refused("names 'other', which does not exist", "a/list"):
        find_beside("other", "a/list")
