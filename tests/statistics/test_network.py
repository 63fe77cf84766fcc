import tracemalloc

import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, DenseStream
from i6_hdf_recipes.statistics import network_priors
from tests.helpers import refused, tracing_memory, write
from tests.statistics.support import Diphone, Triphone, priors_by_formula, random_features

FEATURES = random_features([5, 1, 40, 13])


def stored(features=FEATURES, path="a.hdf"):
    return write(path, [DenseStream("x", 2)], {tag: {"x": frames} for tag, frames in features.items()})


def assert_priors(actual, expected, rtol=1e-12):
    for table, wanted in zip(actual, expected):
        assert (table.dtype, table.shape) == (np.float64, wanted.shape)
        np.testing.assert_allclose(table, wanted, rtol=rtol)


def test_a_triphone_model_follows_the_formula():
    priors = network_priors(stored({**FEATURES, "empty": []}), "x", Triphone())
    assert_priors(priors, priors_by_formula(Triphone(), FEATURES.values()))


def test_a_diphone_model_has_no_right_priors():
    priors = network_priors(stored(), "x", Diphone())
    assert priors.right is None
    assert_priors(priors.tables().values(), priors_by_formula(Diphone(), FEATURES.values())[:2])


def test_the_mean_is_over_the_frames_of_an_encoder_that_subsamples():
    class Subsampling(Triphone):
        def encode(self, features):
            return super().encode(features)[1::3]  # The sequence of one frame keeps none.

    assert_priors(network_priors(stored(), "x", Subsampling()), priors_by_formula(Subsampling(), FEATURES.values()))


class Constant:
    """Gives the same distribution for every frame and context."""

    def __init__(self, row):
        self.row = row

    def encode(self, features):
        return np.tile(self.row, (len(features), 1))

    def left(self, encoded, *contexts):
        return encoded

    center = right = left


def test_sums_are_in_double_precision_and_the_floor_is_not_normalised_away():
    row = np.array([0.1, 0.9, 0], "f2")
    priors = network_priors(stored(random_features([5000])), "x", Constant(row), floor=1e-3)
    assert priors.left.tolist() == priors.right[8].tolist() == [float(row[0]), float(row[1]), 1e-3]


def test_the_posteriors_are_not_kept():
    path, model = stored(random_features([500] * 2)), Constant(np.full(20, 0.05))
    with tracing_memory():
        network_priors(path, "x", model)
        peak = tracemalloc.get_traced_memory()[1]
    assert peak < 20**3 * 500 * 8 / 10  # a tenth of one sequence's posteriors


def test_a_share_depends_on_the_seed_and_the_tags_alone():
    features = {f"s{n}": np.full((1, 2), n, "f4") for n in range(40)}

    def chosen(files, **options):
        seen = []

        class Recording(Diphone):
            def encode(self, frames):
                seen.append(f"s{frames[0, 0]:.0f}")
                return super().encode(frames)

        priors = network_priors(files, "x", Recording(), floor=1e-300, **options)
        assert_priors(priors[:2], priors_by_formula(Diphone(), [features[tag] for tag in seen]))
        return set(seen)

    whole, items = stored(features), list(features.items())
    parts = [stored({"e": [], **dict(items[:24:-1])}, "b.hdf"), stored(dict(items[:25]), "c.hdf")]
    quarter = chosen(whole, share=0.25)
    assert len(quarter) == 10
    assert quarter == chosen(parts, share=0.25) != chosen(whole, share=0.25, seed=1)
    assert quarter < chosen(whole, share=0.5)
    assert len(chosen(whole, share=1e-9)) == 1


@pytest.mark.parametrize(
    ("method", "change", "words"),
    [
        ("left", np.log, ["left(encoded) gave no probabilities", "not logits or logarithms"]),
        ("left", lambda p: p[None], ["left(encoded) gave the shape (1, 5, 3), not (T, classes)"]),
        ("center", lambda p: p * 1.1, ["center(encoded, 0) gave no probabilities", "add up to 1.1"]),
        ("center", lambda p: p[1:], ["center(encoded, 0) gave the shape (4, 4), not (5, classes)"]),
        ("center", lambda p: None, ["center(encoded, 0) gave None"]),
        ("right", lambda p: p + np.array([1, -1, 0]), ["right(encoded, 0, 0) gave no probabilities", "smallest is -"]),
        ("right", lambda p: np.where(np.arange(5)[:, None] == 3, np.nan, p), ["gave no probabilities: in frame 3"]),
        ("right", lambda p: np.pad(p, ((0, 0), (0, 1))), ["gave the shape (5, 4), not (5, 3)"]),
    ],
)
def test_outputs_that_are_no_posteriors(method, change, words):
    model = Triphone()
    original = getattr(model, method)
    setattr(model, method, lambda *arguments: change(original(*arguments)))
    with refused(*words, "a.hdf", "sequence 's0'"):
        network_priors(stored(), "x", model)


def test_classes_that_change():
    model = Constant(np.array([0.5, 0.5]))
    model.center = lambda encoded, left: np.pad(encoded, ((0, 0), (0, left)))
    with refused("center(encoded, 1) gave the shape (5, 3), not (5, 2)"):
        network_priors(stored(), "x", model)
    model.center = lambda encoded, left: np.eye(len(encoded))
    with refused("the model's classes change", "sequence 's1'"):
        network_priors(stored(), "x", model)


def test_a_table_that_is_too_large_is_refused_before_it_is_computed():
    with refused("too many for a table", "1000 contexts"):
        network_priors(stored(), "x", Constant(np.full(1000, 0.001)))


def test_the_models_own_error_reaches_the_user_with_the_tag(caplog):
    model = Triphone()
    model.weights.pop()
    with pytest.raises(IndexError):
        network_priors(stored(), "x", model)
    assert "failed on the sequence 's0'" in caplog.text


def test_mistakes():
    path = stored()
    for options, fault in (({"share": 0}, "share is 0"), ({"share": 30}, "share is 30"), ({"seed": "a"}, "seed is")):
        with refused(fault):
            network_priors(path, "x", Triphone(), **options)
    with refused("has no method encode()"):
        network_priors(path, "x", object())
    with pytest.warns(DataWarning):
        stored({"s": [[0, np.nan]]}, "b.hdf")
    with refused("holds NaN", "b.hdf", "sequence 's'"):
        network_priors("b.hdf", "x", Triphone())


@pytest.mark.training
@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-12), ("bfloat16", 4e-3)])
def test_torch_tensors_with_gradients(dtype, rtol):
    import torch

    class Torch(Triphone):
        def left(self, encoded):
            return self.head(encoded, self.weights[0])

        def center(self, encoded, left):
            return self.head(encoded, self.weights[1][left])

        def right(self, encoded, left, center):
            return self.head(encoded, self.weights[2][left, center])

        def head(self, encoded, weights):
            logits = torch.as_tensor(encoded) @ torch.tensor(weights, requires_grad=True)
            return logits.softmax(-1).to(getattr(torch, dtype))

    assert_priors(network_priors(stored(), "x", Torch()), priors_by_formula(Triphone(), FEATURES.values()), rtol)
