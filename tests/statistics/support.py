"""Reads prior files, and has a small model whose priors are easy to write out."""

from xml.etree import ElementTree

import numpy as np


def probabilities(path):
    """Reads RASR's XML."""
    root = ElementTree.parse(path).getroot()
    shape = [root.get("size")] if root.tag == "vector-f32" else [root.get("nRows"), root.get("nColumns")]
    return np.exp(np.array(root.text.split(), float)).reshape([int(size) for size in shape])


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


class Diphone:
    """Has 2 features, 3 contexts and 4 centre states, and weights of its own for each condition."""

    def __init__(self, seed=0):
        random = np.random.default_rng(seed)
        self.weights = [random.normal(size=shape) for shape in ((2, 3), (3, 2, 4), (3, 4, 2, 3))]

    def encode(self, features):
        return features - features.mean(0, np.float64) / 2  # It matters which frames make a sequence.

    def left(self, encoded):
        return softmax(encoded @ self.weights[0])

    def center(self, encoded, left):
        return softmax(encoded @ self.weights[1][left])


class Triphone(Diphone):
    def right(self, encoded, left, center):
        return softmax(encoded @ self.weights[2][left, center])


def priors_by_formula(model, sequences):
    """The means of p(l | x), p(c | l, x) and p(r | l, c, x) over all frames x, from the model's weights."""
    frames = np.concatenate([model.encode(features) for features in sequences])
    left = softmax(np.einsum("td,dl->tl", frames, model.weights[0])).mean(0)
    center = softmax(np.einsum("td,ldc->tlc", frames, model.weights[1])).mean(0)
    right = softmax(np.einsum("td,lcdr->tlcr", frames, model.weights[2])).mean(0)
    return left, center, np.array([right[row // 4, row % 4] for row in range(12)])


def random_features(lengths):
    random = np.random.default_rng(1)
    return {f"s{n}": random.normal(n % 3, 1, (length, 2)).astype("f4") for n, length in enumerate(lengths)}
