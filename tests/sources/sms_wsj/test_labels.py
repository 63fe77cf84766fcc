"""The speakers' alignments."""

import contextlib
import json

import pytest

from i6_hdf_recipes import DenseStream, SparseStream
from i6_hdf_recipes.sources.sms_wsj.corpus import Mixture
from i6_hdf_recipes.sources.sms_wsj.labels import Alignments, start_frames
from tests.helpers import (
    epoch_of,
    read,
    refused,
    write,
    write_old_nextgen,
)
from tests.sources.sms_wsj.samples import (
    DATA,
    HDF,
    assert_reference,
    dataset,
)


def test_the_padding_rule():
    for case in json.loads((DATA / "expected/i6_padding.json").read_text()):
        assert start_frames(case["num_samples"], case["offset"], case["frames"]) == case["start_frame"]


def test_alignments_from_several_files_of_any_writer():
    first, *rest = [(tag.split("/")[1], data["data"]) for tag, data in read(HDF).items()]
    files = [write_old_nextgen("old.hdf", {first[0]: {"y": first[1]}}, {"y": "sparse"}, 41)]
    files.append(
        write("new.hdf", [SparseStream("y", 41), DenseStream("x", 1)], {t: {"y": y, "x": []} for t, y in rest})
    )
    changes = {"segment_to_rasr": lambda name: name.split("_")[1:], "rasr_num_outputs": None}
    assert_reference(epoch_of(dataset(rasr_classes_hdf=files, hdf_data_key="y", **changes)))
    with refused("choose one with hdf_data_key", "new.hdf"):
        dataset(rasr_classes_hdf="new.hdf", **changes)


@pytest.mark.parametrize(("frames", "fits"), [(5, False), (6, True), (12, True), (13, False)])
def test_an_alignment_may_be_four_frames_short_or_two_long(frames, fits):
    mixture = Mixture("m", 800, ["a"], [800], [0], [0.0], None, {})
    path = write("a.hdf", [SparseStream("y", 2)], {"dev/a/0000": {"y": [1] * frames}})
    with contextlib.nullcontext() if fits else refused(f"{frames} frames cannot belong to the 800 samples"):
        assert Alignments([mixture], "dev", path, None, None, None, None, 80).lengths.tolist() == [frames]


@pytest.mark.parametrize("shape", [(), (1,)])
def test_labels_whose_number_of_classes_nothing_declares(shape):
    sequences = read(HDF)
    largest = max(data["data"].max() for data in sequences.values())
    columns = {tag: {"y": data["data"].reshape(-1, *shape)} for tag, data in sequences.items()}
    path = write("a.hdf", [DenseStream("y", shape, "int32")], columns)
    with refused(f"largest value is {largest}", "rasr_num_outputs", "a.hdf"):
        dataset(rasr_classes_hdf=path, rasr_num_outputs=None)
    assert_reference(epoch_of(dataset(rasr_classes_hdf=path)))
