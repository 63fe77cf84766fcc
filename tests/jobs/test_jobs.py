"""The jobs under the real Sisyphus."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from example_configs.checkouts import sisyphus_environment
from i6_hdf_recipes import DenseStream, NextGenHDFWriter
from tests.graphs import evaluate, manage, needs_i6_core, needs_sisyphus, prepare, python, run_graph
from tests.helpers import DUMP_RASR, TAGS, assert_same, content_of, fed_corpus, read, stock_epoch

pytestmark = needs_sisyphus


def test_rasr_bundles_to_both_stock_readers_with_the_bytes_of_the_command(cli):
    outputs = run_graph(
        """
        FEATURES.cached = True  # Its str() is now a shell command.
        job = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART, num_shards=3, parallel=2)
        tk.register_output("report", job.out_report)
        outputs = {name: value for name, value in vars(job).items() if name.startswith("out_")}
        result({"tasks": [len(task.task_ids()) for task in job.tasks()], **outputs})
        """,
        settings="def file_caching(path):\n    return f'`cf {path}`'\n",
    )
    assert outputs.pop("tasks")[1] == 2
    files = outputs["out_hdf_files"]
    assert [os.path.basename(file) for file in files] == ["data.hdf.0", "data.hdf.1", "data.hdf.2"]
    assert_same(stock_epoch("HDFDataset", files), fed_corpus())
    assert_same(stock_epoch("NextGenHDFDataset", files, input_stream_name="features"), fed_corpus())

    cli("dump-rasr", "by_command", *DUMP_RASR, "--num-shards", 3)
    by_job, by_command = content_of(Path(files[0]).parent), content_of("by_command")
    declared = [path for value in outputs.values() for path in (value if isinstance(value, list) else [value])]
    assert sorted(map(os.path.basename, declared)) == sorted(by_job)
    reports = [json.loads(content.pop("report.json")) for content in (by_job, by_command)]
    assert by_job == by_command
    assert {**reports[0], "fingerprint": reports[1]["fingerprint"]} == reports[1]


@needs_i6_core
def test_a_multipath_and_options_from_other_jobs():
    files = run_graph(
        """
        from i6_core.util import MultiPath
        from sisyphus import Job, Task

        class CountJob(Job):
            def __init__(self):
                self.out_count = self.output_var("count")
            def tasks(self):
                yield Task("run", mini_task=True)
            def run(self):
                self.out_count.set(100)

        caches = MultiPath("features.cache.$(TASK)", {n: sample(f"rasr/corpus/features.cache.{n}") for n in (2, 3, 1)})
        features = RasrDumpNextGenHDFJob(features=caches)
        labels = RasrDumpNextGenHDFJob(
            ALIGNMENTS, state_tying=CART, num_classes=CountJob().out_count, segments=features.out_shard_segments
        )
        tk.register_output("report", labels.out_report)
        result([features.out_hdf_files, labels.out_hdf_files])
        """
    )
    assert (
        [list(read(file)) for file in files[0]]
        == [list(read(file)) for file in files[1]]
        == [TAGS[:4], TAGS[4:8], TAGS[8:]]
    )
    assert json.loads(Path("output/report").read_text())["streams"]["classes"]["num_classes"] == 100


def test_a_kill_during_the_second_shard(tmp_path):
    prepare(
        f"""
        import time

        class Stalling(Source):
            def streams(self):
                return [DenseStream("x", 1)]
            def tags(self):
                return "abc"
            def read(self, tags):
                with open({str(tmp_path / "reads")!r}, "a") as file:
                    file.write(tags[0])
                if tags == ["b"] and not os.path.exists({str(tmp_path / "go")!r}):
                    time.sleep(600)
                yield {{"x": [[ord(tags[0])]]}}

        def py():
            job = DumpNextGenHDFJob(Stalling(), num_shards=3, parallel=1)
            tk.register_output("report", job.out_report)
            result(job.out_hdf_files)
        """,
        settings="PLOGGING_UPDATE_FILE_PERIOD = 1\n",
    )
    command = [sys.executable, "-m", "sisyphus", "m", "-r", "config/graph.py"]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=sisyphus_environment(), **quiet) as manager:
        deadline = time.monotonic() + 120
        while not (Path("reads").exists() and Path("reads").read_text() == "ab") and time.monotonic() < deadline:
            time.sleep(0.1)
        for process in [psutil.Process(manager.pid), *psutil.Process(manager.pid).children(recursive=True)]:
            process.send_signal(signal.SIGKILL)
    files = json.loads(Path("result.json").read_text())
    folder = Path(files[0]).parent
    assert os.listdir(folder) == ["data.hdf.0"]

    Path("go").touch()
    manage("config/graph.py")
    assert Path("reads").read_text() == "abbc"
    assert_same(read(files), {tag: {"x": [[ord(tag)]]} for tag in "abc"})
    for tag, file in zip("abc", files):
        with NextGenHDFWriter("direct.hdf", [DenseStream("x", 1)]) as writer:
            writer.add(tag, {"x": [[ord(tag)]]})
        assert Path(file).read_bytes() == Path("direct.hdf").read_bytes()
    assert not [name for name in os.listdir(folder) if name.startswith(".")]


def test_a_full_disk_during_the_second_shard(tmp_path):
    prepare(
        f"""
        import resource

        class Growing(Source):
            def streams(self):
                return [DenseStream("x", 1)]
            def tags(self):
                return "ab"
            def read(self, tags):
                if tags == ["b"] and not os.path.exists({str(tmp_path / "freed")!r}):
                    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
                yield {{"x": np.full((100_000, 1), ord(tags[0]))}}

        def py():
            job = DumpNextGenHDFJob(Growing(), num_shards=2, parallel=1)
            tk.register_output("report", job.out_report)
            result(job.out_hdf_files)
        """
    )
    python("-m", "sisyphus", "m", "-r", "config/graph.py")
    files = json.loads(Path("result.json").read_text())
    folder = Path(files[0]).parent
    assert os.listdir(folder) == ["data.hdf.0"]
    assert "data.hdf.1. Free some space" in (folder.parent / "log.write.1").read_text()
    first = os.stat(files[0])

    Path("freed").touch()
    for marker in ("error.write.1", "log.write.1"):
        (folder.parent / marker).unlink()
    manage("config/graph.py")
    assert os.stat(files[0]).st_mtime_ns == first.st_mtime_ns
    assert_same(read(files), {tag: {"x": [[ord(tag)]] * 100_000} for tag in "ab"})
    assert not [name for name in os.listdir(folder) if name.startswith(".")]


def test_a_shard_is_built_in_the_folder_of_tmp_prefix(tmp_path):
    files = run_graph(
        """
        class Looking(Source):
            def streams(self):
                return [ScalarStream("open_in_local", "int32")]
            def tags(self):
                return "a"
            def read(self, tags):
                targets = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
                yield {"open_in_local": sum("/node-disk/" in target for target in targets)}

        def py():
            job = DumpNextGenHDFJob(Looking())
            tk.register_output("report", job.out_report)
            result(job.out_hdf_files)
        """,
        settings=f"TMP_PREFIX = {str(tmp_path / 'node-disk/sis_')!r}\n",
    )
    assert read(files)["a"]["open_in_local"] > 0
    assert os.listdir("node-disk") == []


def test_the_tasks_ask_for_the_jobs_resources():
    default, changed = evaluate(
        """
        def asked(job):
            return [[task.rqmt()[key] for key in ("cpu", "mem", "time")] for task in job.tasks()][:2]

        job = RasrDumpNextGenHDFJob(features=FEATURES)
        default = asked(job)
        job.rqmt["mem"] = 12
        result([default, asked(job)])
        """
    )
    assert (default, changed) == ([[1, 2, 2]] * 2, [[1, 12, 2]] * 2)


def test_mistakes_show_when_the_graph_is_built():
    messages = evaluate(
        """
        import functools

        def nested():
            def function(tag, data):
                return data
            return function

        def disguised():
            return functools.wraps(nested)(nested())

        def attempt(make):
            try:
                make()
            except (DataError, TypeError) as error:
                return str(error)

        result({
            "nothing to dump": attempt(lambda: RasrDumpNextGenHDFJob()),
            "'num_shard'": attempt(lambda: RasrDumpNextGenHDFJob(features=FEATURES, num_shard=2)),
            "'chanels'": attempt(lambda: hdf.SmsWsjDumpHDFJob("train", CART, chanels=2)),
            "['typo']": attempt(lambda: RasrDumpNextGenHDFJob({"cart": ALIGNMENTS}, state_tying={"typo": CART})),
            "pass a list": attempt(lambda: RasrDumpNextGenHDFJob(features=iter([FEATURES]))),
            "top level": attempt(lambda: hdf.ConvertHDFJob(CART, function=nested())),
            "function nested": attempt(lambda: hdf.ConvertHDFJob(CART, function=disguised())),
            "importable": attempt(lambda: hdf.DumpHDFJob(TransformedSource(HDFSource(CART), nested()))),
            "'FastHDFDataset'": attempt(lambda: hdf.dataset_class("FastHdfDataset")),
            "flat layout": attempt(lambda: hdf.ConvertHDFJob(CART).dataset("nextgen")),
            "both have": attempt(lambda: hdf.meta_dataset([RasrDumpNextGenHDFJob(features=FEATURES)] * 2)),
        })
        """
    )
    for word, message in messages.items():
        assert word in message
