import sys

import pytest


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing the priors takes far longer than computing them."""
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
