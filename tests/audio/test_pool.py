import contextlib
import os

import pytest

from i6_hdf_recipes.audio import pool
from tests.helpers import refused, text_file
from tests.sources.bliss.corpora import RAMP, wav


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that the pool opens, in order."""
    names, open_recording = [], pool.open_recording

    def spy(path):
        names.append(os.path.basename(path))
        return open_recording(path)

    monkeypatch.setattr(pool, "open_recording", spy)
    return names


def use_in_turn(names, subtype="PCM_16"):
    paths = [os.path.abspath(wav(f"{name}.wav", RAMP, subtype=subtype)) for name in names]
    with contextlib.closing(pool.RecordingPool(paths)) as recordings:
        for path in paths:
            with recordings.use(path) as recording:
                assert len(recording.read(0, 10)) == 10


def test_each_recording_is_opened_once(opened):
    use_in_turn("abab")
    assert opened == ["a.wav", "b.wav"]


def test_a_recording_makes_room_after_its_last_segment(opened, monkeypatch):
    monkeypatch.setattr(pool, "MAX_OPEN_RECORDINGS", 2)
    use_in_turn("abacb")
    assert opened == ["a.wav", "b.wav", "c.wav"]


def test_only_so_many_recordings_stay_open(opened, monkeypatch):
    monkeypatch.setattr(pool, "MAX_OPEN_RECORDINGS", 2)
    use_in_turn("abcabc")
    assert opened == ["a.wav", "b.wav", "c.wav", "b.wav"]


def test_only_so_many_decoded_samples_are_kept(opened, monkeypatch):
    monkeypatch.setattr(pool, "MAX_DECODED_BYTES", 1000)
    use_in_turn("aaba", "IMA_ADPCM")
    assert opened == ["a.wav", "b.wav", "a.wav"]


def test_a_bad_recording_is_tried_once(opened):
    path = os.path.abspath(text_file("a.wav", "words"))
    recordings = pool.RecordingPool([path, path])
    for _ in range(2):
        with refused("it cannot be decoded"), recordings.use(path):
            pass
    assert opened == ["a.wav"]
