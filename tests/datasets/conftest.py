import pytest

from i6_hdf_recipes import NextGenHDFWriter
from tests.datasets.speech import make_corpus
from tests.datasets.test_fast_dataset import SEQUENCES, STREAMS, TAGS
from tests.helpers import write


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The sample sequences in three files, which both stock readers can open."""
    folder = tmp_path_factory.mktemp("files")
    parts = [{tag: SEQUENCES[tag] for tag in tags} for tags in (TAGS[:9], TAGS[9:10], TAGS[10:])]
    return [write(folder / f"{n}.hdf", STREAMS, part, NextGenHDFWriter) for n, part in enumerate(parts)]


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("speech"))
