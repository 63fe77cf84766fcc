import gzip
import json
import os
import pickle
import random

import pytest
import sentencepiece
from returnn.datasets.util.vocabulary import BytePairEncoding, SamplingBytePairEncoding

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import DataWarning, HDFReader, Subwords, TextSource, dump_hdf
from i6_hdf_recipes.sources.text.subwords import ReturnnVocabulary
from tests.graphs import needs_minireturnn, python
from tests.helpers import ROOT, TEXT, dumped, read, refused, text_file, values_of

BPE = {"bpe_file": TEXT / "bpe.codes", "vocab_file": TEXT / "bpe.vocab", "unknown_label": "<unk>"}
GERMAN = (TEXT / "train.de").read_text(encoding="utf-8").splitlines()


def subwords(text, options):
    return dumped(TextSource(Subwords("x", text_file("input", text), options)))


def train_sentencepiece():
    options = {"model_prefix": "spm", "vocab_size": 23, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=str(TEXT / "train.de"), **options)
    return sentencepiece.SentencePieceProcessor(model_file="spm.model")


@pytest.mark.parametrize(
    "saved", [gzip.compress, lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b" \r\n\r\n")]
)
def test_bpe_codes_as_people_save_them(saved):
    codes = text_file("saved", saved(BPE["bpe_file"].read_bytes()))
    sequences, report = subwords("\n".join(GERMAN), {**BPE, "bpe_file": codes})
    vocab = BytePairEncoding(str(BPE["vocab_file"]), str(BPE["bpe_file"]), unknown_label="<unk>")
    expected = list(map(vocab.get_seq, GERMAN))
    assert values_of(sequences, "x") == expected
    assert report["counts"]["stream 'x': unknown tokens"] == sum(ids.count(vocab.unknown_label_id) for ids in expected)
    with refused("is empty; learn the codes again", "saved"):
        subwords("a", {**BPE, "bpe_file": text_file("saved", saved(b""))})


def test_bpe_codes_with_other_white_space_than_ascii():
    """The pieces are those that subword-nmt gives with these codes."""
    codes = "#version: 0.2\n\xa0 0\n\xa00 0\n\xa000 0</w>\n\u3000 b</w>\nx \u2028</w>\n"
    pieces = ["1@@", "0@@", "\xa0000", "a@@", "\u3000b", "x\u2028", "y"]
    options = {"bpe_file": text_file("codes", codes), "vocab_file": text_file("table", "\n".join(pieces))}
    column = Subwords("x", text_file("input", "10\xa0000 a\u3000b x\u2028 y"), {**options, "unknown_label": None})
    with HDFReader(dump_hdf(TextSource(column), "out").files) as reader:
        assert reader["line-0"]["x"].tolist() == [0, 1, 2, 3, 4, 5, 6]
        assert list(reader.streams["x"].labels) == pieces


@pytest.mark.parametrize("text", ["the\nhe@@ llo", "the\n\u2581he llo"])
def test_text_that_is_split_already(text):
    train_sentencepiece()
    sampling = {"class": "SamplingBytePairEncoding", "vocab_file": BPE["vocab_file"], "breadth_prob": 0.1}
    for options in BPE, {"class": "SentencePieces", "model_file": "spm.model"}, {**sampling, "unknown_label": "<unk>"}:
        with refused("split into subwords already", "input, line 2", "pass the vocabulary file"):
            subwords(text, options)
    subwords("@@ -1 +1 @@ a@@b a\u2581b\nload \u2581\u2582 today", BPE)
    stock = BytePairEncoding(**{name: str(value) for name, value in BPE.items()})
    sequences, _ = subwords(text, {**BPE, "allow_subword_marks": True})
    assert values_of(sequences, "x") == [stock.get_seq(line) for line in text.split("\n")]


def test_a_word_that_is_unknown_only_by_its_accents():
    options = {"bpe_file": text_file("codes", "#version: 0.2\na b\n"), "vocab_file": text_file("table", "ü\nu@@\n")}
    with refused("with composed accents", "input, line 1"):
        subwords("u\u0308", {**options, "unknown_label": None})


@pytest.mark.parametrize("postfix", [None, [0, 1]])
def test_any_text_gets_the_ids_of_returnn_s_bpe(postfix, monkeypatch):
    monkeypatch.setattr("i6_hdf_recipes.sources.text.bpe._MAX_CACHED_WORDS", 100)
    monkeypatch.setattr("i6_hdf_recipes.sources.text.blocks._BLOCK_BYTES", 300)
    draw = random.Random(0)
    parts = [*(TEXT / "train.en").read_text().split(), *"theand$", "{", "}", *"        \xa0\u2028\x1c"]
    lines = ["".join(draw.choices(parts, k=draw.randrange(30))) for _ in range(500)]
    lines[100] += " $a { the house } the"
    options = {**BPE, "seq_postfix": postfix}
    vocab = BytePairEncoding(**{**options, "vocab_file": str(BPE["vocab_file"]), "bpe_file": str(BPE["bpe_file"])})
    assert values_of(subwords("\n".join(lines) + "\n", options)[0], "x") == list(map(vocab.get_seq, lines))


@pytest.mark.parametrize("header", ["", "#version: 0.1\n", "#version: 0.2\n"])
@pytest.mark.parametrize("seed", range(4))
def test_any_codes_give_the_ids_of_returnn_s_bpe(header, seed):
    """The merges are in no order, some come twice, and the vocabulary lacks some of their pieces."""
    draw = random.Random(seed)
    inner, final = ["a", "b"], ["a</w>", "b</w>"] if "0.2" in header else ["</w>"]
    merges = [] if "0.2" in header else [("a", "</w>")]
    for _ in range(40):
        merges.append((draw.choice(inner[:6]), draw.choice(inner[:6] + final[:4])))
        (final if merges[-1][1] in final else inner).append("".join(merges[-1]))
    draw.shuffle(merges)
    pieces = sorted({symbol + "@@" for symbol in inner} | {symbol.replace("</w>", "") or "b" for symbol in final})
    ids = {piece: number for number, piece in enumerate(["UNK", *draw.sample(pieces, len(pieces) - 3)])}
    codes = text_file("codes", header + "".join(f"{a} {b}\n" for a, b in merges))
    files = {"bpe_file": os.path.abspath(codes), "vocab_file": os.path.abspath(text_file("table", repr(ids)))}
    words = ["".join(draw.choices(["a", "b", "</w>"], [20, 10, 1], k=draw.randrange(1, 12))) for _ in range(500)]
    assert values_of(subwords("\n".join(words), files)[0], "x") == list(map(BytePairEncoding(**files).get_seq, words))


def test_a_pickled_copy_needs_no_file_and_keeps_its_options():
    model = train_sentencepiece()
    vocab = ReturnnVocabulary({"class": "SentencePieces", "model_file": "spm.model", "add_eos": True})
    os.remove("spm.model")
    assert pickle.loads(pickle.dumps(vocab)).get_seq(GERMAN[0]) == [*model.encode(GERMAN[0]), model.eos_id()]


def test_the_sampling_of_sentencepiece_gives_a_warning():
    model = train_sentencepiece()
    options = {"class": "SentencePieces", "model_file": "spm.model", "enable_sampling": True, "alpha": 0.1}
    with pytest.warns(DataWarning, match="spm.model: with enable_sampling, each run gives other subwords"):
        sequences, _ = subwords(GERMAN[0], options)
    assert model.decode(values_of(sequences, "x")) == GERMAN[:1]


def test_each_shard_samples_as_a_new_vocabulary_does():
    pieces = ["a@@", "aa@@", "aaa@@", "a", "aa", "aaa"]
    options = {"vocab_file": text_file("table", "\n".join(pieces)), "unknown_label": None, "breadth_prob": 0.5}
    line = " ".join(["aaaaa"] * 9)
    column = Subwords("x", text_file("input", f"{line}\n" * 4), {"class": "SamplingBytePairEncoding", **options})
    vocab = SamplingBytePairEncoding(**{**options, "vocab_file": os.path.abspath("table")})
    first, second = vocab.get_seq(line), vocab.get_seq(line)
    assert first != second
    assert values_of(dumped(TextSource(column), num_shards=2)[0], "x") == [first, second] * 2


@pytest.mark.parametrize(
    ("files", "options", "fault", "place"),
    [
        ({}, {"unknown_label": None}, "the token 'z' is not in the vocabulary", "input, line 2"),
        ({"vocab_file": "{'a': __import__('os').mkdir('evaluated')}"}, {}, "plain literals", "saved"),
        ({"vocab_file": "{'<unk>': 0, 'a': 2}"}, {}, "RETURNN cannot make the vocabulary", "saved"),
        ({"bpe_file": "a b\n\nc\n"}, {}, "expected two symbols", "saved, line 3"),
        ({"bpe_file": "#version: 0.3\na b\n"}, {}, "only versions 0.1 and 0.2", "saved"),
        ({"bpe_file": "t h 5012\nth e</w> 4000\n"}, {}, "cut the counts off, and add '#version: 0.2'", "saved, line 1"),
        ({"bpe_file": "t h\nth e</w>\n"}, {}, "add '#version: 0.2'", "saved"),
        ({}, {"colour": 1}, "RETURNN cannot make the vocabulary", "colour"),
        ({}, {"bpe_file": "nowhere"}, "does not exist", "nowhere"),
    ],
)
def test_mistakes(files, options, fault, place):
    with refused(fault, place):
        subwords("the\nz\n", {**BPE, **options, **{key: text_file("saved", text) for key, text in files.items()}})
    assert not os.path.exists("evaluated")


@pytest.mark.training  # MiniReturnn imports torch.
@needs_minireturnn
def test_the_vocabularies_of_minireturnn_in_worker_processes():
    model = train_sentencepiece()
    vocabs = {
        "bpe": {key: str(value) for key, value in BPE.items()},
        "spm": {"class": "SentencePieces", "model_file": "spm.model", "add_eos": True},
    }
    sources = []
    for name, vocab in vocabs.items():
        sources += ["--source", "Subwords", f"name={name}", f"path={TEXT}/train.de", f"vocab={json.dumps(vocab)}"]
    search_path = os.pathsep.join([str(find_minireturnn()), str(ROOT)])
    python("-m", "i6_hdf_recipes", "dump", "out", *sources, "--num-shards", 2, "--jobs", 2, PYTHONPATH=search_path)
    bpe = BytePairEncoding(**vocabs["bpe"])
    assert values_of(read("out"), "bpe") == list(map(bpe.get_seq, GERMAN))
    assert values_of(read("out"), "spm") == model.encode(GERMAN, add_eos=True)
