import pickle
import tracemalloc

import numpy as np
import pytest

from i6_hdf_recipes import SpeedPerturbation
from i6_hdf_recipes.audio import speed
from tests.helpers import epoch_of, refused, tracing_memory
from tests.sources.ogg_zips import stock_dataset, write_zip

NOISE = np.random.default_rng(0).uniform(-1, 1, 30_001)


def by_librosa(audio, rate, new_rate):
    pytest.importorskip("resampy")
    return pytest.importorskip("librosa").resample(audio, orig_sr=rate, target_sr=new_rate, res_type="kaiser_fast")


def usual_function(audio, sample_rate, random_state):
    return by_librosa(audio, sample_rate, int(sample_rate * (1 + random_state.randint(-1, 2) * 0.1)))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 48000])
def test_the_samples_are_those_of_librosa(rate):
    for factor in (0.5, 0.7, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.15, 2):
        for audio in (NOISE, NOISE[:3], NOISE[:1000].astype(np.float32)):
            got = SpeedPerturbation([factor])(audio, rate, np.random.RandomState(0))
            expected = by_librosa(audio.astype(float), rate, int(rate * factor))
            assert (got.shape, got.dtype) == (expected.shape, audio.dtype)
            np.testing.assert_allclose(got, expected, rtol=0, atol=5e-6)


@pytest.mark.slow
def test_the_stock_dataset_draws_as_with_the_usual_function():
    path = write_zip("a.zip", ["OGG"] * 12)
    ours, usual = (
        epoch_of(stock_dataset(path, pre_process=function), 2) for function in (SpeedPerturbation(), usual_function)
    )
    for (_, got), (_, expected) in zip(ours, usual):
        np.testing.assert_allclose(got["data"], expected["data"], rtol=0, atol=5e-6)


@pytest.mark.slow
def test_odd_factors_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(speed, "_MAX_KEPT_BYTES", 2**23)
    monkeypatch.setattr(speed, "_kept", {})
    with tracing_memory():
        for new_rate in (7201, 7203, 7207, 7209, 7211, 7213, 7217):  # The weights of each take 2 MB.
            SpeedPerturbation([(new_rate + 0.5) / 8000])(NOISE, 8000, np.random.RandomState(0))
        assert tracemalloc.get_traced_memory()[1] < 2**23 + 2**22


@pytest.mark.parametrize(("factor", "length"), [(0.9, 3600), (1.25, 5000)])
def test_a_tone_changes_its_pitch(factor, length):
    got = SpeedPerturbation([factor])(np.sin(np.arange(4000) / 5), 16000, np.random.RandomState(0))
    np.testing.assert_allclose(got[50:-50], np.sin(np.arange(length) / 5 / factor)[50:-50], atol=3e-3)
    assert SpeedPerturbation([factor])(np.zeros(0), 16000, np.random.RandomState(0)).shape == (0,)


def test_it_is_a_value():
    function = SpeedPerturbation(np.array([0.8, 1]))
    assert str(function) == "SpeedPerturbation(rate_factors=(0.8, 1.0))"
    assert {pickle.loads(pickle.dumps(function))} == {SpeedPerturbation([0.8, 1])} != {SpeedPerturbation()}
    assert SpeedPerturbation([0.9, 1, 1.1]).arguments() == {} and function.arguments() == {"rate_factors": [0.8, 1]}


@pytest.mark.parametrize("factors", [(), 0.9, "0.9", (0, 1), (90, 110), [float("nan")], {0.9: 1, 1.0: 2}])
def test_bad_factors(factors):
    with refused("rate_factors is"):
        SpeedPerturbation(factors)


@pytest.mark.parametrize("audio", [np.zeros((9, 2)), np.zeros(9, np.int16)])
def test_bad_audio(audio):
    with refused("one channel of floats"):
        SpeedPerturbation()(audio, 16000, np.random.RandomState(0))
