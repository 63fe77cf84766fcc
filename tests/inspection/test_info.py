import json
import os

import numpy as np
import pytest
from returnn.datasets import init_dataset

from tests.helpers import DUMP_RASR, LABELS, TAGS, write
from tests.inspection.files import STREAMS, TWO, edited, odd, old, ours, simple


@pytest.mark.slow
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


def test_info_shows_variable_axes_and_the_codec(cli):
    lines = [" ".join(line.split()) for line in cli("info", odd()).splitlines()]
    assert "attention dense (T, any) float32 - 4 4 4 4 4" in lines
    assert "audio encoded_audio (T, 1) int16 - 3 3 3 3 3" in lines
    assert "speaker scalar () int32 2 1 - - - -" in lines
    assert "audio: audio at 8000 Hz, encoded as flac" in lines
