"""
RETURNN's own readers under h5py 2 read the layout that is made for it.

These tests run only if TEST_H5PY2_PYTHON names a Python with h5py 2. It is lent the RETURNN of the tests.
"""

import json
import os
from pathlib import Path

import pytest
import returnn

from i6_hdf_recipes import DenseStream, NextGenHDFWriter, SparseStream
from tests.graphs import python
from tests.helpers import write

PYTHON = os.environ.get("TEST_H5PY2_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="reads with h5py 2: set TEST_H5PY2_PYTHON to a Python that has it")

SEQUENCES = {"c/m\u00fcller/1": {"x": [[1, 2], [3, 4]], "y": [2, 0]}, "c/b/2": {"x": [[5, 6]], "y": [1]}}


@pytest.mark.parametrize("options", [{"class": "HDFDataset"}, {"class": "NextGenHDFDataset", "input_stream_name": "x"}])
def test_the_stock_readers(options):
    write("a.hdf", [DenseStream("x", 2), SparseStream("y", 3)], SEQUENCES, NextGenHDFWriter, layout="nextgen-h5py2")
    Path("lent").mkdir()
    Path("lent/returnn").symlink_to(Path(returnn.__file__).parent)
    script = Path(__file__).with_name("read_with_h5py2.py")
    python(script, json.dumps({**options, "files": ["a.hdf"]}), executable=PYTHON, PYTHONPATH="lent")
    assert json.loads(Path("result.json").read_text()) == SEQUENCES
