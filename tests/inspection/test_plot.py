import os
from pathlib import Path

import pytest
from matplotlib import rc_context
from matplotlib.image import imread

from i6_hdf_recipes.inspection import plot
from tests.helpers import SPEECH, TAGS, refused, write
from tests.inspection.files import STREAMS, TWO, odd, ours

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def few_ticks():
    """Laying out their labels takes most of a picture's time."""
    with rc_context({"xtick.labelbottom": False, "ytick.labelleft": False, "figure.dpi": 40}):
        yield


def test_pictures(cli):
    cli("dump-audio", "audio", "--corpus", SPEECH / "corpus.xml")
    commands = [("show", ours(), "b"), ("show", "audio", TAGS[0]), ("show", odd(), "s")]
    pictures = set()
    for command in [*commands, ("show", "a.hdf", "a"), ("info", "odd.hdf")]:
        cli(*command, "--plot")
        picture = imread(f"{command[0]}.png")
        assert (picture[..., 0] != picture[..., 2]).any()  # Axes and text are grey; data is coloured.
        pictures.add(picture.tobytes())
    assert len(pictures) == 5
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


def test_histograms_show_each_streams_own_lengths_and_labels(cli, monkeypatch):
    figures = []
    monkeypatch.setattr(plot, "_save", lambda figure, _: figures.append(figure))
    first = write("a.hdf", STREAMS, {"a": {"x": [[0, 0]] * 80, "y": [2, 2, 0]}, "b": {"x": [], "y": [2]}})
    cli("info", first, write("b.hdf", STREAMS, {"c": {"x": [[0, 0]] * 80, "y": [0, 2, 2]}}), "--plot")
    drawn = {
        axis.get_title(): {round(bar.get_x() + bar.get_width() / 2): bar.get_height() for bar in bars}
        for axis in figures[0].axes
        if (bars := [bar for bar in axis.patches if bar.get_height()])
    }
    # 40 bins from 0 to 80 have their first centre at 1 and their last at 79.
    assert drawn == {"x: lengths": {1: 1, 79: 2}, "y: lengths": {1: 1, 3: 2}, "y: labels": {0: 2, 2: 5}}
