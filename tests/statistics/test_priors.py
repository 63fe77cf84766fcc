import os
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import SparseStream
from i6_hdf_recipes.statistics import save_priors, write_log_priors
from i6_hdf_recipes.statistics.priors import derive_from_xml
from tests.helpers import refused, write
from tests.statistics.support import probabilities

PNG = b"\x89PNG"


@pytest.mark.slow
def test_the_command_writes_i6_cores_three_files(cli):
    write("a.hdf", [SparseStream("classes", 3)], {"a": {"classes": [0, 2, 2, 2]}})
    assert cli("stats", "label-priors", "out", "a.hdf").split() == ["out/prior.xml", "out/prior.txt", "out/prior.png"]
    np.savetxt("expected", np.log([0.25, 1e-8, 0.75]), delimiter=" ")
    assert Path("out/prior.txt").read_text() == Path("expected").read_text()
    assert Path("out/prior.png").read_bytes().startswith(PNG)


@pytest.mark.parametrize("priors", [[0.1, 0.2, 0.7], [[0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]])
@pytest.mark.slow
def test_text_and_picture_can_be_made_again_from_the_xml(priors):
    _, *others = save_priors("out", {"x": np.array(priors)})
    np.testing.assert_allclose(probabilities("out/x.xml"), priors)
    np.testing.assert_array_equal(np.loadtxt("out/x.txt"), np.log(priors))
    assert others == ["out/x.txt", "out/x.png"]
    for path in others:
        content = Path(path).read_bytes()
        os.remove(path)
        derive_from_xml(path)
        assert Path(path).read_bytes() == content


@pytest.mark.usefixtures("no_pictures")
def test_without_matplotlib_there_is_no_picture_and_no_old_one(caplog):
    Path("prior.png").write_bytes(PNG)
    save_priors(".", {"prior": np.array([0.5, 0.5])})
    assert sorted(os.listdir()) == ["prior.txt", "prior.xml"]
    assert "the extra 'plot'" in caplog.text


def test_rasr_reads_no_cube():
    with refused("RASR reads vectors and matrices", "a.xml"):
        write_log_priors("a.xml", np.ones((2, 2, 2)))
