"""Writes configs that must copy no file when they are only loaded."""

import os

from config.graph_tools import own_file, result, sample
from i6_core.returnn.config import ReturnnConfig

from i6_hdf_recipes import DelayedCachedFile, HDFData, dataset_class

datasets = {
    "lm": {
        "class": "LmDataset",
        "corpus_file": DelayedCachedFile(sample("text/train.en"), lazy=True),
        "orth_vocab": {"vocab_file": sample("text/vocab.en.json"), "unknown_label": None},
    },
    "by_hand": {"class": dataset_class("FastHDFDataset"), "files": [DelayedCachedFile(own_file("a.hdf"), lazy=True)]},
    "join": HDFData(own_file("a.hdf")).join(HDFData(own_file("b.hdf")).rename({"data": "other"})).dataset(),
}
cache = {"cache_directory": os.path.abspath("local"), "cleanup_disk_usage_wanted_free_ratio": 0}
for name, train in datasets.items():
    ReturnnConfig({"train": train, "file_cache_opts": cache}, black_formatting=False).write(f"{name}.config")
result(None)
