import os
import stat

import pytest

from i6_hdf_recipes import ScalarStream
from i6_hdf_recipes.support.atomic import write_text
from tests.helpers import write


@pytest.mark.parametrize(
    "make", [lambda: write_text("out", ["text"]), lambda: write("out", [ScalarStream("x")], {"a": {"x": 1}})]
)
def test_a_file_is_synced_before_it_gets_its_name_and_the_folder_after(monkeypatch, make):
    synced = []

    def note(descriptor):
        status = os.fstat(descriptor)
        synced.append((status.st_ino, stat.S_ISREG(status.st_mode) and status.st_size, os.path.exists("out")))

    monkeypatch.setattr(os, "fsync", note)
    make()
    assert synced == [(os.stat("out").st_ino, os.path.getsize("out"), False), (os.stat(".").st_ino, False, True)]
