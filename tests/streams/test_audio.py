"""Audio that is stored as FLAC or Ogg Vorbis. FFmpeg, through av, is the independent decoder."""

import io
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from i6_hdf_recipes import HDFReader, HDFSource, HDFWriter, NextGenHDFWriter, dump_hdf, validate
from i6_hdf_recipes.audio import codecs
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.streams import EncodedAudioStream
from tests.audio.recordings import saved
from tests.helpers import assert_same, epoch_of, read, refused, stock_epoch, write

TONE = np.sin(np.arange(70_000) * 0.3)[:, None]
PCM = np.rint(TONE * 20_000).astype(np.int16)


def audio(codec="flac", dim=1, dtype="int16", sample_rate=8000):
    return EncodedAudioStream("x", dim, dtype, codec=codec, sample_rate=sample_rate)


def sequences(*arrays):
    return {f"s{number}": {"x": array} for number, array in enumerate(arrays)}


def decoded_by_ffmpeg(encoded):
    with av.open(io.BytesIO(encoded.tobytes())) as container:
        frames = list(container.decode(audio=0))
    return np.concatenate([frame.to_ndarray().ravel() for frame in frames]), frames[0].sample_rate


@pytest.mark.parametrize(
    ("dim", "dtype", "samples"),
    [
        (1, "int16", np.concatenate([[[-32768], [32767]], PCM])),
        ((), "int16", PCM[:, 0]),
        (2, "int16", np.hstack([PCM, -PCM])),
        (1, "float32", PCM / 2**15),
        (1, "float64", np.rint(TONE * 8e6) / 2**23),
    ],
)
def test_flac_is_exact(dim, dtype, samples):
    expected = sequences(samples, samples[:0], samples[:1])
    with HDFReader(write("a.hdf", [audio("flac", dim, dtype)], expected)) as reader:
        assert_same(dict(reader), expected)
        assert reader["s0"]["x"].dtype == reader["s1"]["x"].dtype == dtype
        assert reader.lengths("x").tolist() == [len(samples), 0, 1]
        ((_, data),) = reader.blocks(np.array([2, 1]))
        assert reader.streams["x"].values_in(data).values.tolist() == samples[:1].tolist()
    assert validate("a.hdf") == []


def test_full_scale_does_not_wrap_around():
    flac = read(write("a.hdf", [audio("flac", (), "float32")], sequences([1, -1])))
    assert flac["s0"]["x"].tolist() == [1 - 2**-23, -1]
    square = np.where(TONE[:4000] > 0, 32767, -32768)
    ogg = read(write("a.hdf", [audio("ogg")], sequences(square)))
    assert np.array_equal(ogg["s0"]["x"] > 0, square > 0)


@pytest.mark.parametrize(("dtype", "scale"), [("int16", 1), ("float32", 2**-15)])
def test_ogg_keeps_the_lengths_and_about_the_samples(dtype, scale):
    lengths = [70_000, 0, 1, 257]
    got = read(write("a.hdf", [audio("ogg", 1, dtype)], sequences(*(PCM[:n] * scale for n in lengths))))
    assert [data["x"].shape for data in got.values()] == [(n, 1) for n in lengths]
    assert np.abs(got["s0"]["x"] / scale - PCM).mean() < 500
    assert Path("a.hdf").stat().st_size < PCM.nbytes / 3


@pytest.mark.parametrize(("codec", "scale", "tolerance"), [("flac", 1, 0), ("ogg", 2**15, 500)])
def test_the_stock_readers_give_whole_audio_files(codec, scale, tolerance):
    write("a.hdf", [audio(codec)], sequences(PCM), NextGenHDFWriter)
    flat = stock_epoch("HDFDataset", ["a.hdf"])["s0"]
    assert (flat["x"].dtype, flat["x"].shape[1:], flat["x_sizes"].tolist()) == (np.uint8, (1,), [70_000])
    assert np.array_equal(stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name="x")["s0"]["x"], flat["x"])
    samples, rate = decoded_by_ffmpeg(flat["x"])
    assert rate == 8000
    assert np.abs(samples[:70_000] * float(scale) - PCM[:, 0]).mean() <= tolerance


@pytest.mark.parametrize("codec", ["flac", "ogg"])
def test_the_same_samples_give_the_same_bytes(codec):
    first, second = (write(name, [audio(codec)], sequences(PCM[:9000])) for name in ("a.hdf", "b.hdf"))
    assert Path(first).read_bytes() == Path(second).read_bytes()


@pytest.mark.parametrize(
    ("stream", "samples", "fault"),
    [
        (audio(dtype="float32"), [[1.5]], "FLAC cannot hold a sample of size 1.5"),
        (audio("ogg", dtype="float32"), [[np.nan]], "NaN and infinity cannot be encoded"),
        (audio(), [[0.5]], "not a whole number"),
        (audio(), [[1, 2]], "expected shape (T, 1)"),
        (audio(dim=9), [[0] * 9], "FLAC cannot hold 9 channel(s)"),
    ],
)
def test_samples_that_cannot_be_encoded(stream, samples, fault):
    with refused(fault, "'x'", "'s0'"), HDFWriter("a.hdf", [stream]) as writer:
        writer.add("s0", {"x": samples})


@pytest.mark.parametrize(
    ("options", "fault"),
    [({"codec": "mp3"}, "codec is 'mp3'"), ({"dtype": "int32"}, "cannot be encoded"), ({"dim": (2, 2)}, "is no audio")],
)
def test_streams_that_cannot_be_encoded(options, fault):
    with refused(fault):
        audio(**options)


@pytest.mark.parametrize(
    ("offset", "damage", "fault"), [(0, b"junk", "cannot be decoded"), (25, b"\x07", "decodes to")]
)
def test_damaged_audio_names_its_sequence(offset, damage, fault):
    data = bytearray(Path(write("a.hdf", [audio()], sequences(PCM[:200]))).read_bytes())
    position = data.index(b"fLaC") + offset  # Byte 25 is the lowest of the number of samples.
    data[position : position + len(damage)] = damage
    Path("a.hdf").write_bytes(data)
    with refused(fault, "a.hdf", "'x'", "'s0'"):
        read("a.hdf")
    assert any(fault in message for message in validate("a.hdf"))


def test_a_conversion_copies_the_bytes_and_training_gets_samples():
    write("a.hdf", [audio("ogg")], sequences(PCM[:3000], PCM[:500]))
    result = dump_hdf(HDFSource("a.hdf", rename_streams={"x": "y"}), "out", num_shards=2)
    before, after = stock_epoch("HDFDataset", ["a.hdf"]), stock_epoch("HDFDataset", result.files)
    assert [data["y"].tobytes() for data in after.values()] == [data["x"].tobytes() for data in before.values()]
    assert (result.report["streams"]["y"]["rows"], result.report["streams"]["y"]["codec"]) == (3500, "ogg")
    epoch = epoch_of({"class": FastHDFDataset, "files": result.files, "seq_ordering": "sorted"})
    assert [(tag, data["y"].shape) for tag, data in epoch] == [("s1", (500, 1)), ("s0", (3000, 1))]


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize(("codec", "subtype"), [("ogg", "VORBIS"), ("ogg", "OPUS"), ("flac", "PCM_24")])
def test_bytes_are_stored_as_they_are(codec, subtype, kind):
    content = saved(codec.upper(), subtype, TONE / 2, 8000)
    write("a.hdf", [audio(codec, dtype="float32")], sequences(kind(content), TONE[:10] / 2))
    assert stock_epoch("HDFDataset", ["a.hdf"])["s0"]["x"].tobytes() == content
    np.testing.assert_array_equal(read("a.hdf")["s0"]["x"][:, 0], soundfile.read("saved", dtype="float32")[0])


@pytest.mark.parametrize(
    ("codec", "content", "fault"),
    [
        ("ogg", lambda: saved("OGG"), "at 16000 Hz"),
        ("ogg", lambda: saved("OGG", samples=np.hstack([PCM, PCM]), rate=8000), "has 2 channel(s)"),
        ("ogg", lambda: saved("FLAC", rate=8000), "in flac"),
        ("ogg", lambda: saved("OGG", rate=8000) * 2, "in another format"),
        ("flac", lambda: saved("FLAC", "PCM_24", rate=8000), "of float32"),
        ("flac", lambda: saved("WAV", rate=8000), "in another format"),
        ("flac", lambda: saved("FLAC", rate=8000)[:-100], "cannot be decoded"),
        ("ogg", lambda: saved("OGG", rate=8000)[:-100], "cut short"),
        ("ogg", bytes, "empty"),
    ],
)
def test_bytes_that_do_not_fit_their_stream(codec, content, fault):
    with refused(fault, "'x'", "'s0'"):
        write("a.hdf", [audio(codec)], sequences(content()))


@pytest.mark.parametrize("has_miniaudio", [True, False])
@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize(("codec", "subtype"), [("ogg", "VORBIS"), ("ogg", "OPUS"), ("flac", "PCM_16")])
def test_float_samples_are_those_of_soundfile(codec, subtype, channels, has_miniaudio, monkeypatch):
    if not has_miniaudio:
        monkeypatch.setattr(codecs, "_miniaudio", lambda: None)
    square = np.sign(np.sin(np.arange(9000)[:, None] * np.linspace(0.1, 0.3, channels)))  # Vorbis overshoots on it.
    stream = audio(codec, channels)
    got = stream.float_samples(stream.pack(saved(codec.upper(), subtype, square * 0.999, 8000)))
    assert got.dtype == np.float32 and got.flags.writeable
    np.testing.assert_allclose(got, soundfile.read("saved", always_2d=True)[0], rtol=0, atol=2e-6)


@pytest.mark.parametrize("codec", ["ogg", "flac"])
def test_float_samples_of_damaged_audio(codec):
    encoded, sizes = audio(codec).pack(np.random.default_rng(0).integers(-9000, 9000, (60_000, 1)))
    encoded = encoded.copy()
    encoded[len(encoded) // 2] ^= 1
    with refused("restore the file"):
        audio(codec).float_samples([encoded, sizes])
