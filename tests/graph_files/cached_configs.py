"""For each config class, the text of a config with the wrappers and of one with bare paths."""

import glob
from pathlib import Path

from config.graph_tools import own_file, result
from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2
from sisyphus.delayed_ops import DelayedFormat

from i6_hdf_recipes import DelayedCachedFile, DelayedCachedFormat

(name,) = glob.glob("*.hdf")
path = own_file(name)


def text_of(config_class, eager, lazy, template):
    config_class({"train": {"class": "HDFDataset", "files": [eager]}, "lazy": lazy, "args": [template]}).write("c")
    return Path("c").read_text(encoding="utf-8")


wrapped = DelayedCachedFile(path), DelayedCachedFile(path, lazy=True), DelayedCachedFormat("-{}={}", "x", path)
bare = path, path, DelayedFormat("-{}={}", "x", path)
result([[text_of(cls, *wrapped), text_of(cls, *bare)] for cls in (ReturnnConfig, ReturnnConfigV2)])
