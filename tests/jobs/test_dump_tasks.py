"""A dump job's tasks, run one by one through Sisyphus's worker, while inputs, options or the plan change."""

import gzip
import json
import os
import subprocess
from pathlib import Path

from example_configs.checkouts import sisyphus_environment
from i6_hdf_recipes import ScalarStream, validate
from tests.graphs import evaluate, needs_i6_core, needs_sisyphus, prepare
from tests.helpers import TAGS, fed_corpus, read, text_file, values_of, write
from tests.warm import warm_python

pytestmark = needs_sisyphus

GRAPHS = Path(__file__).with_name("graph_files")


class SetUpJob:
    def __init__(self, **variables):
        text_file("text.gz", gzip.compress(b"a b\n" * len(TAGS)))
        text_file("vocab", "a\nb\nc\n")
        text_file("set_up.py", "import sisyphus, config.graph; config.graph.set_up()")
        write("a.hdf", [ScalarStream("one")], {tag: {"one": 1} for tag in TAGS})
        prepare(GRAPHS / "set_up_job.py", settings=f"TMP_PREFIX = {os.path.abspath('node-disk/sis_')!r}\n")
        self.folder = Path(self.set_up(**variables)["folder"])

    def set_up(self, **variables):
        self._python("set_up.py", **variables)
        return json.loads(Path("result.json").read_text())

    def run(self, task, number=1):
        """Returns what a failing task has printed, or None."""
        for state in ("error", "finished"):
            (self.folder / f"{state}.{task}.{number}").unlink(missing_ok=True)
        output = self._python("-m", "sisyphus", "worker", self.folder, task, number)
        return None if (self.folder / f"finished.{task}.{number}").exists() else output

    def _python(self, *args, **variables):
        environment = {**sisyphus_environment(), "SIS_USE_VERBOSE_TRACEBACK": "False", **variables}
        done = subprocess.run([warm_python(), *map(str, args)], env=environment, capture_output=True, text=True)
        return done.stdout + done.stderr


def test_a_plan_that_does_not_hold_any_more():
    job = SetUpJob()
    assert job.run("plan") is None
    text_file("vocab", "a\nc\nb\n")
    message = job.run("write")
    assert "vocab was changed or removed after the dump was planned" in message
    assert "delete the job's folder" in message

    plan = job.folder / "work/plan.json"
    plan.write_text(json.dumps({**json.loads(plan.read_text()), "version": "9.9"}))
    other_version = job.run("write")
    plan.unlink()  # as in a job that 1.1 has planned
    for message in (other_version, job.run("report")):
        assert "is from another version of i6_hdf_recipes" in message
        assert f"To plan again, delete the job's folder, {job.folder.resolve()}" in message
    assert not os.listdir(job.folder / "output")


def test_parallel_changes_while_the_job_runs_and_a_shard_is_lost_afterwards():
    job = SetUpJob(PARALLEL="2")
    assert (job.run("plan"), job.run("write", 1)) == (None, None)
    assert job.set_up(PARALLEL="1")["write_tasks"] == 2
    assert "data.hdf.2 was not written from the job's present plan" in job.run("report")
    assert (job.run("write", 2), job.run("report")) == (None, None)
    sequences = read(job.folder / "output")
    assert values_of(sequences, "copy") == [data["classes"] for data in fed_corpus().values()]
    assert values_of(sequences, "text") == [[0, 1]] * len(TAGS)
    assert values_of(sequences, "line") == list(range(len(TAGS)))
    assert values_of(sequences, "threads") == [3] * len(TAGS)
    assert min(values_of(sequences, "open_on_node")) > 0 and os.listdir("node-disk") == []
    assert (Path("scans").read_text(), validate(job.folder / "output")) == ("x", [])

    (job.folder / "output/data.hdf.0").unlink()
    message = job.run("write", 1)
    assert "temporary files are gone" in message and "To plan again" in message


@needs_i6_core
def test_options_at_graph_time():
    found = evaluate(GRAPHS / "graph_time_options.py")
    assert found["default_rqmts"] == [[[1, 2, 2]] * 2, [[1, 12, 2]] * 2, [[1, 6, 2]] * 2]
    asked = [(rqmt["cpu"], rqmt["mem"], rqmt.get("gpu", 0)) for rqmt in found["rqmts"]]
    assert asked == [(16, 200, 0), (16, 200, 1), (1, 1, 0)]
    assert (found["same_jobs"], found["names"], found["num_shards"]) == ([True, True], ["classes"], 3)
    assert "NextGenHDFDataset keeps this name for itself" in found["data"]
    assert "SegmentCorpusBySpeakerJob" in found["by_speaker"]
