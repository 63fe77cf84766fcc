import os

import pytest
import sentencepiece

from i6_hdf_recipes import TextSource, Tokens
from i6_hdf_recipes.sources.text.vocabulary import read_vocabulary
from tests.helpers import TEXT, assert_same, dumped, refused, text_file, values_of


def vocabulary(content):
    return read_vocabulary(text_file("input", content))


@pytest.mark.parametrize(
    "content",
    [
        '{"{": 1, "ü": 0}',
        "# made by hand\n{u'ü': 0,\n '{': 1,  # a brace\n}",
        '["ü", "{"]',
        "ü\n{\n\n \n",
        '{"\\u00fc": 0, "{": 1}',
        "ü 0\n{ 1",
        "\n ü\t0 \r\n\r\n{   1\r\n",
    ],
)
def test_forms(content):
    assert vocabulary(content).ids == {"ü": 0, "{": 1}


def test_tokens_and_ids_of_which_some_are_shared():
    column = Tokens("x", text_file("text", "sun <eos> rain <bos>"), text_file("v", "<bos> 0\n<eos> 0\nrain 2\nsun 1\n"))
    assert values_of(dumped(TextSource(column))[0], "x") == [[1, 0, 2, 0]]
    assert read_vocabulary("v").labels() == ["<bos>", "sun", "rain"]


def test_as_many_as_half_of_the_tokens_may_add_no_id():
    assert vocabulary("<s> 0\n</s> 0\n<pad> 0\na 1\n").labels() == ["<s>", "a"]


def test_ids_from_1_and_the_space_as_a_token():
    assert vocabulary("".join(f"t{n} {n}\n" for n in range(1, 11))).labels() == ["", *(f"t{n}" for n in range(1, 11))]
    assert vocabulary("<blk> 0\n  1\n7 2\n").labels() == ["<blk>", " ", "7"]


@pytest.mark.parametrize(
    "counts",
    [
        [17, 3],
        [2, 1],
        [1, 2, 3],
        [2, 1, 1, 0],  # fairseq pads its list with words of count 0.
        [1, 0, 1, 1, 0],
        [0, 0, 5, 3],
        [0, 3, 2, 1, 1],  # a special token before a list of counts
        [1] * 20,
        [5],
        list(range(30, 0, -1)),
        [1, *range(1, 30)],
        [*range(1, 30), 100],
    ],
)
def test_counts_are_not_taken_for_ids(counts):
    with refused("may be counts, not ids", "input, line 1"):
        vocabulary("".join(f"t{number} {count}\n" for number, count in enumerate(counts)))


@pytest.mark.parametrize(
    ("content", "detail"),
    [
        ("<unk> 0\n<s> 0\na 2\nb 1\nc 3\nd 1\n", "input, line 6: 'd' has the same number as 'b'"),
        ("<unk> 0\na 1\n. 1\nc 2\nd 3\n", "input, line 3: '.' has the same number as 'a'"),
    ],
)
def test_a_number_that_two_ordinary_words_share_may_be_a_count(content, detail):
    with refused("may be counts, not ids", detail, "use a JSON dict"):
        vocabulary(content)


def test_special_tokens_may_share_an_id_with_a_word_and_any_tokens_in_a_dict():
    assert vocabulary("[SILENCE] 0\n<eps> 0\nsil 0\na 1\na 1\nb 2\n").labels() == ["[SILENCE]", "a", "b"]
    assert vocabulary('{"a": 0, "b": 1, "c": 1}').ids == {"a": 0, "b": 1, "c": 1}


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_the_pieces_of_sentencepiece(model_type):
    options = {"model_prefix": "spm", "model_type": model_type, "vocab_size": 23, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=str(TEXT / "train.de"), **options)
    model = sentencepiece.SentencePieceProcessor(model_file="spm.model")
    assert read_vocabulary("spm.vocab").labels() == [model.id_to_piece(number) for number in range(23)]


def test_scores_that_are_written_as_floats():
    assert vocabulary("<unk>\t0.0\n<s>\t0.0\na\t-0.0\nb\t-1.5\n").labels() == ["<unk>", "<s>", "a", "b"]
    assert vocabulary("<unk>\t0.0\na\t0.0\n").labels() == ["<unk>", "a"]


@pytest.mark.parametrize("labels", [" ab", "a b", "ab ", [" ", "<unk>", "word"], ["<unk>", "a", " "]])
@pytest.mark.parametrize("end", ["", "\n", "\r\n", "\n\n"])
def test_a_line_of_one_space_is_the_token_for_a_space(labels, end):
    assert vocabulary("\n".join(labels) + end).labels() == list(labels)


def test_a_vocabulary_that_columns_share():
    columns = [Tokens(name, text_file(name, name), text_file("input", "x\ny")) for name in "xy"]
    assert_same(dumped(TextSource(columns))[0], {"line-0": {"x": [0], "y": [1]}})


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("{'a': __import__('os').mkdir('evaluated')}", "plain literals"),
        ("{'a': 0, **{'b': 1}}", "unpacks another dict"),
        ("a\nb\nNEW YORK\n", "line 3: 'NEW YORK' is more than one token"),
        ("a 0\nb 1\nc\n", "line 3: 'c' is not a token and its id"),
        ("a 0\nb 1\nc -1\n", "line 3: 'c -1' is not a token and its id"),
        ("a\nb\na\n", "'a' is listed twice"),
        ("a 0\nb 1\na 2\n", "'a' is listed twice"),
        ('{"a": 0, "a": 1}', "'a' is listed twice"),
        ("{'a': 0, 'a': 1}", "'a' is listed twice"),
        ('{"a": 0, "b": 1', "neither JSON"),
        ('{"a": -1}', "has the id -1"),
        ('{"a": true}', "has the id True"),
        ('{"a": 99999999999999999999}', "ids without a token"),
        ('{"a": 0, "b": 33554431}', "'b' has the id 33554431, which leaves over 1048576 ids without a token"),
        ("a\n\nb\n", "line 2 is empty"),
        ("\na\n", "line 1 is empty"),
        ("a\n \t\nb\n", "line 2 is empty"),
        ("a\t0\n\nb\t-1.5\n", "line 2 is empty"),
        ("{ }", "is empty"),
        (" \n\n", "is empty"),
    ],
)
def test_mistakes(content, fault):
    with refused(fault, "input"):
        vocabulary(content)
    assert os.listdir() == ["input"]
