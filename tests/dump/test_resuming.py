"""Kills, full disks, and folders that belong to another dump."""

import errno
import fcntl
import functools
import itertools
import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import ArraySource, HDFSource, RasrFeatureSource, SparseStream, dump_hdf, validate
from i6_hdf_recipes.cli import main
from tests.helpers import (
    CORPUS,
    DUMP_RASR,
    FEATURES,
    ListSource,
    assert_same,
    content_of,
    fed_corpus,
    read,
    refused,
    text_file,
)

pytestmark = pytest.mark.slow

DUMP = ["dump-rasr", "out", *map(str, DUMP_RASR), "--num-shards", "3"]


def run_in_fork(prepare, *args):
    """Run the command in a fork, after a function has set that up. Returns its exit status."""

    def run():
        prepare()
        sys.exit(main(args))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    return process.exitcode


def run_killed(call, functions, *args):
    """Kill the command at its nth call of one of these functions."""
    calls = itertools.count(1)

    def deadly(function, *args, **kwargs):
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*args, **kwargs)

    def prepare():
        for name in functions.split():
            setattr(os, name, functools.partial(deadly, getattr(os, name)))
        tempfile.tempdir = os.path.abspath("scratch")

    os.makedirs("scratch", exist_ok=True)
    return run_in_fork(prepare, *args)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The files of an undisturbed run."""
    folder = tmp_path_factory.mktemp("whole")
    assert main([DUMP[0], str(folder), *DUMP[2:]]) == 0
    return content_of(folder)


def assert_resumes(cli, whole):
    kept = {path: path.stat() for path in Path("out").glob("data.hdf.*")}
    assert all(path.read_bytes() == whole[path.name] for path in kept)
    cli(*DUMP)
    assert content_of("out") == whole
    assert all((path.stat().st_ino, path.stat().st_mtime_ns) == (s.st_ino, s.st_mtime_ns) for path, s in kept.items())
    return len(kept)


def test_a_kill_at_any_moment(cli, whole):
    moments = [(call, "replace remove link") for call in range(1, 30, 3)]
    moments += [(call, "pwrite") for call in random.Random(0).sample(range(1, 150), 5)]
    finished_shards = set()
    for call, functions in moments:
        assert run_killed(call, functions, *DUMP) in (-signal.SIGKILL, 0)
        assert not os.listdir("scratch")
        finished_shards.add(assert_resumes(cli, whole))
        shutil.rmtree("out")
    assert finished_shards == {0, 1, 2, 3}


def test_an_unfinished_folder_is_not_for_another_dump(cli, whole):
    run_killed(4, "link", *DUMP)  # before the third shard gets its name
    assert "unfinished" in validate("out")[0]
    assert "unfinished" in cli("stats", "label-priors", "priors", "out", status=1)
    assert "--force" in cli(*DUMP, "--layout", "flat", status=1)
    assert assert_resumes(cli, whole) == 2


@pytest.mark.parametrize("lost", [1, 5])
def test_a_torn_last_line_in_the_marker(cli, whole, lost):
    run_killed(4, "link", *DUMP)
    marker = Path("out/.i6-hdf-unfinished")
    assert marker.read_text().count("\n") == 3
    marker.write_bytes(marker.read_bytes()[:-lost])
    assert assert_resumes(cli, whole) == 2


def test_shards_of_another_version_are_kept_only_if_they_come_out_the_same(cli, whole):
    """That version may have had a fault, and a user who runs the dump again must not be told that all is well."""

    def as_from_another_version(folder):
        report = json.loads(Path(folder, "report.json").read_text())
        report["fingerprint"] = "2:" + json.loads(whole["report.json"])["fingerprint"].split(":")[1]
        Path(folder, "report.json").write_text(json.dumps(report))

    cli(*DUMP)
    as_from_another_version("out")
    assert assert_resumes(cli, whole) == 3
    cli(*DUMP, "--state-tying", f"classes={CORPUS}/state-tying.monophone", "--force")
    as_from_another_version("out")
    assert "data.hdf.0 comes out differently now" in cli(*DUMP, status=1)


@pytest.mark.parametrize("is_replacing", [False, True])
def test_all_is_on_the_disk_before_the_report_gets_its_name(cli, monkeypatch, is_replacing):
    if is_replacing:
        cli(*DUMP, "--layout", "flat")
    fsync, replace, synced, is_folder_synced, checked = os.fsync, os.replace, set(), [True], []

    def noting_fsync(descriptor):
        fsync(descriptor)
        synced.add(os.fstat(descriptor).st_ino)
        is_folder_synced[0] |= os.path.samestat(os.fstat(descriptor), os.stat("out"))

    def checking_replace(source, target):
        assert os.stat(source).st_ino in synced, target
        if os.path.samefile(os.path.dirname(target), "out"):
            assert is_folder_synced[0] or not target.endswith("report.json")
            is_folder_synced[0] = False
            checked.append(os.path.basename(target))
        replace(source, target)

    monkeypatch.setattr(os, "fsync", noting_fsync)
    monkeypatch.setattr(os, "replace", checking_replace)
    cli(*DUMP, "--force")
    assert is_folder_synced[0] and checked[-1] == "report.json" and set(os.listdir("out")) <= set(checked)


def test_damaged_shards_are_written_again(cli, whole):
    cli(*DUMP)
    os.truncate("out/data.hdf.0", 3000)
    shutil.copy("out/data.hdf.2", "out/data.hdf.1")
    with h5py.File("out/data.hdf.2", "r+") as file:
        file["targets/data/features"][0] = 0
    assert cli(*DUMP).count("is damaged or from another run") == 3
    assert content_of("out") == whole


def test_workers_end_with_their_parent():
    code = """
import os, time
from i6_hdf_recipes.dump.parallel import run_in_processes
list(run_in_processes(lambda n: (print(n, flush=True), time.sleep(120)), range(2), 2))
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(4).count(b"\n") == 2
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # The pipe closes when its last writer is gone.


def error_with_file_size_limit(limit, *args):
    """The limit makes writes fail as a full disk does."""
    output, held = os.pipe()  # The limit does not hold for a pipe.

    def prepare():
        sys.stderr = open(held, "w")  # noqa: SIM115
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    status = run_in_fork(prepare, *args)
    os.close(held)
    with open(output) as file:
        message = file.read()
    assert (status, message.count("\n")) == (1, 1), message
    assert not os.path.exists("out")
    return message


@pytest.mark.parametrize("limit", [100, 3000, 66_000, 80_000])
def test_a_full_disk(cli, whole, limit):
    assert "data.hdf.0. Free some space" in error_with_file_size_limit(limit, *DUMP)
    assert_resumes(cli, whole)


def test_a_full_disk_while_planning():
    text = ["--text", "x=" + text_file("text", "a\n" * 1000), "--vocab", text_file("vocab", "a")]
    assert "out/.i6-hdf-work. Free some space" in error_with_file_size_limit(3000, "dump-text", "out", *text)


def test_a_disk_that_fills_while_hdf5_writes(cli, whole, monkeypatch):
    real_pwrite = os.pwrite

    for calls in range(1, 150, 13):
        left = iter(range(calls))

        def pwrite(*args, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real_pwrite(*args)

        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", pwrite)
            assert "No space left" in cli(*DUMP, status=1)
        assert_resumes(cli, whole)
        shutil.rmtree("out")


def test_an_output_folder_on_another_file_system_without_locks(cli, whole, monkeypatch):
    def fail(number):
        def call(*args, **kwargs):
            raise OSError(number, os.strerror(number))

        return call

    cli(*DUMP)
    os.remove("out/data.hdf.1")
    with open("out/data.hdf.0") as shard:
        fcntl.flock(shard, fcntl.LOCK_EX)  # HDF5's own attempt to lock it now fails.
        monkeypatch.setattr(os, "link", fail(errno.EXDEV))
        monkeypatch.setattr(fcntl, "flock", fail(errno.ENOLCK))
        cli(*DUMP)
    assert content_of("out") == whole


def test_file_systems_without_nameless_files(cli, whole, monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # The system now refuses it.
    cli(*DUMP)
    assert content_of("out") == whole


def test_a_killed_writer_leaves_nothing():
    code = """
import os, signal
from i6_hdf_recipes import DenseStream, HDFWriter
writer = HDFWriter("a.hdf", [DenseStream("x", 1), DenseStream("y", 1)])
writer.add("s", {"x": [[1]] * 100_000, "y": [[2]] * 100_000})
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert os.listdir() == []


def test_other_inputs_or_options_are_refused_unless_forced(cli):
    shutil.copy(CORPUS / "features.cache.1", "member")
    dump = ["dump-rasr", "out", "--features", text_file("a.bundle", "member")]
    cli(*dump, "--num-shards", 3)
    text_file("out/notes.txt", "mine")
    before = content_of("out")
    assert "--force" in cli(*dump, status=1)
    os.remove("out/data.hdf.1")
    cli(*dump, "--num-shards", 3, "--jobs", 2)
    time.sleep(0.02)
    shutil.copy(CORPUS / "features.cache.3", "member")
    assert "--force" in cli(*dump, "--num-shards", 3, status=1)
    cli(*dump, "--segments", "absent", "--force", status=1)
    assert "is an input" in cli("convert", "out", "out", "--force", status=1)
    assert content_of("out") == before
    cli(*dump, "--force")
    assert sorted(name for name in os.listdir("out") if "." in name) == [
        "data.hdf.0", "notes.txt", "report.json", "segments.0", "seq_lens.py"
    ]  # fmt: skip
    assert_same(read("out"), {tag: {"features": data["features"]} for tag, data in list(fed_corpus().items())[9:]})


def test_two_dumps_cannot_share_a_folder(cli, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    os.mkdir("out")
    descriptor = os.open("out", os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert "another dump is writing" in cli(*DUMP, status=1)
    os.close(descriptor)


def test_a_forced_dump_that_fails_leaves_the_old_one_whole(cli, whole):
    cli(*DUMP)
    failing = ListSource([SparseStream("x", 2)], {"a": {"x": [0]}, "b": {"x": [2]}})
    for num_shards in (1, 2):
        with refused("label 2 is not in 0..1"):
            dump_hdf(failing, "out", num_shards=num_shards, force=True)
        assert content_of("out") == whole


def test_a_forced_dump_that_is_killed_leaves_one_of_the_two_whole(cli, whole):
    other = ["dump-rasr", "out", "--features", str(FEATURES), "--num-shards", "4"]
    cli(*other)
    old = content_of("out")
    outcomes = []
    for call in (2, 9, 13, 16, 19):  # while it is staged, and while its files move
        assert run_killed(call, "replace", *DUMP, "--force") == -signal.SIGKILL
        cli(*other, "--segments", "absent", status=1)  # Any later call completes the move.
        outcomes.append([old, whole].index(content_of("out")))
        cli(*other, "--force")
    assert outcomes == [0, 0, 1, 1, 1]


def test_an_input_is_never_replaced(cli, whole):
    cli(*DUMP)
    os.symlink("out/data.hdf.1", "link")
    for source, segments in (
        (HDFSource("out"), None),
        (HDFSource("link"), None),
        (RasrFeatureSource(FEATURES), "out/segments"),
    ):
        with refused("is an input of this dump"):
            dump_hdf(source, "out", segments=segments, force=True)
    assert content_of("out") == whole


def test_an_output_folder_inside_an_input_folder():
    os.mkdir("arrays")
    np.save("arrays/a.npy", 1.0)
    for _ in range(2):
        dump_hdf(ArraySource("arrays", "x"), "arrays/out")
    time.sleep(0.02)
    np.save("arrays/a.npy", 2.0)
    with refused("holds files from other inputs"):
        dump_hdf(ArraySource("arrays", "x"), "arrays/out")


def test_only_declared_files_are_inputs(cli):
    cli(*DUMP)
    os.mkdir("train")
    assert "is kept" not in cli("convert", "dev", "out", "--rename-tags", "train/=dev/")
    text_file("train/new", "")
    assert "is kept" in cli("convert", "dev", os.path.abspath("out"), "--rename-tags", "train/=dev/")


def test_a_shard_of_another_dump_with_the_same_tags_is_not_kept(cli, whole):
    cli("dump-rasr", "other", *DUMP_RASR[:4], "--state-tying", CORPUS / "state-tying.monophone", "--num-shards", 3)
    for is_finished in (False, True):
        run_killed(0 if is_finished else 4, "link", *DUMP)
        shutil.copy("other/data.hdf.0", "out/data.hdf.0")
        cli(*DUMP)
        assert content_of("out") == whole


def test_a_shard_with_a_changed_nextgen_view_is_written_again(cli, whole):
    cli(*DUMP)
    with h5py.File("out/data.hdf.0", "r+") as file:
        views = file["streams/classes/data"]
        name = next(iter(views))
        values = views[name][...]
        del views[name]
        views[name] = values + 1
    cli(*DUMP)
    assert content_of("out") == whole
