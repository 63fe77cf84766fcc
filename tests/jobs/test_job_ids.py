"""Job ids are a promise to users: a failure here means that their finished work would be redone."""

import json
from pathlib import Path

import pytest

from tests.graphs import evaluate, needs_sisyphus
from tests.helpers import ROOT

pytestmark = [needs_sisyphus, pytest.mark.release]

GRAPHS = Path(__file__).with_name("graph_files")


def test_ids_output_names_and_config_entries_are_those_of_the_releases():
    pinned = json.loads((ROOT / "tests/job_ids.json").read_text())
    for job_id, names in pinned.pop("outputs added in 1.1").items():
        pinned[job_id] = sorted(pinned[job_id] + names)
    for graph in [name for name in pinned if name.endswith(".py")]:
        assert evaluate(GRAPHS / graph) == pinned.pop(graph)
    assert evaluate(GRAPHS / "pinned_ids.py") == pinned


def test_spellings_that_mean_the_same():
    groups = evaluate(GRAPHS / "spellings.py")
    assert [len(set(group)) for group in groups] == [1] * len(groups)
    assert len({group[0] for group in groups}) == len(groups)
