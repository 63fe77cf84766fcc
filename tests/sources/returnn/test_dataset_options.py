import os
from pathlib import Path

import pytest
from returnn.util.file_cache import CachedFile

from i6_hdf_recipes.sources.index import Scan
from i6_hdf_recipes.sources.returnn.dataset_options import declare_dataset_inputs
from tests.helpers import text_file


@pytest.mark.parametrize(
    ("options", "inputs"),
    [
        ({"files": ["a", "b"], "name": "c"}, "ab"),
        ({"path": "a", "targets": {"class": "b", "vocab_file": "c", "unknown_label": "b"}}, "ac"),
        ({"audio": {"norm_mean": "a", "norm_std_dev": "per_seq", "features": "b"}}, "a"),
        ({"seq_list_file": {"audio": "a", "text": "b"}}, "ab"),
        ({"join": [{"files": "a", "streams": ["b"]}]}, "a"),
        ({"datasets": {"text_file": {"class": "b", "corpus_file": "a"}}, "data_map": {"path": ("b", "c")}}, "a"),
        ({"anything": [Path("a"), "b", CachedFile("c")]}, "ac"),
        ({"path": "folder"}, ["folder.txt"]),
    ],
)
def test_inputs_are_known_by_their_option_or_type(options, inputs):
    os.mkdir("folder")
    for name in ["a", "b", "c", "folder.txt"]:
        text_file(name, "")
    scan = Scan(".")
    declare_dataset_inputs({"class": "SomeDataset", **options}, scan)
    assert sorted(map(os.path.basename, scan.inputs)) == list(inputs)
