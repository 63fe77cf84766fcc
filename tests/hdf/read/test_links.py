"""Other writers' files whose parts lie in further files."""

import h5py
import numpy as np
import pytest

from tests.helpers import assert_same, read, refused, stock_epoch

CONTENT = {
    "inputs": np.arange(8, dtype="f4").reshape(4, 2),
    "seqTags": np.array([b"a", b"b"]),
    "seqLengths": np.array([[1, 1], [3, 3]]),
    "targets/data/x": np.full((4, 2), 7, "f4"),
    "targets/labels/x": np.array([b"dummy-label"]),
}


def write_both(name, refer):
    """Write a whole file, and another that only refers to it for one name."""
    for path in ("whole.hdf", "main.hdf"):
        with h5py.File(path, "w") as file:
            file.create_group("targets/size").attrs["x"] = (2, 2)
            for key, array in CONTENT.items():
                file[key] = array
            if path == "main.hdf":
                del file[name]
                refer(file, name)
    return "main.hdf"


def link(file, name):
    file[name] = h5py.ExternalLink("whole.hdf", "/inputs" if name == "targets/data/x" else name)


def virtual(file, name):
    layout = h5py.VirtualLayout(CONTENT[name].shape, CONTENT[name].dtype)
    layout[...] = h5py.VirtualSource("whole.hdf", name, CONTENT[name].shape)
    file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize(
    ("name", "refer"),
    [
        *((name, link) for name in ("targets/data/x", "targets", "inputs", "seqTags")),
        *((name, virtual) for name in ("seqTags", "seqLengths", "targets/labels/x")),
    ],
)
def test_they_are_refused(name, refer):
    with refused(f"/{name} lies in another file", "main.hdf", "whole.hdf"):
        read(write_both(name, refer))


@pytest.mark.parametrize("name", ["inputs", "targets/data/x"])
def test_virtual_values_are_read(name):
    assert_same(read(write_both(name, virtual)), stock_epoch("HDFDataset", ["whole.hdf"]))
