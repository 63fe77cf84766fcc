"""One tiny run of the benchmarks. Their figures are not judged here."""

import re

import pytest

from tests.graphs import python
from tests.helpers import ROOT


def labels_in(table):
    return [line.split(" | ")[:2] for line in re.findall(r"^\| (.+)", table, re.M)]


@pytest.mark.training
def test_they_run_and_print_the_rows_of_the_manual():
    printed = python("-m", "benchmarks", "--size", 0.001, "--rounds", 1, cwd=ROOT)
    documented = labels_in((ROOT / "docs/benchmarks.md").read_text(encoding="utf-8"))
    assert len(labels_in(printed)) > 40
    assert [labels for labels in labels_in(printed) if labels not in documented] == []
