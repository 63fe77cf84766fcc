import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.image import imread
from returnn.datasets import init_dataset

from i6_hdf_recipes import DataWarning, DenseStream, HDFSource, NextGenHDFWriter, SparseStream, validate
from tests.datasets.test_fast_dataset import ODD, ODD_STREAMS
from tests.helpers import DUMP_RASR, LABELS, SPEECH, TAGS, dumped, refused, write, write_old_nextgen, write_simple

STREAMS = [DenseStream("x", 2), SparseStream("y", labels=["sil", "ä", "$b"])]
TWO = {"a": {"x": [[1.5, 2]] * 3, "y": [0, 0, 1]}, "b": {"x": [[3.0, 4]], "y": [2]}}


def simple(path="a.hdf", tags="ab", labels=(0, 2), dim=3, dtype="int32"):
    return write_simple(path, {tag: {"data": np.array(labels, dtype)} for tag in tags}, dim, 1)


def edited(path, name, value):
    with h5py.File(path, "r+") as file:
        if value is None:
            del file[name]
        else:
            file[name][...] = value
    return path


def ours():
    return write("a.hdf", STREAMS, TWO, NextGenHDFWriter)


def old():
    return write_old_nextgen("a.hdf", TWO, {"x": "feature_sequence", "y": "sparse"})


def test_info(cli):
    cli("dump-rasr", "out", *DUMP_RASR, "--num-shards", 11)
    summary, frames = json.loads(cli("info", "out", "--json")), [LABELS[tag]["frames"] for tag in TAGS]
    assert [os.path.basename(file["path"]) for file in summary["files"]] == [f"data.hdf.{n}" for n in range(11)]
    assert [(s["dim"], s["dtype"], s["sparse"]) for s in summary["streams"].values()] == [
        (57, "int32", True),
        (16, "float32", False),
    ]
    expected = {"min": min(frames), "mean": 831 / 12, "median": np.median(frames), "max": max(frames)}
    assert (summary["num_sequences"], summary["streams"]["classes"]["lengths"]) == (12, expected)
    assert "features  dense   (T, 16)  float32  -        831" in cli("info", "out")


@pytest.mark.parametrize(
    "make",
    [
        ours,
        old,
        simple,
        lambda: write("a.hdf", STREAMS, TWO),
        lambda: edited(write("a.hdf", STREAMS[:1], {"a": {"x": []}}), "targets/labels", None),
    ],
)
def test_info_knows_which_stock_reader_opens_a_file(cli, make):
    claimed = json.loads(cli("info", make(), "--json"))["readers"]
    for name, options in (("HDFDataset", {}), ("NextGenHDFDataset", {"input_stream_name": "x"})):
        try:
            opens = bool(init_dataset({"class": name, "files": ["a.hdf"], **options}))
        except (AssertionError, KeyError, TypeError):
            opens = False
        assert claimed[name] == opens


def test_show(cli):
    output = cli("show", ours(), "a")
    assert "[1.5 2. ]" in output
    assert "labels: sil*2 ä" in output
    assert "try one of ['a']" in cli("show", "a.hdf", "aa", status=1)
    assert "labels: b" in cli("show", write("odd.hdf", ODD_STREAMS, ODD), "s1")


def test_pictures(cli):
    cli("dump-audio", "audio", "--corpus", SPEECH / "corpus.xml")
    commands = [("show", ours(), "b"), ("show", "audio", TAGS[0]), ("show", write("odd.hdf", ODD_STREAMS, ODD), "s0")]
    pictures = set()
    for command in [*commands, ("show", "a.hdf", "a"), ("info", "a.hdf"), ("info", "odd.hdf")]:
        cli(*command, "--plot")
        picture = imread(f"{command[0]}.png")
        assert (picture[..., 0] != picture[..., 2]).any()  # Axes and text are grey; data is coloured.
        pictures.add(picture.tobytes())
    assert len(pictures) == 6
    assert ".png" in cli("info", "a.hdf", "--plot", "a.hdf", status=1)


@pytest.mark.parametrize("path", ["absent/a.png", "folder.png"])
def test_outputs_that_cannot_be_written(cli, path):
    os.mkdir("folder.png")
    message = f"cannot write {path}; name a file in a folder that exists"
    assert message in cli("info", ours(), "--plot", path, status=1)
    with refused(message):
        write(path, STREAMS, TWO)


def test_sound_files_have_no_faults(cli):
    cli("dump-rasr", "out", *DUMP_RASR, "--num-shards", 2)
    for path in ("out", ours(), simple("simple.hdf"), simple("audio.hdf", labels=[-5, 9], dim=None, dtype="int16")):
        assert cli("validate", path) == "no faults found\n"
    os.remove("out/data.hdf.1")
    for command in (["validate"], ["info"], ["convert", "partial"]):
        assert "data.hdf.1 is missing" in cli(*command, "out", status=1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: edited(ours(), "targets/data/x", 7), ["'x'", "checksum"]),
        (lambda: edited(ours(), "seqLengths", [[2, 2], [2, 2]]), ["checksum"]),
        (lambda: edited(ours(), "streams/y/data/b", None), ["'b'", "lacks"]),
        (lambda: edited(simple(), "seqLengths", 3), ["'b'", "does not fit"]),
        (lambda: edited(simple(), "seqLengths", 1), ["2 rows more"]),
        (lambda: simple(labels=[0, 9]), ["'a'", "label 9"]),
        (lambda: edited(simple(), "seqTags", "a"), ["'a'", "twice"]),
        (old, ["NextGenHDFDataset cannot open", "i6-hdf convert"]),
        (lambda: Path("a.hdf").write_text("text"), ["not a RETURNN HDF file"]),
        (lambda: h5py.File("a.hdf", "w").close(), ["neither seqTags"]),
    ],
)
def test_faults(cli, make, words):
    make()
    output = cli("validate", "a.hdf", status=1)
    assert all(word in output for word in ["a.hdf", *words]), output


def test_non_finite_values(cli):
    with pytest.warns(DataWarning):
        write("a.hdf", STREAMS, {**TWO, "c": {"x": [[0, np.nan]], "y": []}})
    assert "stream 'x', sequence 'c': it holds NaN" in cli("validate", "a.hdf", status=1)
    cli("validate", "a.hdf", "--allow-non-finite")


def test_shards_must_agree():
    first = simple()
    for other, word in (
        (simple("b.hdf", "bc"), "'b'"),
        (simple("c.hdf", "c", dim=4), "=4"),
        (simple("d.hdf", "d", dtype="int8"), "int8"),
    ):
        (fault,) = validate([first, other])
        assert other in fault
        assert word in fault


def test_changed_values_are_not_converted():
    with refused("b.hdf", "checksum"):
        dumped(HDFSource(shutil.move(edited(ours(), "targets/data/y", 1), "b.hdf")))
