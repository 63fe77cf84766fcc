import os
from pathlib import Path

import pytest
from matplotlib.image import imread

from tests.helpers import SPEECH, TAGS, refused, write
from tests.inspection.files import STREAMS, TWO, odd, ours


def test_pictures(cli):
    cli("dump-audio", "audio", "--corpus", SPEECH / "corpus.xml")
    commands = [("show", ours(), "b"), ("show", "audio", TAGS[0]), ("show", odd(), "s")]
    pictures = set()
    for command in [*commands, ("show", "a.hdf", "a"), ("info", "a.hdf"), ("info", "odd.hdf")]:
        cli(*command, "--plot")
        picture = imread(f"{command[0]}.png")
        assert (picture[..., 0] != picture[..., 2]).any()  # Axes and text are grey; data is coloured.
        pictures.add(picture.tobytes())
    assert len(pictures) == 6
    assert "cannot save a picture as a.hdf" in cli("info", "a.hdf", "--plot", "a.hdf", status=1)


@pytest.mark.parametrize("path", ["absent/a.png", "folder.png"])
def test_outputs_that_cannot_be_written(cli, path):
    os.mkdir("folder.png")
    message = f"cannot write {path}; name a file in a folder that exists"
    assert message in cli("info", ours(), "--plot", path, status=1)
    with refused(message):
        write(path, STREAMS, TWO)


@pytest.mark.parametrize("name", ["attention", "n_best"])
def test_two_variable_axes_are_drawn_as_an_image(cli, name):
    cli("show", odd(), "s", "--stream", name, "--plot", "a.svg")
    assert "<image" in Path("a.svg").read_text()
