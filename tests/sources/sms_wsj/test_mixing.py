"""The mixing, against the corpus's own results and the recipe written down directly."""

import numpy as np
import pytest

from i6_hdf_recipes.datasets import (
    SmsWsjMixtureEarlyDataset,
)
from i6_hdf_recipes.sources.sms_wsj.mixing import normal_energy
from tests.helpers import (
    assert_same,
    epoch_of,
)
from tests.sms_wsj_recipe import mix_directly, read_wav, write_corpus
from tests.sources.sms_wsj.samples import ATOL, CORPUS, DATA, EXAMPLES, FIRST, dataset


@pytest.mark.parametrize("precomputed", [True, False])
def test_a_choice_of_channels(precomputed):
    _, data = epoch_of(dataset(channels=[5, 0, 2], precomputed=precomputed))[0]
    with np.load(DATA / "expected/upstream_reader.npz") as upstream:
        observation, early = (
            upstream[f"cv_dev93/{FIRST}/{key}"] for key in ("observation", "speech_reverberation_early")
        )
    np.testing.assert_allclose(data["data"], observation[[5, 0, 2]].T, rtol=0, atol=ATOL)
    np.testing.assert_allclose(data["target_signals"], early[:, 5].T, rtol=0, atol=ATOL)
    everything = epoch_of(dataset(channels=list(range(6)), precomputed=precomputed))[0][1]["data"]
    np.testing.assert_allclose(everything, observation.T, rtol=0, atol=ATOL)


def test_the_direct_recipe_gives_the_upstream_result():
    observation, _ = mix_directly(
        EXAMPLES["cv_dev93"][FIRST], lambda path: read_wav(CORPUS / path.split("sms_wsj/")[1])
    )
    with np.load(DATA / "expected/upstream_scenario.npz") as upstream:
        np.testing.assert_allclose(observation[5], upstream[f"cv_dev93/{FIRST}/observation_channel5"], atol=1e-14)


@pytest.mark.slow
def test_mixing_at_full_size(tmp_path):
    path, _ = write_corpus(tmp_path, 2, lambda random: int(random.integers(40_000, 64_000)), 8192)
    mixed, written = (epoch_of(SmsWsjMixtureEarlyDataset("train", path, precomputed=flag)) for flag in (False, True))
    for (_, ours), (_, direct) in zip(mixed, written):
        for key in direct:
            np.testing.assert_allclose(ours[key], direct[key], rtol=3e-7, atol=ATOL)


@pytest.mark.parametrize("channels", [0, [4, 1], list(range(6))])
def test_later_epochs_repeat_the_first_exactly(channels):
    built = dataset(channels=channels, precomputed=False)
    assert_same(epoch_of(built, 1), epoch_of(built, 2))


@pytest.mark.parametrize("drawn", [0, 3, 4])
@pytest.mark.parametrize("count", [0, 1, 2, 50_000, 50_001])
def test_the_energy_of_noise_that_is_not_drawn(drawn, count):
    random = np.random.RandomState(7)
    random.standard_normal(drawn)
    expected = np.sum(np.random.RandomState(7).standard_normal(drawn + count)[drawn:] ** 2)
    assert normal_energy(random, count) == pytest.approx(expected, rel=1e-12)
