import gzip
import os

import numpy as np
import pytest
import soundfile

from i6_hdf_recipes import BlissAudioSource, BlissPhonemeSource, BlissSpeakerSource, BlissWordSource, HDFReader
from tests.graphs import evaluate, needs_i6_core
from tests.helpers import CORPUS, SPEECH, assert_same, dumped, read, refused, text_file, values_of

RAMP = np.arange(1000, dtype=np.int16)


def corpus(*recordings):
    """Of pairs of an audio file and its segments."""
    body = "".join(
        f'<recording name="r{n}" audio="{audio}">{segments}</recording>'
        for n, (audio, segments) in enumerate(recordings)
    )
    return text_file("corpus.xml", f'<corpus name="c">{body}</corpus>')


def wav(name, samples, rate=16000, subtype="PCM_16"):
    soundfile.write(name, samples, rate, subtype)
    return name


def test_audio_is_cut_as_rasr_cuts_it(cli):
    segments = '<segment start="0.00003" end="0.02505"/><segment start="0.05"/><segment start="0.06" end="9"/>'
    output = cli("dump-audio", "out", "--corpus", corpus((wav("a.flac", RAMP), segments)))
    expected = {"c/r0/1": RAMP[1:400], "c/r0/2": RAMP[800:], "c/r0/3": RAMP[960:]}
    assert_same(read("out"), {tag: {"audio": samples[:, None]} for tag, samples in expected.items()})
    assert read("out")["c/r0/1"]["audio"].dtype == np.int16
    assert "end after their recording, and were cut there: 1" in output


def test_channels_and_sample_formats():
    stereo = np.array([[0.5, -0.25], [1.5, -1.0]])
    path = corpus((wav("a.wav", stereo, subtype="FLOAT"), '<segment/><segment track="1"/>'))
    sequences, report = dumped(BlissAudioSource(path))
    assert values_of(sequences, "audio") == [[[16384], [32767]], [[-8192], [-32768]]]
    assert report["counts"] == {"stream 'audio': samples clipped to 16 bits": 1}
    assert values_of(dumped(BlissAudioSource(path, dtype="float32", channel=1))[0], "audio") == [[[-0.25], [-1]]] * 2


def test_resampling(cli):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(80_120 * rate // 8000) / rate)

    path = corpus((wav("8k.wav", tone(8000), 8000), "<segment/>"), (wav("16k.wav", tone(16000)), "<segment/>"))
    assert "set sample_rate" in cli("dump-audio", "mixed", "--corpus", path, "--num-shards", 2, status=1)
    cli("dump-audio", "out", "--corpus", path, "--sample-rate", 16000, "--dtype", "float32")
    for data in read("out").values():
        assert data["audio"].shape == (160_240, 1)
        np.testing.assert_allclose(data["audio"][200:-200, 0], tone(16000)[200:-200], atol=1e-3)


@pytest.mark.parametrize("name", ["a.ogg", "a.mp3"])
def test_segments_of_a_lossy_file_are_parts_of_its_whole_decoding(name):
    if name[2:].upper() not in soundfile.available_formats():
        pytest.skip("this libsndfile lacks the format")
    soundfile.write(name, 0.5 * np.sin(np.arange(160_000) / 5), 16000)
    whole, starts = soundfile.read(name, dtype="float32")[0], [0, 1.5, 3, 7.5, 4.5]
    path = corpus((name, "".join(f'<segment start="{start}" end="{start + 1}"/>' for start in starts)))
    for start, data in zip(starts, dumped(BlissAudioSource(path, dtype="float32"))[0].values()):
        np.testing.assert_allclose(data["audio"][:, 0], whole[int(start * 16000) :][:16000], atol=1e-6)


def test_each_recording_is_opened_once(monkeypatch):
    path = corpus(*((wav(f"{n}.wav", RAMP), '<segment end="0.01"/><segment start="0.01"/>') for n in range(2)))
    opened, real = [], soundfile.SoundFile
    monkeypatch.setattr(soundfile, "SoundFile", lambda name: opened.append(os.path.basename(name)) or real(name))
    segments = text_file("segments", "c/r0/2\nc/r1/1\nc/r0/1\nc/r1/2")
    sequences, _ = dumped(BlissAudioSource(path, sample_rate=16000), segments=segments)
    assert [(data["audio"][0, 0], len(data["audio"])) for data in sequences.values()] == [
        (160, 840),
        (0, 160),
        (0, 160),
        (160, 840),
    ]
    assert opened == ["0.wav", "1.wav"]


@pytest.mark.parametrize(
    ("audio", "segment", "word"),
    [
        ("absent.wav", "<segment/>", "does not exist"),
        ("", "<segment/>", "no attribute 'audio'"),
        ("corpus.xml", "<segment/>", "convert it"),
        ("cut.wav", "<segment/>", "cut short"),
        ("a.wav", '<segment start="5"/>', "ends before"),
        ("a.wav", '<segment track="1"/>', "no channel 1"),
        ("a.wav", '<segment start="0,5"/>', "bad start"),
        ("a.wav", '<segment start="2" end="1"/>', "bad start"),
    ],
)
def test_bad_audio(audio, segment, word):
    wav("a.wav", RAMP)
    os.truncate(wav("cut.wav", RAMP), 1000)
    with refused("corpus.xml", "c/r0/1", word):
        dumped(BlissAudioSource(corpus((audio, segment))))


@pytest.mark.parametrize("name", ["a.ogg", "a.nist", "a.aiff", "a.au", "a.w64", "a.rf64", "a.flac"])
def test_recordings_that_are_cut_short(name):
    soundfile.write(name, 0.5 * np.sin(np.arange(160_000) / 5), 16000)
    source = BlissAudioSource(corpus((name, "<segment/>")))
    assert len(dumped(source)[0]["c/r0/1"]["audio"]) == 160_000
    os.truncate(name, os.path.getsize(name) * 3 // 4)
    with refused(name, "restore the file"):
        dumped(source)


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


def test_an_unwanted_recording_without_audio_is_no_input(cli, tmp_path_factory):
    path = corpus((wav("a.wav", RAMP), "<segment/>"), ("", "<segment/>"))
    dump = ["dump-audio", tmp_path_factory.mktemp("out"), "--corpus", path, "--segments", text_file("list", "c/r0/1")]
    cli(*dump)
    text_file("unrelated", "")
    assert "kept from an earlier run" in cli(*dump)


NESTED = """<corpus name="top">
  <speaker-description name="zoe"/><speaker-description name="al"/>
  <speaker name="zoe"/>
  <subcorpus name="sub"><speaker name="al"/><include file="part.xml.gz"/></subcorpus>
  <recording name="r"><segment name="2"><orth/></segment><segment><orth> word0 </orth></segment></recording>
</corpus>"""
PART = """<corpus name="unused"><recording name="r">
  <segment name="a"><speaker name="ü"/><orth>word3
     <noise>[NOISE]</noise> word0</orth></segment>
  <segment name="b"><orth>word5</orth></segment>
</recording></corpus>"""


@pytest.fixture
def nested():
    os.mkdir("folder")
    text_file("folder/part.xml.gz", gzip.compress(PART.encode()))
    return text_file("folder/corpus.xml", NESTED)


def test_subcorpora_includes_and_speakers(cli, nested):
    cli("dump-speakers", "out", "--corpus", nested)
    expected = {"top/sub/r/a": 2, "top/sub/r/b": 0, "top/r/2": 1, "top/r/2+": 1}
    assert_same(read("out"), {tag: {"speaker": number} for tag, number in expected.items()})
    assert HDFReader("out/data.hdf.0").streams["speaker"].labels == ("al", "zoe", "ü")
    assert values_of(
        dumped(BlissSpeakerSource(nested, speakers=text_file("table", "ü\nx\nzoe\nal")))[0], "speaker"
    ) == [0, 3, 2, 2]
    with refused("top/sub/r/a", "'ü'"):
        dumped(BlissSpeakerSource(nested, speakers=text_file("table", "zoe\nal")))


def test_words_and_phonemes(cli, nested):
    cli("dump-transcriptions", "words", "--corpus", nested, "--vocab", SPEECH / "words.txt")
    assert values_of(read("words"), "words") == [[5, 1, 2], [7], [], [2]]
    lexicon = ["--lexicon", CORPUS / "lexicon.xml"]
    cli("dump-transcriptions", "phonemes", "--corpus", nested, *lexicon, "--word-separator", "[SILENCE]")
    assert values_of(read("phonemes"), "phonemes") == [[2, 6, 0, 1, 0, 2], [6, 3], [], [2]]


def test_unknown_words():
    path = corpus(("a.wav", "<segment><orth>word0 new</orth></segment>"))
    with refused("corpus.xml", "c/r0/1", "'new'", "words.txt"):
        dumped(BlissWordSource(path, SPEECH / "words.txt"))
    sequences, report = dumped(BlissPhonemeSource(path, CORPUS / "lexicon.xml", unknown="[NOISE]"))
    assert (values_of(sequences, "phonemes"), report["counts"]) == ([[2, 1]], {"stream 'phonemes': unknown words": 1})


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (NESTED[:80], "not valid XML"),
        ("", "not valid XML"),
        ("<lexicon/>", "not a <corpus>"),
        ("<corpus/>", "'name'"),
        ('<corpus name="c"><include file="corpus.xml"/></corpus>', "itself"),
        ('<corpus name="c"><recording name="r"><segment/></recording></corpus>', "no <orth>"),
        (f'<!DOCTYPE corpus [<!ENTITY e0 "word">{ENTITIES}]><corpus name="c">&e10;</corpus>', "entities"),
    ],
    ids=range(7),
)
def test_bad_corpora(text, word):
    with refused("corpus.xml", word):
        dumped(BlissWordSource(text_file("corpus.xml", text), SPEECH / "words.txt"))


@needs_i6_core
def test_i6_core_reads_the_same_from_the_sample_corpus():
    theirs = evaluate(
        """
        from i6_core.lib.corpus import Corpus

        corpus = Corpus()
        corpus.load(sample("speech/corpus.xml").get_path())
        result([(segment.fullname(), segment.orth) for segment in corpus.segments()])
        """
    )
    words = (SPEECH / "words.txt").read_text().split()
    sequences, _ = dumped(BlissWordSource(SPEECH / "corpus.xml", SPEECH / "words.txt"))
    assert [[tag, " ".join(words[n] for n in data["words"])] for tag, data in sequences.items()] == theirs
