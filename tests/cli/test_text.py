import json
from pathlib import Path

import pytest
import sentencepiece
from returnn.datasets.util.vocabulary import BytePairEncoding

from i6_hdf_recipes import HDFReader
from tests.helpers import TEXT, assert_same, read, stock_epoch, text_file, values_of


def test_parallel_text(cli):
    texts = ["--text", f"de={TEXT}/train.de", f"en={TEXT}/train.en", "--scalar", f"w={TEXT}/weights.txt"]
    vocabs = ["--vocab", f"de={TEXT}/vocab.de.txt", f"en={TEXT}/vocab.en.json"]
    cli("dump-text", "out", *texts, *vocabs, "--num-shards", 2)
    expected = {
        "line-0": {"de": [1, 2, 3, 4], "en": [1, 2, 3, 4], "w": [1]},
        "line-1": {"de": [5, 6, 7, 8], "en": [1, 5, 6, 7], "w": [0.5]},
        "line-2": {"de": [], "en": [], "w": [0]},
        "line-3": {"de": [1, 3, 4], "en": [8, 3, 4], "w": [2.25]},
    }
    assert_same(stock_epoch("HDFDataset", ["out/data.hdf.0", "out/data.hdf.1"]), expected)
    assert json.loads(Path("out/report.json").read_text())["counts"]["stream 'en': empty lines"] == 1
    assert HDFReader("out/data.hdf.0").streams["de"].labels[6] == "Häuser"


def test_unknown_tokens_are_counted(cli):
    options = ["--text", f"x={text_file('input', 'a c d')}", "--vocab", text_file("table", "a\n<unk>")]
    assert "'UNK' is not in table" in cli("dump-text", "out", *options, "--unknown", "UNK", status=1)
    assert "unknown tokens: 2" in cli("dump-text", "out", *options, "--unknown", "<unk>")
    assert values_of(read("out"), "x") == [[0, 1, 1]]


def test_factors(cli):
    vocabs = [f"word={TEXT}/vocab.de.txt", f"pos={TEXT}/vocab.pos.txt"]
    cli("dump-text", "out", "--text", f"word,pos={TEXT}/train.factored.de", "--vocab", *vocabs)
    assert values_of(read("out"), "word") == [[1, 2, 3, 4], [5, 6, 7, 8], [], [1, 3, 4]]
    assert values_of(read("out"), "pos") == [[0, 1, 2, 3], [0, 1, 2, 3], [], [0, 2, 3]]


def test_numbers(cli):
    flags = ["--scalar", "s=" + text_file("s", f"{2**60 + 1}\n-2\n"), "--dtype", "s=int64"]
    flags += ["--vector", "v=" + text_file("v", "1 2.5\n-3e2 4\n")]
    flags += ["--sequence", "q=" + text_file("q", "1 2 3\n\n"), "c=" + text_file("c", "2 0\n1.0\n")]
    cli("dump-text", "out", *flags, "--num-classes", "c=3")
    assert values_of(read("out"), "s") == [2**60 + 1, -2]
    assert values_of(read("out"), "v") == [[1, 2.5], [-300, 4]]
    assert values_of(read("out"), "q") == [[[1], [2], [3]], []]
    assert values_of(read("out"), "c") == [[2, 0], [1]]


def test_bpe(cli):
    cli("dump-text", "out", "--text", f"x={TEXT}/train.en", "--vocab", TEXT / "bpe.vocab", "--bpe", TEXT / "bpe.codes")
    vocab = BytePairEncoding(str(TEXT / "bpe.vocab"), str(TEXT / "bpe.codes"), unknown_label=None)
    assert values_of(read("out"), "x") == [vocab.get_seq(line) for line in (TEXT / "train.en").read_text().splitlines()]


def test_sentencepiece(cli):
    options = {"model_prefix": "spm", "vocab_size": 23, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=str(TEXT / "train.de"), **options)
    cli("dump-text", "out", "--text", f"x={TEXT}/train.de", "--sentencepiece", "spm.model")
    lines = (TEXT / "train.de").read_text(encoding="utf-8").splitlines()
    assert values_of(read("out"), "x") == sentencepiece.SentencePieceProcessor(model_file="spm.model").encode(lines)
    assert json.loads(cli("info", "out", "--json"))["streams"]["x"]["dim"] == 23


def test_an_encoding_for_each_file(cli):
    flags = ["--text", "x=" + text_file("input", "łódź".encode("utf-16")), "--encoding", "utf-16"]
    flags += ["--vocab", text_file("table", "a\nłódź".encode("iso-8859-2")), "--vocab-encoding", "iso-8859-2"]
    flags += ["--tags", text_file("list", "тег".encode("koi8-r")), "--tags-encoding", "koi8-r"]
    cli("dump-text", "out", *flags)
    assert_same(read("out"), {"тег": {"x": [1]}})


def test_each_file_as_the_message_spells_its_encoding(cli):
    text_file("input", "łódź".encode("cp1250")), text_file("table", "a\nłódź".encode("iso-8859-2"))
    text_file("list", "тег".encode("koi8-r"))
    flags = ["--text", "x=TextFile('input', 'cp1250')", "--vocab", "TextFile('table', encoding='latin2')"]
    cli("dump-text", "out", *flags, "--tags", "TextFile('list', 'koi8-r')")
    assert_same(read("out"), {"тег": {"x": [1]}})


def test_the_text_of_a_language_model(cli):
    text_file("one", "a b\n\n"), text_file("two", "b\n"), text_file("table", "</s>\na\nb\n")
    flags = ["--text", "x=one", "x=two", "--string", "y=one", "y=two", "--vocab", "table", "--end", "</s>"]
    cli("dump-text", "out", *flags, "--skip-empty")
    found = {tag: (data["x"].tolist(), data["y"]) for tag, data in read("out").items()}
    assert found == {"line-0": ([1, 2, 0], "a b"), "line-1": ([2, 0], "b")}


@pytest.mark.parametrize(("flag", "ids"), [("--clean-brackets", [0]), ("--keep-brackets", [1])])
def test_brackets(cli, flag, ids):
    flags = ["--text", "x=" + text_file("input", "(a)"), "--vocab", text_file("table", "a\n(a)"), "--skip-empty"]
    assert "(on the command line: --clean-brackets)" in cli("dump-text", "out", *flags, status=1)
    cli("dump-text", "out", *flags, flag)
    assert values_of(read("out"), "x") == [ids]


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ([], "there is nothing to dump"),
        (["--text", "x=input"], "stream 'x' has no vocabulary"),
        (["--text", "x,y=input", "--vocab", "table", "--bpe", "y=codes"], "take one dtype and no subwords"),
        (["--text", "x,y=input", "--vocab", "table", "--dtype", "y=uint8"], "take one dtype and no subwords"),
    ],
)
def test_mistakes(cli, flags, fault):
    assert fault in cli("dump-text", "out", *flags, status=1)
