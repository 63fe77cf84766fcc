import ast
from pathlib import Path

import pytest

from i6_hdf_recipes import ScalarStream, TextFile, dump_hdf
from tests.helpers import ListSource, dumped, read, refused, text_file, write


def numbered(*tags):
    return ListSource([ScalarStream("n", "int32")], {tag: {"n": number} for number, tag in enumerate(tags)})


def test_comments_and_repeats():
    sequences, report = dumped(numbered("a", "b", "c"), segments=text_file("list", "# dev set\nc\n a \n#b\nc\n"))
    assert list(sequences) == ["c", "a"]
    assert (report["excluded"], report["counts"]) == ({}, {"repeated tags in a segment list, taken once": 1})


@pytest.mark.parametrize("tags", [("#1", "a"), ("a ", "a", " a", "b\t", " "), ("it's", "a\\b", "ü", "\x7f")])
def test_odd_tags_survive_their_own_lists(tags):
    dump_hdf(numbered(*tags), "out", layout="flat")
    assert ast.literal_eval(Path("out/seq_lens.py").read_text(encoding="utf-8")) == dict.fromkeys(tags, 1)
    with open("out/segments", "a") as file:
        file.write("# a comment\n\n")
    assert list(dumped(numbered("other", *reversed(tags)), segments="out/segments")[0]) == list(tags)


def test_bare_segment_names():
    with refused("Full names are needed, such as 'corpus/rec/0002'", "list"):
        dumped(numbered("corpus/rec/0001", "corpus/rec/0002"), segments=text_file("list", "0002\n"))


def test_a_list_in_another_encoding(cli):
    source, path = numbered("łódź", "³ód¼"), text_file("list", "łódź\n".encode("iso-8859-2"))
    assert list(dumped(source, segments=TextFile(path, "iso-8859-2"))[0]) == ["łódź"]
    with refused("list, line 1", "TextFile"):
        dumped(source, segments=path)
    write("a.hdf", source.described, source.sequences)
    cli("convert", "out", "a.hdf", "--segments", path, "--segments-encoding", "latin2")
    cli("convert", "typed", "a.hdf", "--segments", "TextFile('list', encoding='latin2')")
    assert list(read("out")) == list(read("typed")) == ["łódź"]
