"""Text files as people save them give the result of clean ones."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

from i6_hdf_recipes import BlissPhonemeSource, Numbers, RasrAlignmentSource, RasrFeatureSource, TextSource, Tokens
from i6_hdf_recipes.support.files import read_lines, read_text, text_pieces
from tests.helpers import RASR, ROOT, assert_same, dumped, refused, text_file

WAYS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n \n")).encode(),
    "stray spaces": lambda text: (" " + text.replace("\n", " \t\n  ")).encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
MODELS, CACHE = RASR / "models", RASR / "alignments/non_ascii_phonemes.cache"
CORPUS = '<corpus name="c"><recording name="r"><segment><orth>word1 word3</orth></segment></recording></corpus>'
FILES = {
    "segments": (
        "c/ü\nc/a\n",
        lambda f: dumped(
            TextSource(Numbers("x", text_file("x", "1\n2\n3")), tags=text_file("t", "c/a\nb\nc/ü")), segments=f
        ),
    ),
    "token list": ("ü\nb\n", lambda f: dumped(TextSource(Tokens("x", text_file("x", "b ü"), f)))),
    "dict": ("{\n'ü': 1,\n'b': 0,\n}\n", lambda f: dumped(TextSource(Tokens("x", text_file("x", "b ü"), f)))),
    "tying": (
        MODELS / "non_ascii.state-tying.utf8",
        lambda f: dumped(RasrAlignmentSource(CACHE, f, MODELS / "non_ascii.allophones")),
    ),
    "allophones": (
        RASR / "corpus/allophones",
        lambda f: dumped(
            RasrAlignmentSource(RASR / "alignments/viterbi.cache", RASR / "corpus/state-tying.cart-like", f)
        ),
    ),
    "bundle": (
        "".join(f"{RASR}/corpus/features.cache.{n}\n" for n in (1, 2)),
        lambda f: dumped(RasrFeatureSource(text_file("saved.bundle", Path(f).read_bytes()))),
    ),
    "lexicon": (MODELS / "non_ascii.lexicon.xml", lambda f: dumped(BlissPhonemeSource(text_file("corpus", CORPUS), f))),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
def test_every_way_to_save_it(kind):
    content, use = FILES[kind]
    text = content if isinstance(content, str) else content.read_text(encoding="utf-8")
    clean, clean_report = use(text_file("clean", text))
    for way, save in WAYS.items():
        if (kind, way) == ("token list", "blank lines"):  # There they would shift the ids, and are refused.
            continue
        sequences, report = use(text_file("saved", save(text)))
        assert report["streams"] == clean_report["streams"], way
        assert_same(sequences, clean)


def test_xml_in_another_encoding_than_it_declares():
    lexicon, use = FILES["lexicon"]
    with refused("encoding that it declares", "saved"):
        use(text_file("saved", lexicon.read_text(encoding="utf-8").encode("latin-1")))


def test_lines_keep_their_numbers_across_pieces(monkeypatch):
    monkeypatch.setattr("i6_hdf_recipes.support.files.text._PIECE_BYTES", 7)
    lines = list(read_lines(text_file("saved", "\ufeffsome words \n\n" * 100)))
    assert lines == [(number, "some words") for number in range(1, 200, 2)]


def test_a_file_past_the_limit(monkeypatch):
    monkeypatch.setattr("i6_hdf_recipes.support.files.text.MAX_TEXT_BYTES", 100)
    assert read_text(text_file("saved", "a" * 100)) == "a" * 100
    with refused("holds more than 100 bytes", "saved"):
        read_text(text_file("saved", gzip.compress(b"a" * 101)))


@pytest.mark.slow
def test_a_gzipped_list_that_does_not_fit_into_the_memory():
    path = text_file("saved", gzip.compress(b"a\n" * 2**22) * 20)
    code = (
        "import resource; from i6_hdf_recipes.sources.text.vocabulary import read_vocabulary\n"
        "from i6_hdf_recipes.support.tags import read_tags\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))\n"
        f"for read in read_vocabulary, read_tags:\n try: read({path!r})\n except ValueError as error: print(error)"
    )
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert run.stdout.count("saved is too large for the memory of this process") == 2, run.stderr


def test_what_is_no_text_file():
    with refused("is a folder or a pipe"):
        read_text(".")


def test_a_nul_is_named():
    for read in (read_text, lambda path: list(text_pieces(path))):
        with refused("has a NUL character", "line 2", "TextFile"):
            read(text_file("text", "a\nb\0c\n"))
