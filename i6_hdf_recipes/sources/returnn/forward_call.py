"""The two calls that a forward source makes in RETURNN's process: one lists the tags, and one runs a shard."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import Any, Iterator

import numpy as np

from ...errors import require
from ...support.tag_search import find_tags
from ...support.tags import pack_tags
from .dataset_split import epoch_tags
from .forward_dataset import EPOCH, has_config_names, with_config_names
from .forward_options import OutputOptions


@dataclass(frozen=True)
class ForwardPass:
    """A forward pass, described without any object of Sisyphus."""

    origin: str
    """Names it in messages."""
    config_file: str
    dataset: dict[str, Any]
    """As ``whole_dataset`` gives it."""
    checkpoint: str | None
    options: OutputOptions


def list_tags(forward_pass: ForwardPass) -> Iterator[np.ndarray]:
    """
    Yield the tags of the dataset, in its order, as one array.

    :param forward_pass: whose dataset is meant
    """
    dataset = forward_pass.dataset
    if has_config_names(dataset):  # Only then is the config loaded, which takes long and may need a GPU.
        main = require("returnn.__main__", "returnn")
        main.init_config(config_filename=forward_pass.config_file)
        dataset = with_config_names(dataset, main.config.typed_dict, forward_pass.config_file)
    tags = epoch_tags(dataset, EPOCH)
    if dataset.get("seq_list_filter_file"):
        # MetaDataset with a control dataset and PostprocessingDataset take this option, and ignore it without a word.
        listed = require("returnn.datasets", "returnn").Dataset._load_seq_list_file(dataset["seq_list_filter_file"])
        tags = tags[find_tags(tags, pack_tags(set(listed), str(dataset["seq_list_filter_file"]))) >= 0]
    yield tags


def run_pass(forward_pass: ForwardPass, tags: np.ndarray, device: str) -> None:
    """
    Run the model. Send the list of its streams to the parent, and then a pair of tag and arrays for each sequence.

    :param forward_pass: what to run
    :param tags: those of one shard
    :param device: "gpu" or "cpu"
    """
    # That module imports RETURNN, which the parent may lack, and so it cannot be named there.
    importlib.import_module("i6_hdf_recipes.forward.shard").run_shard(forward_pass, tags, device)
