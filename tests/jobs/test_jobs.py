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
from tests.graphs import assert_messages, evaluate, manage, needs_i6_core, needs_sisyphus, prepare, python, run_graph
from tests.helpers import DUMP_RASR, TAGS, assert_same, content_of, fed_corpus, read, stock_epoch
from tests.warm import warm_workers

pytestmark = needs_sisyphus

GRAPHS = Path(__file__).parent / "graph_files"


def test_rasr_bundles_to_both_stock_readers_with_the_bytes_of_the_command(cli):
    outputs = run_graph(
        GRAPHS / "rasr_outputs.py",
        settings="def file_caching(path):\n    return f'`cf {path}`'\n" + warm_workers(),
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
    files = run_graph(GRAPHS / "from_other_jobs.py", warm_workers())
    assert (
        [list(read(file)) for file in files[0]]
        == [list(read(file)) for file in files[1]]
        == [TAGS[:4], TAGS[4:8], TAGS[8:]]
    )
    assert json.loads(Path("output/report").read_text())["streams"]["classes"]["num_classes"] == 100


def test_a_kill_during_the_second_shard():
    prepare(
        GRAPHS / "stalling.py",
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


def test_a_full_disk_during_the_second_shard():
    prepare(GRAPHS / "full_disk.py", warm_workers())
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


def test_mistakes_show_when_the_graph_is_built():
    expected = {
        "no inputs": "there is nothing to dump",
        "option": "unexpected keyword argument 'num_shard'",
        "option of a source": "unexpected keyword argument 'chanels'",
        "tying of no stream": "state_tying names the streams ['typo']",
        "iterator": "cannot be a job's argument; pass a list",
        "nested function": "define it at the top level",
        "disguised function": "the function nested cannot be a job's argument",
        "function in a source": "define it at the top level",
        "dataset class": "the dataset class is 'FastHdfDataset'; use one of 'FastHDFDataset'",
        "layout": "cannot read the flat layout",
        "one name twice": "both have a stream 'features'",
        "no jobs": "the list of jobs is empty",
        "stream of no job": "the stream is 'classes'; use one of 'features'",
    }
    assert_messages(evaluate(GRAPHS / "job_mistakes.py"), expected)
