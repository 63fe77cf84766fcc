"""The command that runs any source."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import i6_hdf_recipes as hdf
from i6_hdf_recipes.cli import main
from i6_hdf_recipes.cli.values import parse_values
from tests.helpers import ALIGNMENTS, CART, CORPUS, assert_same, fed_corpus, read, refused, text_file, values_of, write

SOURCES = [name for name in hdf.__all__ if name.endswith("Source") and name != "Source"]


def test_sources_are_joined_by_tag(cli):
    caches = [CORPUS / f"features.cache.{number}" for number in (3, 1, 2)]
    alignment = ["--source", "RasrAlignmentSource", f"caches={ALIGNMENTS}", f"state-tying={CART}", "num_classes=99"]
    cli("dump", "out", *alignment, "--source", "rasr-feature", "caches=", *caches, "--num-shards", 2)
    assert_same(read("out"), fed_corpus())
    assert json.loads(Path("out/report.json").read_text())["streams"]["classes"]["num_classes"] == 99


def test_text_columns(cli):
    text_file("1", "b ł\n")
    text_file("v", "ł\nb\n".encode("latin2"))
    tokens = ["--source", "Tokens", "name=1", "path=1", "vocab=TextFile('v', 'latin2')"]
    cli("dump", "out", *tokens, "--source", "text", f"columns=Numbers('n', {text_file('n', '2.5')!r})")
    assert_same(read("out"), {"line-0": {"1": [1, 0], "n": 2.5}})


def test_a_source_and_a_function_as_arguments(cli, monkeypatch):
    write("a.hdf", [hdf.SparseStream("y", 4)], {"s": {"y": [1, 1, 2]}})
    text_file("my_steps.py", "def reverse(tag, data):\n    return {'y': data['y'][::-1]}\n")
    monkeypatch.syspath_prepend(".")
    cli("dump", "out", "--source", "transformed", "source=HDFSource('a.hdf')", "function=my_steps:reverse")
    assert values_of(read("out"), "y") == [[2, 1, 1]]


OWN_SOURCE = """
from i6_hdf_recipes import Source

class Squares(Source):
    def __init__(self, count, name="square"):
        self.count, self.name = count, name

    def tags(self):
        return {f"n{number}": number for number in range(self.count)}

    def read(self, tags):
        import helper_beside_it
        return ({self.name: helper_beside_it.square(number)} for number in tags.values())

class Half(Source):
    pass
"""


@pytest.mark.slow
def test_a_source_in_the_working_directory(cli, monkeypatch):
    text_file("own_source.py", OWN_SOURCE)
    text_file("helper_beside_it.py", "def square(x): return x * x")
    # Like the installed command, this has no working directory on its search path.
    code = "import sys; del sys.path[0]; from i6_hdf_recipes.cli import main; sys.exit(main())"
    words = ["dump", "out", "--source", "own_source:Squares", "count=3", "name=2", "--num-shards", "2", "--jobs", "2"]
    subprocess.run([sys.executable, "-c", code, *words], check=True)
    assert_same(read("out"), {"n0": {"2": 0}, "n1": {"2": 1}, "n2": {"2": 4}})

    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, fault in {
        "own_source.py:Squares": "missing a required argument: 'count'",
        "own_source:Half": "has the methods tags and read",
        "own_source:Cubes": "has no attribute 'Cubes'",
        "absent:Squares": "No module named 'absent'",
    }.items():
        assert fault in cli("dump", "other", "--source", name, status=1)


class Own(hdf.Source):
    def __init__(self, size, dataset=None, scale=1.0):
        pass


@pytest.mark.parametrize(
    ("cls", "name", "text", "expected"),
    [
        (hdf.ArraySource, "name", "7", "7"),
        (hdf.ArraySource, "num_classes", "None", None),
        (hdf.Tokens, "unknown", "[SILENCE]", "[SILENCE]"),
        (hdf.Tokens, "unknown", "{noise}", "{noise}"),
        (hdf.Tokens, "unknown", "0", "0"),
        (hdf.BlissAudioSource, "channel", "1", 1),
        (hdf.BlissAudioSource, "channel", "mix", "mix"),
        (hdf.CtmSource, "frame_shift", "0.5", 0.5),
        (hdf.ReturnnDatasetSource, "split", "no", False),
        (hdf.ReturnnDatasetSource, "dataset", "dict.txt", {"a": 1}),
        (hdf.Subwords, "vocab", "dict.txt", {"a": 1}),
        (hdf.Subwords, "vocab", "{'bpe_file': TextFile('c', 'latin2')}", {"bpe_file": hdf.TextFile("c", "latin2")}),
        (hdf.Tokens, "vocab", "dict.txt", "dict.txt"),
        (hdf.HDFSource, "files", '["a", "b"]', ["a", "b"]),
        (hdf.HDFSource, "rename_tags", "{'a': 'b'}", {"a": "b"}),
        (Own, "size", "40", 40),
        (Own, "size", "007", "007"),
        (Own, "size", "'40'", "40"),
        (Own, "size", "false", False),
        (Own, "dataset", "dict.txt", "dict.txt"),
        (Own, "scale", "1e-3", 0.001),
    ],
)
def test_what_a_value_is(cls, name, text, expected):
    text_file("dict.txt", "{'a': 1}")
    value = parse_values([text], cls, name)
    assert (value, type(value)) == (expected, type(expected))


def test_nothing_is_evaluated():
    with refused("use only literals"):
        parse_values(["HDFSource(open('made', 'w'))"], hdf.DurationSource, "source")
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["Arrays"], "there is no source 'Arrays'"),
        (["array", "a.npz"], "expected ARG=VALUE"),
        (["array", "path=a.npz"], "missing a required argument: 'name'"),
        (["array", "paht=a.npz"], "unexpected keyword argument 'paht'"),
        (["array", "path=a.npz", "name=x", "y"], "argument name: it takes one value, not 2"),
        (["array", "path=a.npz", "b.npz", "name=x"], "['a.npz', 'b.npz']"),
        (["array", "path=a.npz", "name=x", "num_classes=many"], "argument num_classes: cannot read 'many'"),
    ],
)
def test_mistakes(cli, words, fault):
    np.savez("a.npz", s=1)
    assert fault in cli("dump", "out", "--source", *words, status=1)


def help_of(capsys, *args):
    with pytest.raises(SystemExit) as caught:
        main(["dump", *args, "--help"])
    assert caught.value.code == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("name", SOURCES)
def test_the_help_explains_every_argument(capsys, name):
    assert f"\n  {name} " in help_of(capsys)
    lines = help_of(capsys, "--source", name).split("arguments:\n")[1].splitlines()
    explained = [line.split("=")[0].strip() for line, below in zip(lines, lines[1:]) if below[2] == " " != line[2]]
    assert explained == list(inspect.signature(getattr(hdf, name).__init__).parameters)[1:]
