import pickle
from pathlib import Path

import pytest

from i6_hdf_recipes import Numbers, TextFile, TextSource, dump_hdf, path_of
from i6_hdf_recipes.support.files import read_text, with_encoding
from tests.graphs import evaluate, needs_sisyphus
from tests.helpers import dumped, refused, text_file

POLISH = "a\nłódź\n"


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-8", "utf-16-be", "utf-32", "gb18030"])
def test_a_given_encoding_is_used(encoding):
    assert read_text(TextFile(text_file("saved", POLISH.encode(encoding)), encoding)) == POLISH


def test_it_is_used_even_for_valid_utf_8_and_drops_a_bom():
    assert read_text(TextFile(text_file("saved", "ÓŁ".encode("iso-8859-2")), "iso-8859-2")) == "ÓŁ"
    assert read_text(TextFile(text_file("saved", POLISH.encode("utf-8-sig")), "utf-8")) == POLISH
    with refused("the text is not utf-8", "saved, line 2"):
        read_text(TextFile(text_file("saved", POLISH.encode("iso-8859-2")), "utf-8"))


@pytest.mark.parametrize(
    ("saved", "line"),
    [
        (POLISH.encode("iso-8859-2"), 2),
        ("PÓŹNO\nżółć\n".encode("iso-8859-2"), 2),  # The bytes of ÓŹ are a character of UTF-8.
        ("ü\n".encode() + "ä\n".encode("latin-1"), 2),
        (POLISH.encode("utf-16"), 1),
        ("a\nb".encode("utf-16-le"), 1),
    ],
)
def test_no_encoding_is_guessed(saved, line):
    with refused("the text is not utf-8", f"saved, line {line}:", "TextFile('saved', encoding)"):
        read_text(text_file("saved", saved))


def test_a_text_file_keeps_its_encoding_against_the_option_of_a_class():
    assert with_encoding(TextFile("a", "latin2"), "koi8-r") == TextFile("a", "latin2")
    assert with_encoding("a", None) == "a"


def test_it_is_a_path_and_a_value():
    file = TextFile(Path("a/b"), "LATIN2")
    assert (path_of(file), Path(file), f"{file}") == ("a/b", Path("a/b"), "a/b")
    assert pickle.loads(pickle.dumps(file)) == TextFile("a/b", "iso-8859-2") != TextFile("a/b", "utf-8")


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (("a", "hex"), "the encoding 'hex' is unknown"),
        (("a", None), "the encoding None is unknown"),
        ((["a", "b"], "utf-8"), "the path of one file"),
    ],
)
def test_bad_arguments(arguments, fault):
    with refused(fault):
        TextFile(*arguments)


def test_a_segment_list_in_another_encoding():
    source = TextSource(Numbers("x", text_file("input", "1\n2")), tags=text_file("list", POLISH))
    segments = TextFile(text_file("wanted", "łódź".encode("iso-8859-2")), "iso-8859-2")
    assert list(dumped(source, segments=segments)[0]) == ["łódź"]


def test_another_encoding_is_another_dump():
    column, tags = Numbers("x", text_file("input", "1\n2")), text_file("list", POLISH.encode("iso-8859-2"))
    dump_hdf(TextSource(column, tags=TextFile(tags, "iso-8859-2")), "out")
    with refused("holds files from other inputs, options or code", "force=True"):
        dump_hdf(TextSource(column, tags=TextFile(tags, "iso-8859-1")), "out")


@needs_sisyphus
def test_in_a_job():
    found = evaluate(Path(__file__).parent / "graph_files/text_files.py")
    assert all(len(set(ids)) == 1 for ids in found["alike"])
    assert len({ids[0] for ids in found["alike"]}) == len(found["alike"])
    assert found["inputs"] == ["train.de", "vocab.de.txt"]
