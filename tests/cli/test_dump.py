"""The command that runs any source."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import i6_hdf_recipes as hdf
from i6_hdf_recipes.cli import main
from i6_hdf_recipes.cli.values import parse_value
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


@pytest.mark.parametrize(
    ("texts", "annotation", "expected"),
    [
        (["007"], "str", "007"),
        (["None"], "str", "None"),
        (["None"], "int | None", None),
        (["[SILENCE]"], "str | None", "[SILENCE]"),
        (["1"], "int | str | None", 1),
        (["mix"], "int | str | None", "mix"),
        (["0.5"], "float | None", 0.5),
        (["false"], "bool | None", False),
        (["a"], "Sequence[str] | None", ["a"]),
        (["0", "2"], "int | Sequence[int]", [0, 2]),
        (['["a", "b"]'], "Paths", ["a", "b"]),
        (["{'a': 1}"], "Mapping[str, int] | None", {"a": 1}),
    ],
)
def test_the_annotation_decides_what_a_value_is(texts, annotation, expected):
    value = parse_value(texts, annotation, {})
    assert (value, type(value)) == (expected, type(expected))


def test_nothing_is_evaluated():
    with refused("use only literals"):
        parse_value(["HDFSource(open('made', 'w'))"], "BlockSource[Any]", {"HDFSource": hdf.HDFSource})
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["Arrays"], "there is no source 'Arrays'"),
        (["array", "a.npz"], "expected ARG=VALUE"),
        (["array", "path=a.npz"], "missing a required argument: 'name'"),
        (["array", "paht=a.npz"], "has no argument 'paht'"),
        (["array", "path=a.npz", "name=x", "y"], "argument name: it takes one value, not 2"),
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
