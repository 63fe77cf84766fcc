import bz2
import gzip
import os
import pickle
import random
from pathlib import Path

import pytest

from i6_hdf_recipes import DataWarning, FactoredTokens, Numbers, Subwords, TextFile, TextSource, Tokens
from i6_hdf_recipes.sources.index import Scan
from i6_hdf_recipes.sources.text import blocks
from i6_hdf_recipes.support.files import text as text_files
from tests.helpers import TEXT, dumped, refused, text_file, values_of

POLISH = "żółć\nÓŁ\n"  # In ISO 8859-2, the second word happens to be valid UTF-8.


def tokens(text, vocab="a\nb\nü\n", unknown=None, **options):
    column = Tokens("x", text_file("input", text), text_file("table", vocab), unknown=unknown)
    return values_of(dumped(TextSource(column, **options))[0], "x")


@pytest.mark.slow
def test_many_lines_in_any_order(monkeypatch):
    monkeypatch.setattr(blocks, "_LINES_AT_ONCE", 3000)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 20_000)
    monkeypatch.setattr(text_files, "_PIECE_BYTES", 5001)
    draw = random.Random(0)
    lines = [[draw.randrange(500) for _ in range(draw.randrange(12))] for _ in range(7000)]
    text_file("input", gzip.compress("".join(" ".join(f"ü{n}" for n in line) + "\n" for line in lines).encode()))
    source = TextSource(Tokens("x", "input", text_file("table", "".join(f"ü{n}\n" for n in range(500)))))
    sequences, _ = dumped(source)
    assert list(sequences) == [f"line-{n}" for n in range(7000)]
    assert values_of(sequences, "x") == lines
    chosen = [6999, 0, 1, 2, *draw.sample(range(3, 6999), 50)]
    sequences, _ = dumped(source, segments=text_file("list", "".join(f"line-{n}\n" for n in chosen)), num_shards=3)
    assert values_of(sequences, "x") == [lines[n] for n in chosen]


@pytest.mark.parametrize("count", [1, 10, 11])
def test_tags_where_the_numbers_get_longer(count):
    sequences, _ = dumped(TextSource(Numbers("x", text_file("input", "1\n" * count))))
    assert list(sequences) == [f"line-{n}" for n in range(count)]


def cluster_ids(name, tags):
    column = Numbers("x", text_file("input", "1 2\n3\n"), "sequence", num_classes=4)
    sequences, _ = dumped(TextSource(column, tags=text_file(name, tags)))
    return dict(zip(sequences, values_of(sequences, "x")))


@pytest.mark.parametrize("root", ["/data/train\n", "\n", ""])
def test_tags_from_a_manifest_of_fairseq(root):
    assert cluster_ids("a.tsv", f"{root}19/a.flac\t640\n19/b.flac\t320\n") == {"19/a": [1, 2], "19/b": [3]}
    with refused("the line counts differ", "input has 2, a.tsv has 1"):
        cluster_ids("a.tsv", f"{root}19/a.flac\t640\n")


def test_a_plain_list_of_tags_may_have_the_name_of_a_manifest():
    assert cluster_ids("a.tsv", "a.flac\nb.flac\t\n") == {"a.flac": [1, 2], "b.flac": [3]}


def test_a_tab_in_a_tag_gives_a_warning():
    with pytest.warns(DataWarning, match=r"list: the tag 'b\\t320' holds a tab.*ends in \.tsv"):
        assert cluster_ids("list", "a\nb\t320\n") == {"a": [1, 2], "b\t320": [3]}


def test_a_last_line_without_its_end_before_other_lines():
    source = TextSource(Numbers("x", text_file("input", "1\n2\n3")))
    assert values_of(dumped(source, segments=text_file("list", "line-2\nline-0"))[0], "x") == [3, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b\n\nü", [[0, 1], [], [2]]),
        ("\ufeff a\t b \r\n \r\nü\r\n", [[0, 1], [], [2]]),
        ("\n", [[]]),
        ("\ufeff\na", [[], [0]]),
        *((f"a{character}b a\nb\n", [[3, 0], [1]]) for character in "\r\v\f\x1c\x85\xa0\u2028"),
    ],
)
def test_only_lf_ends_a_line_and_only_spaces_and_tabs_a_token(text, expected):
    assert tokens(text, "a\nb\nü\n?\n", unknown="?") == expected


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_text_in_another_encoding(encoding):
    with refused("the text is not utf-8", "input, line", "TextFile('input', encoding)"):
        tokens("a\nü b\n".encode(encoding))
    assert tokens("a\nü b\n".encode(encoding), encoding=encoding) == [[0], [2, 1]]


def test_a_bad_byte_far_into_the_file_is_traced_to_its_line():
    with refused("the text is not utf-8", "input, line 200001:"):
        tokens(b"a\n" * 200_000 + b"\xff\n")


def test_the_source_encoding_serves_tags_and_vocabularies_that_are_not_utf_8():
    legacy, modern = text_file("legacy", POLISH.encode("iso-8859-2")), text_file("modern", POLISH)
    columns = [Tokens("x", legacy, legacy), Tokens("y", legacy, modern)]
    columns.append(Subwords("z", legacy, {"vocab_file": legacy, "unknown_label": None}))
    sequences, _ = dumped(TextSource(columns, tags=legacy, encoding="iso-8859-2"))
    assert list(sequences) == ["żółć", "ÓŁ"]
    assert [values_of(sequences, name) for name in "xyz"] == [[[0], [1]]] * 3


def test_each_file_in_an_encoding_of_its_own():
    legacy, modern = text_file("legacy", POLISH.encode("iso-8859-2")), text_file("modern", POLISH)
    columns = [
        Tokens("a", modern, legacy, encoding="iso-8859-2"),
        Tokens("b", TextFile(legacy, "latin2"), modern),
        FactoredTokens(["c"], modern, [legacy], encoding="iso-8859-2"),
        Subwords("d", modern, {"vocab_file": legacy, "unknown_label": None}, encoding="iso-8859-2"),
        Subwords("e", modern, {"vocab_file": TextFile(legacy, "latin2"), "unknown_label": None}),
    ]
    sequences, _ = dumped(TextSource(columns, tags=TextFile(legacy, "iso-8859-2")))
    assert list(sequences) == ["żółć", "ÓŁ"]
    assert [values_of(sequences, name) for name in "abcde"] == [[[0], [1]]] * 5


def test_every_file_is_declared_and_a_shard_reads_no_vocabulary():
    names = ["bpe.codes", "bpe.vocab", "vocab.de.txt", "vocab.pos.txt"]
    codes, subwords, words, classes = (text_file(name, (TEXT / name).read_bytes()) for name in names)
    columns = [
        Subwords("x", text_file("first", "the\n"), {"bpe_file": codes, "vocab_file": subwords, "unknown_label": None}),
        FactoredTokens(["y", "z"], text_file("second", "das|DET\n"), [words, classes]),
    ]
    os.mkdir("work")
    source, scan = TextSource(columns, tags=text_file("list", "t\n")), Scan("work")
    index = source.index(scan)
    assert sorted(Path(path).name for path in scan.inputs) == sorted([*names, "first", "second", "list"])
    (before,) = source.blocks(index)
    for name in names:
        os.remove(name)
    (after,) = source.blocks(pickle.loads(pickle.dumps(index)))
    assert [after.data[name].values.tolist() for name in "xyz"] == [before.data["x"].values.tolist(), [1], [0]]


@pytest.mark.parametrize(
    ("text", "fault", "place"),
    [
        ("a\n\nb c a\n", "the token 'c' is not in table", "input, line 3"),
        ("u\u0308", "with composed accents", "input, line 1"),
        (bz2.compress(b"a\n"), "not with gzip", "input"),
        ("", "is empty", "input"),
        ("a\rb\r", "CR but no LF", "input"),
        (gzip.compress(b"a\n" * 1000, mtime=0)[:-9], "cut short", "input"),
    ],
)
def test_mistakes(text, fault, place):
    with refused(fault, place):
        tokens(text)
    assert sorted(os.listdir()) == ["input", "table"]


def test_tags_from_a_file_and_unequal_line_counts():
    one, two = Numbers("one", text_file("one", "1\n")), Numbers("two", text_file("two", "1\n2\n"))
    assert list(dumped(TextSource(two, tags=text_file("list", "c/b\nc/a\n")))[0]) == ["c/b", "c/a"]
    with refused("the line counts differ", "one has 1", "two has 2"):
        dumped(TextSource([one, two]), on_missing="exclude")
    with refused("the line counts differ", "one has 1", "list has 2"):
        dumped(TextSource(one, tags="list"))


def test_files_with_a_bom_that_were_joined():
    source = TextSource(
        Tokens("x", text_file("text", "\ufeffa\n\ufeffa\n" * 2), text_file("vocab", "?\na"), unknown="?")
    )
    assert values_of(dumped(source, num_shards=2)[0], "x") == [[1]] * 4
