import bz2
import gzip
import json
import os
import pickle
import random
from pathlib import Path

import pytest
import sentencepiece
from returnn.datasets.util.vocabulary import BytePairEncoding

from i6_hdf_recipes import FactoredTokens, HDFReader, Numbers, Subwords, TextSource, Tokens
from tests.helpers import TEXT, assert_same, dumped, read, refused, stock_epoch, text_file, values_of


def tokens(text, vocab="a\nb\nü\n", unknown=None, **options):
    column = Tokens("x", text_file("text", text), text_file("vocab", vocab), unknown=unknown)
    return values_of(dumped(TextSource(column, **options))[0], "x")


def test_parallel_text(cli):
    texts = [f"de={TEXT}/train.de", f"en={TEXT}/train.en"]
    vocabs = [f"de={TEXT}/vocab.de.txt", f"en={TEXT}/vocab.en.json"]
    cli(
        "dump-text", "out", "--text", *texts, "--vocab", *vocabs, "--scalar", f"w={TEXT}/weights.txt", "--num-shards", 2
    )
    rows = zip(
        [[1, 2, 3, 4], [5, 6, 7, 8], [], [1, 3, 4]], [[1, 2, 3, 4], [1, 5, 6, 7], [], [8, 3, 4]], [1, 0.5, 0, 2.25]
    )
    expected = {f"line-{n}": {"de": de, "en": en, "w": [w]} for n, (de, en, w) in enumerate(rows)}
    assert_same(stock_epoch("HDFDataset", ["out/data.hdf.0", "out/data.hdf.1"]), expected)
    assert json.loads(Path("out/report.json").read_text())["counts"]["stream 'en': empty lines"] == 1
    assert HDFReader("out/data.hdf.0").streams["de"].labels[6] == "Häuser"


def test_many_lines_in_any_order():
    draw = random.Random(0)
    lines = [[draw.randrange(500) for _ in range(draw.randrange(12))] for _ in range(70_000)]
    text_file("text", gzip.compress("".join(" ".join(f"w{n}" for n in line) + "\n" for line in lines).encode()))
    source = TextSource(Tokens("x", "text", text_file("vocab", "".join(f"w{n}\n" for n in range(500)))))
    assert values_of(dumped(source)[0], "x") == lines
    chosen = [69_999, 0, 1, 2, *draw.sample(range(3, 69_999), 50)]
    sequences, _ = dumped(source, segments=text_file("segments", "".join(f"line-{n}\n" for n in chosen)), num_shards=3)
    assert values_of(sequences, "x") == [lines[n] for n in chosen]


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


def test_tokens_that_share_a_long_beginning():
    vocab = ["?", *("a" * size for size in range(1, 40, 2))]
    expected = [(size + 1) // 2 if size % 2 else 0 for size in range(1, 40)]
    assert tokens(" ".join("a" * size for size in range(1, 40)), "\n".join(vocab), unknown="?") == [expected]


def test_a_long_separator_and_an_empty_factor():
    vocab = text_file("vocab", '["a", "b", ""]')
    column = FactoredTokens(["x", "y"], text_file("text", "a→→b b→→\n\n"), [vocab] * 2, separator="→→")
    assert [values_of(dumped(TextSource(column))[0], name) for name in "xy"] == [[[0, 1], []], [[1, 2], []]]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding(encoding):
    with refused("text, line", "encoding"):
        tokens("a\nü b\n".encode(encoding))
    assert tokens("a\nü b\n".encode(encoding), encoding=encoding) == [[0], [2, 1]]


@pytest.mark.parametrize(
    "vocab",
    [
        '{"{": 1, "ü": 0}',
        "# made by hand\n{u'ü': 0,\n '{': 1,  # a brace\n}",
        '["ü", "{"]',
        "ü\n{\n",
        '{"\\u00fc": 0, "{": 1, "}": 1}',
    ],
)
def test_forms_of_a_vocabulary(vocab):
    assert tokens("{ ü", vocab) == [[1, 0]]


@pytest.mark.parametrize(
    ("text", "vocab", "words"),
    [
        ("a\n\nb c a\n", "a\nb\n", ["text, line 3", "'c'", "unknown"]),
        ("a", "{'a': __import__('os').mkdir('evaluated')}", ["vocab", "plain literals"]),
        ("a", "a 17\nb 3\n", ["vocab, line 1", "more than one token"]),
        ("a", "a\nb\na\n", ["vocab", "'a'", "twice"]),
        ("a", '{"a": 0, "a": 1}', ["vocab", "twice"]),
        ("a", '{"a": 0, "b": 1', ["vocab", "neither JSON"]),
        ("a", '{"a": -1}', ["vocab", "-1"]),
        ("a", '{"a": 1000000000000}', ["vocab", "integers"]),
        ("a", "{}", ["vocab", "empty"]),
        (bz2.compress(b"a\n"), "a", ["text", "not with gzip"]),
        ("", "a", ["text", "empty"]),
        ("a\rb\r", "a", ["text", "CR but no LF"]),
        (gzip.compress(b"a\n" * 1000, mtime=0)[:-9], "a", ["text", "cut short"]),
    ],
)
def test_mistakes(text, vocab, words):
    with refused(*words):
        tokens(text, vocab)
    assert sorted(os.listdir()) == ["text", "vocab"]


def test_unknown_tokens_are_counted(cli):
    options = ["--text", f"x={text_file('text', 'a c d')}", "--vocab", text_file("vocab", "a\n<unk>")]
    assert "'UNK' is not in vocab" in cli("dump-text", "out", *options, "--unknown", "UNK", status=1)
    assert "unknown tokens: 2" in cli("dump-text", "out", *options, "--unknown", "<unk>")
    assert values_of(read("out"), "x") == [[0, 1, 1]]


def test_tags_from_a_file_and_unequal_line_counts():
    one, two = Numbers("one", text_file("one", "1\n")), Numbers("two", text_file("two", "1\n2\n"))
    assert list(dumped(TextSource(two, tags=text_file("tags", "c/b\nc/a\n")))[0]) == ["c/b", "c/a"]
    with refused("one has 1", "two has 2"):
        dumped(TextSource([one, two]), on_missing="exclude")
    with refused("one has 1", "tags has 2"):
        dumped(TextSource(one, tags="tags"))


def test_factors(cli):
    vocabs = [f"word={TEXT}/vocab.de.txt", f"pos={TEXT}/vocab.pos.txt"]
    cli("dump-text", "out", "--text", f"word,pos={TEXT}/train.factored.de", "--vocab", *vocabs)
    assert values_of(read("out"), "word") == [[1, 2, 3, 4], [5, 6, 7, 8], [], [1, 3, 4]]
    assert values_of(read("out"), "pos") == [[0, 1, 2, 3], [0, 1, 2, 3], [], [0, 2, 3]]
    with refused("text, line 2", "'a|a|a'", "3 factors"):
        dumped(
            TextSource(FactoredTokens(["x", "y"], text_file("text", "a|a\na|a|a a\n"), [text_file("vocab", "a")] * 2))
        )


def test_numbers(cli):
    files = {"s": f"{2**60 + 1}\n-2\n", "v": "1 2.5\n-3e2 4\n", "q": "1 2 3\n\n", "c": "2 0\n1.0\n"}
    flags = zip(
        ("--scalar", "--vector", "--sequence", "--sequence"), (f"{n}={text_file(n, t)}" for n, t in files.items())
    )
    cli("dump-text", "out", *(arg for pair in flags for arg in pair), "--dtype", "s=int64", "--num-classes", "c=3")
    assert [values_of(read("out"), name) for name in files] == [
        [2**60 + 1, -2], [[1, 2.5], [-300, 4]], [[[1], [2], [3]], []], [[2, 0], [1]]
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("1\n1,5\n", {}, ["line 2", "'1,5'"]),
        ("1\n\n", {}, ["line 2", "got 0"]),
        ("1 2\n3\n", {"kind": "vector"}, ["line 2", "expected 2"]),
        ("1\n3\n", {"num_classes": 3}, ["line-1", "label 3"]),
        ("1\n0.5\n", {"dtype": "int32"}, ["line-1", "0.5"]),
    ],
)
def test_bad_numbers(text, options, words):
    with refused("numbers", *words):
        dumped(TextSource(Numbers("x", text_file("numbers", text), **options)))


def test_bpe(cli):
    cli("dump-text", "out", "--text", f"x={TEXT}/train.en", "--vocab", TEXT / "bpe.vocab", "--bpe", TEXT / "bpe.codes")
    vocab = BytePairEncoding(str(TEXT / "bpe.vocab"), str(TEXT / "bpe.codes"), unknown_label=None)
    assert values_of(read("out"), "x") == [vocab.get_seq(line) for line in (TEXT / "train.en").read_text().splitlines()]
    options = {"bpe_file": TEXT / "bpe.codes", "vocab_file": TEXT / "bpe.vocab", "unknown_label": None}
    with refused("text, line 2", "'z'"):
        dumped(TextSource(Subwords("x", text_file("text", "the\nz\n"), options)))
    options["vocab_file"] = text_file("vocab", "{'a': __import__('os').mkdir('evaluated')}")
    with refused("vocab", "plain literals"):
        dumped(TextSource(Subwords("x", "text", options)))
    assert not os.path.exists("evaluated")


@pytest.mark.parametrize(
    "saved", [gzip.compress, lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b" \r\n\r\n")]
)
def test_bpe_codes_as_people_save_them(cli, saved):
    dump = ["dump-text", "out", "--text", f"x={TEXT}/train.de", "--vocab", TEXT / "bpe.vocab", "--unknown", "<unk>"]
    assert "none is empty" in cli(*dump, "--bpe", text_file("none", saved(b"")), status=1)
    assert "vocab.de.txt, line 1: expected two symbols" in cli(*dump, "--bpe", TEXT / "vocab.de.txt", status=1)
    output = cli(*dump, "--bpe", text_file("codes", saved((TEXT / "bpe.codes").read_bytes())))
    vocab = BytePairEncoding(str(TEXT / "bpe.vocab"), str(TEXT / "bpe.codes"), unknown_label="<unk>")
    expected = [vocab.get_seq(line) for line in (TEXT / "train.de").read_text(encoding="utf-8").splitlines()]
    assert values_of(read("out"), "x") == expected
    assert f"unknown tokens: {sum(line.count(vocab.unknown_label_id) for line in expected)}\n" in output


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickled_vocabulary_is_read_but_not_run(protocol):
    class Runs:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    def through(content):
        return dumped(TextSource(Tokens("x", text_file("text", "ü t1999 t0"), text_file("v.pkl", content))))[0]

    plain = pickle.dumps({"ü": 70_000, **{f"t{n}": n for n in range(2000)}}, protocol)
    assert values_of(through(plain), "x") == [[70_000, 1999, 0]]
    for content in (pickle.dumps({"a": Runs()}, protocol), pickle.dumps(["a"], protocol), plain[:-9]):
        with refused("v.pkl", "as JSON"):
            through(content)
    assert not os.path.exists("ran")


def test_a_large_integer_beside_one_written_as_a_float():
    column = Numbers("x", text_file("text", f"{2**53 + 1}\n2.0"), dtype="int64")
    assert values_of(dumped(TextSource(column))[0], "x") == [2**53 + 1, 2]


def test_sentencepiece(cli):
    sentencepiece.SentencePieceTrainer.train(
        input=str(TEXT / "train.de"), model_prefix="spm", vocab_size=23, minloglevel=2
    )
    cli("dump-text", "out", "--text", f"x={TEXT}/train.de", "--sentencepiece", "spm.model")
    lines = (TEXT / "train.de").read_text(encoding="utf-8").splitlines()
    assert values_of(read("out"), "x") == sentencepiece.SentencePieceProcessor(model_file="spm.model").encode(lines)
    assert json.loads(cli("info", "out", "--json"))["streams"]["x"]["dim"] == 23
