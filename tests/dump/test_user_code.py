"""Dumps whose values depend on code or data that no fingerprint can cover."""

import multiprocessing
import os
import shutil
import signal
import traceback

import pytest

from i6_hdf_recipes import HDFSource, ScalarStream, TransformedSource, dump_hdf
from tests.helpers import ListSource, content_of, read, refused, values_of, write

pytestmark = pytest.mark.slow

STREAMS = [ScalarStream("x", "int32")]


@pytest.fixture
def state():
    return {"a": 1, "b": 2, "c": None}


@pytest.fixture(params=["function", "source"])
def dump(request, state):
    """Dumps whatever the state holds at that moment."""

    def data_of(tag, _=None):
        return None if state[tag] is None else {"x": state[tag]}

    class Global(ListSource):
        def read(self, tags):
            return map(data_of, tags)

    zeros = {tag: {"x": 0} for tag in "acb"}
    source = Global(STREAMS, zeros)
    if request.param == "function":
        source = TransformedSource(HDFSource(write("a.hdf", STREAMS, zeros)), data_of)
    return lambda **options: dump_hdf(source, "out", **{"num_shards": 2, **options})


def test_the_same_result_is_kept(dump):
    report, inode = dump().report, os.stat("out/data.hdf.1").st_ino
    assert dump(jobs=2).report == report
    assert os.stat("out/data.hdf.1").st_ino == inode


def test_another_result_needs_force(dump, state):
    dump()
    before = content_of("out")
    for options in ({"layout": "flat"}, {"compression": "gzip"}, {"num_shards": 1}):
        with refused("holds files from other inputs, options or code"):
            dump(**options)
    state["b"] = 3
    with refused("data.hdf.1 comes out differently now", "force"):
        dump()
    assert content_of("out") == before
    assert values_of(read(dump(force=True).files), "x") == [1, 3]


def test_a_lost_shard_is_restored_only_as_it_was(dump, state):
    dump()
    before = content_of("out")
    shutil.copy("out/data.hdf.0", "out/data.hdf.1")
    state["b"] = 3
    with refused("data.hdf.1 comes out differently now"):
        dump()
    state["b"] = 2
    dump()
    assert content_of("out") == before


def test_no_shard_of_an_unfinished_run_is_trusted(dump, state):
    state["b"] = "not a number"
    with refused("cannot be stored as int32", "'b'"):
        dump()
    assert values_of(read("out/data.hdf.0"), "x") == [1]
    state.update(a=5, b=6)
    assert values_of(read(dump().files), "x") == [5, 6]


class TwoPartError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


@pytest.mark.parametrize(
    ("fail", "error", "words"),
    [("raise", RuntimeError, "this and that"), ("die", ChildProcessError, "died; run it again")],
)
def test_a_failing_worker_stops_the_others(fail, error, words):
    class Failing(ListSource):
        def read(self, tags):
            if tags != ["b"]:
                signal.pause()
            if fail == "die":
                os._exit(9)
            raise TwoPartError("this", "that")

    with pytest.raises(error, match=words):
        dump_hdf(Failing(STREAMS, dict.fromkeys("abc")), "out", num_shards=3, jobs=2)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_traceback_of_a_users_error(jobs):
    class Looking(ListSource):
        def read(self, tags):
            return [self.sequences["typo"]]

    with pytest.raises(KeyError) as caught:
        dump_hdf(Looking(STREAMS, dict.fromkeys("ab")), "out", num_shards=2, jobs=jobs)
    assert 'self.sequences["typo"]' in "".join(traceback.format_exception(caught.type, caught.value, caught.tb))
