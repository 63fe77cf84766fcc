"""The report seals the folder."""

import os
import shutil

import pytest

from i6_hdf_recipes import HDFReader, HDFSource, SparseStream, dump_hdf, info, statistics, validate
from tests.helpers import ListSource, dumped, read, refused, text_file, write_simple


def dump(folder, label):
    dump_hdf(ListSource([SparseStream("y", 4)], {tag: {"y": [label]} for tag in "ab"}), folder, num_shards=2)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda: shutil.copy("two/data.hdf.1", "one"), "data.hdf.1 is not of this dump"),
        (lambda: shutil.copy("two/data.hdf.1", "one/data.hdf.2"), "data.hdf.2 is not of this dump"),
        (lambda: os.remove("one/data.hdf.1"), "data.hdf.1 is missing"),
        (lambda: os.truncate("one/data.hdf.1", 100), "data.hdf.1 is cut short"),
        (lambda: text_file("one/report.json", "{"), "report.json is damaged"),
        (lambda: os.remove("one/report.json"), "report.json is missing"),
        (lambda: [os.remove(f"one/{name}") for name in ("report.json", "data.hdf.1")], "report.json is missing"),
    ],
)
def test_every_reader_of_a_folder_checks_its_shards(damage, fault):
    dump("one", 1)
    dump("two", 2)
    assert validate("one") == []
    damage()
    assert fault in validate("one")[0]
    for use in (HDFReader, info, lambda path: statistics.label_priors(path, "y"), lambda path: dumped(HDFSource(path))):
        with refused(fault):
            use("one")
    assert list(read("one/data.hdf.0")) == ["a"]


def test_a_folder_without_shards_is_one_fault_among_others():
    os.mkdir("empty")
    empty, absent = validate(["empty", "absent.hdf"])
    assert "empty holds no data.hdf.* files" in empty
    assert "absent.hdf does not exist" in absent


def test_another_writers_folder_needs_no_report():
    os.mkdir("theirs")
    for number, tag in enumerate("ab"):
        write_simple(f"theirs/data.hdf.{number}", {tag: {"data": [number]}}, 2, 1)
    assert (list(read("theirs")), validate("theirs")) == (["a", "b"], [])
