"""A setup's own functions, in a module that imports Sisyphus as most do."""

import numpy as np
from sisyphus import tk

assert tk.Path


def negated(value, random_state):
    return -value


def summed(value, random_state):
    return value.sum(1, keepdims=True)


def scaled(value, random_state, factor_file):
    assert isinstance(factor_file, str)
    return value * np.loadtxt(factor_file, value.dtype)
