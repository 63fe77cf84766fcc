"""Folders that release 1.0 has written. Their reports have no checksums, and a fingerprint of another kind."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from i6_hdf_recipes import validate
from tests.first_release import check_out_first_release
from tests.helpers import CORPUS, DUMP_RASR, SPEECH, assert_same, content_of, fed_corpus, read

RASR = ["dump-rasr", "out", *DUMP_RASR, "--num-shards", 3]
AUDIO = ["dump-audio", "out", "--corpus", SPEECH / "corpus.xml", "--num-shards", 3]  # It now records a sample rate.


def dump_with_first_release(args):
    environment = {**os.environ, "PYTHONPATH": str(check_out_first_release())}
    subprocess.run([sys.executable, "-m", "i6_hdf_recipes", *map(str, args)], env=environment, check=True)
    assert "checksum" not in Path("out/report.json").read_text()


def shards():
    return {path.name: (path.stat().st_ino, path.read_bytes()) for path in Path("out").glob("data.hdf.*")}


@pytest.mark.parametrize("args", [RASR, AUDIO], ids=["rasr", "audio"])
def test_a_finished_dump_is_recognised_by_the_same_call(cli, args):
    dump_with_first_release(args)
    assert validate("out") == []
    before = shards()
    assert cli(*args).count("is kept from an earlier run") == 3
    assert shards() == before
    assert validate("out") == []


def test_another_call_is_refused(cli):
    dump_with_first_release(RASR)
    before = content_of("out")
    other_tying = ["dump-rasr", "out", *DUMP_RASR[:4], "--state-tying", CORPUS / "state-tying.monophone"]
    for args in ([*other_tying, "--num-shards", 3], [*RASR, "--layout", "flat"], RASR[:-2]):
        assert "holds files from other inputs" in cli(*args, status=1)
    assert content_of("out") == before


def test_an_unfinished_dump_goes_on(cli):
    dump_with_first_release(RASR)
    marker = {"fingerprint": json.loads(Path("out/report.json").read_text())["fingerprint"]}
    Path("out/.i6-hdf-unfinished").write_text(json.dumps(marker))
    for name in ("report.json", "data.hdf.2"):
        os.remove(f"out/{name}")
    assert cli(*RASR).count("is kept from an earlier run") == 2
    assert_same(read("out"), fed_corpus())
