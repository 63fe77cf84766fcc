import io
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from i6_hdf_recipes import BlissAudioSource, HDFReader, dump_hdf
from i6_hdf_recipes.datasets import FastHDFDataset
from tests.audio.recordings import SAMPLES, mp3, saved, with_sizes
from tests.graphs import needs_sisyphus, run_graph
from tests.helpers import assert_same, dumped, epoch_of, read, refused, stock_epoch, text_file, values_of
from tests.sources.bliss.corpora import RAMP, corpus, ffmpeg_file, sweep, wav
from tests.warm import warm_workers

WHOLE = "<segment/>"


def test_audio_is_cut_as_rasr_cuts_it(cli):
    segments = '<segment start="0.00003" end="0.02505"/><segment start="0.05"/><segment start="0.06" end="0.07"/>'
    output = cli("dump-audio", "out", "--corpus", corpus((wav("a.flac", RAMP), segments)))
    expected = {"c/r0/1": RAMP[1:400], "c/r0/2": RAMP[800:], "c/r0/3": RAMP[960:]}
    assert_same(read("out"), {tag: {"audio": samples[:, None]} for tag, samples in expected.items()})
    assert read("out")["c/r0/1"]["audio"].dtype == np.int16
    assert "end after their recording, and were cut there: 1" in output


@pytest.mark.parametrize(
    ("times", "first", "stop", "counted"),
    [
        ('start="0.30000000000000004" end="0.4"', 4800, 6400, "rounded to microseconds"),
        ('start="0.1" end="0.19999999999999998"', 1600, 3200, "rounded to microseconds"),
        ('start="0.10000001" end="0.20000001"', 1600, 3200, "rounded to microseconds"),
        ('start="0.1" end="0.20000001"', 1600, 3200, None),
        ('end="0"', 0, 8000, None),
        ('start="0" end="0.0000001"', 0, 8000, "rounded to microseconds"),
        ('start="0.25" end="inf"', 4000, 8000, None),
        ('start="0.25" end="1.7976931348623157e308"', 4000, 8000, None),
        ('start="0.25" end="0.5"', 4000, 8000, None),
        ('start="0.25" end="0.500063"', 4000, 8000, "end after their recording"),
        ('start="0.5"', 8000, 8000, None),
    ],
)
def test_times(times, first, stop, counted):
    samples = np.arange(8000, dtype=np.int16)
    sequences, report = dumped(BlissAudioSource(corpus((wav("a.wav", samples), f"<segment {times}/>"))))
    assert_same(sequences, {"c/r0/1": {"audio": samples[first:stop, None]}})
    assert [counted in note for note in report["counts"]] == ([True] if counted else [])


def test_channels_and_sample_formats():
    stereo = np.array([[0.5, -0.25], [1.5, -1.0]])
    path = corpus((wav("a.wav", stereo, subtype="FLOAT"), '<segment/><segment track="1"/>'))
    sequences, report = dumped(BlissAudioSource(path))
    assert values_of(sequences, "audio") == [[[16384], [32767]], [[-8192], [-32768]]]
    assert report["counts"] == {"stream 'audio': samples clipped to 16 bits": 1}
    assert values_of(dumped(BlissAudioSource(path, dtype="float32", channel=1))[0], "audio") == [[[-0.25], [-1]]] * 2


def test_mixed_channels_are_their_mean(cli):
    loud = wav("a.wav", np.array([[30000, 32000], [-32768, -32768], [100, -300]], np.int16))
    three = wav("b.wav", np.array([[1, 2, 6], [0, 0, 2]], np.int16))
    path = corpus((loud, '<segment track="1"/>'), (three, WHOLE), (wav("c.wav", RAMP[7:9]), '<segment track="1"/>'))
    cli("dump-audio", "out", "--corpus", path, "--channel", "mix")
    assert values_of(read("out"), "audio") == [[[31000], [-32768], [-100]], [[3], [1]], [[7], [8]]]
    floats, _ = dumped(BlissAudioSource(path, channel="mix", dtype="float32"))
    assert values_of(floats, "audio")[0] == [[31000 / 32768], [-1], [-100 / 32768]]


def test_resampling(cli):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(80_120 * rate // 8000) / rate)

    path = corpus((wav("a.wav", tone(8000), 8000), WHOLE), (wav("b.wav", tone(16000)), WHOLE))
    output = cli("dump-audio", "mixed", "--corpus", path, "--num-shards", 2, "--on-unreadable", "exclude", status=1)
    assert "it has 16000 Hz, the first recording 8000 Hz; set sample_rate" in output
    cli("dump-audio", "out", "--corpus", path, "--sample-rate", 16000, "--dtype", "float32")
    assert HDFReader("out").streams["audio"].sample_rate == 16000
    for data in read("out").values():
        assert data["audio"].shape == (160_240, 1)
        np.testing.assert_allclose(data["audio"][200:-200, 0], tone(16000)[200:-200], atol=1e-3)


def test_the_stream_records_the_rate_of_the_wanted_recordings(cli):
    path = corpus((wav("a.wav", RAMP), WHOLE), (wav("b.wav", RAMP, 8000), WHOLE))
    cli("dump-audio", "out", "--corpus", path, "--segments", text_file("list", "c/r1/1"))
    assert HDFReader("out").streams["audio"].sample_rate == 8000


def test_a_header_that_states_no_samples_is_counted():
    content = Path(wav("a.wav", RAMP)).read_bytes()
    text_file("a.wav", content[:4] + bytes(4) + content[8:40] + bytes(4) + content[44:])
    sequences, report = dumped(BlissAudioSource(corpus(("a.wav", WHOLE))))
    assert_same(sequences, {"c/r0/1": {"audio": RAMP[:, None]}})
    assert ["header states too few samples" in note for note in report["counts"]] == [True]


def aac():
    return ffmpeg_file("saved", SAMPLES, "adts", "aac")


def with_a_lost_packet():
    return ffmpeg_file("saved", SAMPLES, "webm", "libopus", retime=lambda time: None if 1 <= time < 1.02 else time)


@pytest.mark.parametrize(
    ("content", "segment", "doubt"),
    [
        (aac, '<segment start="1"/>', "does not state its encoder's delay"),
        (aac, '<segment end="2.5"/>', "does not state its encoder's delay"),
        (lambda: mp3(write_xing="0"), '<segment start="1" end="2"/>', "does not state its encoder's delay"),
        (lambda: saved("WAV") + np.random.default_rng(0).bytes(5000), WHOLE, "bytes after its stated samples"),
        (lambda: with_sizes(saved("WAV"), 0, SAMPLES.nbytes - 200), WHOLE, "bytes after its stated samples"),
        (lambda: mp3()[:-288], WHOLE, "shorter than its header states"),
        (lambda: mp3()[:-2880] + b"other bytes" + mp3()[-2880:], WHOLE, "bytes between its frames"),
        (with_a_lost_packet, WHOLE, "time stamps run ahead"),
        (lambda: saved("WAV"), '<segment start="2" end="3"/>', "ends over 0.1 s before the segment"),
        (lambda: saved("WAV", "FLOAT", SAMPLES.astype("f4")), WHOLE, "far outside the range"),
    ],
)
def test_samples_that_may_be_wrong_need_a_decision(content, segment, doubt):
    path = corpus((wav("good.wav", RAMP), WHOLE), (text_file("bad", content()), segment))
    with refused(doubt, "c/r1/1", "bad", "on_doubtful='accept'"):
        dumped(BlissAudioSource(path, sample_rate=16000, on_unreadable="exclude"))
    sequences, report = dumped(BlissAudioSource(path, sample_rate=16000, on_doubtful="exclude"))
    assert list(sequences) == ["c/r0/1"] and doubt in report["excluded"]["c/r1/1"]
    sequences, report = dumped(BlissAudioSource(path, sample_rate=16000, on_doubtful="accept"))
    assert len(sequences["c/r1/1"]["audio"]) >= 8000 and any(doubt in note for note in report["counts"])


def test_the_command_line_settles_a_doubt(cli):
    dump = ["dump-audio", "out", "--corpus", corpus((wav("a.wav", RAMP), '<segment end="1"/>'))]
    assert "on_doubtful" in cli(*dump, status=1)
    cli(*dump, "--on-doubtful", "accept")
    assert_same(read("out"), {"c/r0/1": {"audio": RAMP[:, None]}})


def test_a_delay_in_front_of_a_whole_recording_shifts_nothing():
    sequences, report = dumped(BlissAudioSource(corpus((text_file("a", aac()), WHOLE))))
    assert np.corrcoef(sequences["c/r0/1"]["audio"][1024:, 0][: len(SAMPLES)], SAMPLES)[0, 1] > 0.98
    assert ["encoder's delay" in note for note in report["counts"]] == [True]


def test_floats_that_are_no_numbers():
    with refused("infinite or NaN", "c/r0/1"):
        dumped(BlissAudioSource(corpus((wav("a.wav", np.array([0, np.nan]), subtype="FLOAT"), WHOLE)), dtype="float32"))


@pytest.mark.parametrize(("codec", "container", "encoder"), [("ogg", "ogg", "libopus"), ("flac", "flac", "flac")])
def test_a_recording_that_is_wanted_whole_in_its_own_codec_is_copied(codec, container, encoder):
    own = ffmpeg_file("own", SAMPLES, container, encoder)
    deep = text_file("deep", saved("FLAC", "PCM_24"))
    stereo = text_file("stereo", saved(codec.upper(), samples=np.stack([SAMPLES, -SAMPLES], 1)))
    path = corpus(("own", WHOLE + '<segment end="2.500063"/><segment end="2"/>'), (deep, WHOLE), (stereo, WHOLE))
    files = dump_hdf(BlissAudioSource(path, codec=codec), "out", layout="flat").files
    stored = [data["audio"].tobytes() for data in stock_epoch("HDFDataset", files).values()]
    assert stored[:2] == [own, own] and not {own, Path(deep).read_bytes(), Path(stereo).read_bytes()} & {*stored[2:]}
    assert [data["audio"].shape for data in read(files).values()] == [
        (n, 1) for n in (40001, 40001, 32000, 40001, 40001)
    ]


@pytest.mark.parametrize(("codec", "length"), [("ogg", 16016), ("flac", 16015)])
def test_an_end_at_the_duration_costs_no_lossy_encoding(codec, length):
    own = text_file("own", saved(codec.upper(), samples=SAMPLES[:16016]))
    assert 1.001 * 16000 < 16016  # So RASR drops the last sample.
    path = corpus((own, '<segment end="1.001"/><segment end="1.00095"/><segment start="0.001" end="1.001"/>'))
    files = dump_hdf(BlissAudioSource(path, codec=codec), "out", layout="flat").files
    assert [len(data["audio"]) for data in read(files).values()] == [length, 16015, 15999]
    stored = stock_epoch("HDFDataset", files)["c/r0/1"]["audio"].tobytes()
    assert (stored == Path(own).read_bytes()) == (codec == "ogg")


@pytest.fixture
def bad_files():
    wav("a.wav", RAMP)
    os.truncate(wav("b.wav", RAMP), 1000)
    text_file("c.wav", "")
    text_file("d.wav", "words")
    wav("e.wav", np.array([0, np.nan]), subtype="FLOAT")
    os.mkdir("f.wav")


FAULTS = [
    ("z.wav", WHOLE, "it does not exist"),
    ("", WHOLE, "it has no attribute 'audio'"),
    ("b.wav", WHOLE, "it is cut short"),
    ("c.wav", WHOLE, "it is empty"),
    ("d.wav", WHOLE, "it cannot be decoded"),
    ("e.wav", WHOLE, "it has samples that are infinite or NaN"),
    ("f.wav", WHOLE, "it is a folder"),
    ("a.wav", '<segment start="0.062563"/>', "it ends before the segment starts"),
    ("a.wav", '<segment track="1"/>', "it has 1 channels, so no channel 1"),
]


@pytest.mark.parametrize(("audio", "segment", "fault"), FAULTS)
def test_a_bad_recording_is_an_error(bad_files, audio, segment, fault):
    with refused(fault, "corpus.xml", "c/r1/1", audio, "on_unreadable"):
        dumped(BlissAudioSource(corpus(("a.wav", WHOLE), (audio, segment))))


@pytest.mark.parametrize("sample_rate", [None, 16000])
def test_bad_recordings_are_excluded_wherever_they_come(bad_files, sample_rate):
    bad = [(audio, segment) for audio, segment, _ in FAULTS]
    path = corpus(*bad, ("a.wav", WHOLE), *bad, ("a.wav", WHOLE))
    source = BlissAudioSource(path, sample_rate=sample_rate, on_unreadable="exclude")
    sequences, report = dumped(source, num_shards=2)
    assert_same(sequences, {"c/r9/1": {"audio": RAMP[:, None]}, "c/r19/1": {"audio": RAMP[:, None]}})
    assert len(report["excluded"]) == 18
    for number, (audio, _, fault) in enumerate(FAULTS):
        for tag in (f"c/r{number}/1", f"c/r{number + 10}/1"):
            assert fault in report["excluded"][tag] and audio in report["excluded"][tag]


def test_missing_files_do_not_leave_a_shard_empty(cli, bad_files):
    path = corpus(("a.wav", WHOLE * 2), ("z.wav", WHOLE * 2), ("c.wav", WHOLE * 2))
    cli("dump-audio", "out", "--corpus", path, "--on-unreadable", "exclude", "--num-shards", 2)
    assert list(read("out")) == ["c/r0/1", "c/r0/2"]


def test_a_source_that_can_read_nothing_is_an_error(bad_files):
    with refused("none of its 2 wanted recordings can be read", "corpus.xml", "b.wav", "cut short"):
        dumped(BlissAudioSource(corpus(("b.wav", WHOLE), ("z.wav", WHOLE)), sample_rate=8000, on_unreadable="exclude"))


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"channel": -1}, "channel is -1"),
        ({"channel": "left"}, "channel is 'left'"),
        ({"sample_rate": 16}, "sample_rate is 16"),
        ({"dtype": "int8"}, "dtype is 'int8'"),
        ({"codec": "mp3"}, "codec is 'mp3'"),
        ({"on_unreadable": "skip"}, "on_unreadable is 'skip'"),
        ({"on_doubtful": "skip"}, "on_doubtful is 'skip'"),
    ],
)
def test_bad_options(options, fault):
    with refused(fault):
        BlissAudioSource("corpus.xml", **options)


@pytest.mark.parametrize("codec", ["flac", "ogg"])
def test_encoded_segments(cli, codec):
    samples = sweep(16000)
    path = corpus((wav("a.wav", samples, 8000), '<segment end="0.5"/><segment start="0.5"/>'))
    cli("dump-audio", "out", "--corpus", path, "--codec", codec)
    assert codec in cli("info", "out")
    fast = dict(epoch_of(FastHDFDataset(files=["out/data.hdf.0"])))
    stock = stock_epoch("HDFDataset", ["out/data.hdf.0"])
    for tag, part in (("c/r0/1", samples[:4000]), ("c/r0/2", samples[4000:])):
        by_libsndfile, rate = soundfile.read(io.BytesIO(stock[tag]["audio"].tobytes()), dtype="int16", always_2d=True)
        assert rate == 8000 and stock[tag]["audio"].nbytes < part.nbytes
        for got in (read("out")[tag]["audio"], fast[tag]["audio"], by_libsndfile):
            np.testing.assert_allclose(got, part[:, None], rtol=0, atol=0 if codec == "flac" else 2000)


def test_floats_beyond_the_range_of_flac_are_clipped_and_counted():
    path = corpus((wav("a.wav", np.array([0.5, -1.5]), subtype="FLOAT"), WHOLE))
    sequences, report = dumped(BlissAudioSource(path, dtype="float32", codec="flac"))
    np.testing.assert_allclose(sequences["c/r0/1"]["audio"], [[0.5], [-1]], atol=1e-6)
    assert report["counts"] == {"stream 'audio': samples clipped to the range of FLAC": 1}


def test_relative_paths_start_at_the_corpus_file():
    for folder, samples in ((".", RAMP), ("dev", -RAMP)):
        os.makedirs(folder, exist_ok=True)
        wav(f"{folder}/a.wav", samples)
        recording = f'<recording name="{samples[1]}" audio="a.wav"><segment/></recording>'
        text_file(f"{folder}/part.xml", f'<corpus name="c">{recording}</corpus>')
    path = text_file("dev/corpus.xml", '<corpus name="c"><include file="part.xml"/></corpus>')
    assert_same(dumped(BlissAudioSource(path))[0], {"c/-1/1": {"audio": -RAMP[:, None]}})
    os.remove("dev/a.wav")
    assert_same(dumped(BlissAudioSource(path))[0], {"c/-1/1": {"audio": RAMP[:, None]}})


def test_the_wanted_recordings_are_inputs(cli):
    path = corpus((wav("a.wav", RAMP), WHOLE), ("", WHOLE))
    dump = ["dump-audio", "out", "--corpus", path, "--segments", text_file("list", "c/r0/1")]
    cli(*dump)
    text_file("unrelated", "")
    assert "kept from an earlier run" in cli(*dump)
    wav("a.wav", RAMP[:10])
    assert "force" in cli(*dump, status=1)


@needs_sisyphus
def test_the_jobs_pass_their_options_on():
    stereo = np.stack([RAMP, 3 * RAMP], 1)
    corpus((wav("a.wav", stereo), "<segment><orth>żal</orth></segment>"), ("z.wav", "<segment><orth/></segment>"))
    text_file("vocab", "a\nżal\n".encode("iso-8859-2"))
    files, encodings = run_graph(Path(__file__).with_name("graph_files") / "jobs.py", warm_workers())
    assert_same(read(files["audio"]), {"c/r0/1": {"audio": 2 * RAMP[:, None]}})
    assert HDFReader(files["audio"]).streams["audio"].codec == "flac"
    assert values_of(read(files["subwords"]), "subwords") == [[1], []]
    assert encodings == ["cp437", "cp850"]
