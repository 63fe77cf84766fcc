"""Small files of each writer, for the tests of the inspection commands."""

import h5py
import numpy as np

from i6_hdf_recipes import (
    DenseStream,
    NextGenHDFWriter,
    ScalarStream,
    SegmentAlignmentStream,
    SparseStream,
    VectorStream,
)
from i6_hdf_recipes.streams import EncodedAudioStream
from tests.helpers import write, write_old_nextgen, write_simple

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


def odd():
    """A stream of every kind that is not plain frames."""
    columns = {
        DenseStream("cube", (2, 3)): np.ones((4, 2, 3)),
        DenseStream("attention", (None,)): np.eye(4, 2),
        SparseStream("n_best", labels="ab", shape=(None,)): [[0, 1], [1, 1]],
        SparseStream("pairs", 7, "uint16", shape=[2]): [[6, 1]],
        SegmentAlignmentStream("segments", 2, labels="cd"): [[1, 3], [0, 1]],
        ScalarStream("speaker", labels="ef"): 1,
        VectorStream("vector", 3): [1, 2, 3],
        EncodedAudioStream("audio", codec="flac", sample_rate=8000): [[5], [-5], [0]],
    }
    return write("odd.hdf", list(columns), {"s": {stream.name: value for stream, value in columns.items()}})
