"""For the graph files of the tests. It is copied beside each, so they import it as ``config.graph_tools``."""

import json
import os

from sisyphus import tk

CONFIG = os.path.dirname(os.path.abspath(__file__))
SETUP = os.path.dirname(CONFIG)
"""The test's own folder, also in a worker."""


def sample(name):
    return tk.Path(os.path.join(os.path.realpath(f"{CONFIG}/sample_data"), name), hash_overwrite=name)


def result(value):
    """Hands a value to the test. Paths become their names."""
    with open(os.path.join(SETUP, "result.json"), "w") as file:
        json.dump(value, file, default=lambda path: path.get_path())


ALIGNMENTS, FEATURES = sample("rasr/corpus/alignment.cache.bundle"), sample("rasr/corpus/features.cache.bundle")
CART = sample("rasr/corpus/state-tying.cart-like")
