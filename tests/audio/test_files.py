"""The length of a whole file must be what decodes, whatever its pages state."""

import io
import struct

import numpy as np
import pytest
import soundfile

from i6_hdf_recipes.audio import ogg
from i6_hdf_recipes.audio.files import read_audio
from i6_hdf_recipes.streams import EncodedAudioStream
from tests.audio.recordings import SAMPLES, mp3, saved
from tests.helpers import refused

# Bursts make the encoder change between long and short blocks.
BURSTS = np.random.default_rng(0).normal(0, 0.1, 90_001) * (np.arange(90_001) % 7000 < 5000)


def restated(content, change):
    """Give each page of sound another count of samples, as cutting a stream without decoding does."""
    pages = [bytearray(b"OggS" + page) for page in content.split(b"OggS")[1:]]
    for page in pages:
        (count,) = struct.unpack_from("<q", page, 6)
        struct.pack_into("<q", page, 6, count and change(count))
        page[22:26] = bytes(4)
        page[22:26] = ogg._checksum(page)
    return b"".join(pages)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_plain_vorbis_is_measured_without_decoding(rate, channels):
    for length in (1, 300, 60_000, 60_416, 90_001):
        audio = read_audio(saved("OGG", samples=np.tile(BURSTS[:length, None], channels), rate=rate))
        assert (audio.codec, audio.rate, audio.channels, audio.length) == ("ogg", rate, channels, length)
        assert (audio.decoded is None) == (length > 300)
    np.testing.assert_array_equal(audio.samples(), soundfile.read("saved", dtype="float32", always_2d=True)[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda count: count + 100_000,
        lambda count: count + 100,
        lambda count: count - 100,
        lambda count: count + 1500 * (count > 90_000),
        lambda count: count - 1500 * (count > 90_000),
    ],
    ids=["a late start", "a slightly late start", "a start before 0", "too late an end", "too early an end"],
)
def test_pages_that_state_other_counts(change):
    content = restated(saved("OGG", samples=BURSTS), change)
    expected = soundfile.read(io.BytesIO(content), always_2d=True)[0]
    stream = EncodedAudioStream("x", 1, "float32", codec="ogg", sample_rate=16000)
    rows = stream.pack(content)
    for got in (stream.unpack(rows), stream.float_samples(rows)):
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-6)


def test_damage_is_noticed_without_decoding():
    content = saved("OGG", samples=BURSTS)
    pages = content.split(b"OggS")
    for damaged in (content[:9000] + b"?" + content[9001:], b"OggS".join(pages[:4] + pages[5:]), content[:-1], b"OggS"):
        with refused("restore the file"):
            read_audio(damaged)


def test_each_byte_of_each_page_is_checked():
    content = saved("OGG", samples=BURSTS)
    for position in [*range(1, 60), *range(60, len(content), 97), *range(-3, 0)]:
        damaged = bytearray(content)
        damaged[position] ^= 0x10
        with refused("restore the file"):
            ogg.measure_vorbis(bytes(damaged))


def test_other_formats_are_decoded():
    wav, lossy = read_audio(saved("WAV")), read_audio(mp3(write_xing="0"))
    assert (wav.codec, wav.dtype, lossy.codec, lossy.dtype) == (None, "int16", None, "float32")
    np.testing.assert_array_equal(wav.samples()[:, 0], SAMPLES)
    assert np.corrcoef(lossy.samples()[1105:, 0][: len(SAMPLES)], SAMPLES)[0, 1] > 0.98
    with refused("shorter than its header states"):
        read_audio(mp3()[:-288])
