"""Files that have more samples than their header states, or other things after them."""

import struct
from importlib.metadata import version

import numpy as np
import pytest

from i6_hdf_recipes.audio.faults import READ_TO_END, TEXT_LEFT_OUT, UNKNOWN_BYTES
from tests.audio.recordings import ID3V1, ID3V2, SAMPLES, decoded, saved, with_sizes

LIST = b"LIST\x0e\0\0\0INFOISFT\2\0\0\0a\0"
NOISE = np.random.default_rng(0).bytes(5000)


def stating(container, count):
    """Return a file with all samples, in which the size of their chunk is that of ``count``."""
    content = bytearray(saved(container, "PCM_16"))
    # From the formats' specifications: a mark, how far the size is from it, its type, and what else it counts.
    mark, distance, code, extra = {
        "WAV": (b"data", 4, "<I", 0),
        "RF64": (b"ds64", 16, "<Q", 0),
        "W64": (b"data", 16, "<Q", 24),
        "AIFF": (b"SSND", 4, ">I", 8),
        "AU": (b".snd", 8, ">I", 0),
        "CAF": (b"data", 4, ">Q", 4),
    }[container]
    struct.pack_into(code, content, content.index(mark) + distance, 2 * count + extra)
    if container == "AIFF":
        struct.pack_into(">I", content, content.index(b"COMM") + 10, count)
    return bytes(content)


def assert_read(content, notes):
    samples, actual_notes = decoded(content)
    np.testing.assert_array_equal(samples, SAMPLES)
    assert actual_notes == notes


@pytest.mark.parametrize("count", [0, 4000, len(SAMPLES) - 2000])
@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF"])
def test_a_header_that_states_too_few_samples(container, count):
    for after in (b"", ID3V1, ID3V2 + ID3V1):
        assert_read(stating(container, count) + after, [READ_TO_END])


@pytest.mark.parametrize("riff_size", [2**32 - 1, SAMPLES.nbytes + 36 - 4000])
def test_the_riff_size_does_not_matter(riff_size):
    assert_read(with_sizes(saved("WAV"), riff_size, SAMPLES.nbytes - 4000), [READ_TO_END])


@pytest.mark.parametrize(("size", "notes"), [(0, [READ_TO_END]), (8000, [READ_TO_END]), (0x7FFF0000, [])])
def test_chunks_after_unstated_samples_are_no_audio(size, notes):
    assert_read(with_sizes(saved("WAV"), size + 36, size) + LIST + b"odd \3\0\0\0abc\0" + ID3V1, notes)


@pytest.mark.parametrize(
    ("container", "chunk"),
    [
        ("WAV", b"own " + struct.pack("<I", 5000)),
        ("AIFF", b"own " + struct.pack(">I", 5000)),
        ("AIFF", b"ID3 " + struct.pack(">I", 5000)),
        ("CAF", b"own " + struct.pack(">Q", 5000)),
        ("AU", b"ID3\3\0\0\0\0\x27\x08"),
    ],
    ids=["wav", "aiff", "aiff tag", "caf", "au tag"],
)
def test_a_chunk_or_tag_after_stated_samples_is_no_audio(container, chunk):
    assert_read(saved(container, "PCM_16") + chunk + NOISE, [])


def test_a_tag_chunk_after_the_unstated_samples_of_an_aiff():
    assert_read(stating("AIFF", 4000) + b"ID3 " + struct.pack(">I", len(ID3V2)) + ID3V2, [READ_TO_END])


@pytest.mark.parametrize("after", [b"\r\n", b"\r\n--boundary--" * 500], ids=len)
def test_text_after_the_samples_is_left_out(after):
    assert_read(saved("WAV") + after, [TEXT_LEFT_OUT])


cuts_a_partial_sample = pytest.mark.skipif(version("av") < "13", reason="this FFmpeg refuses half a sample at the end")


@pytest.mark.parametrize(
    "after", [NOISE[:300], NOISE[:1000], pytest.param(NOISE[:1001], marks=cuts_a_partial_sample), NOISE], ids=len
)
@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_other_bytes_are_not_taken_for_samples(subtype, after):
    assert_read(saved("WAV", subtype, SAMPLES / 32768 if subtype == "FLOAT" else SAMPLES) + after, [UNKNOWN_BYTES])
