"""Lists of files, end labels, skipped lines and strings, beside RETURNN's LmDataset."""

import gzip

import pytest

from i6_hdf_recipes import HDFReader, Numbers, Strings, Subwords, TextFile, TextSource, Tokens, dump_hdf
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.support.files import text as text_files
from tests.helpers import SPEECH, TEXT, assert_same, dumped, epoch_of, read, refused, text_file, values_of

WORDS = "</s> 0\n<s> 0\n<UNK> 1\nthe 2\nhouse 3\nis 4\nklein 5\nfür 6\n"
BPE = {"bpe_file": str(TEXT / "bpe.codes"), "vocab_file": str(TEXT / "bpe.vocab"), "unknown_label": "<unk>"}


def corpus():
    """LmDataset keeps a line of spaces in a plain file, and skips it in a gzipped one."""
    text = "\nthe house is\n\n\n  für  the\tother \n \nis\r\n\r\nklein\xa0the\u3000\n\n"
    return [text_file("a.txt", text), text_file("b.txt.gz", gzip.compress(text.encode())), text_file("c.txt", "is\n")]


def word_based(files):
    symbols = {"seq_end_symbol": "</s>", "unknown_symbol": "<UNK>", "delayed_seq_data_start_symbol": "<s>"}
    options = {"word_based": True, "auto_replace_unknown_symbol": True, "add_delayed_seq_data": True, **symbols}
    return {"class": "LmDataset", "corpus_file": files, "orth_symbols_map_file": text_file("words", WORDS), **options}


@pytest.mark.parametrize("piece_bytes", [3, 2**18])
def test_words_as_lm_dataset_gives_them(piece_bytes, monkeypatch):
    monkeypatch.setattr(text_files, "_PIECE_BYTES", piece_bytes)
    expected = [(tag, {"data": data["data"]}) for tag, data in epoch_of(word_based(corpus()))]
    source = TextSource(Tokens("data", corpus(), "words", unknown="<UNK>", end="</s>"), skip_empty=True)
    sequences, report = dumped(source, num_shards=3)
    assert_same(sequences, expected)
    assert report["counts"]["empty lines, which were skipped"] == 10
    chosen = [expected[number] for number in (10, 7, 0, 6, 5)]
    assert_same(dumped(source, segments=text_file("list", "\n".join(tag for tag, _ in chosen)))[0], chosen)


def with_delayed(source, start):
    derive = {"delayed": {"from": "data", "delay": start}}
    return epoch_of({"class": FastHDFDataset, "files": dump_hdf(source, "lm", layout="flat").files, "derive": derive})


@pytest.mark.parametrize("words", [WORDS + "[NOISE] 7\n", "<s> 0\n</s> 1\n<UNK> 2\nis 3\n"])
def test_brackets_and_delayed_as_lm_dataset_gives_them(words):
    files = [*corpus(), text_file("d.txt", "(the) [noise] is {}\n( )\n[a b] is[NOISE]\n")]
    options = word_based(files)
    column = Tokens("data", files, text_file("words", words), unknown="<UNK>", end="</s>")
    assert_same(with_delayed(TextSource(column, skip_empty=True), "<s>"), epoch_of(options))


def test_brackets_that_the_vocabulary_knows():
    def ids(skip_empty=True, **options):
        column = Tokens("x", text_file("input", "a\n( a )"), text_file("table", "a\n(\n)"), **options)
        return values_of(dumped(TextSource(column, skip_empty=skip_empty))[0], "x")[1]

    with refused("'(' is in table, but LmDataset would change or drop it", "input, line 2", "clean_brackets=True"):
        ids()
    assert ids(clean_brackets=True) == ids(False, clean_brackets=True) == [0]
    assert ids(clean_brackets=False) == ids(False) == [1, 0, 2]


def test_a_bliss_corpus_in_place_of_a_text():
    with refused("is XML, not text", "corpus.xml", "BlissTextSource"):
        dumped(TextSource(Strings("text", SPEECH / "corpus.xml"), skip_empty=True))


@pytest.mark.parametrize("vocab", [{**BPE, "seq_postfix": [0]}, {"class": "Utf8ByteTargets"}])
def test_subwords_as_lm_dataset_gives_them(vocab):
    options = {"class": "LmDataset", "corpus_file": corpus(), "orth_vocab": vocab, "seq_end_symbol": None}
    expected = epoch_of(options)
    delayed = [(tag, {**data, "delayed": [0, *data["data"]][:-1]}) for tag, data in expected]
    assert_same(with_delayed(TextSource(Subwords("data", corpus(), vocab), skip_empty=True), 0), delayed)


def test_an_end_label_for_subwords():
    options = {"vocab_file": text_file("table", "a\nb\n</s>\n"), "unknown_label": None}
    sequences, report = dumped(TextSource(Subwords("x", text_file("input", "b a\n\na"), options, end="</s>")))
    assert values_of(sequences, "x") == [[1, 0, 2], [2], [0, 2]]
    assert report["counts"] == {"stream 'x': empty lines": 1}
    for column in Subwords("x", "input", options, end="<eos>"), Tokens("x", "input", "table", end="<eos>"):
        with refused("the end label '<eos>' is not in"):
            dumped(TextSource(column))


def test_strings():
    files = [text_file("a", "\ufeff für  dich \r\n\n\u2028x"), TextFile(text_file("b", b"\xb3"), "latin2")]
    result = dump_hdf(TextSource(Strings("text", files)), "out")
    assert [data["text"] for data in read(result.files).values()] == [" für  dich ", "", "\u2028x", "ł"]
    sequences, _ = dumped(TextSource(Strings("text", files), skip_empty=True))
    assert sequences == {"line-0": {"text": "für  dich"}, "line-1": {"text": "x"}, "line-2": {"text": "ł"}}


def test_a_message_names_the_file_and_the_line_that_an_editor_shows():
    files = [text_file("a", "a\n\n"), text_file("empty", ""), text_file("b", gzip.compress(b"\n\na\n\nx\n"))]
    with refused("b, line 5: the token 'x'"):
        dumped(TextSource(Tokens("x", files, text_file("table", "a")), skip_empty=True))


def numbers(name, *texts):
    return Numbers(name, [text_file(f"{name}{number}", text) for number, text in enumerate(texts)])


def test_parallel_columns_skip_the_same_lines():
    columns = [numbers("x", "1\n\n2\n", "3\n"), numbers("y", "4\n\n5\n6\n\n")]
    sequences, _ = dumped(TextSource(columns, skip_empty=True))
    assert (values_of(sequences, "x"), values_of(sequences, "y")) == ([1, 2, 3], [4, 5, 6])
    for tags in "a\nb\nc\n", "a\nskipped\nb\nc\n":
        assert list(dumped(TextSource(columns, tags=text_file("list", tags), skip_empty=True))[0]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("x", "y", "fault"),
    [
        (["1\n\n2\n"], ["1\n2\n\n"], "x0, line 3 follows an empty line that y0 does not have"),
        (["1\n2\n\n3\n"], ["1\n\n2\n3\n"], "x0, line 4 follows an empty line that y0 does not have"),
        (["1\n2\n\n"], ["1\n\n2\n"], "y0, line 3 follows an empty line that x0 does not have"),
        (["1\n2\n", "3\n"], ["1\n", "2\n3\n"], "the line counts differ: x0 has 2, y0 has 1"),
        (["1\n", "2\n"], ["1\n"], "the line counts differ: x0 and 1 more files has 2, y0 has 1"),
        (["\n\n"], ["\n\n"], "x0 is empty"),
        ([], ["1\n"], "got an empty list of files"),
    ],
)
def test_columns_whose_pairs_would_be_shifted(x, y, fault):
    with refused(fault):
        dumped(TextSource([numbers("x", *x), numbers("y", *y)], skip_empty=True))


def test_a_list_of_one_file_is_the_same_argument_as_that_file():
    assert Tokens("x", ["a"], "b").arguments() == {"name": "x", "path": "a", "vocab": "b"}


def test_the_class_of_the_end_label_is_named_as_in_lm_dataset():
    column = Tokens("data", text_file("input", "the"), text_file("words", WORDS), end="</s>")
    with HDFReader(dump_hdf(TextSource(column), "out", layout="flat").files) as reader:
        assert reader.streams["data"].labels[0] == "<s>"
