import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, HDFSource, NextGenHDFWriter, validate
from tests.helpers import DUMP_RASR, dumped, refused, write
from tests.inspection.files import STREAMS, TWO, edited, odd, old, ours, simple


def replaced(name, value):
    with h5py.File(edited(ours(), name, None), "r+") as file:
        file[name] = value


@pytest.mark.slow
def test_sound_files_have_no_faults(cli):
    cli("dump-rasr", "out", *DUMP_RASR, "--num-shards", 2)
    for path in (
        "out",
        ours(),
        odd(),
        simple("simple.hdf"),
        simple("audio.hdf", labels=[-5, 9], dim=None, dtype="int16"),
    ):
        assert cli("validate", path) == "no faults found\n"
    os.remove("out/data.hdf.1")
    for command in (["validate"], ["info"], ["convert", "partial"]):
        assert "data.hdf.1 is missing" in cli(*command, "out", status=1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: edited(ours(), "targets/data/x", 7), ["stream 'x' does not match its checksum"]),
        (lambda: edited(ours(), "seqLengths", [[2, 2], [2, 2]]), ["lengths or labels do not match their checksum"]),
        (lambda: edited(ours(), "streams/y/data/b", None), ["sequence 'b': the NextGen layout lacks it"]),
        (lambda: replaced("streams/y/data/b", np.int32([1])), ["'y', sequence 'b': its values in the NextGen layout"]),
        (lambda: replaced("streams/y/data/b", np.int64([2])), ["sequence 'b': it is int64 (1,) in the NextGen layout"]),
        (lambda: replaced("streams/x/data/a", np.ones((2, 2), "f4")), ["sequence 'a': it is float32 (2, 2) in the"]),
        (lambda: replaced("streams/y/feature_names", [b"a"]), ["has 1 classes in the NextGen layout"]),
        (lambda: replaced("seq_names", ["b", "a"]), ["seq_names differs from seqTags"]),
        (lambda: edited(simple(), "seqLengths", 3), ["sequence 'b': its length 3 does not fit"]),
        (lambda: edited(simple(), "seqLengths", 1), ["has 2 rows more than its lengths"]),
        (lambda: simple(labels=[0, 9]), ["sequence 'a': label 9 is not in"]),
        (lambda: edited(simple(), "seqTags", "a"), ["the tag 'a' occurs twice"]),
        (old, ["NextGenHDFDataset cannot open", "i6-hdf convert"]),
        (lambda: Path("a.hdf").write_text("text"), ["not a RETURNN HDF file"]),
        (lambda: h5py.File("a.hdf", "w").close(), ["it has neither seqTags"]),
    ],
)
def test_faults(cli, make, words):
    make()
    output = cli("validate", "a.hdf", status=1)
    assert all(word in output for word in ["a.hdf", *words]), output


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_and_plus_infinity_are_faults(cli, value):
    with pytest.warns(DataWarning):
        write("a.hdf", STREAMS, {**TWO, "c": {"x": [[0, value]], "y": []}}, NextGenHDFWriter)
    assert "stream 'x', sequence 'c': it holds NaN or +inf" in cli("validate", "a.hdf", status=1)
    assert cli("validate", "a.hdf", "--allow-non-finite") == "no faults found\n"


def test_minus_infinity_is_only_counted(cli):
    write("a.hdf", STREAMS, {**TWO, "c": {"x": [[0, -np.inf]] * 3, "y": []}})
    assert "notice: a.hdf: stream 'x' holds 3 values of -inf" in cli("validate", "a.hdf")
    assert validate("a.hdf") == []


def test_shards_must_agree():
    first = simple()
    for other, word in (
        (simple("b.hdf", "bc"), "the tag 'b' occurs in both"),
        (simple("c.hdf", "c", dim=4), "differ in num_classes"),
        (simple("d.hdf", "d", dtype="int8"), "is int32 in a.hdf, but int8"),
    ):
        (fault,) = validate([first, other])
        assert other in fault
        assert word in fault


def test_changed_values_are_not_converted():
    with refused("does not match its checksum", "b.hdf"):
        dumped(HDFSource(shutil.move(edited(ours(), "targets/data/y", 1), "b.hdf")))
