import os
import subprocess
import sys

import pytest

from i6_hdf_recipes import HDFReader
from tests.helpers import ROOT, write
from tests.inspection.files import STREAMS, TWO, odd, ours


def test_show(cli):
    output = cli("show", ours(), "a")
    assert "[1.5 2. ]" in output
    assert "labels: sil*2 ä" in output
    assert "try one of ['a']" in cli("show", "a.hdf", "aa", status=1)


def test_show_every_kind(cli):
    lines = cli("show", odd(), "s").splitlines()
    assert [line for line in lines if line.startswith("labels")] == ["labels: a|b b|b", "labels: d*3 c", "labels: f"]
    assert {"attention: float32 (4, 2)", "audio: int16 (3, 1)"} <= set(lines)


def test_a_tag_that_differs_only_in_its_accents(cli):
    assert "composed accents" in cli("show", write("a.hdf", STREAMS, {"Tür": TWO["a"]}), "Tu\u0308r", status=1)
    with pytest.raises(KeyError, match="composed accents"):
        HDFReader("a.hdf")["Tu\u0308r"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [["info", "a.hdf"], ["show", "a.hdf", "Tür"]])
def test_a_terminal_that_has_only_ascii(command):
    write("a.hdf", STREAMS, {"Tür": TWO["a"]})
    only_ascii = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    environment = {**os.environ, **only_ascii, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", "i6_hdf_recipes", *command], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"T\xfcr" in done.stdout
