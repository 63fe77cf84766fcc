"""Resolves the config entries that release 1.0 pickled, as a worker of a job from that time does."""

import pickle

from config.graph_tools import SETUP, result

with open(f"{SETUP}/entries.pkl", "rb") as file:
    entries = pickle.load(file)
assert all(value.is_set() for value in entries.values())
result({name: value.get() for name, value in entries.items()})
