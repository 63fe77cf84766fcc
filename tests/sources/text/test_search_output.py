import gzip
import json
import math
import os
import pprint
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from returnn.datasets.util.vocabulary import BytePairEncoding
from returnn.util.basic import better_repr

from i6_hdf_recipes import SearchOutputSource, TextFile, dump_hdf
from i6_hdf_recipes.sources.index import Scan
from i6_hdf_recipes.sources.text import blocks, text_dict
from i6_hdf_recipes.support.files import text as text_files
from tests.helpers import TEXT, dumped, read, refused, text_file, tracing_memory, values_of

BPE = {"bpe_file": TEXT / "bpe.codes", "vocab_file": TEXT / "bpe.vocab", "unknown_label": "<unk>"}
PLAIN = {"c/2": "b ü it's", "c/ü": "", "c/1": '"a" \\ 🙂 ' + "a b " * 40}
PLAIN_IDS = {"c/2": [1, 2, 3], "c/ü": [], "c/1": [4, 5, 6] + [0, 1] * 40}
N_BEST = {"c/1": [(-2.5, "a"), (-0.25, "b ü"), (-math.inf, "a a")], "c/2": [(math.nan, "a"), (-3e-5, "it's")]}
ROUNDED = "values of 'score' rounded to float32"


def dump(content, **options):
    vocab = text_file("tokens", 'a\nb\nü\nit\'s\n"a"\n\\\n🙂\n?\n')
    return dumped(SearchOutputSource(text_file("input", content), vocab, **options))


def labels_by_tag(sequences):
    return dict(zip(sequences, values_of(sequences, "labels")))


def as_returnn_writes(results):
    return "{\n" + "".join(f"{tag!r}: {better_repr(result)},\n" for tag, result in results.items()) + "}\n"


WRITERS = {
    "RETURNN": as_returnn_writes,
    "repr": repr,
    "ascii": ascii,
    "pprint": pprint.pformat,
    "JSON": json.dumps,
    "JSON with escaped slashes": lambda results: json.dumps(results, indent=1).replace("/", "\\/"),
    "gzip": lambda results: gzip.compress(as_returnn_writes(results).encode()),
    "BOM and CRLF": lambda results: as_returnn_writes(results).replace("\n", "\r\n").encode("utf-8-sig"),
    "comments": lambda results: "# }\n" + as_returnn_writes(results).replace(",\n", ",  # 'x': 'a'\n") + "# end",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_plain_texts(writer):
    sequences, report = dump(WRITERS[writer](PLAIN))
    assert labels_by_tag(sequences) == PLAIN_IDS
    assert list(sequences["c/1"]) == ["labels"]
    assert report["counts"] == {"stream 'labels': empty hypotheses": 1}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_highest_score_wins_and_nan_never(writer):
    sequences, report = dump(WRITERS[writer](N_BEST))
    assert labels_by_tag(sequences) == {"c/1": [1, 2], "c/2": [3]}
    assert values_of(sequences, "score") == [-0.25, np.float32(-3e-5)]
    assert report["counts"] == {"hypotheses that were skipped since their score is NaN": 1, ROUNDED: 1}


def test_what_numpy_2_and_python_2_write():
    sequences, _ = dump(
        "{np.str_('x'): [(np.float32(nan), 'a'), (np.float32(-1.5), np.str_('b'))], u'y': [(1, u'\\xfc')]}"
    )
    assert labels_by_tag(sequences) == {"x": [1], "y": [2]}
    assert values_of(sequences, "score") == [-1.5, 1]


def test_an_entry_without_a_usable_hypothesis_is_excluded():
    sequences, report = dump("{'x': [], 'y': [(-inf, 'b')], 'z': [(nan, 'a')]}")
    assert (labels_by_tag(sequences), values_of(sequences, "score")) == ({"y": [1]}, [-math.inf])
    assert report["num_excluded"] == 2


def test_line_breaks_in_a_text_part_its_tokens():
    assert labels_by_tag(dump(repr({"x": "a\nb\r", "y": "b\ta"}))[0]) == {"x": [0, 1], "y": [1, 0]}


def test_output_layers():
    layers = as_returnn_writes({"x": {"decision": "a", "output": [(-1.0, "b")]}})
    assert labels_by_tag(dump(layers, output_layer="decision")[0]) == {"x": [0]}
    assert labels_by_tag(dump(layers, output_layer="output")[0]) == {"x": [1]}
    assert labels_by_tag(dump("{'x': {'only': 'b'}}")[0]) == {"x": [1]}
    with refused("set the option output_layer", "['decision', 'output']", "input"):
        dump(layers)
    with refused("no output layers", "'x'"):
        dump("{'x': 'a'}", output_layer="output")


@pytest.mark.parametrize(
    "other",
    [
        "[1, 2, 3]",
        "-1.5",
        repr(np.arange(2000, dtype="f4").reshape(2, -1)),
        "[(-1.0, array([1, 2], dtype=int32))]",
        "{'decision': ['}', \"],'\", b'\\'#']}  # )\n",
        "__import__('os').mkdir('evaluated')",
    ],
    ids=range(6),
)
def test_a_layer_that_is_not_chosen_may_hold_anything(other):
    layers = f"{{'x': {{'ids': {other}, 'decision': 'a'}}, 'y': {{'decision': 'b', 'ids': {other}}}}}"
    assert labels_by_tag(dump(layers, output_layer="decision")[0]) == {"x": [0], "y": [1]}
    assert not os.path.exists("evaluated")
    with refused("set the option output_layer", "input", "'x'"):
        dump(layers)


@pytest.mark.parametrize(
    ("layers", "fault"),
    [
        ("{'ids': [1, 2), 'decision': 'a'}}", "expected the closing ']'"),
        ("{'ids': ['a], 'decision': 'a'}}", "expected the closing ']'"),
        ("{'decision': 'a', 'ids': [1, ", "cut short"),
        ("{'decision': 'a', 'ids': 1", "cut short"),
        ("{'decision': [1, 2]}}", "to a layer that holds text"),
    ],
)
def test_mistakes_in_layers(layers, fault):
    with refused(fault, "input", "'x'"):
        dump("{'x': " + layers, output_layer="decision")


def test_a_score_beyond_float32_is_clipped_and_counted():
    scores = ["-1.7976931348623157e+308", "1e60", "-3.4028235e+38", "-inf"]
    sequences, report = dump("{" + "".join(f"'{n}': [({score}, 'a')]," for n, score in enumerate(scores)) + "}")
    largest = (2 - 2**-23) * 2**127
    assert values_of(sequences, "score") == [-largest, largest, -largest, -math.inf]
    assert report["counts"] == {"stream 'score': scores clipped to the range of float32": 2, ROUNDED: 1}


def test_names_and_unknown_tokens():
    sequences, report = dump("{'x': [(0, 'c a d')]}", name="y", score_name=None, unknown="?", dtype="uint8")
    assert list(sequences["x"]) == ["y"]
    assert (sequences["x"]["y"].tolist(), sequences["x"]["y"].dtype) == ([7, 0, 7], "uint8")
    assert report["counts"] == {"stream 'y': unknown tokens": 2}
    assert SearchOutputSource("input", "tokens", score_name=None).stream_names() == ["labels"]
    assert SearchOutputSource("input", "tokens").stream_names() is None


def test_encodings():
    vocab = text_file("tokens", "a\nłódź\n".encode("iso-8859-2"))
    for path in text_file("x", "{'t': 'łódź'}"), TextFile(text_file("y", "{'t': 'łódź'}".encode("cp1250")), "cp1250"):
        assert labels_by_tag(dumped(SearchOutputSource(path, vocab, encoding="latin2"))[0]) == {"t": [1]}


def test_a_returnn_vocabulary():
    texts = dict(enumerate((TEXT / "train.en").read_text().splitlines()))
    path = text_file("input", repr({f"c/{number}": text for number, text in texts.items()}))
    vocab = BytePairEncoding(str(BPE["vocab_file"]), str(BPE["bpe_file"]), unknown_label="<unk>")
    assert values_of(dumped(SearchOutputSource(path, BPE))[0], "labels") == list(map(vocab.get_seq, texts.values()))
    with refused("split into subwords already", "input, sequence 'x'", "pass the vocabulary file"):
        dumped(SearchOutputSource(text_file("input", "{'x': 'th@@ e'}"), BPE))
    with refused("its option unknown_label"):
        SearchOutputSource(path, BPE, unknown="<unk>")


def test_a_file_of_many_buffers_in_any_order(monkeypatch):
    monkeypatch.setattr(text_dict, "MAX_TEXT_LENGTH", 100)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 50)
    monkeypatch.setattr(text_files, "_PIECE_BYTES", 7)
    results = {f"c/{n}": [(-1.0, "b " * 30), (n / 4, "a " * (n % 7) + "ü")] for n in range(200)}
    source = SearchOutputSource(text_file("input", as_returnn_writes(results)), text_file("tokens", "a\nb\nü\n"))
    chosen = [199, *range(0, 199, 3)]
    sequences, _ = dumped(source, segments=text_file("list", "".join(f"c/{n}\n" for n in chosen)), num_shards=2)
    assert values_of(sequences, "labels") == [[0] * (n % 7) + [2] for n in chosen]
    assert values_of(sequences, "score") == [n / 4 for n in chosen]
    with refused("expected a quoted text", "line 802,"):
        dump(as_returnn_writes({**results, "last": None}))


@pytest.mark.parametrize(
    ("content", "fault", "detail"),
    [
        ("{'x': __import__('os').mkdir('evaluated')}", "only plain literals", "line 1"),
        ("{\n'x': [(__import__('os').mkdir('evaluated'), 'a')]}", "expected a pair of score and quoted text", "line 2"),
        ("{'x': f'{open(\"evaluated\", \"w\")}'}", "expected a quoted text", "'x'"),
        ("{'x': array([1, 2], dtype=int32)}", "expected a quoted text", "array([1, 2]"),
        ("{'x': 'a'\n'y': 'b'}", "expected a comma", "line 2"),
        ("{'x': [(0, 'a') (1, 'b')]}", "expected a pair", "'x'"),
        ("a b\nb a\n", "expected a dict from tag to text", "'a b'"),
        ("", "expected a dict from tag to text", "line 1"),
        ("{}", "lists no sequences", ""),
        ("{'x': 'a'}\n{'y': 'b'}", "expected the end of the file", "line 2"),
        ("{'x': 'a', 'x': 'b'}", "occurs twice", "'x'"),
        ("{'x': 'a', 'y': [(0, 'b')]}", "mixes plain texts with n-best lists", "'y'"),
        ("{'x': [(0, 'b')], 'y': 'a'}", "mixes plain texts with n-best lists", "'y'"),
        ("{'x': 'a', 'y': 'b c'}", "the token 'c' is not in tokens", "'y'"),
        ("{'x': 'a\\0'}", "holds a NUL", "'x'"),
        ("{'x': '\\ud800'}", "half a surrogate pair", "'x'"),
        ("{'x': '\\xz'}", "bad escape", "'x'"),
        ("{'': 'a'}", "cannot be stored", ""),
        ("{\n'x': 'ü'}".encode("latin-1"), "the text is not utf-8", "line 2"),
        pytest.param("{'x': '" + "a " * 2**19 + "'}", "more than 1048576 characters", "'x'", id="long"),
        pytest.param("{'x': '" + "a " * 2**21 + "'}", "more than 1048576 characters", "'x'", id="longer"),
    ],
)
def test_mistakes(content, fault, detail):
    with refused(fault, "input", detail):
        dump(content)
    assert sorted(os.listdir()) == ["input", "tokens"]


def test_a_file_that_ends_anywhere():
    whole = as_returnn_writes(N_BEST).rstrip()
    for size in range(1, len(whole)):
        with refused("cut short", "input"):
            list(text_dict.TextDictReader(text_file("input", whole[:size])).entries(None))


@pytest.mark.slow
def test_an_entry_takes_under_a_kilobyte_of_memory_even_if_its_text_is_longer(monkeypatch):
    monkeypatch.setattr(text_dict, "MAX_TEXT_LENGTH", 2**14)  # Else the buffers of a fixed size would make the peak.
    monkeypatch.setattr(text_files, "_PIECE_BYTES", 2**14)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 2**14)
    count = 5000
    n_best = repr([(-1.5, "a b " * 10), (-2.5, "b a " * 300)])
    path = text_file("input", "{\n" + "".join(f"'c/{number}': {n_best},\n" for number in range(count)) + "}\n")
    with tracing_memory():
        result = dump_hdf(SearchOutputSource(path, text_file("tokens", "a\nb\n")), "out", layout="flat")
        peak = tracemalloc.get_traced_memory()[1]
    assert result.report["num_sequences"] == count
    assert peak < 1000 * count


def test_both_files_are_declared():
    scan = Scan(".")
    SearchOutputSource(text_file("input", "{'x': 'a'}"), text_file("tokens", "a")).index(scan)
    assert sorted(Path(path).name for path in scan.inputs) == ["input", "tokens"]


def test_the_command(cli):
    files = f"path={text_file('input', as_returnn_writes(N_BEST))}", "vocab=" + text_file("tokens", "it's\nb\nü\n")
    cli("dump", "out", "--source", "SearchOutputSource", *files)
    assert labels_by_tag(read("out")) == {"c/1": [1, 2], "c/2": [0]}
