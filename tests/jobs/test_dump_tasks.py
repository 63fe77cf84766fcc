"""A dump job's tasks, run one by one through Sisyphus's worker, while inputs, options or the package change."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from example_configs.checkouts import sisyphus_environment
from i6_hdf_recipes import ScalarStream, validate
from tests.first_release import check_out_first_release
from tests.graphs import evaluate, needs_i6_core, needs_sisyphus, prepare
from tests.helpers import TAGS, fed_corpus, read, text_file, values_of, write

pytestmark = needs_sisyphus

GRAPHS = Path(__file__).with_name("graph_files")


class SetUpJob:
    def __init__(self, release=None):
        text_file("text", "a b\n" * len(TAGS))
        text_file("vocab", "a\nb\nc\n")
        write("a.hdf", [ScalarStream("one")], {tag: {"one": 1} for tag in TAGS})
        prepare(GRAPHS / "set_up_job.py")
        self.release = release
        self.folder = Path(self.set_up()["folder"])

    def set_up(self, **variables):
        self._python("-c", "import sisyphus, config.graph; config.graph.set_up()", **variables)
        return json.loads(Path("result.json").read_text())

    def run(self, task, number=1):
        """Returns what a failing task has printed, or None."""
        output = self._python("-m", "sisyphus", "worker", self.folder, task, number)
        return None if (self.folder / f"finished.{task}.{number}").exists() else output

    def _python(self, *args, **variables):
        environment = {**sisyphus_environment(), **variables}
        if self.release:
            environment["PYTHONPATH"] = f"{self.release}:{environment['PYTHONPATH']}"
        done = subprocess.run([sys.executable, *map(str, args)], env=environment, capture_output=True, text=True)
        return done.stdout + done.stderr


def assert_whole(job):
    sequences = read(job.folder / "output")
    assert values_of(sequences, "copy") == [data["classes"] for data in fed_corpus().values()]
    assert values_of(sequences, "text") == [[0, 1]] * len(TAGS)
    assert validate(job.folder / "output") == []


def test_a_vocabulary_that_changes_after_the_plan():
    job = SetUpJob()
    assert job.run("plan") is None
    text_file("vocab", "a\nc\nb\n")
    message = job.run("write")
    assert "vocab was changed or removed after the dump was planned" in message
    assert "delete the job's folder" in message
    assert not os.listdir(job.folder / "output")


def test_parallel_changes_while_the_job_runs():
    job = SetUpJob()
    shutil.rmtree(job.folder)
    assert job.set_up(PARALLEL="2")["write_tasks"] == 2
    assert (job.run("plan"), job.run("write", 1)) == (None, None)
    assert job.set_up(PARALLEL="1")["write_tasks"] == 2
    assert "data.hdf.2 was not written from the job's present plan" in job.run("report")
    (job.folder / "error.report.1").unlink()
    assert (job.run("write", 2), job.run("report")) == (None, None)
    assert_whole(job)


@pytest.mark.parametrize("was_planned", [False, True])
def test_a_job_that_the_first_release_has_set_up(was_planned):
    job = SetUpJob(check_out_first_release())
    if was_planned:
        assert (job.run("plan"), job.run("write", 1)) == (None, None)
        assert (job.folder / "work/plan.0").exists()
    job.release = None
    tasks = [("plan", 1), *(("write", number) for number in (1, 2, 3, 4)), ("report", 1)]
    for task, number in tasks[2 * was_planned :]:
        assert job.run(task, number) is None
    assert_whole(job)


def test_an_input_that_changed_since_the_first_release_has_planned():
    job = SetUpJob(check_out_first_release())
    assert job.run("plan") is None
    job.release = None
    text_file("vocab", "a\nc\nb\n")
    assert "vocab was changed after the dump was planned" in job.run("write")


@needs_i6_core
def test_options_at_graph_time():
    found = evaluate(GRAPHS / "graph_time_options.py")
    asked = [(rqmt["cpu"], rqmt["mem"], rqmt.get("gpu", 0)) for rqmt in found["rqmts"]]
    assert asked == [(16, 200, 0), (16, 200, 1), (1, 1, 0)]
    assert (found["same_jobs"], found["names"], found["num_shards"]) == ([True, True], ["classes"], 3)
    assert "NextGenHDFDataset keeps this name for itself" in found["data"]
    assert "SegmentCorpusBySpeakerJob" in found["by_speaker"]
