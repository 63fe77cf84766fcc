"""The sample rate of audio in feature caches."""

import struct
from pathlib import Path

import pytest

from i6_hdf_recipes import RasrFeatureSource
from tests import rasr_writer as rasr
from tests.helpers import RASR, dumped, refused, text_file

SAMPLES = rasr.block("vector-s16", [struct.pack("<I3h", 3, 7, 8, 9) + rasr.STAMP])


def entries(rates):
    for tag, rate in rates.items():
        if rate:
            attribute = f'<flow-attribute name="sample-rate" value="{rate}"/>'
            yield f"{tag}.attribs", f"<flow-attributes>{attribute}</flow-attributes>".encode()
        yield tag, SAMPLES


def file_archive(name, **rates):
    return rasr.write_archive(name, list(entries(rates)), compress=True)


def directory_archive(name, **rates):
    Path(name).mkdir()
    for entry, content in entries(rates):
        Path(name, entry).write_bytes(content)
    return name


def rate_of(caches, **options):
    return dumped(RasrFeatureSource(caches), **options)[1]["streams"]["features"].get("sample_rate")


def test_the_samples_that_rasr_wrote_have_its_rate_and_features_have_none():
    assert rate_of(RASR / "features/samples_s16.cache") == 16000
    assert rate_of(RASR / "corpus/features.cache.bundle") is None


@pytest.mark.parametrize("archive", [file_archive, directory_archive])
def test_the_wanted_segments_must_agree(archive):
    caches = [archive("one", a=8000, b="8000.0"), archive("two", c=16000)]
    with refused("the sample rates differ", "'a'", "8000 Hz", "'c'", "16000 Hz", "two"):
        rate_of(caches)
    assert rate_of(caches, segments=text_file("list", "b\na\n"), num_shards=1) == 8000


@pytest.mark.parametrize("archive", [file_archive, directory_archive])
@pytest.mark.parametrize("unknown", [None, "fast", "0"])
def test_no_rate_is_recorded_unless_every_segment_states_it(archive, unknown):
    assert rate_of(archive("one", a=8000, b=unknown)) is None
