"""The benchmarks run. Their figures are not judged here."""

import re
from importlib.metadata import version

import pytest

from tests.graphs import python
from tests.helpers import ROOT


def first_cells(table):
    return re.findall(r"^\| (.+?) \| (.+?) \|", table, re.M)


@pytest.mark.skipif(version("returnn") < "1.2026", reason="the peer for text needs a recent RETURNN")
def test_they_print_the_rows_of_the_manual():
    page = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    documented = first_cells(page[page.index("| Work |") :])
    speed = first_cells(python("-m", "benchmarks", "--size", 0.001, cwd=ROOT))
    scale = first_cells(python("-m", "benchmarks.scale", "--size", 0.001, cwd=ROOT))
    assert speed == documented[: len(speed)]
    assert [work for work, _ in scale] == [work for work, _ in documented[len(speed) :]]
