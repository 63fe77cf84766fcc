from pathlib import Path

import pytest

from i6_hdf_recipes import DenseStream
from i6_hdf_recipes.dump.comparison import have_same_content
from tests.helpers import write

AUDIO = [DenseStream("x", 1, "int16", sample_rate=8000)]
SEQUENCES = {"a": {"x": [[1], [2]]}, "b": {"x": [[3]]}}


@pytest.mark.parametrize(
    ("streams", "sequences", "is_same"),
    [
        ([DenseStream("x", 1, "int16")], SEQUENCES, True),  # as release 1.0 described it
        ([DenseStream("x", 1, "int16", sample_rate=16000)], SEQUENCES, False),
        (AUDIO, {"a": SEQUENCES["a"], "c": SEQUENCES["b"]}, False),
        (AUDIO, {"a": {"x": [[1]]}, "b": {"x": [[2], [3]]}}, False),
        (AUDIO, {"a": SEQUENCES["a"], "b": {"x": [[4]]}}, False),
    ],
)
def test_what_counts_as_the_same(streams, sequences, is_same):
    assert have_same_content(write("old", streams, sequences), write("new", AUDIO, SEQUENCES)) == is_same


def test_a_file_that_fails_its_own_checksum_is_never_kept():
    old = Path(write("old", AUDIO, {"a": {"x": [[0x4142]] * 8}}))
    old.write_bytes(old.read_bytes().replace(b"BA" * 8, b"DC" * 8))
    assert not have_same_content("old", write("new", AUDIO, {"a": {"x": [[0x4344]] * 8}}))
