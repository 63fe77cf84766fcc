"""Files that change, vanish or are only touched while a reader has them."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, HDFReader
from i6_hdf_recipes.hdf.read import reader as reader_module
from tests.helpers import refused, write, write_simple


def ours(path, value):
    return write(path, [DenseStream("data", 1)], {"s": {"data": [[value]]}})


def theirs(path, value):
    return write_simple(path, {"s": {"data": np.float32([[value]])}}, 1, 2)


both_kinds = pytest.mark.parametrize("make", [ours, theirs])


@pytest.fixture
def keeping_no_file_open(monkeypatch):
    monkeypatch.setattr(reader_module, "MAX_OPEN_FILES", 0)


def test_an_open_file_that_is_cut():
    with HDFReader(write("a.hdf", [DenseStream("x", 1)], {"a": {"x": np.ones((50_000, 1))}})) as reader:
        os.truncate("a.hdf", 100_000)
        with refused("ends in the middle of its data", "a.hdf"):
            reader["a"]


@both_kinds
@pytest.mark.usefixtures("keeping_no_file_open")
def test_a_file_that_is_written_again_with_the_same_inode_and_size(make):
    with HDFReader(make("a.hdf", 1)) as reader:
        before = os.stat("a.hdf")
        Path("a.hdf").write_bytes(Path(make("b.hdf", 2)).read_bytes())
        assert (os.stat("a.hdf").st_ino, os.stat("a.hdf").st_size) == (before.st_ino, before.st_size)
        os.utime("a.hdf", (1, 1))  # On a coarse clock, the times might not have changed yet.
        with refused("was changed while it was being read", "a.hdf"):
            reader["s"]


@both_kinds
@pytest.mark.usefixtures("keeping_no_file_open")
def test_a_file_may_be_touched_as_by_returnns_file_cache_but_not_removed(make):
    with HDFReader(make("a.hdf", 1)) as reader:
        os.utime("a.hdf", (1, 1))
        assert reader["s"]["data"].tolist() == [[1]]
        os.remove("a.hdf")
        with refused("was removed while it was being read", "a.hdf"):
            reader["s"]


@both_kinds
def test_a_pickled_reader_opens_the_same_files(make, monkeypatch):
    with HDFReader([make("a.hdf", 1), make("b.hdf", 2)], allow_repeated_tags=True) as reader:
        assert reader.reader_of("data")(1).tolist() == [[2]]
        pickled = pickle.dumps(reader)
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    with pickle.loads(pickled) as copy:
        assert (list(copy), copy.reader_of("data")(1).tolist()) == (["s", "s"], [[2]])
    os.replace(make("c.hdf", 3), "../b.hdf")
    with refused("was changed after its reader was opened", "b.hdf"):
        pickle.loads(pickled)
