"""Dumps of a text with derived keys, beside the real LmDataset on that text."""

import gzip

import pytest
from returnn.datasets import init_dataset

from i6_hdf_recipes import Strings, Subwords, TextSource, Tokens, dump_hdf
from tests.datasets.speech import BPE, SAMPLED
from tests.datasets.test_fast_dataset import fast
from tests.helpers import assert_same, epoch_of, text_file

TEXT = "the house is small\n\nthe houses are large\nthat is\n\n\nhouses that are other houses\nis\n"
WORDS = {"</s>": 0, "<s>": 0, "UNK": 1, "the": 2, "house": 3, "houses": 4, "is": 5, "are": 6, "that": 7}
RANDOM = {"seq_ordering": "random", "partition_epoch": 2}


@pytest.fixture
def corpus():
    return [text_file("a.txt", TEXT), text_file("b.txt.gz", gzip.compress(TEXT.encode()))]


def dump(column):
    return dump_hdf(TextSource(column, skip_empty=True), column.name, num_shards=2, layout="flat").files


def assert_same_epochs(ours, stock, **order):
    ours, stock = init_dataset({**ours, **order}), init_dataset({**stock, **order})
    for epoch in (1, 2, 3):
        assert_same(epoch_of(ours, epoch), epoch_of(stock, epoch))
    assert ours.labels == stock.labels


def test_words(corpus):
    stock = {
        "class": "LmDataset",
        "corpus_file": corpus,
        "orth_symbols_map_file": text_file("map", "".join(f"{word} {number}\n" for word, number in WORDS.items())),
        "word_based": True,
        "seq_end_symbol": "</s>",
        "unknown_symbol": "UNK",
        "auto_replace_unknown_symbol": True,
        "add_delayed_seq_data": True,
        "delayed_seq_data_start_symbol": "<s>",
    }
    derive = {"delayed": {"from": "data", "delay": "<s>"}}
    stored = dump(Tokens("data", corpus, "map", unknown="UNK", end="</s>"))
    assert_same_epochs(fast(stored, derive=derive), stock, **RANDOM)

    # LmDataset sorts by the bytes of a line, as we do for strings. A vocabulary also knows an id's second name.
    strings = dump(Strings("text", corpus))
    labels = {"from": "text", "vocab": {"vocab_file": text_file("vocab", repr(WORDS)), "seq_postfix": [0]}}
    for start in ("<s>", "</s>"):
        derive = {"delayed": {"from": "data", "delay": start}, "data": labels}
        assert_same_epochs(fast(strings, streams=[], derive=derive), stock, seq_ordering="laplace:2")


def test_a_start_label_that_shares_the_id_of_the_end_label():
    vocab = text_file("map", "<bos> 0\n<eos> 0\na 1\n")
    files = dump(Tokens("data", text_file("text", "a\na\n"), vocab, end="<eos>"))
    (_, data), _ = epoch_of(fast(files, derive={"delayed": {"from": "data", "delay": "<bos>"}}))
    assert data["delayed"].tolist() == [0, 1]


def test_an_orth_vocab(corpus):
    vocab = {**BPE, "seq_postfix": [0]}
    stock = {"class": "LmDataset", "corpus_file": corpus, "orth_vocab": vocab}
    stored = fast(dump(Subwords("data", corpus, vocab)))
    derived = fast(dump(Strings("text", corpus)), streams=[], derive={"data": {"from": "text", "vocab": vocab}})
    # LmDataset itself has no delayed with an orth_vocab.
    delayed = {tag: {**data, "delayed": [1, *data["data"][:-1]]} for tag, data in epoch_of(stock)}
    for ours in (stored, derived):
        assert_same_epochs(ours, stock, **RANDOM)
        derive = {**ours.get("derive", {}), "delayed": {"from": "data", "delay": "the"}}
        assert_same(epoch_of({**ours, "derive": derive}), delayed)


def test_subwords_are_sampled_anew_in_each_epoch_and_delayed_as_sampled(corpus):
    derive = {"data": {"from": "text", "vocab": SAMPLED}, "delayed": {"from": "data", "delay": 0}}
    dataset = init_dataset(fast(dump(Strings("text", corpus)), derive=derive))
    draws = [[data for _, data in epoch_of(dataset, epoch)] for epoch in (1, 2, 1)]
    first, second, again = ([data["data"].tolist() for data in draw] for draw in draws)
    assert again == first != second
    for data in draws[0] + draws[1]:
        words = " ".join(dataset.labels["data"][label] for label in data["data"]).replace("@@ ", "")
        assert words == str(data["text"]).replace("other", "<unk>")
        assert data["delayed"].tolist() == [0, *data["data"][:-1]]
