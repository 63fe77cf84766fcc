"""The benchmarks run. Their figures are not judged here."""

import re
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from tests.graphs import python
from tests.helpers import ROOT


def rows_of(table, columns):
    """The first cells of each row, without the rows that this Python cannot measure."""
    rows = [line.split(" | ")[:columns] for line in re.findall(r"^\| (.+)", table, re.M)]
    return [row for row in rows if find_spec("torch") or "torch" not in row[0]]


@pytest.mark.skipif(version("returnn") < "1.2026", reason="the peer for text needs a recent RETURNN")
@pytest.mark.parametrize(
    ("command", "header", "columns"),
    [
        ("benchmarks --size 0.001", "| Work |", 2),
        ("benchmarks.scale --size 0.001 --rounds 1", "| Source |", 1),
        ("benchmarks.long_tag --count 50", "| Layout |", 1),
    ],
)
def test_they_print_the_rows_of_the_manual(command, header, columns):
    page = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    documented = page[page.index(header) :].split("\n\n")[0]
    assert rows_of(python("-m", *command.split(), cwd=ROOT), columns) == rows_of(documented, columns)
