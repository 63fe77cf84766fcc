"""The flags of dump-dataset."""

import numpy as np

from i6_hdf_recipes import HDFReader
from tests.helpers import write_simple


def test_a_part_of_a_dataset_needs_its_epoch(cli):
    write_simple("a.hdf", {tag: {"data": np.int32([0])} for tag in "abcd"}, 3, 1)
    dump = ["dump-dataset", "out", "--dataset", "{'class': 'HDFDataset', 'files': ['a.hdf'], 'partition_epoch': 2}"]
    assert "partition_epoch" in cli(*dump, status=1)
    cli(*dump, "--epoch", 1)
    assert list(HDFReader("out")) == ["a", "b"]


def test_labels_of_a_dataset_need_their_number_of_classes(cli):
    write_simple("a.hdf", {"a": {"data": np.int32([0, 6])}}, None, 1)
    dump = ["dump-dataset", "out", "--dataset", "{'class': 'HDFDataset', 'files': ['a.hdf']}"]
    assert "--num-classes" in cli(*dump, status=1)
    cli(*dump, "--num-classes", "data=9")
    assert HDFReader("out").streams["data"].num_classes == 9
